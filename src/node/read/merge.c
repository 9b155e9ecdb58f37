#include "node/read/merge.h"

#include <time.h>

#include "base/nfc.h"
#include "event/headers.h"
#include "node/read/position.h"
#include "topic/history/read/times.h"
#include "topic/history/tables/seal_records.h"
#include "topic/select/bucket.h"
#include "topic/select/pattern.h"

/* An open replay holds a seal. With more sources ready than this, only the first keeps its replay open. */
enum { OPEN_REPLAYS_MAX = 16 };
enum { TRANSIT_MAX_US = 2 * 1000 * 1000 };
enum { RECHECK_MS = 100 };

void source_enlist(struct source *source, enum source_list list)
{
    if (source->is_listed[list])
        return;
    source->is_listed[list] = true;
    source->next[list] = source->merge->lists[list];
    source->merge->lists[list] = source;
}

struct source *merge_take(struct merge *merge, enum source_list list)
{
    struct source *source = merge->lists[list];
    if (source) {
        merge->lists[list] = source->next[list];
        source->is_listed[list] = false;
    }
    return source;
}

static void mark_unread(struct source *source)
{
    source->state = SOURCE_UNREAD;
    source_enlist(source, SOURCES_UNREAD);
}

void source_enable(struct source *source)
{
    source->enabled = true;
    source_enlist(source, SOURCES_UNREAD);
}

void source_wake(struct source *source)
{
    if (source->state == SOURCE_AT_END)
        mark_unread(source);
}

static void close_replay(struct source *source)
{
    replay_close(source->replay);
    source->replay = NULL;
    cache_release(node_cache(source->merge->presenter.node), &source->seal);
}

static bool has_item(const struct source *source)
{
    return source->state == SOURCE_READY || source->state == SOURCE_PARKED;
}

void source_rewind(struct source *source)
{
    struct merge *merge = source->merge;
    for (size_t i = has_item(source) ? merge->ready.count : 0; i-- > 0;)
        if (merge->ready.items[i] == source)
            ARRAY_REMOVE(&merge->ready, i, 1);
    close_replay(source);
    source->mark = (struct replay_mark){0};
    mark_unread(source);
}

void merge_rewind(struct merge *merge)
{
    merge->current = NULL;
    merge->ready.count = 0;
    for (size_t i = 0; i < merge->sources.count; i++)
        source_rewind(merge->sources.items[i]);
}

static void park(struct source *source)
{
    /* A notice has no place of its own, so a replay that was reopened after one would repeat it. */
    if (source->after_notice)
        return;
    close_replay(source);
    if (source->state == SOURCE_READY)
        source->state = SOURCE_PARKED;
}

void merge_rest(struct merge *merge)
{
    if (merge->current)
        park(merge->current);
    for (size_t i = 0; i < merge->ready.count; i++)
        park(merge->ready.items[i]);
    presenter_rest(&merge->presenter);
}

static void park_if_outdated(struct source *source)
{
    if (source && source->replay && replay_is_outdated(source->replay, source->merge->now_ms))
        park(source);
}

void merge_recheck_seals(struct merge *merge)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now); /* The cheapest clock, since it is read for each event. */
    uint64_t coarse_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    if (coarse_ms < merge->recheck_ms)
        return;
    merge->recheck_ms = coarse_ms + RECHECK_MS;
    merge->now_ms = node_now(merge->presenter.node).steady_ms;
    park_if_outdated(merge->current);
    for (size_t i = 0; i < merge->ready.count; i++)
        park_if_outdated(merge->ready.items[i]);
    lease_end_read(&merge->lease);
}

static bool shares_bytes(const struct merge *merge)
{
    return merge->rests || cache_has_several_readers(node_cache(merge->presenter.node));
}

static enum alder_status load_shared(struct bundle_loader *loader, struct store *store,
                                     const struct seal_record *record, uint64_t now_ms, struct bundle *out,
                                     struct alder_error *err)
{
    struct source *source = (struct source *)loader;
    struct cache *cache = node_cache(source->merge->presenter.node);
    struct cache_key key = {.cid = record->key.cid, .erased = record->erased};
    cache_release(cache, &source->seal);
    if (!shares_bytes(source->merge) || !record_has(record, SEAL_HAS_BODIES))
        return ALDER_END;
    if (!(source->seal = cache_find(cache, &key, now_ms))) {
        struct cached draft = {0};
        enum alder_status status = record_copy_bundle(store, record, &draft.bytes, &draft.bundle, err);
        if (status == ALDER_OK && !(source->seal = cache_add(cache, &key, &draft, now_ms)))
            status = error_no_memory(err);
        buffer_free(&draft.bytes);
        TRY(status);
    }
    *out = source->seal->bundle;
    return record_agrees_with_bundle(record, out) ? ALDER_OK : ALDER_END;
}

