#include "topic/history/graph/values/write_source.h"

#include "base/nfc.h"
#include "topic/history/graph/locks.h"
#include "topic/history/graph/validity.h"
#include "topic/history/graph/values/books.h"

struct seal_writes write_source_start(const struct seal_record *record, const struct bundle *bundle)
{
    return (struct seal_writes){
        record, bundle, {.rest = bundle->seal.values, .clock = bundle->seal.clock}, .rest = bundle->bodies};
}

static enum write_fate fate_in(const struct seal_writes *writes, size_t index)
{
    if (writes->bundle->bodies.count == 0)
        return writes->bundle->seal.ttl_ms != 0 && !record_has(writes->record, SEAL_TRIMMED) ? FATE_EXPIRED
                                                                                             : FATE_LACKING;
    if (writes->tombstone.len == 0)
        return FATE_PRESENT;
    return event_set_has(&writes->record->lacking, index) ? FATE_LACKING : FATE_DELETED;
}

bool write_source_next(struct seal_writes *writes, struct value_entry *entry, struct write_source *out, bool *counts)
{
    const struct seal_record *record = writes->record;
    if (!value_entries_next(&writes->entries, entry))
        return false;
    while (writes->bundle->bodies.count - writes->rest.count <= entry->index && writes->rest.count > 0)
        bundle_next_entry(&writes->rest, &writes->body, &writes->tombstone);
    *out = (struct write_source){
        .seal = &writes->bundle->seal,
        .arrival = record->arrival,
        .fate = fate_in(writes, entry->index),
        .validity = record_event_is_valid(record, entry->index) ? VALIDITY_VALID : VALIDITY_UNKNOWN,
    };
    out->content = out->fate == FATE_PRESENT   ? writes->body
                   : out->fate == FATE_DELETED ? writes->tombstone
                                               : (struct slice){0};
    out->expires_ms = out->fate == FATE_EXPIRED ? 0 : record->expires_ms;
    /* Only its event shows which device signed a request, so without it no two nodes would agree that it is void. */
    *counts = record->kind == SEAL_STANDING && !record_has(record, SEAL_VOID) &&
              !(out->fate == FATE_PRESENT && event_set_has(&record->voided, entry->index));
    return true;
}

struct write_source write_source_of_kept(const struct seal *seal, const struct kept_write *write)
{
    return (struct write_source){seal,
                                 write->arrival,
                                 true,
                                 write->fate,
                                 write->content,
                                 write->expires_ms,
                                 write->is_valid ? VALIDITY_VALID : VALIDITY_INVALID};
}

/* What an owner's root seals, or any root in a topic without an owner, always stands. A request may be a device's. */
static uint64_t signer_of(const struct history *h, const struct seal *seal, const struct listed_event *listed)
{
    const struct peer_id *owner = &h->view.state.owner;
    if (peer_id_is_none(&seal->device) && cid_is_none(&listed->request) &&
        (peer_id_is_none(owner) || peer_id_equal(owner, &seal->publisher)))
        return 0;
    return (bytes_get_uint(seal->publisher.bytes, 8) ^ bytes_get_uint(seal->device.bytes + 8, 8) ^
            bytes_get_uint(listed->author.bytes + 16, 8)) |
           1;
}

struct held_write write_source_held(const struct history *h, const struct write_source *source,
                                    const struct value_entry *entry)
{
    struct listed_event listed = seal_listed_event(source->seal, entry->index);
    return (struct held_write){{entry->stamp, listed.cid},
                               source->arrival,
                               source->is_kept,
                               entry->index,
                               signer_of(h, source->seal, &listed)};
}

enum alder_status write_source_judge(struct history *h, const struct write_source *source, size_t index, bool *is_valid,
                                     struct alder_error *err)
{
    *is_valid = source->validity == VALIDITY_VALID;
    if (source->validity != VALIDITY_UNKNOWN)
        return ALDER_OK;
    /* Not writer_descriptor, since the caller may have one of those on loan. */
    SCOPED_DESCRIPTOR struct descriptor *named = NULL;
    if (h->current && cid_equal(&h->current->cid, &source->seal->descriptor))
        named = descriptor_hold(h->current);
    else
        TRY(history_load_descriptor(&named, h->view.store, &(struct descriptor_ref){.cid = source->seal->descriptor},
                                    err));
    return validity_judge_alone(source->seal, index, source->content, named, h->node->verifier, is_valid, err);
}

/* The first key that opens a write here becomes the label key. If slots are labelled otherwise, because the topic was
 * public or its earlier label key can no longer be had, all are labelled anew. */
