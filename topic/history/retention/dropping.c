#include "topic/history/retention/dropping.h"

#include "topic/history/graph/branches.h"
#include "topic/history/graph/filing.h"
#include "topic/history/graph/forks.h"
#include "topic/history/graph/heads.h"
#include "topic/history/graph/insert.h"
#include "topic/history/graph/notices.h"
#include "topic/history/graph/origins.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/values/sealed.h"
#include "topic/history/read/ranges.h"
#include "topic/history/retention/backlog.h"
#include "topic/history/retention/loans.h"

enum { STEP_SEALS = 1 << HISTORY_STEP_HALVINGS_MAX, WITHDRAWN_SHARE = 4, BRANCH_SEALS_MAX = 64 };

static const struct seal_key last_key = {.clock = UINT64_MAX};

bool dropping_step_is_spent(const struct history *h, uint64_t seals, uint64_t bytes)
{
    unsigned halvings = h->node->step_halvings;
    return seals >= (uint64_t)STEP_SEALS >> halvings || bytes >= (uint64_t)HISTORY_STEP_BYTES >> halvings;
}

/* Rewrites a bundle without its bodies, or deletes an unreadable one and flags it as damaged. The caller files the
 * record. */
static enum alder_status strip_bodies(struct history *h, struct seal_record *record, struct alder_error *err)
{
    struct bundle bundle;
    bool was_damaged = record_has(record, SEAL_DAMAGED);
    if (!record_has(record, SEAL_HAS_BODIES) && !was_damaged)
        return ALDER_OK;
    TRY(notes_erase_requests(h, record, NULL, err));
    enum alder_status status = was_damaged ? ALDER_CORRUPT : record_read_bundle(h->view.store, record, &bundle, err);
    if (status == ALDER_OK)
        writer_put_bundle(h, record, bundle.seal.encoded, bundle.descriptor, (struct dag_list){0});
    if (status != ALDER_CORRUPT)
        return status;
    /* Most of a damaged bundle can still be read. */
    uint8_t number[STORE_NUMBER_SIZE];
    record->flags = (record->flags | SEAL_DAMAGED) & ~(uint64_t)SEAL_HAS_BODIES;
    return overlay_delete(h->node->overlay, STORE_BODIES, store_number(number, record->arrival), err);
}

enum alder_status dropping_expire(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    struct key key = key_of_number(writer_number(h), SECTION_EXPIRY, h->expiry_due_ms);
    for (uint64_t seals = 0, bytes = 0;; seals++) {
        struct entry entry;
        enum alder_status status = section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err);
        TRY(end_is_ok(status));
        h->expiry_due_ms = status == ALDER_OK ? bytes_get_uint(entry.key, 8) : MOMENT_NEVER;
        if (h->expiry_due_ms > now_ms || dropping_step_is_spent(h, seals, bytes))
            return ALDER_OK;

        struct seal_record before, record;
        TRY(record_require(h->view.store, bytes_get_uint(entry.key + 8, 8), &before, err));
        writer_delete(h, key);
        record = before;
        bytes += record.bytes;
        notices_add_for(h, &record, NOTICE_EXPIRED, NULL);
        TRY(strip_bodies(h, &record, err));
        TRY(filing_change(h, &before, &record, err));
        h->node->counters.seals_expired++;
    }
}

/* Removes what a seal has filed besides its record, its bundle and its own CID. */
static enum alder_status forget_events(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    TRY(notices_forget(h, record, err));
    TRY(notes_erase_requests(h, record, NULL, err));
    TRY(notes_delete(h, record, err));
    TRY(origins_forget(h, record, err));
    if (record->kind == SEAL_WITNESS || record->event_count == 0)
        return ALDER_OK;
    struct bundle bundle;
    enum alder_status status = record_read_bundle(h->view.store, record, &bundle, err);
    if (status != ALDER_OK)
        return status == ALDER_CORRUPT ? ALDER_OK : status; /* Stale index entries only cost a look. */
    return insert_index(h->node->overlay, NULL, bundle.seal.events, record->arrival, false, err);
}

