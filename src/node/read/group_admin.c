/* Listing, moving and deleting cursor groups. */
#include <stdlib.h>

#include "node/client/reading/saver.h"
#include "node/client/result.h"
#include "node/client/topics/resolve.h"
#include "node/folder/groups.h"
#include "node/read/position.h"
#include "node/read/refresh.h"

struct groups {
    struct alder_node *node;
    struct lease lease;
    group_positions positions;
};

struct listed {
    const struct group_position *position;
    struct topic_text topic;
    uint64_t lag;
    bool active;
};

/* Loads one group's positions, or with NULL all. Call close_groups whatever it returns. */
static enum alder_status open_groups(struct groups *groups, struct alder_node *node, const char *name,
                                     struct alder_error *err)
{
    *groups = (struct groups){.node = node};
    enum alder_status status = lease_open(&groups->lease, node_read_pool(node), err);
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

static enum alder_status count_events(uint64_t *count, struct merge *merge, const struct topic_ref *topic,
                                      struct live_position cursor, struct alder_error *err)
{
    struct source *source = merge_add(merge, topic);
    if (!source)
        return error_no_memory(err);
    source_enable(source);
    source->cursor = cursor;
    enum alder_status status = merge_refresh(merge, err);
    while (status == ALDER_OK && (status = merge_next(merge, err)) == ALDER_OK)
        *count += merge->presenter.event.kind == ALDER_EVENT;
    return end_is_ok(status);
}

/* ALDER_NOT_FOUND if its topic has been purged. */
static enum alder_status examine(struct listed *out, struct groups *groups, const struct group_position *position,
                                 struct alder_error *err)
{
    struct history_view view;
    TRY(history_view_open(&view, &groups->lease.store, &position->topic, err));
    struct topic_ref topic = topic_ref_of_state(&view.state);
    *out = (struct listed){position, .topic = topic_format(&topic.owner, topic.name.text)};
    TRY(group_is_taken(node_group_locks(groups->node), position, &out->active, err));

    struct merge merge;
    struct alder_read_options options = {.partition = position->partition, .partitions = position->partitions};
    enum alder_status status = merge_init(&merge, groups->node, NULL, &options, err);
    merge.live = true;
    lease_end_read(&groups->lease);
    if (status == ALDER_OK)
        status = lease_open(&merge.lease, node_read_pool(groups->node), err);
    if (status == ALDER_OK)
        status = count_events(&out->lag, &merge, &topic, position->cursor, err);
    merge_free(&merge);
    return status;
}

static struct alder_groups *describe(struct result *result, const struct listed *listed, size_t count)
{
    struct alder_groups *placed = result_place(result, sizeof *placed);
    const struct alder_group_info **items = result_place(result, count * sizeof(struct alder_group_info *));
    for (size_t i = 0; i < count; i++) {
        const struct group_position *position = listed[i].position;
        struct alder_group_info info = {.partition = position->partition,
                                        .partitions = position->partitions,
                                        .lag = listed[i].lag,
                                        .active = listed[i].active};
        info.group = result_text(result, slice_from_text(position->group));
        info.topic = result_text(result, slice_from_text(listed[i].topic.text));
        const struct alder_group_info *copy = result_copy(result, &info, sizeof info);
        if (items)
            items[i] = copy;
    }
    if (placed)
        *placed = (struct alder_groups){items, count};
    return placed;
}

static enum alder_status list(struct alder_groups **out, struct groups *groups, struct listed *listed,
                              struct alder_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < groups->positions.count; i++) {
        enum alder_status status = examine(&listed[count], groups, &groups->positions.items[i], err);
        if (status != ALDER_OK && status != ALDER_NOT_FOUND)
            return status;
        count += status == ALDER_OK;
    }
    struct result result = {0};
    describe(&result, listed, count);
    TRY(result_allocate(&result, err));
    *out = describe(&result, listed, count);
    return ALDER_OK;
}

enum alder_status alder_group_list(struct alder_node *node, struct alder_groups **out, struct alder_error *err)
{
    struct groups groups;
    enum alder_status status = open_groups(&groups, node, NULL, err);
    struct listed *listed = calloc(groups.positions.count + 1, sizeof *listed);
    if (status == ALDER_OK)
        status = listed ? list(out, &groups, listed, err) : error_no_memory(err);
    free(listed);
    close_groups(&groups);
    return status;
}

static enum alder_status take_and_save(struct groups *groups, bool deleting, struct alder_error *err)
{
    for (size_t i = 0; i < groups->positions.count; i++)
        TRY(group_take(node_group_locks(groups->node), groups, &groups->positions.items[i], err));
    lease_end_read(&groups->lease);
    return saver_commit_once(groups->node, &groups->positions, deleting, err);
}

static enum alder_status reset(struct groups *groups, const char *topic, const char *to, struct alder_error *err)
{
    struct topic_ref only;
    struct live_position cursor;
    if (topic)
        TRY(node_resolve_topic(groups->node, topic, &only, err));
    TRY(position_parse_cursor(&cursor, groups->node, &groups->lease.store, to, false, err));
    for (size_t i = groups->positions.count; i-- > 0;) {
        groups->positions.items[i].cursor = cursor;
        if (topic && !cid_equal(&groups->positions.items[i].topic, &only.id))
            ARRAY_REMOVE(&groups->positions, i, 1);
    }
    if (groups->positions.count == 0)
        return error_set(err, ALDER_NOT_FOUND, "the group has never read %s", topic);
    return take_and_save(groups, false, err);
}

enum alder_status alder_group_reset(struct alder_node *node, const char *group, const char *topic, const char *to,
                                    struct alder_error *err)
{
    TRY(group_check_name(group, err));
    struct groups groups;
    enum alder_status status = open_groups(&groups, node, group, err);
    if (status == ALDER_OK)
        status = reset(&groups, topic, to, err);
    close_groups(&groups);
    return status;
}

enum alder_status alder_group_delete(struct alder_node *node, const char *group, struct alder_error *err)
{
    TRY(group_check_name(group, err));
    struct groups groups;
    enum alder_status status = open_groups(&groups, node, group, err);
    if (status == ALDER_OK)
        status = take_and_save(&groups, true, err);
    close_groups(&groups);
    return status;
}
