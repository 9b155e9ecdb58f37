#include "topic/history/graph/erasure.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/graph/filing.h"
#include "topic/history/graph/lead.h"
#include "topic/history/graph/locks.h"
#include "topic/history/graph/notices.h"
#include "topic/history/graph/repeats.h"
#include "topic/history/graph/validity.h"
#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/verdicts.h"
#include "topic/history/tables/deletions.h"
#include "topic/history/tables/index.h"

/* The least that looking at one seal counts as, against the bytes of a step. */
enum { VISIT_BYTES_MIN = HISTORY_STEP_BYTES / 256 };

static void append_entry(struct buffer *out, struct slice body, struct slice tombstone)
{
    if (tombstone.len > 0)
        buffer_append(out, tombstone.data, tombstone.len);
    else
        dag_write_bytes(out, body);
}

/* ---- Erasing ---- */

/* The tombstone is `given`, or with NULL the deletion that stands. */
static enum alder_status write_tombstones(const struct history *h, const struct bundle *bundle,
                                          const struct event_set *doomed, const struct deletion *given,
                                          struct buffer *out, struct alder_error *err)
{
    struct dag_list rest = bundle->bodies;
    struct slice body, tombstone;
    for (size_t i = 0; bundle_next_entry(&rest, &body, &tombstone); i++) {
        struct standing_deletion deletion = {.encoded = tombstone};
        struct listed_event event = seal_listed_event(&bundle->seal, i);
        if (event_set_has(doomed, i) && given)
            deletion.encoded = given->encoded;
        else if (event_set_has(doomed, i))
            TRY(deletions_find(&h->view, &event, &deletion, err));
        append_entry(out, body, deletion.encoded);
    }
    return buffer_status(out, err);
}

static enum alder_status erase(struct history *h, struct seal_record *record, const struct bundle *bundle,
                               const struct event_set *doomed, const struct deletion *given, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer bodies = {0};
    TRY(write_tombstones(h, bundle, doomed, given, &bodies, err));
    TRY(notes_erase_requests(h, record, doomed, err));
    writer_put_bundle(h, record, bundle->seal.encoded, bundle->descriptor,
                      (struct dag_list){bundle->bodies.count, buffer_view(&bodies)});
    if (record_has(record, SEAL_DAMAGED))
        record->flags &= ~(uint64_t)SEAL_HAS_BODIES;
    record->flags |= SEAL_TOMBSTONES;
    for (size_t i = 0; i < record->event_count; i++) {
        if (!event_set_has(doomed, i))
            continue;
        record->invalid_count -= !record_event_is_valid(record, i);
        event_set_put(&record->invalid, i, false);
        event_set_put(&record->erased, i, true);
    }
    return ALDER_OK;
}

/* `reviewed` is the deletion that has just come to stand or been withdrawn; NULL for a new seal, which no cursor has
 * seen. The tombstones of other deletions stay as they are, since retention may have dropped the seals of those.
 * With `outright`, it alone counts, and as if it stood. */
static enum alder_status bring_in_line(struct history *h, struct seal_record *record, const struct deletion *reviewed,
                                       bool outright, struct alder_error *err)
{
    struct bundle bundle;
    struct event_set covered = {0}, doomed = {0};
    const struct seal_record before = *record;
    TRY(record_read_remains(h->view.store, record, NULL, &bundle, err));
    if (!outright)
        TRY(deletions_find_covered(&h->view, &bundle.seal, &covered, err));
    for (size_t i = 0; i < bundle.bodies.count; i++) {
        struct listed_event event = seal_listed_event(&bundle.seal, i);
        bool is_named = reviewed && listed_event_is_covered(&event, reviewed, &h->view.state.owner);
        if (outright ? is_named : event_set_has(&covered, i)) {
            event_set_put(&doomed, i, !event_set_has(&record->erased, i));
            event_set_put(&record->lacking, i, false);
        } else if (is_named) {
            event_set_put(&record->lacking, i, event_set_has(&record->erased, i));
        }
    }
    size_t count = event_set_count(&doomed);
    if (count == 0 && memcmp(&before.lacking, &record->lacking, sizeof before.lacking) == 0)
        return ALDER_OK;
    if (count > 0 && reviewed)
        notices_add_for(h, record, NOTICE_DELETED, &doomed);
    if (count > 0)
        TRY(erase(h, record, &bundle, &doomed, outright ? reviewed : NULL, err));
    return filing_change(h, &before, record, err);
}