void merge_limit_time(struct merge *merge, uint64_t deadline_ms)
{
    merge->deadline_ms = deadline_ms;
    merge->slice_end_ms = 0;
}

/* After something has been passed over. It goes by now_ms, which is read once a seal. */
static enum alder_status check_time(struct merge *merge, struct alder_error *err)
{
    if (merge->deadline_ms == MOMENT_NEVER)
        return ALDER_OK;
    if (merge->slice_end_ms == 0)
        merge->slice_end_ms = node_now(merge->presenter.node).steady_ms + MERGE_SLICE_MS;
    if (merge->now_ms < merge->slice_end_ms || merge->now_ms < merge->deadline_ms)
        return ALDER_OK;
    return error_set(err, ALDER_TIMEOUT, "no selected event was found in time");
}

static enum alder_status open_replay(struct merge *merge, struct source *source, struct alder_error *err)
{
    source->loader.load = load_shared;
    struct replay_options options = {.loader = &source->loader,
                                     .mark = &source->mark,
                                     .live = merge->live,
                                     .cursor = source->cursor,
                                     .awaits_mending = merge->is_subscription,
                                     .as_of = source->first_held,
                                     .backward = merge->backward,
                                     .withdrawn = merge->withdrawn,
                                     .after = source->has_after ? &source->after : NULL};
    enum alder_status status = replay_open(&source->replay, &merge->lease.store, &source->id, &options, err);
    return status == ALDER_NOT_FOUND && merge->live ? ALDER_END : status; /* A refresh will show that it was purged. */
}

/* Once a seal. A long scan must not pin the write-ahead log, so it ends the snapshot unless that has only just begun.
 */
static enum alder_status pause_scan(struct merge *merge, bool has_read, struct alder_error *err)
{
    if (has_read)
        lease_end_read(&merge->lease);
    merge->now_ms = node_now(merge->presenter.node).steady_ms;
    return handle_check_interrupt(merge->handle, err);
}

/* Leaves the source READY or AT_END. */
static enum alder_status look_ahead(struct merge *merge, struct source *source, struct alder_error *err)
{
    enum alder_status status = source->replay ? ALDER_OK : open_replay(merge, source, err);
    while (status == ALDER_OK &&
           (status = replay_next(source->replay, merge->now_ms, &source->item, err)) == ALDER_OK &&
           source->item.kind == REPLAY_NOTHING) {
        TRY(pause_scan(merge, true, err));
        TRY(check_time(merge, err));
    }
    if (status == ALDER_CORRUPT && source->replay) {
        struct replay_fault fault = replay_fault(source->replay);
        merge->damage = (struct damage_site){source->id, fault.seal, fault.awaited};
    }
    TRY(end_is_ok(status));
    source->state = status == ALDER_OK ? SOURCE_READY : SOURCE_AT_END;
    if (status == ALDER_END) {
        close_replay(source);
        source->after_notice = false;
    }
    return ALDER_OK;
}

static bool comes_before(const struct merge *merge, const struct replay_item *a, const struct replay_item *b)
{
    if (merge->live)
        return a->cursor.arrival < b->cursor.arrival;
    return (replay_position_compare(&a->position, &b->position) < 0) != merge->backward;
}

/* Goes ahead of its equals, so that a source that was parked and is read again stays first. */
static enum alder_status add_ready(struct merge *merge, struct source *source, struct alder_error *err)
{
    size_t count = merge->ready.count, index = 0;
    for (size_t high = count; index < high;) {
        size_t middle = index + (high - index) / 2;
        if (comes_before(merge, &merge->ready.items[middle]->item, &source->item))
            high = middle;
        else
            index = middle + 1;
    }
    struct source **slot = ARRAY_INSERT(&merge->ready, index);
    if (!slot) {
        source_rewind(source);
        return error_no_memory(err);
    }
    *slot = source;
    if (count >= OPEN_REPLAYS_MAX)
        park(index == count ? merge->ready.items[count - 1] : source);
    return ALDER_OK;
}

