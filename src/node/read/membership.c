#include "node/read/membership.h"

#include <stdlib.h>

#include "node/folder/groups.h"
#include "node/read/saver.h"

/* The release of a lock cannot be polled for, so a reader that waits for one tries again this often. */
enum { RETRY_MS = 100 };

struct membership {
    struct merge *merge;
    struct group_position model; /* Of every position, but for topic and cursor. */
    struct saver saver;
    group_positions unsaved;
    ARRAY_OF(struct step) holds; /* The oldest first. */
    size_t taken;                /* The merge's first so many sources are all enabled. */
    bool waiting;
    bool in_doubt; /* A save has failed, so no source's `acknowledged` can be relied on. */
};

enum alder_status membership_open(struct membership **out, struct merge *merge, const char *group,
                                  struct alder_error *err)
{
    struct group_position model = {.partitions = merge->partitions, .partition = merge->partition};
    TRY(group_check_name(group, err));
    TRY(group_spell(model.group, &merge->lease.store, group, err));
    if (!(*out = malloc(sizeof **out)))
        return error_no_memory(err);
    **out = (struct membership){.merge = merge, .model = model};
    saver_open(&(*out)->saver, merge->presenter.node, merge->handle);
    return ALDER_OK;
}

void membership_close(struct membership *membership)
{
    if (!membership)
        return;
    saver_close(&membership->saver);
    group_let_go(node_group_locks(membership->merge->presenter.node), membership);
    free(membership->unsaved.items);
    free(membership->holds.items);
    free(membership);
}

static struct group_position position_of(const struct membership *membership, const struct source *source)
{
    struct group_position position = membership->model;
    position.topic = source->id;
    position.cursor = source->to_acknowledge;
    return position;
}

static enum alder_status take_one(struct membership *membership, struct source *source, struct alder_error *err)
{
    struct alder_error cause;
    source->to_acknowledge = source->cursor;
    struct group_position position = position_of(membership, source);
    enum alder_status status =
        group_take(node_group_locks(membership->merge->presenter.node), membership, &position, &cause);
    membership->waiting |= status == ALDER_BUSY;
    if (status != ALDER_OK)
        return status == ALDER_BUSY ? ALDER_OK : error_set(err, status, "%s", cause.message);
    lease_end_read(&membership->merge->lease); /* To see the last holder's last word. */
    status = group_load(&membership->merge->lease.store, &position, err);
    if (status == ALDER_END)
        status = ARRAY_APPEND(&membership->unsaved, position_of(membership, source), err);
    else
        source->stale_until = 0;
    source->cursor = source->acknowledged = position.cursor;
    if (status == ALDER_OK)
        source_enable(source);
    return status;
}

static enum alder_status await_save(struct membership *membership, uint64_t deadline_ms, struct alder_error *err)
{
    enum alder_status status = saver_await(&membership->saver, deadline_ms, err);
    membership->in_doubt |= status != ALDER_OK && status != ALDER_TIMEOUT;
    return status;
}

enum alder_status membership_take(struct membership *membership, struct alder_error *err)
{
    struct merge *merge = membership->merge;
    lease_end_read(&merge->lease);
    TRY(await_save(membership, merge->deadline_ms, err));
    membership->waiting = false;
    membership->unsaved.count = 0;
    enum alder_status status = ALDER_OK;
    for (size_t i = membership->taken; status == ALDER_OK && i < merge->sources.count; i++) {
        if (!merge->sources.items[i]->enabled)
            status = take_one(membership, merge->sources.items[i], err);
        membership->taken += status == ALDER_OK && !membership->waiting;
    }
    if (membership->waiting)
        handle_wake_at(merge->handle, node_deadline_ms(merge->presenter.node, RETRY_MS));
    lease_end_read(&merge->lease);
    TRY(saver_begin(&membership->saver, &membership->unsaved, false, err));
    return status == ALDER_OK ? await_save(membership, merge->deadline_ms, err) : status;
}

bool membership_is_waiting(const struct membership *membership)
{
    return membership->waiting;
}

enum alder_status membership_hold(struct membership *membership, struct alder_error *err)
{
    struct step hold = membership->merge->given;
    if (hold.source)
        source_enlist(hold.source, SOURCES_MOVED);
    return ARRAY_APPEND(&membership->holds, hold, err);
}

void membership_release(struct membership *membership, size_t count)
{
    count = count < membership->holds.count ? count : membership->holds.count;
    if (count > 0)
        ARRAY_REMOVE(&membership->holds, 0, count);
}

static bool is_same_place(struct live_position a, struct live_position b)
{
    return a.arrival == b.arrival && a.index == b.index;
}

enum alder_status membership_ack(struct membership *membership, uint64_t deadline_ms, struct alder_error *err)
{
    struct merge *merge = membership->merge;
    TRY(await_save(membership, deadline_ms, err));
    for (size_t i = 0; membership->in_doubt && i < merge->sources.count; i++)
        if (merge->sources.items[i]->enabled)
            source_enlist(merge->sources.items[i], SOURCES_MOVED);
    struct source **moved = &merge->lists[SOURCES_MOVED];
    for (struct source *source = *moved; source; source = source->next[SOURCES_MOVED])
        source->to_acknowledge = source->cursor;
    for (size_t i = membership->holds.count; i-- > 0;)
        if (membership->holds.items[i].source)
            membership->holds.items[i].source->to_acknowledge = membership->holds.items[i].from;
    membership->unsaved.count = 0;
    for (struct source *source = *moved; source; source = source->next[SOURCES_MOVED])
        if (membership->in_doubt || !is_same_place(source->to_acknowledge, source->acknowledged))
            TRY(ARRAY_APPEND(&membership->unsaved, position_of(membership, source), err));
    TRY(saver_begin(&membership->saver, &membership->unsaved, false, err));
    membership->in_doubt = false;
    for (struct source *source; (source = merge_take(merge, SOURCES_MOVED));)
        source->acknowledged = source->to_acknowledge;
    for (size_t i = 0; i < membership->holds.count; i++) /* These are saved again once they are released. */
        if (membership->holds.items[i].source)
            source_enlist(membership->holds.items[i].source, SOURCES_MOVED);
    return await_save(membership, deadline_ms, err);
}