static bool holds_events(const struct seal_record *record)
{
    return record_is_seal(record) && (record->flags & (SEAL_HAS_BODIES | SEAL_DAMAGED)) != 0;
}

enum alder_status erasure_enter(struct history *h, struct seal_record *record, struct alder_error *err)
{
    return h->has_deletions && holds_events(record) ? bring_in_line(h, record, NULL, false, err) : ALDER_OK;
}

/* ---- Reviews ---- */

enum { HOLDERS_AT_ONCE = 4, CROWDED_PAUSE_MS = 1000, PLACE_SHIFT = 48, VISITS_SHIFT = 56 };

/* A row's value: the place in the seal's list, how many holders were visited for it, and the arrival of the last. */
struct progress {
    uint64_t place, visits, holder;
};

static uint64_t pack_progress(const struct progress *progress)
{
    return progress->visits << VISITS_SHIFT | progress->place << PLACE_SHIFT | progress->holder;
}

static struct progress unpack_progress(uint64_t value)
{
    return (struct progress){.place = (uint8_t)(value >> PLACE_SHIFT),
                             .visits = value >> VISITS_SHIFT,
                             .holder = value & (((uint64_t)1 << PLACE_SHIFT) - 1)};
}

/* Moves *arrival on to the next seal that may list the target as an event or a request, and says which. */
static enum alder_status next_holder(const struct history *h, const struct cid *target, uint64_t *arrival,
                                     bool *as_request, struct alder_error *err)
{
    static const enum section sections[] = {SECTION_COPIES, SECTION_CLAIMS};
    uint64_t after = *arrival;
    enum alder_status status = index_find(h->view.store, target->bytes, after + 1, arrival, err);
    TRY(end_is_ok(status));
    *as_request = false;
    for (size_t i = 0; i < sizeof sections / sizeof sections[0]; i++) {
        struct copy copy = {after, .index = UINT8_MAX};
        enum alder_status found = notes_next_copy(&h->view, sections[i], target, &copy, err);
        TRY(end_is_ok(found));
        if (found == ALDER_OK && (status == ALDER_END || copy.arrival <= *arrival)) {
            *arrival = copy.arrival;
            *as_request = true;
            status = ALDER_OK;
        }
    }
    return status;
}

/* ALDER_END if no holder is left. */
static enum alder_status visit_next_holder(struct history *h, const struct deletion *deletion, bool outright,
                                           uint64_t *arrival, uint64_t *spent, struct alder_error *err)
{
    struct seal_record record;
    bool as_request;
    *spent += VISIT_BYTES_MIN;
    TRY(next_holder(h, &deletion->target, arrival, &as_request, err));
    enum alder_status status = writer_read_record(h, *arrival, &record, err);
    if (status == ALDER_END)
        return kept_values_review(h, *arrival, deletion, outright, spent, err);
    if (status != ALDER_OK || record.topic != writer_number(h) || !holds_events(&record))
        return status;
    /* Spares reading the seal for a stranger's deletion. */
    if (!as_request && !deletion_is_by_admin(deletion) && !record_has(&record, SEAL_NOTES) &&
        !peer_id_equal(&deletion->deleter, &record.publisher) &&
        !peer_id_equal(&deletion->deleter, &h->view.state.owner))
        return ALDER_OK;
    *spent += record.bytes;
    return end_is_ok(bring_in_line(h, &record, deletion, outright, err));
}

static bool step_is_spent(const struct history *h, uint64_t spent)
{
    return spent >= (uint64_t)HISTORY_STEP_BYTES >> h->node->step_halvings;
}

enum alder_status erasure_apply(struct history *h, const struct deletion *deletion, struct alder_error *err)
{
    enum alder_status status = ALDER_OK;
    uint64_t holder = 0, spent = 0;
    /* The holders of a crowded event that this leaves out have to wait for the seal. */
    for (size_t i = 0; status == ALDER_OK && (i < HOLDERS_AT_ONCE || !step_is_spent(h, spent)); i++)
        status = visit_next_holder(h, deletion, true, &holder, &spent, err);
    return end_is_ok(status);
}

