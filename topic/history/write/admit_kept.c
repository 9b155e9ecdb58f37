#include "topic/history/write/admit_kept.h"

#include "topic/history/graph/erasure.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/graph/validity.h"
#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/values/warrant.h"
#include "topic/history/graph/verdicts.h"
#include "topic/history/graph/versions.h"
#include "topic/history/read/ranges.h"
#include "topic/history/write/admit.h"
#include "topic/history/write/witnesses.h"

/* ---- Checking. It writes nothing. ---- */

static enum alder_status check_writes(const struct history *h, const struct seal *seal, struct dag_list writes,
                                      struct signature_batch *signatures, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(writes.items, err);
    size_t least_index = 0, bytes = 0;
    for (size_t i = 0; i < writes.count; i++) {
        struct parcelled_write write = kept_parcel_read_write(&reader);
        TRY(reader.status);
        if (write.index < least_index || write.index >= seal->events.count)
            return error_set(err, ALDER_MALFORMED, "its writes are out of order, or not of its seal");
        least_index = write.index + 1;
        bytes += write.event.len;
        if (bytes > (seal->events.count > 1 ? SEAL_BODIES_SIZE_MAX : EVENT_SIZE_MAX))
            return error_set(err, ALDER_MALFORMED, "its events are larger than a seal's may be");
        if (write.event.len > 0 && !cid_names(dag_link_at(seal->events, write.index), write.event))
            return error_set(err, ALDER_MALFORMED, "event %zu does not hash to its CID", write.index + 1);
        if (write.tombstone.len > 0)
            TRY(tombstone_add_checks(signatures, write.tombstone, seal, write.index, &h->view.state.owner, err));
    }
    return ALDER_OK;
}

static enum alder_status check_parcels(struct history *h, struct dag_list parcels, struct witnesses *witnesses,
                                       struct alder_error *err)
{
    SCOPED(signature_batch_free) struct signature_batch signatures = {0};
    struct dag_reader reader = dag_reader_of(parcels.items, err);
    for (size_t i = 0; i < parcels.count; i++) {
        if (i == KEPT_PARCELS_MAX || parcels.items.len - reader.rest.len > KEPT_PARCELS_BYTES)
            return error_set(err, ALDER_MALFORMED, "too many kept parcels at once");
        struct kept_parcel parcel = kept_parcel_read(&reader);
        TRY(reader.status);
        enum alder_status status = witnesses_add(h, parcel.witness, witnesses, err);
        if (status == ALDER_OK)
            status = check_writes(h, &witnesses->list.items[i].seal, parcel.writes, &signatures, err);
        if (status != ALDER_OK)
            return error_wrap(err, status == ALDER_LIMIT ? ALDER_MALFORMED : status, "kept parcel %zu", i + 1);
        seal_add_check(&signatures, &witnesses->list.items[i].seal);
    }
    return signature_batch_require(&signatures, h->node->verifier, err);
}

/* ---- Taking ---- */

/* The writes of one parcel that are worth taking. */
struct choice {
    struct history *h;
    const struct witness *witness;
    struct value_entries entries; /* From the write in hand on. */
    struct kept_haul *haul;
    size_t count;
    struct offered_write writes[SEAL_EVENTS_MAX];
    uint64_t bytes;
};

/* Whether the write would beat the holder of one of its slots. So a sender's word cannot shorten the time that a write
 * has left here. */
static enum alder_status is_news(struct choice *choice, const struct write_source *source, size_t index, bool *out,
                                 struct alder_error *err)
{
    struct value_entries ahead = choice->entries;
    *out = false;
    for (struct value_entry entry; value_entries_next(&ahead, &entry) && entry.index <= index;
         choice->entries = ahead) {
        struct slot_row row;
        if (entry.index < index || *out)
            continue;
        TRY(end_is_ok(value_slots_read(&choice->h->view, &entry.slot, &row, err)));
        struct write_rank rank = {entry.stamp, dag_link_at(source->seal->events, index)};
        int order = write_rank_compare(&rank, &row.holder.rank);
        bool is_valid = true;
        if (order == 0 && source->fate == FATE_PRESENT)
            TRY(validity_judge_alone(source->seal, index, source->content, choice->witness->named,
                                     choice->h->node->verifier, &is_valid, err));
        enum holding holding = is_valid ? write_source_holding(source, &entry, HOLDING_SET) : HOLDING_INVALID;
        *out = order > 0 || (order == 0 && holding_grade(holding, source->expires_ms) > slot_grade(&row));
    }
    return ALDER_OK;
}

static struct write_source source_of(const struct seal *seal, const struct parcelled_write *write, uint64_t now_ms)
{
    struct write_source source = {seal, .fate = FATE_LACKING};
    if (seal->ttl_ms != 0 && write->ttl_left_ms == 0) {
        source.fate = FATE_EXPIRED;
        return source;
    }
    source.expires_ms = seal->ttl_ms != 0 ? now_ms + min_u64(write->ttl_left_ms, seal->ttl_ms) : 0;
    source.content = write->event.len > 0 ? write->event : write->tombstone;
    if (source.content.len > 0)
        source.fate = write->event.len > 0 ? FATE_PRESENT : FATE_DELETED;
    return source;
}

