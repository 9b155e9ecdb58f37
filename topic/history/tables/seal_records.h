/* Reading records and bundles: by arrival, by key and by CID. Each gives ALDER_END for what is not held. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_SEAL_RECORDS_H
#define ALDER_TOPIC_HISTORY_TABLES_SEAL_RECORDS_H

#include "event/bundle.h"
#include "topic/history/tables/catalogue.h"
#include "topic/history/tables/layout.h"

enum { SHELVES_ALL = (1 << SHELF_COUNT) - 1 };

enum alder_status record_read(struct store *store, uint64_t arrival, struct seal_record *out, struct alder_error *err);
/* The same for a record that must be there: its absence is ALDER_CORRUPT. */
enum alder_status record_require(struct store *store, uint64_t arrival, struct seal_record *out,
                                 struct alder_error *err);
/* And for the record of a seal on a shelf, which has to be that seal's. */
enum alder_status record_read_shelved(const struct history_view *view, const struct held_seal *seal,
                                      struct seal_record *out, struct alder_error *err);
/* The topic's first record after that arrival. */
enum alder_status record_next(struct store *store, uint64_t topic_number, uint64_t after, struct seal_record *out,
                              struct alder_error *err);

/* The seal nearest to key on any of the shelves, a set of 1 << shelf. */
enum alder_status shelves_seek(const struct history_view *view, unsigned shelves, enum store_seek seek,
                               const struct seal_key *key, struct held_seal *out, struct alder_error *err);
enum alder_status shelves_find(const struct history_view *view, const struct seal_key *key, uint64_t *arrival,
                               enum shelf *shelf, struct alder_error *err);

/* Borrowed until the next read or write of a bundle. ALDER_CORRUPT unless the seal is there, hashes to its CID and
 * agrees with the record. The events are not checked, so they must go no further. */
enum alder_status record_read_bundle(struct store *store, const struct seal_record *record, struct bundle *out,
                                     struct alder_error *err);
/* For a bundle that hashes to the record's CID: false if the record is damaged, or only one of them has the events. */
bool record_agrees_with_bundle(const struct seal_record *record, const struct bundle *bundle);
/* Like record_read_bundle, but it checks every hash, and the bundle is all of storage, which is cleared first. */
enum alder_status record_copy_bundle(struct store *store, const struct seal_record *record, struct buffer *storage,
                                     struct bundle *out, struct alder_error *err);
/* Reads a bundle that may be damaged, into storage unless that is NULL. ALDER_END unless the seal is sound. The events
 * are not checked. */
enum alder_status record_read_remains(struct store *store, const struct seal_record *record, struct buffer *storage,
                                      struct bundle *out, struct alder_error *err);
/* Adds to *spoilt the events of such a bundle that do not hash to their CIDs. */
void record_mark_spoilt(const struct bundle *remains, struct event_set *spoilt);
/* How many valid events of a damaged seal cannot be read. */
enum alder_status record_count_lost(struct store *store, const struct seal_record *record, uint64_t *count,
                                    struct alder_error *err);
/* ALDER_OK if the stored seal or one of its events does not hash to its CID, which only a peer can mend. ALDER_END if
 * they all do. */
enum alder_status record_find_bundle_damage(struct store *store, const struct seal_record *record,
                                            struct alder_error *err);

/* The next record, from arrival `from` on, whose seal has this CID (*index is SIZE_MAX) or lists it at *index. */
enum alder_status record_find_holder(struct store *store, const struct cid *cid, uint64_t from, struct seal_record *out,
                                     size_t *index, struct alder_error *err);
/* Whether a standing seal of the topic lists this as a valid event. */
enum alder_status records_hold_event(const struct history_view *view, const struct cid *cid, bool *held,
                                     struct alder_error *err);

static inline bool record_is_seal(const struct seal_record *record)
{
    return record->kind < NOTICE_WITHDRAWN;
}

static inline enum shelf record_shelf(const struct seal_record *record)
{
    if (record->kind == SEAL_WITHDRAWN)
        return SHELF_WITHDRAWN;
    return record->kind == SEAL_WITNESS || record_has(record, SEAL_DAMAGED) ? SHELF_HOLES : SHELF_STANDING;
}

