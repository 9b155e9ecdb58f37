#include "node/read/merge.h"

#include "base/nfc.h"
#include "event/headers.h"
#include "node/read/position.h"
#include "topic/history/read/times.h"
#include "topic/select/bucket.h"
#include "topic/select/pattern.h"

/* An open replay holds a seal. With more sources than this, only the one being read keeps its replay open. */
enum { OPEN_REPLAYS_MAX = 16 };
enum { TRANSIT_MAX_US = 2 * 1000 * 1000 };

void source_rewind(struct source *source)
{
    replay_close(source->replay);
    source->replay = NULL;
    source->state = SOURCE_UNREAD;
}

static void park(const struct merge *merge, struct source *source)
{
    /* A notice has no place of its own, so a replay that was reopened after one would repeat it. */
    if (merge->sources.count <= OPEN_REPLAYS_MAX || source->after_notice)
        return;
    replay_close(source->replay);
    source->replay = NULL;
    if (source->state == SOURCE_READY)
        source->state = SOURCE_PARKED;
}

void merge_limit_time(struct merge *merge, uint64_t deadline_ms)
{
    merge->limited = deadline_ms != MOMENT_NEVER;
    merge->deadline_ms = deadline_ms;
    merge->slice_end_ms = 0;
}

/* After something has been passed over. It goes by now_ms, which is read once a seal. */
static enum alder_status check_time(struct merge *merge, struct alder_error *err)
{
    if (!merge->limited)
        return ALDER_OK;
    if (merge->slice_end_ms == 0)
        merge->slice_end_ms = node_now(merge->presenter.node).steady_ms + MERGE_SLICE_MS;
    if (merge->now_ms < merge->slice_end_ms || merge->now_ms < merge->deadline_ms)
        return ALDER_OK;
    return error_set(err, ALDER_TIMEOUT, "no selected event was found in time");
}

/* Leaves the source READY or AT_END. */
static enum alder_status look_ahead(struct merge *merge, struct source *source, struct alder_error *err)
{
    if (!source->replay) {
        struct replay_options options = {.live = merge->live,
                                         .cursor = source->cursor,
                                         .awaits_mending = merge->awaits_mending,
                                         .as_of = source->first_held,
                                         .backward = merge->backward,
                                         .withdrawn = merge->withdrawn,
                                         .after = source->has_after ? &source->after : NULL};
        TRY(replay_open(&source->replay, database_store(merge->database), &source->topic.id, &options, err));
    }
    enum alder_status status;
    while ((status = replay_next(source->replay, merge->now_ms, &source->item, err)) == ALDER_OK &&
           source->item.kind == REPLAY_NOTHING) {
        database_end_read(merge->database);
        TRY(node_check_interrupt(merge->presenter.node, err));
        merge->now_ms = node_now(merge->presenter.node).steady_ms;
        TRY(check_time(merge, err));
    }
    if (status == ALDER_OK || status == ALDER_END)
        source->state = status == ALDER_OK ? SOURCE_READY : SOURCE_AT_END;
    return end_is_ok(status);
}

static bool comes_before(const struct merge *merge, const struct replay_item *a, const struct replay_item *b)
{
    if (merge->live)
        return a->cursor.arrival < b->cursor.arrival;
    return (replay_position_compare(&a->position, &b->position) < 0) != merge->backward;
}

static bool has_item(const struct merge *merge, const struct source *source)
{
    return (source->state == SOURCE_READY || source->state == SOURCE_PARKED) &&
           (!merge->live || source->item.cursor.arrival <= merge->horizon);
}

/* Sets merge->current to the source whose item is first, READY; or gives ALDER_END. */
static enum alder_status choose_source(struct merge *merge, struct alder_error *err)
{
    for (;;) {
        database_end_read(merge->database); /* A long scan must not pin the write-ahead log. */
        TRY(node_check_interrupt(merge->presenter.node, err));
        merge->now_ms = node_now(merge->presenter.node).steady_ms;
        struct source *first = NULL;
        for (size_t i = 0; i < merge->sources.count; i++) {
            struct source *source = merge->sources.items[i];
            if (source->enabled && source->held && source->state == SOURCE_UNREAD)
                TRY(look_ahead(merge, source, err));
            struct source *later = source;
            if (has_item(merge, source) && (!first || comes_before(merge, &source->item, &first->item))) {
                later = first;
                first = source;
            }
            if (later && later->replay)
                park(merge, later);
        }
        merge->current = first;
        if (!first)
            return ALDER_END;
        if (first->state == SOURCE_READY)
            return ALDER_OK;
        first->state = SOURCE_UNREAD;
    }
}

