#include "topic/history/read/replay.h"

#include <stdlib.h>

#include "topic/history/graph/repeats.h"
#include "topic/history/read/steps.h"
#include "topic/history/tables/seal_records.h"

/* How many seals one call passes over before it gives REPLAY_NOTHING. */
enum { STEP_SEALS = 1024 };

struct replay {
    struct history_view view;
    struct replay_options options;
    struct replay_mark own_mark, *mark;

    /* Where reading has got to: the seal in hand, or the last one. */
    struct replay_position position;
    uint64_t arrival;
    bool resuming; /* The starting position lies inside a seal, which has not been looked at yet. */

    bool gap_due;
    bool gap_told; /* Since the last event: one notice covers adjoining gaps. */
    bool gap_is_damage;
    bool fork_due;
    struct replay_fault fault;
    bool ended;

    /* The seal in hand: its events from `first` up to but not including `end` are yet to be given. */
    struct seal_record record;
    enum replay_kind kind;
    size_t first;
    size_t end;
    struct buffer storage;
    struct bundle bundle;
    struct event_set passed_over;
    struct slice bodies[SEAL_EVENTS_MAX];
};

enum alder_status replay_open(struct replay **out, struct store *store, const struct cid *topic,
                              const struct replay_options *options, struct alder_error *err)
{
    struct replay_mark *mark = options->live ? options->mark : NULL;
    /* Of its view, a live replay uses only these. */
    struct history_view view = {store, {.id = *topic, .number = mark ? mark->topic_number : 0}};
    if (!mark || !mark->is_set)
        TRY(history_view_open(&view, store, topic, err));
    struct replay *r = calloc(1, sizeof *r);
    if (!r)
        return error_no_memory(err);
    r->view = view;
    r->options = *options;
    r->options.after = NULL;
    r->mark = mark ? mark : &r->own_mark;
    if (!r->mark->is_set)
        *r->mark = (struct replay_mark){.is_set = true,
                                        .topic_number = view.state.number,
                                        .began_after = options->cursor.arrival,
                                        .opened_at = view.state.last_arrival,
                                        .opened_floor = view.state.floor.clock};
    r->gap_told = r->mark->gap_told;
    if (options->live) {
        r->options.backward = r->options.withdrawn = false;
        r->resuming = r->mark->read_through < options->cursor.arrival && options->cursor.index < SEAL_EVENTS_MAX;
        r->arrival = max_u64(r->mark->read_through, options->cursor.arrival);
    } else if (options->after) {
        r->position = *options->after;
        r->resuming = true;
    } else if (options->backward) {
        r->position.seal.clock = UINT64_MAX;
    }
    *out = r;
    return ALDER_OK;
}

void replay_close(struct replay *r)
{
    if (r)
        buffer_free(&r->storage);
    free(r);
}

struct replay_fault replay_fault(const struct replay *r)
{
    return r->fault;
}

bool replay_is_outdated(const struct replay *r, uint64_t now_ms)
{
    const struct seal_record *held = &r->record;
    if (held->arrival == 0 || r->kind != REPLAY_EVENT)
        return false;
    if (held->expires_ms != 0 && now_ms >= held->expires_ms)
        return true;
    struct seal_record stored;
    enum alder_status status = record_read(r->view.store, held->arrival, &stored, NULL);
    return status == ALDER_OK ? memcmp(&stored.erased, &held->erased, sizeof stored.erased) != 0 : status != ALDER_END;
}

static void note_gap(struct replay *r)
{
    r->gap_due |= !r->gap_told && !r->options.withdrawn;
}