/* Where in the log of arrivals a seal last began to stand, or else where it arrived. */
static inline uint64_t record_position(const struct seal_record *record)
{
    return max_u64(record->arrival, record->live_at);
}

static inline bool record_event_is_valid(const struct seal_record *record, size_t index)
{
    return !event_set_has(&record->invalid, index);
}

/* Whether it has been erased, or is void. */
static inline bool record_event_is_gone(const struct seal_record *record, size_t index)
{
    return event_set_has(&record->erased, index) || event_set_has(&record->voided, index);
}

/* Whether it is valid and not gone. It may still have expired. */
static inline bool record_event_is_readable(const struct seal_record *record, size_t index)
{
    return record_event_is_valid(record, index) && !record_event_is_gone(record, index);
}

static inline uint64_t record_count_erased(const struct seal_record *record)
{
    return record_has(record, SEAL_TOMBSTONES) ? event_set_count(&record->erased) : 0;
}

/* The events that would be readable, were they not void. */
static inline uint64_t record_count_voided(const struct seal_record *record)
{
    uint64_t count = 0;
    for (size_t i = 0; record_has(record, SEAL_JUDGED) && i < record->event_count; i++)
        count +=
            event_set_has(&record->voided, i) && record_event_is_valid(record, i) && !event_set_has(&record->erased, i);
    return count;
}

static inline uint64_t record_count_readable(const struct seal_record *record)
{
    return record->event_count - record->invalid_count - record_count_erased(record) - record_count_voided(record);
}

/* What a seal of ours adds to own_events. One that only deletes is as much in need of a copy elsewhere as an event. */
static inline uint64_t own_seal_weight(uint64_t event_count, bool deletes)
{
    return event_count > 0 ? event_count : deletes;
}

static inline uint64_t record_count_own(const struct seal_record *record)
{
    return record_has(record, SEAL_OWN) ? own_seal_weight(record->event_count, record_has(record, SEAL_DELETES)) : 0;
}

/* The events that are worth asking other nodes for. */
static inline uint64_t record_count_lacking(const struct seal_record *record)
{
    bool may_lack =
        record->kind == SEAL_STANDING && record_has(record, SEAL_HAS_BODIES) && record_has(record, SEAL_TOMBSTONES);
    return may_lack ? event_set_count(&record->lacking) : 0;
}

/* Sets a record's tombstones to those of its bodies. All count as lacking, until deletions are found for them. */
void record_take_tombstones(struct seal_record *record, struct dag_list bodies);

static inline bool record_has_live_bodies(const struct seal_record *record, uint64_t now_ms)
{
    return record_has(record, SEAL_HAS_BODIES) && (record->expires_ms == 0 || now_ms < record->expires_ms);
}

/* Whether a damaged seal may still have events to give. */
static inline bool record_has_remains(const struct seal_record *record, uint64_t now_ms)
{
    return record_has(record, SEAL_DAMAGED) && (record->expires_ms == 0 || now_ms < record->expires_ms);
}

static inline uint64_t record_age_ms(const struct seal_record *record, uint64_t now_ms)
{
    return now_ms + SEAL_AGE_MAX_MS > record->born_ms ? now_ms + SEAL_AGE_MAX_MS - record->born_ms : 0;
}

/* Standing as it was at an earlier arrival. A change of standing takes many commits, and a long read many transactions.
 * Every move of a seal leaves a notice in the log of arrivals, so a reader can keep to one side of the change. */

/* Sets the kind of a copy of a seal's record to what it was at that arrival, where 0 is the present. ALDER_END if the
 * seal arrived later. */
enum alder_status hindsight_rewind(struct store *store, struct seal_record *record, uint64_t arrival,
                                   struct alder_error *err);
/* Whether any seal of the topic has been withdrawn, or has come to stand late, after that arrival. */
enum alder_status hindsight_any_moved(const struct history_view *view, uint64_t arrival, bool *moved,
                                      struct alder_error *err);

#endif