static enum alder_status choose_label_key(struct history *h, struct key_id key, struct alder_error *err)
{
    struct label_place first = {0};
    enum alder_status status = value_slots_seek_label(&h->view, STORE_AT_OR_AFTER, &first, err);
    if (status == ALDER_OK && first.label.bytes[0] != LABEL_LOCKED)
        value_books_ask_rescan(h, RESCAN_SEALS);
    memcpy(h->view.state.values.label_key, key.bytes, KEY_ID_SIZE);
    h->changed = true;
    return end_is_ok(status);
}

/* `key` is the one that the write lay under, or NULL. */
static enum alder_status label(struct history *h, const struct key_id *key, struct slice subject, struct label *out,
                               struct alder_error *err)
{
    struct key_holder holder = writer_key_holder(h);
    enum alder_status status = value_slots_private_label(&holder, subject, out, err);
    if (status != ALDER_END)
        return status;
    if (!key) {
        value_slots_public_label(subject, out);
        return ALDER_OK;
    }
    TRY(choose_label_key(h, *key, err));
    return value_slots_private_label(&holder, subject, out, err);
}

static void lock(struct history *h, const struct write_source *source, struct key_id key, struct slot_row *row)
{
    row->holding = HOLDING_LOCKED;
    row->label.bytes[0] = LABEL_LOCKED;
    memcpy(row->label.bytes + 1, key.bytes, KEY_ID_SIZE);
    row->label.len = 1 + KEY_ID_SIZE;
    if (source->is_kept)
        locks_note_kept(h, key, source->arrival);
}

/* `known` is the slot's label so far. If it is the whole subject, that spares hashing it. */
static bool is_of_slot(struct slice subject, struct slice known, const struct value_slot *slot)
{
    if (subject.len < LABEL_SIZE_MAX && slice_equal(subject, known))
        return true;
    struct value_slot own = value_slot_of_subject(subject);
    return value_slot_equal(&own, slot);
}

static enum alder_status describe_event(struct history *h, const struct write_source *source, struct event *event,
                                        struct slice known, struct slot_row *row, struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer plain = {0}, composed = {0};
    bool is_private = event_is_encrypted(event);
    struct key_id key = is_private ? key_id_of(event->key_id.data) : (struct key_id){{0}};
    if (is_private) {
        row->holding = HOLDING_GARBLED;
        struct key_holder holder = writer_key_holder(h);
        struct alder_error cause;
        enum alder_status status = topic_state_is_for_others(&h->view.state)
                                       ? ALDER_REJECTED
                                       : topic_keys_decrypt(&holder, NULL, event, &plain, &cause);
        if (status == ALDER_REJECTED)
            lock(h, source, key, row);
        if (status != ALDER_OK)
            return status == ALDER_REJECTED || status == ALDER_MALFORMED ? ALDER_OK
                                                                         : error_set(err, status, "%s", cause.message);
    }
    enum write_kind kind = event_write_kind(event);
    struct slice subject = event->subject;
    TRY(nfc_apply(&subject, &composed, err));
    if (kind == WRITE_NONE || (!is_private && !is_of_slot(subject, known, &row->slot)))
        return ALDER_OK;
    row->holding = kind == WRITE_SET ? HOLDING_SET : HOLDING_UNSET;
    return label(h, is_private ? &key : NULL, subject, &row->label, err);
}

enum holding write_source_holding(const struct write_source *source, const struct value_entry *entry,
                                  enum holding if_present)
{
    const enum holding by_fate[FATE_COUNT] = {[FATE_PRESENT] = if_present,
                                              [FATE_DELETED] = HOLDING_DELETED,
                                              [FATE_EXPIRED] = HOLDING_EXPIRED,
                                              [FATE_LACKING] = HOLDING_LACKING};
    return entry->vacates ? HOLDING_VACATED : by_fate[source->fate];
}

enum alder_status write_source_describe(struct history *h, const struct write_source *source,
                                        const struct value_entry *entry, struct slot_row *row, struct alder_error *err)
{
    struct slice known = label_view(&row->label);
    struct event event;
    bool is_valid;
    row->holding = write_source_holding(source, entry, HOLDING_INVALID);
    row->expires_ms = entry->vacates ? 0 : source->expires_ms;
    row->label.len = 0;
    if (row->holding != HOLDING_INVALID)
        return ALDER_OK;
    TRY(write_source_judge(h, source, entry->index, &is_valid, err));
    if (!is_valid || event_decode(&event, source->content, NULL) != ALDER_OK)
        return ALDER_OK;
    return describe_event(h, source, &event, known, row, err);
}
