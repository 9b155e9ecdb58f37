#include "topic/history/dropping.h"

#include "topic/history/heads.h"
#include "topic/history/insert.h"
#include "topic/history/standing.h"

enum { STEP_SEALS = 1 << HISTORY_STEP_HALVINGS_MAX, ASIDE_SHARE = 4 };

static const struct seal_key last_key = {.clock = UINT64_MAX};

static bool step_is_spent(const struct history *h, uint64_t seals, uint64_t bytes)
{
    unsigned halvings = h->node->step_halvings;
    return seals >= (uint64_t)STEP_SEALS >> halvings || bytes >= (uint64_t)HISTORY_STEP_BYTES >> halvings;
}

/* Rewrites a row's bundle without its bodies; the caller saves the row. A bundle that cannot be read is damaged. */
static enum alder_status strip_bodies(struct history *h, struct row *row, struct alder_error *err)
{
    struct bundle bundle;
    if (!row_has(row, ROW_HAS_BODIES))
        return ALDER_OK;
    enum alder_status status = row_read_bundle(h->view.store, row, &bundle, err);
    if (status == ALDER_OK)
        writer_put_bundle(h, row, bundle.seal.encoded, bundle.descriptor, (struct dag_list){0});
    else if (status == ALDER_CORRUPT)
        row->flags = (row->flags | ROW_DAMAGED) & ~(uint64_t)ROW_HAS_BODIES;
    return status == ALDER_CORRUPT ? ALDER_OK : status;
}

enum alder_status dropping_expire(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    struct key key = key_of_number(writer_number(h), SECTION_EXPIRY, h->expiry_due_ms);
    for (uint64_t seals = 0, bytes = 0;; seals++) {
        struct entry entry;
        enum alder_status status = section_seek(h->view.store, STORE_AFTER, &key, 0, &entry, err);
        TRY(end_is_ok(status));
        h->expiry_due_ms = status == ALDER_OK ? bytes_get_uint(entry.key, 8) : MOMENT_NEVER;
        if (h->expiry_due_ms > now_ms || step_is_spent(h, seals, bytes))
            return ALDER_OK;
        key.len = SECTION_PREFIX_SIZE;
        key_add_bytes(&key, entry.key, 16);
        struct row before, row;
        TRY(row_require(h->view.store, bytes_get_uint(entry.key + 8, 8), &before, err));
        writer_delete(h, &key);
        row = before;
        bytes += row.bytes;
        TRY(strip_bodies(h, &row, err));
        TRY(writer_change(h, &before, &row, err));
        h->node->counters.seals_expired++;
    }
}

/* Removes what a seal has filed besides its row, its bundle and its own CID. */
static enum alder_status forget_events(struct history *h, const struct row *row, struct alder_error *err)
{
    for (struct row notice = {.notice = row->notice}; notice.notice != 0;) {
        enum alder_status status = row_read(h->view.store, notice.notice, &notice, err);
        if (status == ALDER_END)
            break;
        TRY(status);
        TRY(writer_delete_row(h, notice.arrival, err));
    }
    TRY(notes_delete(h, row, err));
    if (row->kind == ROW_WITNESS || row->event_count == 0)
        return ALDER_OK;
    struct bundle bundle;
    enum alder_status status = row_read_bundle(h->view.store, row, &bundle, err);
    if (status != ALDER_OK)
        return status == ALDER_CORRUPT ? ALDER_OK : status; /* Stale index entries only cost a look. */
    return insert_index(h->node->overlay, NULL, bundle.seal.events, row->arrival, false, err);
}

static enum alder_status make_witness(struct history *h, struct row *row, struct alder_error *err)
{
    struct row before = *row, stripped = *row;
    if (row->kind == ROW_ASIDE)
        TRY(standing_set_wanted(h, row, false, err));
    row->kind = ROW_WITNESS;
    row->notice = row->live_at = row->parent_count = 0;
    /* Taking the row off the counts needs its notes, and taking it out of the index needs its bundle as it is. */
    row->flags &= ROW_DAMAGED;
    TRY(writer_change(h, &before, row, err));
    TRY(forget_events(h, &before, err));
    TRY(strip_bodies(h, &stripped, err));
    before = *row;
    row->bytes = stripped.bytes;
    row->flags = stripped.flags & ROW_DAMAGED;
    return writer_change(h, &before, row, err);
}