static enum alder_status make_witness(struct history *h, struct seal_record *record, struct alder_error *err)
{
    struct seal_record before = *record, stripped = *record;
    if (record->kind == SEAL_WITHDRAWN)
        TRY(standing_set_wanted(h, record, false, err));
    record->kind = SEAL_WITNESS;
    record->notice = record->live_at = record->parent_count = 0;
    /* Refile first: taking the record off the counts needs its notes, and unindexing it needs its bundle. */
    record->flags &= SEAL_DAMAGED | SEAL_BY_DEVICE;
    TRY(filing_change(h, &before, record, err));
    TRY(forget_events(h, &before, err));
    TRY(strip_bodies(h, &stripped, err));
    before = *record;
    record->bytes = stripped.bytes;
    record->flags = stripped.flags & (SEAL_DAMAGED | SEAL_BY_DEVICE);
    return filing_change(h, &before, record, err);
}

/* A witness stays for as long as a seal that is held names it. */
static enum alder_status delete_if_unneeded(struct history *h, const struct seal_record *witness,
                                            struct alder_error *err)
{
    if (witness->children > 0 || witness->children_withdrawn > 0)
        return ALDER_OK;
    TRY(insert_index(h->node->overlay, &witness->key.cid, (struct dag_list){0}, witness->arrival, false, err));
    TRY(forks_forget(h, witness->arrival, err));
    return filing_change(h, witness, NULL, err);
}

static enum alder_status release_parents(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    for (size_t i = 0; i < record->parent_count; i++) {
        struct seal_record parent;
        enum alder_status status = writer_read_record(h, record->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END || parent.kind != SEAL_WITNESS)
            continue;
        parent.children -= record->kind == SEAL_STANDING && parent.children > 0;
        writer_save_record(h, &parent);
        TRY(delete_if_unneeded(h, &parent, err));
    }
    return ALDER_OK;
}

/* Deletes a seal with all that is filed about it, or leaves it as a witness if other seals name it. */
static enum alder_status drop_seal(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct seal_record witness = *record;
    TRY(values_keep(h, &witness, err));
    if (record->kind == SEAL_STANDING) {
        enum alder_status head = heads_find(&h->view, record, err);
        TRY(end_is_ok(head));
        if (head == ALDER_OK)
            heads_remove(h, record);
        else if (record->children == 0)
            witness.children = 1;
        TRY(forks_leave(h, record, err));
        if (record_has(record, SEAL_ROOT) && --state->roots == 0)
            TRY(forks_forget(h, 0, err));
    }
    TRY(make_witness(h, &witness, err));
    TRY(release_parents(h, record, err));
    return delete_if_unneeded(h, &witness, err);
}

/* What one step of retention goes by. */
struct window {
    struct retention retain;
    uint64_t now_ms;
    /* The newest seal that lists events always stays, so that a newcomer has something to build on. */
    struct seal_key keep_from;
    struct descriptor_ref newest_descriptor;
};

static enum alder_status find_newest(struct history *h, struct window *window, struct alder_error *err)
{
    struct held_seal last;
    struct seal_record record;
    TRY(history_seek_seal(&h->view, STORE_BEFORE, &last_key, &last, err));
    TRY(record_require(h->view.store, last.arrival, &record, err));
    bool lists = !seal_key_is_zero(&record.last_seen.source) && !record.last_seen.unknown;
    window->keep_from = lists ? record.last_seen.source : record.key;
    window->newest_descriptor = record.descriptor;
    /* The last seal need not be built on every other, so newer events can lie on another branch. */
    for (size_t i = 0; i < BRANCH_SEALS_MAX && record.event_count == 0 && lists; i++) {
        enum alder_status status = history_seek_seal(&h->view, STORE_BEFORE, &record.key, &last, err);
        if (status != ALDER_OK || seal_key_compare(&last.key, &window->keep_from) <= 0)
            return end_is_ok(status);
        TRY(record_require(h->view.store, last.arrival, &record, err));
        if (record.event_count > 0)
            window->keep_from = record.key;
    }
    return ALDER_OK;
}