/* The events of one seal are neighbours in both orders, so between them there is nothing to choose. */
static enum alder_status next_item(struct merge *merge, struct alder_error *err)
{
    struct source *source = merge->current;
    if (source && source->state == SOURCE_UNREAD) {
        TRY(look_ahead(merge, source, err));
        if (has_item(merge, source) && source->item.cursor.arrival == source->cursor.arrival &&
            cid_equal(&source->item.position.seal.cid, &source->after.seal.cid))
            return ALDER_OK;
    }
    return choose_source(merge, err);
}

/* ALDER_END if no filter matches. */
static enum alder_status check_filter(const struct merge *merge, struct slice subject, struct alder_error *err)
{
    struct buffer scratch = {0};
    enum alder_status status = nfc_apply(&subject, &scratch, err);
    bool matches = false;
    for (size_t i = 0; status == ALDER_OK && !matches && i < merge->filters.count; i++)
        matches = pattern_matches(merge->filters.items[i], PATTERN_SUBJECTS, subject);
    if (status == ALDER_OK && !matches)
        status = ALDER_END;
    buffer_free(&scratch);
    return status;
}

static bool is_in_partition(const struct merge *merge, const struct event *event)
{
    if (merge->partitions == 0)
        return true;
    struct slice key;
    if (!headers_find(event->headers, "key", &key))
        key = event->subject;
    return partition_of(key, merge->partitions) == merge->partition;
}

/* Goes by the seal's age, which no wrong clock alters. Time in transit makes a seal seem younger than it is, so one
 * that is dated just before the moment counts too. */
static bool was_sealed_before(const struct replay_item *item, struct moment moment)
{
    uint64_t dated_us = item->position.seal.clock;
    /* A fast clock earlier in the history has raised the seal's. A request is dated before it is sealed. */
    if (dated_us > moment.wall_us && item->kind == REPLAY_EVENT && !event_is_request(&item->event))
        dated_us = timestamp_parse(item->event.created) + 999;
    return item->sealed_ms < (int64_t)moment.steady_ms ||
           (dated_us < moment.wall_us && moment.wall_us - dated_us <= TRANSIT_MAX_US);
}

enum alder_status merge_offer(struct merge *merge, struct source *source, struct replay_item *item,
                              struct alder_error *err)
{
    struct store *store = database_store(merge->database);
    if (item->cursor.arrival > 0 && item->cursor.arrival <= source->stale_until && item->kind != REPLAY_WITHDRAWN &&
        was_sealed_before(item, merge->fresh_since))
        return ALDER_END;
    if (item->kind == REPLAY_EVENT || (item->kind == REPLAY_WITHDRAWN && item->encoded.len > 0)) {
        struct alder_error cause;
        enum alder_status status = presenter_decrypt(&merge->presenter, &source->access, store, item, &cause);
        /* A reader passes over what it cannot decrypt, or any member could stall it with one such event. */
        if (status == ALDER_REJECTED && source->access.shut_out && merge->live && item == &source->item)
            source->state = SOURCE_KEYLESS;
        if (status == ALDER_REJECTED || status == ALDER_MALFORMED)
            return ALDER_END;
        if (status != ALDER_OK)
            return error_set(err, status, "%s", cause.message);
        if (merge->since.text[0] && memcmp(item->event.created.data, merge->since.text, TIMESTAMP_LEN) < 0)
            return ALDER_END;
        if (merge->filters.count > 0)
            TRY(check_filter(merge, item->event.subject, err));
        if (!is_in_partition(merge, &item->event))
            return ALDER_END;
    }
    TRY(presenter_show(&merge->presenter, source->access.text.text, store, item, err));
    if (item->kind == REPLAY_GAP) {
        struct moment now = node_now(merge->presenter.node);
        merge->gap_end = timestamp_format(times_at_clock(store, &source->topic.id, item->position.seal.clock, now));
        merge->presenter.event.created = merge->gap_end.text;
    }
    return ALDER_OK;
}

enum alder_status merge_next(struct merge *merge, struct alder_error *err)
{
    for (;;) {
        TRY(next_item(merge, err));
        struct source *source = merge->current;
        if (merge->backward && !seal_key_is_zero(&merge->lowest.seal) &&
            replay_position_compare(&source->item.position, &merge->lowest) <= 0)
            return ALDER_END;
        enum alder_status status = merge_offer(merge, source, &source->item, err);
        if (status != ALDER_OK && status != ALDER_END) {
            source_rewind(source);
            return status;
        }
        if (source->state == SOURCE_KEYLESS)
            continue;
        source->state = SOURCE_UNREAD;
        if (status == ALDER_OK)
            merge->given = (struct step){source, source->cursor};
        source->cursor = source->item.cursor;
        source->after_notice = source->item.kind != REPLAY_EVENT;
        if (!source->after_notice) {
            source->after = source->item.position;
            source->has_after = true;
        }
        if (status == ALDER_OK)
            return ALDER_OK;
        TRY(check_time(merge, err));
    }
}
