#include "topic/history/repair/rebuild_place.h"

#include "topic/history/graph/filing.h"
#include "topic/history/graph/insert.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/graph/versions.h"

/* What the old store has of one arrival. */
struct evidence {
    uint64_t arrival;
    struct seal_record record;
    bool has_record;
    bool is_shelved; /* The record and a shelf agree, so both can be trusted. */
    struct bundle bundle;
    struct seal_key key;
    bool has_seal; /* The bundle's seal is genuine, whatever became of its events. */
};

enum alder_status rebuilt_topic_file(struct map *map, const void *key, struct rebuilt_topic *topic,
                                     struct alder_error *err)
{
    struct rebuilt_topic **slot = map_put(map, key);
    if (!slot)
        return error_no_memory(err);
    *slot = topic;
    return ALDER_OK;
}

static enum alder_status find_on_old_shelves(struct store *from, struct evidence *e, struct alder_error *err)
{
    for (unsigned shelf = 0; shelf < SHELF_COUNT && !e->is_shelved; shelf++) {
        struct key key = key_of_seal(e->record.topic, (enum section)shelf, &e->record.key);
        uint64_t arrival;
        enum alder_status status = damage_is_end(section_get_number(from, key, &arrival, err));
        TRY(end_is_ok(status));
        e->is_shelved = status == ALDER_OK && arrival == e->arrival;
    }
    return ALDER_OK;
}

static enum alder_status read_record(struct store *from, struct evidence *e, struct alder_error *err)
{
    enum alder_status status = damage_is_end(record_read(from, e->arrival, &e->record, err));
    e->has_record = status == ALDER_OK;
    return e->has_record && record_is_seal(&e->record) ? find_on_old_shelves(from, e, err) : end_is_ok(status);
}

static enum alder_status read_seal(struct placing *p, struct evidence *e, struct alder_error *err)
{
    uint8_t number[STORE_NUMBER_SIZE];
    struct slice packed;
    enum alder_status status = store_get(p->from, STORE_BODIES, store_number(number, e->arrival), &packed, err);
    if (status != ALDER_OK || bundle_decode(&e->bundle, packed, NULL) != ALDER_OK)
        return end_is_ok(status);
    e->key = (struct seal_key){e->bundle.seal.clock, cid_of(e->bundle.seal.encoded)};
    e->has_seal = e->has_record && seal_key_compare(&e->key, &e->record.key) == 0;
    if (e->has_seal)
        return ALDER_OK;
    struct signature_batch signature = {0};
    seal_add_check(&signature, &e->bundle.seal);
    status = signature_batch_require(&signature, p->node->verifier, err);
    e->has_seal = status == ALDER_OK;
    return status == ALDER_NO_MEMORY ? status : ALDER_OK;
}

/* The rules that a seal names, from its own bundle if no earlier one had them. Lent; ALDER_END if they are lost. */
static enum alder_status find_rules(struct history *h, const struct cid *cid, struct slice brought,
                                    struct descriptor **out, struct alder_error *err)
{
    enum alder_status status = damage_is_end(writer_descriptor(h, cid, out, err));
    if (status != ALDER_END || !cid_names(*cid, brought))
        return status == ALDER_OK && !*out ? ALDER_END : status;
    SCOPED_DESCRIPTOR struct descriptor *decoded = NULL;
    TRY(descriptor_decode(&decoded, brought, err));
    TRY(versions_add(h, decoded, err));
    return writer_descriptor(h, cid, out, err);
}

/* Appends a record under its old arrival. Its link to a deleted record is kept, since that tells a cursor of a gap. */
static enum alder_status append_at(struct history *h, const struct evidence *e, struct seal_record *record,
                                   struct alder_error *err)
{
    h->node->last_arrival = e->arrival - 1;
    writer_append(h, record);
    if (!e->has_record || e->record.previous <= record->previous)
        return ALDER_OK;
    struct seal_record other;
    enum alder_status status = record_read(h->view.store, e->record.previous, &other, err);
    if (status == ALDER_END)
        record->previous = e->record.previous;
    return end_is_ok(status);
}

static void put_bundle(struct history *h, struct seal_record *record, const struct bundle *bundle,
                       const struct descriptor *named)
{
    bool is_sound = bundle_bodies_are_sound(bundle);
    /* Expiry does not visit a damaged seal, so events that are to expire go now. */
    struct dag_list bodies = is_sound || bundle->seal.ttl_ms == 0 ? bundle->bodies : (struct dag_list){0};
    writer_put_bundle(h, record, bundle->seal.encoded, bundle->descriptor.len > 0 ? named->encoded : (struct slice){0},
                      bodies);
    record_take_tombstones(record, bodies);
    record->flags &= ~(uint64_t)SEAL_DAMAGED;
    if (!is_sound)
        record->flags = (record->flags | SEAL_DAMAGED) & ~(uint64_t)SEAL_HAS_BODIES;
}

