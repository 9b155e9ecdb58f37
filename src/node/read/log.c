/* Replaying what is stored, a page or all of it, in either direction. */
#include "node/read/position.h"
#include "node/read/reader.h"
#include "topic/history/read/times.h"

/* Someone who was removed keeps what they could read before. */
static enum alder_status check_ever_a_reader(struct merge *merge, const struct source *root, struct alder_error *err)
{
    struct history_view view;
    struct descriptor_ref ref = {0};
    TRY(history_view_open(&view, database_store(merge->database), &root->topic.id, err));
    enum alder_status status;
    while ((status = history_next_version(&view, &ref, err)) == ALDER_OK) {
        struct descriptor *version;
        TRY(history_load_descriptor(&version, view.store, &ref, err));
        bool read_it =
            descriptor_is_private(version) && presenter_check_reader(&merge->presenter, version, NULL) == ALDER_OK;
        descriptor_release(version);
        if (read_it)
            return ALDER_OK;
    }
    return status == ALDER_END ? presenter_check_reader(&merge->presenter, root->access.current, err) : status;
}

static void seek(struct merge *merge, const struct replay_position *after, bool backward)
{
    merge->backward = backward;
    merge->current = NULL;
    for (size_t i = 0; i < merge->sources.count; i++) {
        struct source *source = merge->sources.items[i];
        source_rewind(source);
        source->enabled = true;
        source->has_after = after != NULL;
        if (after)
            source->after = *after;
    }
}

enum alder_status log_next(struct alder_reader *reader, struct alder_error *err)
{
    struct merge *merge = &reader->merge;
    if (reader->events_left == 0)
        return ALDER_END;
    TRY(merge_next(merge, err));
    reader->events_left -= merge->current->item.kind == REPLAY_EVENT;
    return ALDER_OK;
}

static struct replay_position just_before(struct replay_position position)
{
    if (position.index-- == 0)
        for (size_t i = CID_SIZE; i-- > 0 && position.seal.cid.bytes[i]-- == 0;)
            continue;
    return position;
}

/* Raises merge.lowest so that only the last events_left events lie above it. */
static enum alder_status find_tail(struct alder_reader *reader, struct alder_error *err)
{
    uint64_t wanted = reader->events_left;
    enum alder_status status = ALDER_OK;
    seek(&reader->merge, NULL, true);
    while (reader->events_left > 0 && status == ALDER_OK)
        status = log_next(reader, err);
    if (status == ALDER_OK)
        reader->merge.lowest = just_before(reader->merge.current->item.position);
    reader->events_left = wanted;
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
        TRY(history_view_open(&view, database_store(merge->database), &merge->sources.items[i]->topic.id, err));
        TRY(times_first_clock(&view, since_us, &clock, err));
        *lowest = clock < *lowest ? clock : *lowest;
    }
    return ALDER_OK;
}

enum alder_status log_start(struct alder_reader *reader, const struct alder_read_options *options,
                            struct alder_error *err)
{
    struct merge *merge = &reader->merge;
    struct replay_position after = {0};
    if (options->after)
        TRY(position_parse_order(&after, options->after, err));
    TRY(held_open_database(&merge->database, merge->presenter.node, err));
    if (merge->database)
        TRY(merge_refresh(merge, err));
    const struct source *root = merge->has_root ? merge->sources.items[0] : NULL;
    if (root && !root->held)
        return held_not_found(&root->topic, err);
    if (root && root->access.shut_out)
        TRY(check_ever_a_reader(merge, root, err));
    if (!merge->database)
        return ALDER_OK;

    merge->withdrawn = options->withdrawn;
    reader->events_left = options->tail ? options->tail : UINT64_MAX;
    if (options->since_us > 0)
        TRY(select_since(merge, options->since_us, err));
    if (options->backward) {
        seek(merge, options->after ? &after : NULL, true);
        return ALDER_OK;
    }
    if (replay_position_compare(&after, &merge->lowest) > 0)
        merge->lowest = after;
    if (options->tail)
        TRY(find_tail(reader, err));
    seek(merge, seal_key_is_zero(&merge->lowest.seal) ? NULL : &merge->lowest, false);
    return ALDER_OK;
}
