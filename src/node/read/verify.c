/* Checking the store again, and having what is wrong repaired. */
#include <stdlib.h>
#include <unistd.h>

#include "node/client/calls.h"
#include "node/client/result.h"
#include "node/client/topics/resolve.h"
#include "node/client/topics/settling.h"
#include "node/folder/lock.h"
#include "node/read/verify_files.h"
#include "node/repair/inspection.h"
#include "node/repair/rebuild.h"
#include "node/verifier_pool.h"

struct verification {
    struct alder_node *node;
    const char *topic; /* NULL for all. */
    bool repair;
    struct verifier_pool *pool;
};

static enum alder_status check_interrupt(void *node, struct alder_error *err)
{
    return node_check_interrupt(node, err);
}

/* A host that is running will finish a change of standing, so only one that was abandoned is a fault. */
static enum alder_status check_settled(const struct verification *v, struct inspection *inspection,
                                       const struct topic_ref *topic, struct alder_error *err)
{
    struct history_view view;
    TRY(history_view_open(&view, database_store(inspection->database), &topic->id, err));
    enum alder_status status = settling_await_if_running(v->node, inspection->database, &view, err);
    if (status != ALDER_END)
        return status;
    inspection->report.faults++;
    inspection->topic = *topic;
    inspection_note(inspection,
                    "the withdrawals or returns that its new rules call for were cut short; reading it finishes them");
    inspection->topic = (struct topic_ref){0};
    return v->repair ? settling_await(v->node, inspection->database, &view, err) : ALDER_OK;
}

static enum alder_status inspect_all(const struct verification *v, struct inspection *inspection,
                                     struct alder_error *err)
{
    TRY(inspection_check_all(inspection, err));
    if (inspection->needs_rebuild.status != ALDER_OK)
        return ALDER_OK;
    SCOPED_ARRAY topic_refs held = {0};
    enum alder_status status = held_list_topics(v->node, NULL, &held, err);
    for (size_t i = 0; i < held.count && (status == ALDER_OK || status == ALDER_NOT_FOUND); i++)
        status = check_settled(v, inspection, &held.items[i], err);
    return status == ALDER_NOT_FOUND ? ALDER_OK : status; /* It was purged meanwhile. */
}

static enum alder_status inspect_one(const struct verification *v, struct inspection *inspection,
                                     struct alder_error *err)
{
    struct topic_ref topic;
    if (inspection->database && v->repair)
        TRY(inspection_check_pages(inspection, err));
    TRY(node_resolve_topic(v->node, v->topic, &topic, err));
    enum alder_status status = inspection->database ? inspection_check_topic(inspection, &topic, err) : ALDER_NOT_FOUND;
    if (status == ALDER_NOT_FOUND)
        return inspection->needs_rebuild.status == ALDER_OK ? held_not_found(&topic, err) : ALDER_OK;
    TRY(status);
    return inspection->needs_rebuild.status == ALDER_OK ? check_settled(v, inspection, &topic, err) : ALDER_OK;
}

/* The caller frees *inspection in any case. */
static enum alder_status inspect(const struct verification *v, enum verify_depth depth, struct inspection *inspection,
                                 struct alder_error *err)
{
    struct alder_error cause;
    *inspection = (struct inspection){
        .verifier = verifier_pool_verifier(v->pool), .depth = depth, .may_go_on = check_interrupt, .context = v->node};
    enum alder_status status = held_open_database(&inspection->database, v->node, &cause);
    if (status == ALDER_OK && v->topic)
        status = inspect_one(v, inspection, &cause);
    else if (status == ALDER_OK && inspection->database)
        status = inspect_all(v, inspection, &cause);
    database_close(inspection->database);
    inspection->database = NULL;
    return inspection_note_outcome(inspection, status, &cause, err);
}

/* Only the holder of the host's lock writes the store. A rebuild needs no running node, so none is started for it. */
static enum alder_status have_mended(const struct verification *v, struct inspection *found, struct alder_error *err)
{
    int lock;
    const struct folder *folder = node_folder(v->node);
    bool needs_rebuild = found->needs_rebuild.status != ALDER_OK;
    enum alder_status status = needs_rebuild ? lock_take_host(folder, &lock, err) : ALDER_BUSY;
    if (status == ALDER_BUSY)
        return call_simply(v->node, (struct control_message){.type = CONTROL_REPAIR, .insists = true}, err);
    TRY(status);
    status = rebuild_folder(&found->findings, folder, verifier_pool_verifier(v->pool), node_now(v->node), err);
    close(lock);
    return status;
}

/* Leaves in *found the faults that were found, and the counts and findings of the store as it is now. */
static enum alder_status repair(const struct verification *v, struct inspection *found, struct alder_error *err)
{
    TRY(have_mended(v, found, err));
    struct inspection after;
    enum alder_status status = inspect(v, VERIFY_HASHES, &after, err);
    if (status == ALDER_OK && after.needs_rebuild.status != ALDER_OK)
        status = error_set(err, ALDER_CORRUPT, "the repair did not mend it: %s", after.needs_rebuild.message);
    for (size_t i = 0; status == ALDER_OK && i < after.findings.count; i++)
        if (!text_list_holds(&found->findings, after.findings.items[i]) &&
            !text_list_add(&found->findings, slice_from_text(after.findings.items[i])))
            status = error_no_memory(err);
    after.report.faults = found->report.faults;
    after.report.dropped = after.seals_lost > found->seals_lost ? after.seals_lost - found->seals_lost : 0;
    found->report = after.report;
    inspection_free(&after);
    return status;
}

enum alder_status alder_verify(struct alder_node *node, const char *topic, bool repairs,
                               struct alder_verify_report **out, struct alder_error *err)
{
    struct verification verification = {node, topic, repairs, verifier_pool_new()};
    if (!verification.pool)
        return error_no_memory(err);
    struct inspection found;
    enum alder_status status = inspect(&verification, repairs ? VERIFY_EVERYTHING : VERIFY_SIGNATURES, &found, err);
    if (status == ALDER_OK && repairs && (found.damaged.count > 0 || found.needs_rebuild.status != ALDER_OK))
        status = repair(&verification, &found, err);
    /* Only a sound database says which files there are. */
    if (status == ALDER_OK && (repairs || found.needs_rebuild.status == ALDER_OK))
        status = verify_files(&found, node, topic, repairs, err);
    struct result result = RESULT_FOR(out);
    while (status == ALDER_OK && result_next_pass(&result))
        found.report.findings = result_strings(&result, &found.findings);
    if (status == ALDER_OK)
        status = RESULT_GIVE(out, &result, found.report, err);
    inspection_free(&found);
    verifier_pool_free(verification.pool);
    return status;
}
