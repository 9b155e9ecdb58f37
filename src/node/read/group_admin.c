/* Listing, moving and deleting cursor groups. */
#include <stdlib.h>

#include "node/client/result.h"
#include "node/client/topics/resolve.h"
#include "node/folder/groups.h"
#include "node/read/group_chores.h"
#include "node/read/position.h"
#include "node/read/refresh.h"
#include "node/read/saver.h"

struct groups {
    struct alder_node *node;
    struct lease lease;
    group_positions positions;
};

struct listed {
    struct alder_group_info info; /* Without its topic. */
    struct topic_text topic;
};

/* Loads one group's positions, or with NULL all. */
static enum alder_status open_groups(struct groups *groups, const char *name, struct alder_error *err)
{
    enum alder_status status = lease_open(&groups->lease, node_read_pool(groups->node), err);
    if (status != ALDER_NOT_FOUND) {
        TRY(status);
        char spelling[GROUP_NAME_MAX + 1];
        if (name)
            TRY(group_spell(spelling, &groups->lease.store, name, err));
        TRY(group_load_all(&groups->lease.store, name ? spelling : NULL, &groups->positions, err));
    }
    bool is_missing = name && groups->positions.count == 0;
    return is_missing ? error_set(err, ALDER_NOT_FOUND, "there is no group '%s'", name) : ALDER_OK;
}

static void close_groups(struct groups *groups)
{
    lease_close(&groups->lease);
    free(groups->positions.items);
    group_let_go(node_group_locks(groups->node), groups);
}

/* ALDER_NOT_FOUND if its topic has been purged. */
static enum alder_status examine(struct listed *out, struct groups *groups, const struct group_position *position,
                                 struct alder_error *err)
{
    struct history_view view;
    TRY(history_view_open(&view, &groups->lease.store, &position->topic, err));
    struct topic_ref topic = topic_ref_of_state(&view.state);
    out->topic = topic_format(&topic.owner, topic.name.text);
    out->info = (struct alder_group_info){.group = position->group,
                                          .partition = position->partition,
                                          .partitions = position->partitions,
                                          .shared = position->is_shared};
    TRY(group_is_taken(node_group_locks(groups->node), position, &out->info.active, err));
    lease_end_read(&groups->lease);

    SCOPED(merge_free) struct merge merge = {0};
    struct alder_read_options options = {.partition = position->partition, .partitions = position->partitions};
    TRY(merge_init(&merge, groups->node, NULL, &options, err));
    merge.live = true;
    TRY(lease_open(&merge.lease, node_read_pool(groups->node), err));
    struct source *source = merge_add(&merge, &topic);
    if (!source)
        return error_no_memory(err);
    source_enable(source);
    source->cursor = position->cursor;
    enum alder_status status = merge_refresh(&merge, err);
    struct chore_maker maker = {0};
    while (status == ALDER_OK && (status = merge_next(&merge, err)) == ALDER_OK) {
        bool is_done = merge.presenter.event.kind != ALDER_EVENT;
        if (!is_done && position->is_shared)
            TRY(chore_is_finished(&maker, &is_done, &merge, position->group, err));
        out->info.lag += !is_done;
    }
    return end_is_ok(status);
}

enum alder_status alder_group_list(struct alder_node *node, struct alder_groups **out, struct alder_error *err)
{
    SCOPED(close_groups) struct groups groups = {.node = node};
    TRY(open_groups(&groups, NULL, err));
    SCOPED_MEMORY struct listed *listed = calloc(groups.positions.count + 1, sizeof *listed);
    if (!listed)
        return error_no_memory(err);
    struct alder_groups all = {0};
    for (size_t i = 0; i < groups.positions.count; i++) {
        enum alder_status status = examine(&listed[all.count], &groups, &groups.positions.items[i], err);
        if (status != ALDER_OK && status != ALDER_NOT_FOUND)
            return status;
        all.count += status == ALDER_OK;
    }
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        void *items = result_list(&result, all.count);
        for (size_t i = 0; i < all.count; i++) {
            struct alder_group_info info = listed[i].info;
            info.group = result_string(&result, info.group);
            info.topic = result_string(&result, listed[i].topic.text);
            result_set(items, i, result_copy(&result, &info, sizeof info));
        }
        all.items = items;
    }
    return RESULT_GIVE(out, &result, all, err);
}

static enum alder_status take_and_save(struct groups *groups, bool deleting, struct alder_error *err)
{
    for (size_t i = 0; i < groups->positions.count; i++)
        TRY(group_take(node_group_locks(groups->node), groups, &groups->positions.items[i], err));
    lease_end_read(&groups->lease);
    return saver_commit_once(groups->node, &groups->positions, deleting, err);
}

enum alder_status alder_group_reset(struct alder_node *node, const char *group, const char *topic, const char *to,
                                    struct alder_error *err)
{
    SCOPED(close_groups) struct groups groups = {.node = node};
    struct topic_ref only;
    struct live_position cursor;
    TRY(group_check_name(group, err));
    TRY(open_groups(&groups, group, err));
    if (topic)
        TRY(node_resolve_topic(node, topic, &only, err));
    TRY(position_parse_cursor(&cursor, node, &groups.lease.store, to, false, err));
    for (size_t i = groups.positions.count; i-- > 0;) {
        groups.positions.items[i].cursor = cursor;
        if (topic && !cid_equal(&groups.positions.items[i].topic, &only.id))
            ARRAY_REMOVE(&groups.positions, i, 1);
    }
    if (groups.positions.count == 0)
        return error_set(err, ALDER_NOT_FOUND, "the group has never read %s", topic);
    return take_and_save(&groups, false, err);
}

enum alder_status alder_group_delete(struct alder_node *node, const char *group, struct alder_error *err)
{
    SCOPED(close_groups) struct groups groups = {.node = node};
    TRY(group_check_name(group, err));
    TRY(open_groups(&groups, group, err));
    return take_and_save(&groups, true, err);
}
