#include "node/read/worker_place.h"

#include <unistd.h>

enum { SAVE_GAP_MS = 1000, LAST_SAVE_MS = 1000 };

/* The same for any order of the filters. */
static uint64_t hash_filters(const struct merge *merge)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < merge->filters.count; i++)
        sum += bytes_get_uint(cid_of(merge->filters.items[i]).bytes, 8);
    return sum;
}

static enum alder_status begin_save(struct worker_place *place, struct alder_error *err)
{
    place->saved = place->position.cursor;
    place->save_ms = node_deadline_ms(place->merge->presenter.node, SAVE_GAP_MS);
    return saver_begin(&place->saver, &(group_positions){.items = &place->position, .count = 1}, false, err);
}

static enum alder_status load(struct worker_place *place, bool *is_new, struct alder_error *err)
{
    struct merge *merge = place->merge;
    struct group_position unshared = place->position;
    unshared.is_shared = false;
    enum alder_status status = group_load(&merge->lease.store, &place->position, err);
    *is_new = status == ALDER_END;
    if (*is_new && (status = group_load(&merge->lease.store, &unshared, err)) == ALDER_OK)
        place->position.cursor = unshared.cursor;
    if (status == ALDER_OK)
        merge->sources.items[0]->stale_until = 0;
    lease_end_read(&merge->lease);
    return end_is_ok(status);
}

enum alder_status place_open(struct worker_place *place, struct merge *merge, const char *group,
                             struct alder_error *err)
{
    struct alder_node *node = merge->presenter.node;
    const struct source *source = merge->sources.items[0];
    *place = (struct worker_place){.merge = merge,
                                   .lock_fd = -1,
                                   .position = {.topic = source->id,
                                                .partitions = merge->partitions,
                                                .partition = merge->partition,
                                                .is_shared = true,
                                                .filters = hash_filters(merge),
                                                .cursor = source->cursor}};
    saver_open(&place->saver, node, merge->handle);
    TRY(group_check_name(group, err));
    TRY(group_spell(place->position.group, &merge->lease.store, group, err));
    lease_end_read(&merge->lease);
    TRY(group_join(node_folder(node), &place->position, &place->lock_fd, err));
    bool is_new;
    TRY(load(place, &is_new, err));
    place->saved = place->position.cursor;
    if (is_new)
        TRY(begin_save(place, err));
    return saver_await(&place->saver, MOMENT_NEVER, err);
}

static bool is_saved(const struct worker_place *place)
{
    const struct live_position *cursor = &place->position.cursor;
    return cursor->arrival == place->saved.arrival && cursor->index == place->saved.index;
}

void place_close(struct worker_place *place)
{
    if (!is_saved(place))
        begin_save(place, NULL);
    saver_await(&place->saver, node_deadline_ms(place->merge->presenter.node, LAST_SAVE_MS), NULL);
    saver_close(&place->saver);
    if (place->lock_fd >= 0)
        close(place->lock_fd);
}

void place_rewind(struct worker_place *place)
{
    place->has_next = false;
    place->merge->sources.items[0]->cursor = place->position.cursor;
    merge_rewind(place->merge);
}

static void move_if_settled(struct worker_place *place, const struct line_state *state)
{
    if (place->has_next && state->settled >= place->offers_before_next) {
        place->position.cursor = place->next;
        place->has_next = false;
    }
}

void place_advance(struct worker_place *place, const struct line_state *state)
{
    struct merge *merge = place->merge;
    move_if_settled(place, state);
    if (!place->has_next) {
        place->has_next = true;
        place->next = merge->sources.items[0]->cursor;
        place->offers_before_next = state->offers;
        move_if_settled(place, state);
    }
    /* A save that fails costs only a longer search at the next start. */
    if (saver_await(&place->saver, 0, NULL) == ALDER_TIMEOUT || is_saved(place))
        return;
    if (node_now(merge->presenter.node).steady_ms < place->save_ms)
        handle_wake_at(merge->handle, place->save_ms);
    else if (begin_save(place, NULL) == ALDER_OK)
        saver_await(&place->saver, 0, NULL);
}