static enum alder_status add_to_log(struct placing *p, struct rebuilt_topic *topic, const struct evidence *e,
                                    struct seal_record *record, const struct descriptor *named, struct alder_error *err)
{
    struct history *h = topic->history;
    if (e->is_shelved) {
        topic->old_number = e->record.topic;
        TRY(rebuilt_topic_file(&p->by_old_number, &topic->old_number, topic, err));
    }
    /* A seal of unknown origin counts as ours, so that retention waits for another copy. */
    bool own = !e->has_record || record_has(&e->record, SEAL_OWN);
    record->flags |= own ? SEAL_OWN : 0;
    bool deletes = e->has_seal && e->bundle.seal.deletes.count > 0;
    h->view.state.own_events += own ? own_seal_weight(record->event_count, deletes) : 0;
    topic->events_placed += record->event_count;
    TRY(append_at(h, e, record, err));
    if (e->has_seal)
        put_bundle(h, record, &e->bundle, named);
    TRY(insert_index(h->node->overlay, &record->key.cid, (struct dag_list){0}, record->arrival, true, err));
    h->node->recent[record->key.cid.bytes[0]] = record->arrival;
    return filing_change(h, NULL, record, err);
}

/* Places a genuine seal. A bundle that has lost its own arrival number can only mend a damaged seal that is placed
 * already. */
static enum alder_status place_bundle(struct placing *p, struct rebuilt_topic *topic, const struct evidence *e,
                                      bool has_own_number, struct alder_error *err)
{
    struct history *h = topic->history;
    struct descriptor *named;
    struct seal_record record;
    TRY(find_rules(h, &e->bundle.seal.descriptor, e->bundle.descriptor, &named, err));
    enum alder_status status = writer_find_seal(h, &e->key.cid, &record, err);
    if (status == ALDER_END && has_own_number) {
        record = witness_record(&e->bundle.seal, &e->key, named);
        return add_to_log(p, topic, e, &record, named, err);
    }
    if (status != ALDER_OK || !record_has(&record, SEAL_DAMAGED))
        return status;
    struct seal_record before = record;
    put_bundle(h, &record, &e->bundle, named);
    return filing_change(h, &before, &record, err);
}

/* Keeps the place of a seal whose bundle is lost. */
static enum alder_status place_record(struct placing *p, struct rebuilt_topic *topic, struct evidence e,
                                      struct alder_error *err)
{
    struct history *h = topic->history;
    struct descriptor *named;
    struct seal_record record;
    TRY(find_rules(h, &e.record.descriptor.cid, (struct slice){0}, &named, err));
    enum alder_status status = writer_find_seal(h, &e.record.key.cid, &record, err);
    if (status != ALDER_END)
        return status;
    record = (struct seal_record){.kind = SEAL_WITNESS,
                                  .key = e.record.key,
                                  .descriptor = {named->rank, named->cid},
                                  .publisher = e.record.publisher,
                                  .device = e.record.device,
                                  .flags = SEAL_DAMAGED | (e.record.flags & SEAL_BY_DEVICE),
                                  .bytes = writer_cost(0, 0),
                                  .event_count = e.record.event_count,
                                  .last_seen = e.record.last_seen};
    e.has_seal = false;
    return add_to_log(p, topic, &e, &record, named, err);
}

static enum alder_status place_notice(struct placing *p, const struct evidence *e, struct alder_error *err)
{
    struct seal_record subject, notice = e->record;
    TRY(record_read(overlay_view(p->node->overlay), notice.subject, &subject, err));
    if (!record_is_seal(&subject))
        return ALDER_END;
    const struct rebuilt_topic *topic = map_object(&p->by_new_number, &subject.topic);
    struct history *h = topic->history;
    notice.notice = subject.notice;
    subject.notice = e->arrival;
    TRY(append_at(h, e, &notice, err));
    writer_save_record(h, &notice);
    writer_save_record(h, &subject);
    return transaction_finish(h, ALDER_OK, err);
}

enum alder_status rebuild_place(struct placing *p, uint64_t arrival, struct alder_error *err)
{
    struct evidence e = {.arrival = arrival};
    bool has_own_number = arrival < ARRIVAL_LIMIT;
    if (has_own_number)
        TRY(read_record(p->from, &e, err));
    if (e.has_record) { /* What is left of a purged topic is not taken over. */
        struct key purge = key_of_number(0, SECTION_PURGES, e.record.topic);
        enum alder_status status = damage_is_end(section_get(p->from, purge, NULL, err));
        if (status != ALDER_END)
            return status;
    }
    TRY(read_seal(p, &e, err));
    if (e.has_record && !record_is_seal(&e.record) && !e.has_seal)
        return end_is_ok(place_notice(p, &e, err));

    struct rebuilt_topic *topic;
    if (e.has_record && !(e.has_seal && seal_key_compare(&e.key, &e.record.key) == 0)) {
        if (e.is_shelved && (topic = map_object(&p->by_old_number, &e.record.topic)))
            TRY(transaction_finish(topic->history, end_is_ok(place_record(p, topic, e, err)), err));
        has_own_number = !e.is_shelved;
        e.has_record = e.is_shelved = false;
    }
    if (!e.has_seal)
        return ALDER_OK;
    if ((topic = map_object(&p->topics, &e.bundle.seal.topic)))
        return transaction_finish(topic->history, end_is_ok(place_bundle(p, topic, &e, has_own_number, err)), err);
    p->events_unplaced += e.bundle.bodies.count;
    return ALDER_OK;
}