/* Of a damaged seal, the events that still hash to their CIDs are given. ALDER_END if there are none to give. */
static enum alder_status load_bundle(struct replay *r, enum replay_kind kind, uint64_t now_ms, struct alder_error *err)
{
    const struct seal_record *record = &r->record;
    if (record_has(record, SEAL_DAMAGED)) {
        if (!record_has_remains(record, now_ms))
            return ALDER_END;
        TRY(record_read_remains(r->view.store, record, &r->storage, &r->bundle, err));
        record_mark_spoilt(&r->bundle, &r->passed_over);
        return ALDER_OK;
    }
    /* Read the bundle even if the record says that its events have expired, to check the record against it. */
    struct bundle_loader *loader = r->options.loader;
    enum alder_status status =
        loader ? loader->load(loader, r->view.store, record, now_ms, &r->bundle, err) : ALDER_END;
    if (status == ALDER_END)
        status = record_copy_bundle(r->view.store, record, &r->storage, &r->bundle, err);
    if (status == ALDER_CORRUPT)
        r->fault.seal = record->key;
    TRY(status);
    if (!cid_equal(&r->bundle.seal.topic, &r->view.state.id))
        return error_set(err, ALDER_CORRUPT, "the record of seal %s is damaged", cid_format(&record->key.cid).text);
    return kind == REPLAY_EVENT && !record_has_live_bodies(record, now_ms) ? ALDER_END : ALDER_OK;
}

/* Makes r->record the seal in hand, whose events are given next. */
static enum alder_status take_seal(struct replay *r, enum replay_kind kind, uint64_t now_ms, struct alder_error *err)
{
    const struct seal_record *record = &r->record;
    enum alder_status status = record->event_count == 0 ? ALDER_END : load_bundle(r, kind, now_ms, err);
    if (status != ALDER_OK)
        return end_is_ok(status);

    bool has_bodies = kind != REPLAY_DELETED && kind != REPLAY_EXPIRED &&
                      (record_has_live_bodies(record, now_ms) || record_has_remains(record, now_ms));
    struct dag_list rest = has_bodies ? r->bundle.bodies : (struct dag_list){0};
    for (size_t i = 0; i < record->event_count; i++)
        if (!bundle_next_body(&rest, &r->bodies[i]))
            r->bodies[i] = (struct slice){0};
    r->kind = kind;
    r->first = 0;
    r->end = (size_t)record->event_count;
    return ALDER_OK;
}

/* Leaves out the events of the seal in hand up to index, in the direction of reading. */
static void skip_through(struct replay *r, uint32_t index)
{
    if (r->options.backward && index < r->end)
        r->end = index;
    else if (!r->options.backward)
        r->first = index < r->end ? (size_t)index + 1 : r->end;
}

/* Takes the events that r->record has, and notes a gap for those that it lacks. */
static enum alder_status take_events(struct replay *r, uint64_t now_ms, struct alder_error *err)
{
    const struct seal_record *record = &r->record;
    bool is_dropped = record->kind == SEAL_WITNESS ? !record_has(record, SEAL_STRANDED)
                                                   : record->kind == SEAL_STANDING && record_has(record, SEAL_TRIMMED);
    if (is_dropped) {
        note_gap(r);
        return ALDER_OK;
    }
    if (record_has(record, SEAL_DAMAGED) && record->event_count > 0)
        r->gap_due = r->gap_is_damage = true;
    return take_seal(r, REPLAY_EVENT, now_ms, err);
}

/* Seals may have changed shelves since the moment that is being read. Only new rules withdraw any. */
static unsigned shelves_to_read(const struct replay *r)
{
    const struct replay_moment *as_of = &r->options.as_of;
    const struct topic_state *state = &r->view.state;
    if (as_of->arrival != 0 && state->last_arrival > as_of->arrival &&
        (r->options.withdrawn || !cid_equal(&as_of->settled_rules, &state->descriptor.cid)))
        return SHELVES_ALL;
    if (r->options.withdrawn && state->revocations > 0) /* Void events can lie in seals that stand. */
        return SHELVES_ALL;
    return r->options.withdrawn ? 1 << SHELF_WITHDRAWN : 1 << SHELF_STANDING | 1 << SHELF_HOLES;
}

