#include "node/read/verify_files.h"

#include <inttypes.h>

#include "node/client/topics/file_count.h"
#include "node/client/topics/resolve.h"
#include "node/files/walk.h"
#include "topic/history/tables/files.h"

struct checking {
    struct inspection *found;
    struct alder_node *node;
    bool repairs;
    struct database *database;
    struct history_view view;
};

static enum alder_status go_on(void *node, struct file_block block, const struct cid *digest, struct slice bytes,
                               struct alder_error *err)
{
    (void)block, (void)digest, (void)bytes;
    return node_check_interrupt(node, err);
}

static bool falls_short(const struct file_walk *walk, const struct file_entry *file)
{
    return walk->held_bytes < file->held_bytes || (file->is_whole && !walk->is_whole);
}

static void note_fault(struct checking *c, const struct file_entry *file, const struct file_walk *walk)
{
    struct alder_error finding;
    error_set(&finding, ALDER_CORRUPT, "%" PRIu64 " of the %" PRIu64 " bytes of the file %s are damaged or gone%s",
              file->held_bytes - min_u64(walk->held_bytes, file->held_bytes), file->ref.size,
              file_id_format(&file->ref.id).text,
              file_entry_is_only_here(file) ? ", and no other node is known to have it" : "");
    c->found->report.faults++;
    c->found->topic = topic_ref_of_state(&c->view.state);
    inspection_note(c->found, finding.message);
    c->found->topic = (struct topic_ref){0};
}

static enum alder_status check_file(struct checking *c, const struct file_entry *file, struct alder_error *err)
{
    struct file_walk walk = {.visit = go_on, .context = c->node};
    database_end_read(c->database);
    TRY(file_walk_run(&walk, node_folder(c->node), &file->ref, err));
    c->found->report.files += file->is_whole || file->held_bytes > 0;
    c->found->report.lost_files += file_entry_is_lost(file) && !walk.is_whole;
    if (!falls_short(&walk, file))
        return ALDER_OK;
    /* A running node may have removed the file meanwhile. */
    struct file_entry now;
    TRY(files_find(&c->view, &file->ref.id, &now, err));
    if (walk.damaged == 0 && !falls_short(&walk, &now))
        return ALDER_OK;
    note_fault(c, file, &walk);
    c->found->report.lost_files += file_entry_is_only_here(file);
    database_end_read(c->database);
    return c->repairs ? file_count_afresh(c->node, &c->view.state.id, &file->ref.id, err) : ALDER_OK;
}

static enum alder_status check_topic(struct checking *c, struct alder_error *err)
{
    enum alder_status status;
    for (struct file_entry file = {0}; (status = files_next(&c->view, &file, err)) == ALDER_OK;)
        TRY(end_is_ok(check_file(c, &file, err)));
    return end_is_ok(status);
}

static enum alder_status check_all(struct checking *c, struct alder_error *err)
{
    TRY(held_open_database(&c->database, c->node, err));
    if (!c->database)
        return ALDER_OK;
    enum alder_status status;
    c->view.store = database_store(c->database);
    while ((status = history_view_next(&c->view, NULL, err)) == ALDER_OK)
        TRY(check_topic(c, err));
    return end_is_ok(status);
}

enum alder_status verify_files(struct inspection *found, struct alder_node *node, const char *topic, bool repairs,
                               struct alder_error *err)
{
    struct checking checking = {.found = found, .node = node, .repairs = repairs};
    enum alder_status status =
        topic ? node_open_topic(&checking.database, &checking.view, node, topic, err) : check_all(&checking, err);
    if (status == ALDER_OK && topic)
        status = check_topic(&checking, err);
    database_close(checking.database);
    return status == ALDER_OK && found->out_of_memory ? error_no_memory(err) : status;
}