/* A witness stays for as long as a seal that is held names it. */
static enum alder_status delete_if_unneeded(struct history *h, const struct row *witness, struct alder_error *err)
{
    if (witness->children > 0 || witness->children_aside > 0)
        return ALDER_OK;
    TRY(insert_index(h->node->overlay, &witness->key.cid, (struct dag_list){0}, witness->arrival, false, err));
    TRY(forks_forget(h, witness->arrival, err));
    return writer_change(h, witness, NULL, err);
}

static enum alder_status release_parents(struct history *h, const struct row *row, struct alder_error *err)
{
    for (size_t i = 0; i < row->parent_count; i++) {
        struct row parent;
        enum alder_status status = writer_read_row(h, row->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END || parent.kind != ROW_WITNESS)
            continue;
        parent.children -= row->kind == ROW_STANDING && parent.children > 0;
        writer_save_row(h, &parent);
        TRY(delete_if_unneeded(h, &parent, err));
    }
    return ALDER_OK;
}

enum alder_status dropping_drop(struct history *h, const struct row *row, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct row witness = *row;
    if (row->kind == ROW_STANDING) {
        enum alder_status head = heads_find(h, row, err);
        TRY(end_is_ok(head));
        if (head == ALDER_OK)
            heads_remove(h, row);
        else if (row->children == 0)
            witness.children = 1;
        TRY(forks_leave(h, row, err));
        if (row_has(row, ROW_ROOT) && --state->roots == 0)
            TRY(forks_forget(h, 0, err));
    }
    TRY(make_witness(h, &witness, err));
    TRY(release_parents(h, row, err));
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
    struct row row;
    TRY(history_seek_seal(&h->view, STORE_BEFORE, &last_key, &last, err));
    TRY(row_require(h->view.store, last.arrival, &row, err));
    bool lists = !seal_key_is_zero(&row.last_seen.source) && !row.last_seen.unknown;
    window->keep_from = lists ? row.last_seen.source : row.key;
    window->newest_descriptor = row.descriptor;
    return ALDER_OK;
}

/* Whether a row is that old; if not, retention is next due when it will be. */
static bool has_aged(struct history *h, const struct row *row, uint64_t age_ms, uint64_t now_ms)
{
    uint64_t age = row_age_ms(row, now_ms);
    if (age_ms != 0 && age < age_ms)
        h->retention_due_ms = age_ms - age < MOMENT_NEVER - now_ms ? now_ms + (age_ms - age) : MOMENT_NEVER;
    return age_ms != 0 && age >= age_ms;
}

/* The seal that stays still loses its events once they pass the age that its own descriptor gives, since only then do
 * others admit it without them. */
static enum alder_status trim_newest(struct history *h, const struct row *row, uint64_t now_ms, struct alder_error *err)
{
    struct descriptor *named;
    if (!row_has(row, ROW_HAS_BODIES))
        return ALDER_OK;
    TRY(writer_descriptor(h, &row->descriptor.cid, &named, err));
    if (!has_aged(h, row, named->retain.age_ms, now_ms))
        return ALDER_OK;
    struct row trimmed = *row;
    trimmed.flags |= ROW_TRIMMED;
    TRY(strip_bodies(h, &trimmed, err));
    return writer_change(h, row, &trimmed, err);
}