static enum alder_status seek_in_order(struct replay *r, struct held_seal *next, struct alder_error *err)
{
    /* Retention can move the floor at any time. */
    struct cid topic = r->view.state.id;
    TRY(history_view_open(&r->view, r->view.store, &topic, err));
    const struct seal_key *floor = &r->view.state.floor;
    unsigned shelves = shelves_to_read(r);
    struct seal_key from = r->position.seal;
    if (!r->options.backward) {
        if (!r->resuming && !seal_key_is_zero(&from))
            from = seal_key_successor(&from);
        if (seal_key_compare(&from, floor) < 0) {
            note_gap(r);
            from = *floor;
        }
        return shelves_seek(&r->view, shelves, STORE_AT_OR_AFTER, &from, next, err);
    }
    enum store_seek seek = r->resuming ? STORE_AT_OR_BEFORE : STORE_BEFORE;
    enum alder_status status = shelves_seek(&r->view, shelves, seek, &from, next, err);
    if (status == ALDER_OK && seal_key_compare(&next->key, floor) < 0)
        status = ALDER_END;
    if (status == ALDER_END && !seal_key_is_zero(floor))
        note_gap(r);
    return status;
}

static enum alder_status take_in_order(struct replay *r, uint64_t now_ms, struct alder_error *err)
{
    uint64_t as_of = r->options.as_of.arrival;
    enum alder_status status = hindsight_rewind(r->view.store, &r->record, as_of, err);
    bool gives_voided = r->options.withdrawn && r->record.kind == SEAL_STANDING && record_count_voided(&r->record) > 0;
    if (status != ALDER_OK || ((r->record.kind == SEAL_WITHDRAWN) != r->options.withdrawn && !gives_voided))
        return end_is_ok(status);
    struct repeats repeats = {0};
    for (size_t i = 0; gives_voided && i < r->record.event_count; i++)
        event_set_put(&repeats.events, i, !event_set_has(&r->record.voided, i));
    if (!r->options.withdrawn)
        TRY(repeats_find(&r->view, &r->record, (struct repeat_rule){true, as_of}, &repeats, err));
    r->passed_over = repeats.events;
    return take_events(r, now_ms, err);
}

/* Checks the step from the last seal to `next`, which is NULL at the end. */
static enum alder_status check_step(struct replay *r, const struct seal_record *next, struct alder_error *err)
{
    const struct seal_record *last = r->record.arrival != 0 ? &r->record : NULL;
    struct step_end here = {last, r->position.seal};
    struct step_end there = {next, next ? next->key : (struct seal_key){.clock = r->options.backward ? 0 : UINT64_MAX}};
    return r->options.backward ? steps_check_in_order(&r->view, shelves_to_read(r), &there, &here, err)
                               : steps_check_in_order(&r->view, shelves_to_read(r), &here, &there, err);
}

static enum alder_status advance_in_order(struct replay *r, uint64_t now_ms, struct alder_error *err)
{
    struct held_seal next;
    struct seal_record record;
    enum alder_status status = seek_in_order(r, &next, err);
    if (status == ALDER_END)
        TRY(check_step(r, NULL, err));
    TRY(status);
    TRY(record_read_shelved(&r->view, &next, &record, err));
    TRY(check_step(r, &record, err));
    r->record = record;
    TRY(take_in_order(r, now_ms, err));
    if (r->resuming && seal_key_compare(&next.key, &r->position.seal) == 0)
        skip_through(r, r->position.index);
    r->resuming = false;
    r->position.seal = next.key;
    r->arrival = r->record.live_at;
    return ALDER_OK;
}

/* Whether this reader, or the one whose cursor it started from, can have been given the events that a notice takes
 * back. */
static bool may_have_seen(const struct replay *r, uint64_t stood_at, uint64_t withdrawn_at)
{
    return stood_at <= r->mark->began_after || withdrawn_at > r->mark->opened_at;
}

/* Whether retention had dropped all earlier siblings of a copy before this reader could be given their events. */
static bool has_missed_siblings(const struct replay *r)
{
    const struct origin *origin = &r->record.origin;
    return origin->sibling_clock != 0 && origin->sibling_clock <= r->mark->opened_floor &&
           origin->first_arrival > r->mark->began_after;
}

/* Then the copy stands in for them. */
static enum alder_status stand_in(struct replay *r, struct alder_error *err)
{
    struct repeats repeats;
    TRY(repeats_find(&r->view, &r->record, (struct repeat_rule){.earlier_only = true}, &repeats, err));
    r->passed_over = repeats.events;
    return ALDER_OK;
}