/* Whether a record is that old; if not, retention is next due when it will be. */
static bool has_aged(struct history *h, const struct seal_record *record, uint64_t age_ms, uint64_t now_ms)
{
    uint64_t age = record_age_ms(record, now_ms);
    if (age_ms != 0 && age < age_ms)
        h->retention_due_ms = age_ms - age < MOMENT_NEVER - now_ms ? now_ms + (age_ms - age) : MOMENT_NEVER;
    return age_ms != 0 && age >= age_ms;
}

enum alder_status dropping_trim(struct history *h, const struct seal_record *record, uint64_t flags,
                                struct alder_error *err)
{
    struct seal_record before = *record;
    TRY(values_keep(h, &before, err));
    struct seal_record trimmed = before;
    trimmed.flags |= SEAL_TRIMMED | flags;
    TRY(strip_bodies(h, &trimmed, err));
    return filing_change(h, &before, &trimmed, err);
}

/* Removes the events of a seal that has to stay, once they pass the age in the seal's own descriptor. Other nodes admit
 * the seal without its events only from that age on. */
static enum alder_status trim_newest(struct history *h, const struct seal_record *record, uint64_t now_ms,
                                     struct alder_error *err)
{
    struct descriptor *named;
    if (!record_has(record, SEAL_HAS_BODIES))
        return ALDER_OK;
    TRY(writer_descriptor(h, &record->descriptor.cid, &named, err));
    return has_aged(h, record, named->retain.age_ms, now_ms) ? dropping_trim(h, record, 0, err) : ALDER_OK;
}

static enum alder_status drop_record(struct history *h, const struct window *window, const struct seal_record *record,
                                     struct alder_error *err)
{
    if (record->kind == SEAL_WITNESS)
        return delete_if_unneeded(h, record, err);
    enum alder_status head = heads_find(&h->view, record, err);
    TRY(end_is_ok(head));
    /* The next seal needs a head with the current descriptor, even if that is left behind the floor. */
    if (head == ALDER_OK && descriptor_ref_compare(&record->descriptor, &window->newest_descriptor) > 0) {
        struct seal_record greatest;
        TRY(heads_file_tip(h, err));
        TRY(heads_previous_filed(&h->view, &(struct key){0}, &greatest, err));
        /* Retention will not come back to it, and a deletion of its events may never get here. */
        if (greatest.arrival == record->arrival)
            return record_has(record, SEAL_HAS_BODIES) ? dropping_trim(h, record, 0, err) : ALDER_OK;
    }
    h->node->counters.seals_dropped++;
    return drop_seal(h, record, err);
}

/* Withdrawn seals do not count towards the size, or a removed publisher could push everything else out. */
static bool window_is_too_large(const struct topic_state *state, struct retention retain)
{
    return retain.size_bytes != 0 && loans_window_bytes(state, retain.size_bytes) > retain.size_bytes;
}

/* Withdrawn seals that never stood have a small allowance of their own. Those that once stood are kept until the floor
 * passes them, so that subscribers hear of their withdrawal. */
static bool too_much_is_withdrawn(const struct history *h, struct retention retain)
{
    return retain.size_bytes != 0 && !h->syncing && h->view.state.unseen_bytes > retain.size_bytes / WITHDRAWN_SHARE;
}

/* Drops the newest seal that never stood, since no other is built on it. */
static enum alder_status drop_newest_withdrawn(struct history *h, const struct window *window, uint64_t *bytes,
                                               struct alder_error *err)
{
    struct held_seal newest = {.key = last_key};
    struct seal_record record;
    h->retention_due_ms = MOMENT_NEVER;
    do {
        TRY(shelves_seek(&h->view, 1 << SHELF_WITHDRAWN, STORE_BEFORE, &newest.key, &newest, err));
        TRY(record_require(h->view.store, newest.arrival, &record, err));
    } while (record.live_at != 0);
    *bytes += record.bytes;
    return drop_record(h, window, &record, err);
}