static enum alder_status look_at_unread(struct merge *merge, struct alder_error *err)
{
    for (struct source *source; (source = merge->lists[SOURCES_UNREAD]);) {
        bool is_due = source->enabled && source->held && source->state == SOURCE_UNREAD;
        if (is_due)
            TRY(look_ahead(merge, source, err));
        merge_take(merge, SOURCES_UNREAD);
        if (is_due && source->state == SOURCE_READY)
            TRY(add_ready(merge, source, err));
    }
    return ALDER_OK;
}

static bool is_beyond_horizon(const struct merge *merge, const struct source *source)
{
    return merge->live && source->item.cursor.arrival > merge->horizon;
}

/* Sets merge->current to the source whose item is first, READY; or gives ALDER_END. */
static enum alder_status choose_source(struct merge *merge, struct alder_error *err)
{
    TRY(pause_scan(merge, merge->current != NULL, err));
    for (merge->current = NULL; !merge->current;) {
        TRY(look_at_unread(merge, err));
        if (merge->ready.count == 0 || is_beyond_horizon(merge, merge->ready.items[merge->ready.count - 1]))
            return ALDER_END;
        struct source *first = merge->ready.items[--merge->ready.count];
        if (first->state == SOURCE_READY)
            merge->current = first;
        else
            mark_unread(first);
    }
    return ALDER_OK;
}

/* The events of one seal are neighbours in both orders, so between them there is nothing to choose. */
static enum alder_status next_item(struct merge *merge, struct alder_error *err)
{
    struct source *source = merge->current;
    if (source && source->replay && source->state == SOURCE_UNREAD) {
        TRY(look_ahead(merge, source, err));
        if (source->state == SOURCE_READY && !is_beyond_horizon(merge, source) &&
            source->item.cursor.arrival == source->cursor.arrival &&
            cid_equal(&source->item.position.seal.cid, &source->after.seal.cid))
            return ALDER_OK;
        if (source->state == SOURCE_READY)
            TRY(add_ready(merge, source, err));
    }
    return choose_source(merge, err);
}

/* ALDER_END if no filter matches. */
static enum alder_status check_filter(const struct merge *merge, struct slice subject, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer scratch = {0};
    TRY(nfc_apply(&subject, &scratch, err));
    for (size_t i = 0; i < merge->filters.count; i++)
        if (pattern_matches(merge->filters.items[i], PATTERN_SUBJECTS, subject))
            return ALDER_OK;
    return ALDER_END;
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

static bool tells_of_erasure(const struct replay_item *item)
{
    return item->kind == REPLAY_DELETED || item->kind == REPLAY_EXPIRED;
}

enum alder_status merge_offer(struct merge *merge, struct source *source, struct replay_item *item,
                              struct alder_error *err)
{
    struct store *store = &merge->lease.store;
    if (tells_of_erasure(item) && source->access.shut_out)
        return ALDER_END;
    if (item->cursor.arrival > 0 && item->cursor.arrival <= source->stale_until && item->kind != REPLAY_WITHDRAWN &&
        !tells_of_erasure(item) && was_sealed_before(item, merge->fresh_since))
        return ALDER_END;
    if (item->kind == REPLAY_EVENT || (item->kind == REPLAY_WITHDRAWN && item->encoded.len > 0)) {
        struct alder_error cause;
        merge->presenter.shares = event_is_encrypted(&item->event) && shares_bytes(merge);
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
    TRY(presenter_show(&merge->presenter, source->text, store, item, err));
    if (item->kind == REPLAY_GAP) {
        struct moment now = node_now(merge->presenter.node);
        merge->gap_end = timestamp_format(times_at_clock(store, &source->id, item->position.seal.clock, now));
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
        mark_unread(source);
        source_enlist(source, SOURCES_MOVED);
        if (status == ALDER_OK)
            merge->given = (struct step){source, source->cursor};
        source->cursor = source->item.cursor;
        source->after_notice = source->item.kind != REPLAY_EVENT && !tells_of_erasure(&source->item);
        if (!source->after_notice) {
            source->after = source->item.position;
            source->has_after = true;
        }
        if (status == ALDER_OK)
            return ALDER_OK;
        TRY(check_time(merge, err));
    }
}