/* A tombstone that does not count leaves its write lacking. */
static enum alder_status choose(struct choice *choice, struct write_source source, size_t index,
                                struct alder_error *err)
{
    struct wanted_vouches for_tombstone = {0}, for_write = {0};
    bool is_wanted;
    if (source.fate == FATE_DELETED)
        TRY(warrant_check_tombstone(choice->h, source.content, &for_tombstone, err));
    if (for_tombstone.count > 0) {
        source.fate = FATE_LACKING;
        source.content = (struct slice){0};
    }
    TRY(is_news(choice, &source, index, &is_wanted, err));
    if (is_wanted)
        TRY(warrant_check_write(choice->h, &source, &choice->witness->record.key.cid, index, &for_write, err));
    choice->haul->refused += for_tombstone.count + for_write.count > 0;
    if (!is_wanted || for_write.count > 0)
        return ALDER_OK;
    choice->writes[choice->count++] =
        (struct offered_write){index, source.fate, source.content, source.expires_ms, true};
    choice->bytes += kept_writes_cost(source.content.len) + VALUE_ROWS_BYTES;
    return ALDER_OK;
}

/* ALDER_END unless this node knows the seal's rules or later ones, and could write a seal with a greater clock. */
static enum alder_status check_in_reach(const struct history *h, const struct witness *witness, struct alder_error *err)
{
    struct held_seal last;
    if (!h->current || descriptor_compare(witness->named, h->current) > 0 || !descriptor_takes_values(witness->named))
        return ALDER_END;
    if (witness->seal.clock < SEAL_CLOCK_WALL_MAX)
        return ALDER_OK;
    TRY(history_seek_seal(&h->view, STORE_BEFORE, &(struct seal_key){.clock = UINT64_MAX}, &last, err));
    return witness->seal.clock <= last.key.clock ? ALDER_OK : ALDER_END;
}

static enum alder_status note_signers(struct history *h, const struct choice *choice, struct alder_error *err)
{
    const struct seal *seal = &choice->witness->seal;
    TRY(verdicts_note_worker(h, &(struct worker){seal->publisher, seal->device}, seal->clock, err));
    for (const struct offered_write *write = choice->writes; write < choice->writes + choice->count; write++) {
        struct event event;
        struct deletion deletion;
        struct worker guest = {0};
        if (write->fate == FATE_DELETED && deletion_decode(&deletion, write->content, NULL) == ALDER_OK)
            guest = (struct worker){deletion.deleter, deletion.device};
        else if (seal->requests.count > 0 && write->fate == FATE_PRESENT &&
                 event_decode(&event, write->content, NULL) == ALDER_OK)
            guest = (struct worker){event.author, certificate_of_value(event.device).device};
        if (!peer_id_is_none(&guest.device))
            TRY(verdicts_note_worker(h, &guest, seal->clock, err));
    }
    return ALDER_OK;
}

/* A tombstone erases the event in the history too, where no deleting seal is left to do it. */
static enum alder_status store(struct history *h, const struct choice *choice, struct alder_error *err)
{
    TRY(versions_add_past(h, choice->witness->named, err));
    TRY(note_signers(h, choice, err));
    TRY(kept_values_take(h, &choice->witness->seal, choice->writes, choice->count, err));
    for (size_t i = 0; i < choice->count; i++) {
        struct deletion deletion;
        if (choice->writes[i].fate != FATE_DELETED)
            continue;
        TRY(deletion_decode(&deletion, choice->writes[i].content, err));
        TRY(erasure_apply(h, &deletion, err));
    }
    return ALDER_OK;
}

static enum alder_status take_parcel(struct history *h, const struct witness *witness, struct dag_list writes,
                                     uint64_t now_ms, struct kept_haul *haul, struct alder_error *err)
{
    const struct seal *seal = &witness->seal;
    enum alder_status status = check_in_reach(h, witness, err);
    if (status != ALDER_OK) {
        haul->refused += writes.count;
        return end_is_ok(status);
    }
    struct choice choice = {
        h, witness, {.rest = seal->values, .clock = seal->clock}, haul, .bytes = kept_writes_cost(seal->encoded.len)};
    struct dag_reader reader = dag_reader_of(writes.items, NULL);
    for (size_t i = 0; i < writes.count; i++) {
        struct parcelled_write write = kept_parcel_read_write(&reader);
        TRY(choose(&choice, source_of(seal, &write, now_ms), write.index, err));
    }
    if (choice.count == 0)
        return ALDER_OK;
    if (writer_check_quota(h, choice.bytes, NULL) != ALDER_OK || !history_keeper_takes(h, choice.bytes, true)) {
        haul->refused += choice.count;
        haul->lacked_bytes = choice.bytes;
        return ALDER_OK;
    }
    haul->taken += choice.count;
    return store(h, &choice, err);
}

enum alder_status history_admit_kept(struct history *h, struct dag_list parcels, struct moment now,
                                     struct kept_haul *out, struct alder_error *err)
{
    SCOPED(witnesses_free) struct witnesses witnesses = {0};
    *out = (struct kept_haul){0};
    TRY(transaction_begin(h, err));
    TRY(check_parcels(h, parcels, &witnesses, err));
    struct dag_reader reader = dag_reader_of(parcels.items, NULL);
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && i < witnesses.list.count; i++)
        status = take_parcel(h, &witnesses.list.items[i], kept_parcel_read(&reader).writes, now.steady_ms, out, err);
    return transaction_finish(h, status, err);
}