static void list_as_crowded(struct history *h, uint64_t arrival)
{
    writer_put_number(h, key_of_number(writer_number(h), SECTION_REVIEWS, REVIEWS_CROWDED + arrival), 0);
    if (h->crowded_due_ms == MOMENT_NEVER)
        h->crowded_due_ms = 0;
}

/* `number` is the row's key. ALDER_END once the seal's review is over. A seal that is damaged is listed again when it
 * has been mended. */
static enum alder_status review_seal(struct history *h, uint64_t number, struct progress *at, uint64_t *spent,
                                     struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct seal_record record;
    struct bundle bundle;
    struct deletion deletion;
    bool is_crowded = number >= REVIEWS_CROWDED;
    *spent += VISIT_BYTES_MIN / 8;
    TRY(record_read(h->view.store, number % REVIEWS_CROWDED, &record, err));
    /* Retention does not wait for these, and a deletion that it has dropped must not pass for a withdrawn one. */
    if (is_crowded && record.kind == SEAL_WITNESS && !record_has(&record, SEAL_STRANDED))
        return ALDER_END;
    TRY(record_read_remains(h->view.store, &record, &storage, &bundle, err));
    for (uint64_t place = 0; deletion_next(&bundle.seal.deletes, &deletion); place++) {
        while (place == at->place) {
            enum alder_status status = visit_next_holder(h, &deletion, false, &at->holder, spent, err);
            TRY(end_is_ok(status));
            bool puts_off = status == ALDER_OK && !is_crowded && ++at->visits == HOLDERS_AT_ONCE;
            if (puts_off)
                list_as_crowded(h, record.arrival);
            if (puts_off || status == ALDER_END)
                *at = (struct progress){.place = place + 1};
            if (step_is_spent(h, *spent))
                return ALDER_OK;
        }
    }
    return ALDER_END;
}

/* A step of the reviews whose keys lie between `after` and `end`. ALDER_END if none is left. */
static enum alder_status review_between(struct history *h, uint64_t after, uint64_t end, struct alder_error *err)
{
    struct key key = key_of_number(writer_number(h), SECTION_REVIEWS, after);
    for (uint64_t spent = 0; !step_is_spent(h, spent);) {
        struct entry entry;
        TRY(section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err));
        uint64_t number = bytes_get_uint(entry.key, 8);
        if (number >= end)
            return ALDER_END;
        struct progress progress = unpack_progress(bytes_get_uint(entry.value, 8));
        enum alder_status status = review_seal(h, number, &progress, &spent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END)
            writer_delete(h, key);
        else
            writer_put_number(h, key, pack_progress(&progress));
    }
    return ALDER_OK;
}

enum alder_status erasure_review(struct history *h, struct alder_error *err)
{
    enum alder_status status = h->reviews_due ? review_between(h, 0, REVIEWS_CROWDED, err) : ALDER_END;
    h->reviews_due = status != ALDER_END;
    return end_is_ok(status);
}

enum alder_status erasure_review_crowded(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    if (h->crowded_due_ms > now_ms)
        return ALDER_OK;
    enum alder_status status = review_between(h, REVIEWS_CROWDED, UINT64_MAX, err);
    h->crowded_due_ms = status == ALDER_END ? MOMENT_NEVER : now_ms + CROWDED_PAUSE_MS;
    return end_is_ok(status);
}

/* ---- Filling in ---- */

/* Appends our bundle with the other's events in the place of those that are wanted, and leaves only those in *wanted
 * that it had. */
static void write_filled(struct buffer *out, const struct bundle *ours, const struct bundle *other,
                         struct event_set *wanted)
{
    SCOPED(buffer_free) struct buffer bodies = {0};
    struct dag_list rest = ours->bodies, offered = other->bodies;
    struct slice body, tombstone, event;
    for (size_t i = 0; bundle_next_entry(&rest, &body, &tombstone); i++) {
        bool takes = bundle_next_body(&offered, &event) && event.len > 0 && event_set_has(wanted, i);
        event_set_put(wanted, i, takes);
        append_entry(&bodies, takes ? event : body, takes ? (struct slice){0} : tombstone);
    }
    bundle_write(out, ours->seal.encoded, ours->descriptor,
                 (struct dag_list){ours->bodies.count, buffer_view(&bodies)});
    out->failed |= bodies.failed;
}