/* A seal is given where it last began to stand, and only if it still does. ALDER_END if a notice's seal is gone. */
static enum alder_status take_arrival(struct replay *r, uint64_t now_ms, struct alder_error *err)
{
    struct seal_record *record = &r->record;
    uint64_t arrival = record->arrival, stood_at = record->live_at;
    enum record_kind kind = record->kind;
    r->passed_over = record->passed_over;
    if (!record_is_seal(record))
        TRY(record_read(r->view.store, record->subject, record, err));
    if (kind == NOTICE_WITHDRAWN || kind == NOTICE_VOIDED || kind == NOTICE_DELETED || kind == NOTICE_EXPIRED) {
        enum replay_kind told = kind == NOTICE_DELETED   ? REPLAY_DELETED
                                : kind == NOTICE_EXPIRED ? REPLAY_EXPIRED
                                                         : REPLAY_WITHDRAWN;
        /* The events of a copy may have been given at their first seal, which is gone. */
        bool was_given = may_have_seen(r, stood_at, arrival) ||
                         (record_has(record, SEAL_HAS_ORIGIN) && event_set_count(&record->passed_over) > 0);
        bool tells = was_given && (kind != NOTICE_WITHDRAWN || !record_has(record, SEAL_DAMAGED));
        return tells ? take_seal(r, told, now_ms, err) : ALDER_OK;
    }
    bool succeeds = kind == NOTICE_SUCCEEDS || kind == NOTICE_FILLED;
    if (record->kind != SEAL_WITNESS &&
        (record->kind != SEAL_STANDING || record->live_at != (succeeds ? stood_at : arrival)))
        return ALDER_OK;
    /* A reader that began after the seal was mended has met it whole in its own place. */
    if (kind == NOTICE_SUCCEEDS && record_has(record, SEAL_PASSED) && !record_has(record, SEAL_REPEATS) &&
        !may_have_seen(r, stood_at, arrival))
        return ALDER_OK;
    if (r->options.awaits_mending && record->kind == SEAL_STANDING && record->event_count > 0 &&
        (record->flags & (SEAL_DAMAGED | SEAL_PASSED)) == SEAL_DAMAGED) {
        r->fault = (struct replay_fault){record->key, .awaited = true};
        return error_set(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&record->key.cid).text);
    }
    if (!succeeds && has_missed_siblings(r))
        TRY(stand_in(r, err));
    TRY(take_events(r, now_ms, err));
    r->fork_due =
        !succeeds && record->kind == SEAL_STANDING && (record->flags & (SEAL_FORKS | SEAL_TRIMMED)) == SEAL_FORKS;
    return ALDER_OK;
}

static enum alder_status next_arrival(struct replay *r, uint64_t after, struct alder_error *err)
{
    enum alder_status status = record_next(r->view.store, r->view.state.number, after, &r->record, err);
    if (status == ALDER_OK && r->record.previous > after)
        return steps_check_gap(r->view.store, &r->view.state.id, &r->record, err);
    if (status != ALDER_END)
        return status;
    /* A topic that is purged and joined again goes on under a new number. */
    struct history_view view;
    status = history_view_open(&view, r->view.store, &r->view.state.id, err);
    if (status == ALDER_OK && view.state.number == r->view.state.number)
        TRY(steps_check_end(&view, after, err));
    if (status != ALDER_OK || view.state.number == r->view.state.number)
        return status == ALDER_OK || status == ALDER_NOT_FOUND ? ALDER_END : status;
    r->view = view;
    r->mark->topic_number = view.state.number;
    return record_next(view.store, view.state.number, after, &r->record, err);
}

static enum alder_status advance_live(struct replay *r, uint64_t now_ms, struct alder_error *err)
{
    TRY(next_arrival(r, r->arrival - r->resuming, err));
    uint64_t arrival = r->record.arrival;
    bool resumes = r->resuming && arrival == r->arrival;
    if (r->record.previous + (r->resuming && !resumes) > r->arrival)
        note_gap(r);
    bool all_given = resumes && record_is_seal(&r->record) && r->options.cursor.index + 1 >= r->record.event_count;
    if (!all_given)
        TRY(end_is_ok(take_arrival(r, now_ms, err)));
    if (resumes) {
        skip_through(r, r->options.cursor.index);
        r->fork_due = false;
    }
    r->resuming = false;
    r->arrival = arrival;
    r->position.seal = r->record.key;
    return ALDER_OK;
}