/* ALDER_END if the oldest seal is to stay. */
static enum alder_status drop_oldest(struct history *h, const struct window *window, uint64_t *bytes,
                                     struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct held_seal oldest;
    struct seal_record record;
    h->retention_due_ms = MOMENT_NEVER;
    TRY(shelves_seek(&h->view, SHELVES_ALL, STORE_AT_OR_AFTER, &state->floor, &oldest, err));
    TRY(record_require(h->view.store, oldest.arrival, &record, err));
    if (record.kind == SEAL_STANDING && record_has(&record, SEAL_OWN) && record.arrival > state->shared_arrival)
        return ALDER_END;
    bool aged = has_aged(h, &record, window->retain.age_ms, window->now_ms);
    if (!aged && !window_is_too_large(state, window->retain))
        return ALDER_END;
    if (seal_key_compare(&record.key, &window->keep_from) >= 0) {
        TRY(aged ? trim_newest(h, &record, window->now_ms, err) : ALDER_OK);
        return ALDER_END;
    }
    bool is_lent;
    TRY(loans_hold(h, &record, window->retain.size_bytes, &is_lent, err));
    if (!aged && (is_lent || backlog_holds(h, &record, window->retain.size_bytes, window->now_ms)))
        return ALDER_END;
    *bytes += record.bytes;
    state->floor = seal_key_successor(&record.key);
    h->changed = true;
    TRY(drop_record(h, window, &record, err));
    if (!aged)
        backlog_note_dropped(h, &record);
    return ALDER_OK;
}

enum alder_status dropping_drop_loose(struct history *h, uint64_t clock_limit, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct window window = {0};
    struct held_seal oldest;
    struct seal_record record;
    TRY(state->wanted == 0 ? find_newest(h, &window, err) : ALDER_END);
    TRY(shelves_seek(&h->view, SHELVES_ALL, STORE_AT_OR_AFTER, &state->floor, &oldest, err));
    TRY(record_require(h->view.store, oldest.arrival, &record, err));
    if ((record.kind != SEAL_WITNESS && record_position(&record) > state->released_arrival) ||
        record.key.clock >= clock_limit || seal_key_compare(&record.key, &window.keep_from) >= 0)
        return ALDER_END;
    struct file_holds holds;
    TRY(file_books_find_holds(h, &record, &holds, err));
    if (holds.is_pinned)
        return ALDER_END;
    state->floor = seal_key_successor(&record.key);
    h->changed = true;
    return drop_record(h, &window, &record, err);
}

static void report_lost_files(struct history *h, uint64_t only_here_before)
{
    struct history_node *node = h->node;
    uint64_t count = only_here_before - min_u64(h->view.state.files.only_here, only_here_before);
    node->counters.files_lost += count;
    if (count > 0 && node->losses.files_lost)
        node->losses.files_lost(node->losses.context, &h->view.state.id, count);
}

enum alder_status dropping_retain(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    struct window window = {.retain = history_retention(&h->view.state, h->current), .now_ms = now_ms};
    TRY(loans_end(h, now_ms, err));
    h->retention_due_ms = MOMENT_NEVER;
    const struct branches *branches;
    TRY(history_branches(h, &branches, err));
    if (branches->sound)
        return ALDER_OK; /* The window may be a stolen device's. */
    uint64_t only_here = h->view.state.files.only_here;
    enum alder_status status = find_newest(h, &window, err);
    for (uint64_t seals = 0, bytes = 0; status == ALDER_OK && !dropping_step_is_spent(h, seals, bytes); seals++)
        status =
            (too_much_is_withdrawn(h, window.retain) ? drop_newest_withdrawn : drop_oldest)(h, &window, &bytes, err);
    report_lost_files(h, only_here);
    if (status != ALDER_END)
        h->retention_due_ms = 0;
    return end_is_ok(status);
}

uint64_t dropping_retention_deadline_ms(const struct history *h)
{
    const struct topic_state *state = &h->view.state;
    struct retention retain = history_retention(state, h->current);
    bool applies = retain.age_ms != 0 || window_is_too_large(state, retain) || too_much_is_withdrawn(h, retain);
    /* Wait while any seal is wanted, or retention could drop the ancestors that it needs. */
    return state->wanted == 0 ? min_u64(applies ? h->retention_due_ms : MOMENT_NEVER, loans_deadline_ms(state))
                              : MOMENT_NEVER;
}
