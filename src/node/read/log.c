#include "node/read/log.h"

#include "node/read/position.h"
#include "node/read/refresh.h"
#include "topic/history/read/times.h"

/* Someone who was removed keeps what they could read before. */
static enum alder_status check_ever_a_reader(struct merge *merge, const struct source *root, struct alder_error *err)
{
    struct history_view view;
    struct descriptor_ref ref = {0};
    TRY(history_view_open(&view, &merge->lease.store, &root->id, err));
    enum alder_status status;
    while ((status = history_next_version(&view, &ref, err)) == ALDER_OK) {
        SCOPED_DESCRIPTOR struct descriptor *version = NULL;
        TRY(history_load_descriptor(&version, view.store, &ref, err));
        if (descriptor_is_private(version) && presenter_check_reader(&merge->presenter, version, NULL) == ALDER_OK)
            return ALDER_OK;
    }
    return status == ALDER_END ? presenter_check_reader(&merge->presenter, root->access.current, err) : status;
}

static void seek(struct merge *merge, const struct replay_position *after, bool backward)
{
    merge->backward = backward;
    merge_rewind(merge);
    for (size_t i = 0; i < merge->sources.count; i++) {
        struct source *source = merge->sources.items[i];
        source_enable(source);
        source->has_after = after != NULL;
        if (after)
            source->after = *after;
    }
}

enum alder_status log_next(struct merge *merge, uint64_t *events_left, struct alder_error *err)
{
    if (*events_left == 0)
        return ALDER_END;
    TRY(merge_next(merge, err));
    *events_left -= merge->current->item.kind == REPLAY_EVENT;
    return ALDER_OK;
}

static struct replay_position just_before(struct replay_position position)
{
    if (position.index-- == 0)
        for (size_t i = CID_SIZE; i-- > 0 && position.seal.cid.bytes[i]-- == 0;)
            continue;
    return position;
}

/* Raises merge.lowest so that only the last `count` events lie above it. */
static enum alder_status find_tail(struct merge *merge, uint64_t count, struct alder_error *err)
{
    enum alder_status status = ALDER_OK;
    seek(merge, NULL, true);
    while (count > 0 && status == ALDER_OK)
        status = log_next(merge, &count, err);
    if (status == ALDER_OK)
        merge->lowest = just_before(merge->current->item.position);
    return end_is_ok(status);
}

/* Selects by each event's own time, and passes over the seals that cannot hold a late enough one. */
static enum alder_status select_since(struct merge *merge, uint64_t since_us, struct alder_error *err)
{
    uint64_t *lowest = &merge->lowest.seal.clock;
    merge->since = timestamp_format(since_us);
    *lowest = since_us = timestamp_parse(slice_from_text(merge->since.text));
    for (size_t i = 0; i < merge->sources.count; i++) {
        struct history_view view;
        uint64_t clock;
        if (!merge->sources.items[i]->held)
            continue;
        TRY(history_view_open(&view, &merge->lease.store, &merge->sources.items[i]->id, err));
        TRY(times_first_clock(&view, since_us, &clock, err));
        *lowest = clock < *lowest ? clock : *lowest;
    }
    return ALDER_OK;
}

enum alder_status log_start(struct merge *merge, const struct alder_read_options *options, struct alder_error *err)
{
    struct replay_position after = {0};
    if (options->after)
        TRY(position_parse_order(&after, options->after, err));
    enum alder_status status = lease_open(&merge->lease, node_read_pool(merge->presenter.node), err);
    if (status != ALDER_NOT_FOUND)
        TRY(status == ALDER_OK ? merge_refresh(merge, err) : status);
    const struct source *root = merge->has_root ? merge->sources.items[0] : NULL;
    if (root && !root->held) {
        struct topic_ref topic = source_topic(root);
        return held_not_found(&topic, err);
    }
    if (root && root->access.shut_out)
        TRY(check_ever_a_reader(merge, root, err));
    if (root && root->exclusion == EXCLUSION_TURNED_AWAY && cid_is_none(&root->rules))
        return exclusion_explain(root->exclusion, err);

    merge->withdrawn = options->withdrawn;
    if (options->since_us > 0)
        TRY(select_since(merge, options->since_us, err));
    if (options->backward) {
        seek(merge, options->after ? &after : NULL, true);
        return ALDER_OK;
    }
    if (replay_position_compare(&after, &merge->lowest) > 0)
        merge->lowest = after;
    if (options->tail)
        TRY(find_tail(merge, options->tail, err));
    seek(merge, seal_key_is_zero(&merge->lowest.seal) ? NULL : &merge->lowest, false);
    return ALDER_OK;
}