static void start_item(const struct replay *r, enum replay_kind kind, uint32_t index, struct replay_item *out)
{
    out->kind = kind;
    out->position = (struct replay_position){r->position.seal, index};
    out->cursor = (struct live_position){r->arrival, index};
    out->descriptor = r->record.descriptor;
    out->sealed_ms = (int64_t)r->record.born_ms - (int64_t)SEAL_AGE_MAX_MS;
    out->encoded = (struct slice){0};
}

static void give_notice(const struct replay *r, enum replay_kind kind, struct replay_item *out)
{
    *out = (struct replay_item){0};
    start_item(r, kind, 0, out);
    bool ahead_of_seal = r->first < r->end;
    out->cursor = (struct live_position){r->arrival - (ahead_of_seal && r->arrival > 0), UINT32_MAX};
}

static bool is_to_be_given(const struct replay *r, size_t index)
{
    if (event_set_has(&r->passed_over, index))
        return false;
    if (r->kind == REPLAY_EVENT && r->options.withdrawn)
        return record_event_is_valid(&r->record, index) && r->bodies[index].len > 0;
    if (r->kind == REPLAY_EVENT)
        return record_event_is_readable(&r->record, index) && r->bodies[index].len > 0;
    return r->kind != REPLAY_WITHDRAWN || record_event_is_valid(&r->record, index);
}

/* ALDER_END when the seal in hand has no more to give. */
static enum alder_status give_event(struct replay *r, struct replay_item *out, struct alder_error *err)
{
    while (r->first < r->end) {
        size_t index = r->options.backward ? --r->end : r->first++;
        if (!is_to_be_given(r, index))
            continue;
        start_item(r, r->kind, (uint32_t)index, out);
        out->cid = dag_link_at(r->bundle.seal.events, index);
        out->encoded = r->bodies[index];
        out->ttl_ms = r->bundle.seal.ttl_ms;
        out->seal_device = r->bundle.seal.device;
        out->in_doubt = event_set_has(&r->record.doubted, index);
        out->carried = record_has(&r->record, SEAL_CARRIED);
        out->expires_ms = r->record.expires_ms;
        r->gap_told = r->mark->gap_told = false;
        if (out->encoded.len == 0)
            out->event = (struct event){0};
        else if (event_decode(&out->event, out->encoded, err) != ALDER_OK)
            return error_wrap(err, ALDER_CORRUPT, "stored event %s is damaged", cid_format(&out->cid).text);
        return ALDER_OK;
    }
    return ALDER_END;
}

enum alder_status replay_next(struct replay *r, uint64_t now_ms, struct replay_item *out, struct alder_error *err)
{
    for (size_t seals = 0; seals < STEP_SEALS; seals++) {
        if (r->gap_due && (r->first < r->end || r->ended)) {
            r->gap_due = false;
            r->gap_told = true;
            give_notice(r, REPLAY_GAP, out);
            out->damaged = r->gap_is_damage;
            r->gap_is_damage = false;
            return ALDER_OK;
        }
        if (r->fork_due) {
            r->fork_due = false;
            give_notice(r, REPLAY_FORK, out);
            return ALDER_OK;
        }
        enum alder_status status = give_event(r, out, err);
        if (status != ALDER_END)
            return status;
        r->first = r->end = 0;
        r->fault = (struct replay_fault){0};
        status = r->options.live ? advance_live(r, now_ms, err) : advance_in_order(r, now_ms, err);
        r->ended = status == ALDER_END;
        if (r->ended && !r->gap_due && !r->resuming) {
            r->mark->read_through = r->arrival;
            r->mark->gap_told = r->gap_told;
        }
        if (status != ALDER_OK && !(r->ended && r->gap_due))
            return status;
    }
    give_notice(r, REPLAY_NOTHING, out);
    return ALDER_OK;
}