static enum alder_status find_last_seen(struct history *h, const struct seal_record *record, struct last_seen *out,
                                        struct alder_error *err)
{
    struct lineage lineage;
    lineage_start(&lineage, &h->view.state);
    *out = (struct last_seen){.unknown = true};
    for (size_t i = 0; i < record->parent_count; i++) {
        struct seal_record parent;
        TRY(writer_read_record(h, record->parents[i], &parent, err));
        lineage_add(&lineage, &parent);
    }
    *out = lineage.last_seen;
    return ALDER_OK;
}

/* Judges the events that have come, as admission would have, and files their notes. */
static enum alder_status judge_filled(struct history *h, struct seal_record *record, const struct bundle *bundle,
                                      const struct event_set *filled, struct alder_error *err)
{
    SCOPED_ARRAY note_list notes = {0};
    struct descriptor *named;
    struct last_seen last_seen;
    struct event_marks marks;
    TRY(end_is_ok(find_last_seen(h, record, &last_seen, err)));
    TRY(writer_descriptor(h, &record->descriptor.cid, &named, err));
    TRY(validity_mark_events(bundle, named, &last_seen, h->node->verifier, NULL, &marks, &notes, err));
    for (size_t i = notes.count; i-- > 0;)
        if (!event_set_has(filled, notes.items[i].index))
            ARRAY_REMOVE(&notes, i, 1);
    for (size_t i = 0; i < record->event_count; i++) {
        if (!event_set_has(filled, i))
            continue;
        record->invalid_count += event_set_has(&marks.invalid, i);
        event_set_put(&record->invalid, i, event_set_has(&marks.invalid, i));
        event_set_put(&record->erased, i, false);
        event_set_put(&record->lacking, i, false);
    }
    TRY(lead_note(h, marks.latest, record->key.clock, err));
    TRY(file_books_add_names(h, record, bundle->bodies, &marks.files, false, err));
    return notes_write(h, record, &notes, bundle->seal.events, err);
}

enum alder_status erasure_fill(struct history *h, uint64_t arrival, const struct bundle *other, uint64_t now_ms,
                               size_t *filled, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer packed = {0};
    struct seal_record before;
    struct bundle ours, merged;
    struct event_set covered;
    *filled = 0;
    TRY(writer_read_record(h, arrival, &before, err));
    if (record_count_lacking(&before) == 0 || !record_has_live_bodies(&before, now_ms))
        return ALDER_OK;
    /* A deletion may stand already whose review is yet to come. */
    struct event_set wanted = before.lacking;
    TRY(deletions_find_covered(&h->view, &other->seal, &covered, err));
    for (size_t i = 0; i < sizeof wanted.bits; i++)
        wanted.bits[i] &= (uint8_t)~covered.bits[i];
    TRY(record_read_bundle(h->view.store, &before, &ours, err));
    write_filled(&packed, &ours, other, &wanted);
    TRY(buffer_status(&packed, err));
    /* Events that are too large together stay lacking. No honest publisher sealed them. */
    if (event_set_count(&wanted) == 0 || bundle_decode(&merged, buffer_view(&packed), NULL) != ALDER_OK)
        return ALDER_OK;
    TRY(writer_check_quota(h, packed.len - min_size(packed.len, ours.bodies.items.len), err));

    struct seal_record record = before;
    TRY(judge_filled(h, &record, &merged, &wanted, err));
    TRY(verdicts_enter(h, &record, &merged, true, err));
    TRY(notices_give_late(h, &record, &wanted, err));
    TRY(locks_note(h, &record, merged.bodies, &wanted, &(bool){false}, err));
    writer_put_bundle(h, &record, merged.seal.encoded, merged.descriptor, merged.bodies);
    *filled = event_set_count(&wanted);
    return filing_change(h, &before, &record, err);
}