static enum alder_status drop_row(struct history *h, const struct window *window, const struct row *row,
                                  struct alder_error *err)
{
    if (row->kind == ROW_WITNESS)
        return delete_if_unneeded(h, row, err);
    enum alder_status head = heads_find(h, row, err);
    TRY(end_is_ok(head));
    /* The next seal needs a head with the current descriptor, even if that is left behind the floor. */
    if (head == ALDER_OK && descriptor_ref_compare(&row->descriptor, &window->newest_descriptor) > 0) {
        struct row greatest;
        TRY(heads_file_tip(h, err));
        TRY(heads_previous_filed(&h->view, &(struct key){0}, &greatest, err));
        if (greatest.arrival == row->arrival)
            return ALDER_OK;
    }
    h->node->counters.seals_dropped++;
    return dropping_drop(h, row, err);
}

/* Seals that do not stand are left out, or a removed publisher could push the window out. */
static bool window_is_too_large(const struct topic_state *state, struct retention retain)
{
    return retain.size_bytes != 0 && state->bytes - state->aside_bytes > retain.size_bytes;
}

/* Those that never stood have a small allowance of their own. The others wait for the floor, so that subscribers hear
 * of their withdrawal. */
static bool too_much_is_aside(const struct history *h, struct retention retain)
{
    return retain.size_bytes != 0 && !h->syncing && h->view.state.unseen_bytes > retain.size_bytes / ASIDE_SHARE;
}

/* The newest, since nothing is built on it. */
static enum alder_status drop_newest_aside(struct history *h, const struct window *window, uint64_t *bytes,
                                           struct alder_error *err)
{
    struct held_seal newest = {.key = last_key};
    struct row row;
    h->retention_due_ms = MOMENT_NEVER;
    do {
        TRY(shelves_seek(&h->view, 1 << SHELF_ASIDE, STORE_BEFORE, &newest.key, &newest, err));
        TRY(row_require(h->view.store, newest.arrival, &row, err));
    } while (row.live_at != 0);
    *bytes += row.bytes;
    return drop_row(h, window, &row, err);
}

/* ALDER_END if the oldest seal is to stay. */
static enum alder_status drop_oldest(struct history *h, const struct window *window, uint64_t *bytes,
                                     struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct held_seal oldest;
    struct row row;
    h->retention_due_ms = MOMENT_NEVER;
    TRY(shelves_seek(&h->view, SHELVES_ALL, STORE_AT_OR_AFTER, &state->floor, &oldest, err));
    TRY(row_require(h->view.store, oldest.arrival, &row, err));
    if (row.kind == ROW_STANDING && row_has(&row, ROW_OWN) && row.arrival > state->shared_arrival)
        return ALDER_END;
    bool aged = has_aged(h, &row, window->retain.age_ms, window->now_ms);
    if (!aged && !window_is_too_large(state, window->retain))
        return ALDER_END;
    if (seal_key_compare(&row.key, &window->keep_from) >= 0) {
        TRY(aged ? trim_newest(h, &row, window->now_ms, err) : ALDER_OK);
        return ALDER_END;
    }
    *bytes += row.bytes;
    state->floor = seal_key_successor(&row.key);
    h->changed = true;
    return drop_row(h, window, &row, err);
}

enum alder_status dropping_retain(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    struct window window = {.retain = history_retention(&h->view.state, h->current), .now_ms = now_ms};
    h->retention_due_ms = MOMENT_NEVER;
    enum alder_status status = find_newest(h, &window, err);
    for (uint64_t seals = 0, bytes = 0; status == ALDER_OK && !step_is_spent(h, seals, bytes); seals++)
        status = (too_much_is_aside(h, window.retain) ? drop_newest_aside : drop_oldest)(h, &window, &bytes, err);
    if (status != ALDER_END)
        h->retention_due_ms = 0;
    return end_is_ok(status);
}

uint64_t dropping_retention_deadline_ms(const struct history *h)
{
    const struct topic_state *state = &h->view.state;
    struct retention retain = history_retention(state, h->current);
    bool applies = retain.age_ms != 0 || window_is_too_large(state, retain) || too_much_is_aside(h, retain);
    /* A wanted seal's ancestors must not go from under it. */
    return applies && state->wanted == 0 ? h->retention_due_ms : MOMENT_NEVER;
}
