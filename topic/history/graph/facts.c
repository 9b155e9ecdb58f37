#include "topic/history/graph/facts.h"

#include "topic/history/graph/writer.h"

/* A root can sign each object with a new device. Beyond this many, only a record of a certificate counts. */
enum { MET_DEVICES_MAX = 256 };

/* Anyone can have work in an open topic, or have a keeper keep one, and the node's memory outlasts a purge. */
enum { FACTS_FOR_ANYONE = 1 << 18 };

static const struct peer_id *subject_of(const struct topic_record *fact)
{
    return fact->kind == RECORD_REVOCATION ? &fact->revoked : &fact->certificate.device;
}

enum alder_status facts_find(struct device_source source, const struct topic_record *fact, uint64_t *serial,
                             struct alder_error *err)
{
    struct known_device known;
    TRY(devices_find(source, &fact->peer, subject_of(fact), &known, err));
    *serial = fact->kind == RECORD_REVOCATION ? known.revocation : known.certificate;
    return ALDER_OK;
}

void facts_put_record(struct overlay *overlay, uint64_t number, const struct held_record *held)
{
    struct key key = key_of_number(number, SECTION_RECORDS, held->serial);
    struct buffer value = {0};
    buffer_append(&value, &held->cid, CID_SIZE);
    buffer_append(&value, held->record.encoded.data, held->record.encoded.len);
    overlay_put_buffer(overlay, key.table, key_view(&key), &value, NULL);
}

enum alder_status facts_put_device(struct overlay *overlay, uint64_t number, const struct held_record *fact,
                                   struct alder_error *err)
{
    struct known_device known;
    TRY(devices_find((struct device_source){overlay_view(overlay), number}, &fact->record.peer,
                     subject_of(&fact->record), &known, err));
    uint64_t *serial = fact->record.kind == RECORD_REVOCATION ? &known.revocation : &known.certificate;
    if (*serial != 0)
        return ALDER_OK;
    *serial = fact->serial;
    uint8_t value[8 + 8];
    bytes_put_uint(value, 8, known.certificate);
    bytes_put_uint(value + 8, 8, known.revocation);
    struct key key = devices_key(number, &known.peer, &known.key);
    return overlay_put(overlay, key.table, key_view(&key), (struct slice){value, sizeof value}, err);
}

enum alder_status facts_load(struct history_node *node, struct alder_error *err)
{
    return setting_read(overlay_view(node->overlay), SETTING_LAST_FACT, &node->last_fact, err);
}

enum alder_status facts_remember(struct history_node *node, const struct topic_record *fact, struct alder_error *err)
{
    uint64_t known;
    TRY(facts_find(devices_of_node(overlay_view(node->overlay)), fact, &known, err));
    if (known != 0)
        return ALDER_OK;
    TRY(facts_load(node, err));
    struct held_record held = {node->last_fact + 1, cid_of(fact->encoded), *fact};
    TRY(facts_put_device(node->overlay, 0, &held, err));
    facts_put_record(node->overlay, 0, &held);
    node->last_fact = held.serial;
    node->revocations_heard += fact->kind == RECORD_REVOCATION;
    uint8_t last[STORE_NUMBER_SIZE];
    return overlay_put(node->overlay, STORE_SETTINGS, slice_from_text(SETTING_LAST_FACT),
                       store_number(last, held.serial), err);
}

enum alder_status facts_remember_certificate(struct history_node *node, const struct peer_id *peer,
                                             const struct certificate *certificate, struct alder_error *err)
{
    if (peer_id_is_none(&certificate->device))
        return ALDER_OK;
    struct device_source memory = devices_of_node(overlay_view(node->overlay));
    struct known_device known, other = {0};
    TRY(devices_find(memory, peer, &certificate->device, &known, err));
    if (known.certificate != 0)
        return ALDER_OK;
    size_t count = 0;
    enum alder_status status = ALDER_OK;
    while (count < MET_DEVICES_MAX && (status = devices_next(memory, peer, &other, err)) == ALDER_OK)
        count++;
    if (status != ALDER_END)
        return status;
    SCOPED(buffer_free) struct buffer encoded = {0};
    topic_record_write_certificate(&encoded, peer, certificate);
    TRY(buffer_status(&encoded, err));
    struct topic_record fact;
    TRY(topic_record_decode(&fact, buffer_view(&encoded), err));
    return facts_remember(node, &fact, err);
}

bool facts_have_room(const struct history *h, bool is_listed)
{
    return (is_listed && !topic_state_is_for_others(&h->view.state)) || h->node->last_fact < FACTS_FOR_ANYONE;
}

static enum alder_status remember_from_topic(struct history *h, uint64_t serial, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer copy = {0};
    struct held_record fact;
    if (serial == 0 || !facts_have_room(h, true))
        return ALDER_OK;
    TRY(devices_read_fact(devices_of_topic(&h->view), serial, &fact, err));
    buffer_append(&copy, fact.record.encoded.data, fact.record.encoded.len);
    TRY(buffer_status(&copy, err));
    fact.record.encoded = buffer_view(&copy);
    return facts_remember(h->node, &fact.record, err);
}

enum alder_status facts_note_readers(struct history *h, const struct descriptor *next, struct alder_error *err)
{
    for (size_t i = 0; h->view.state.last_record > 0 && i < next->readers.peers.count; i++) {
        struct peer_id reader = peer_list_at(next->readers.peers, i);
        if (h->current && peer_list_has(h->current->readers.peers, &reader))
            continue;
        enum alder_status status;
        for (struct known_device device = {0};
             (status = devices_next(devices_of_topic(&h->view), &reader, &device, err)) == ALDER_OK;) {
            TRY(remember_from_topic(h, device.revocation, err));
            TRY(remember_from_topic(h, device.certificate, err));
        }
        TRY(end_is_ok(status));
    }
    return ALDER_OK;
}

enum alder_status facts_note_worker(struct history *h, const struct peer_id *peer, struct alder_error *err)
{
    struct known_device device = {0};
    enum alder_status status =
        h->node->last_fact == 0 ? ALDER_END : devices_next(devices_of_node(h->view.store), peer, &device, err);
    if (status == ALDER_OK) {
        struct key key = key_start(writer_number(h), SECTION_NEW_WORKERS);
        key_add_bytes(&key, peer, PEER_ID_SIZE);
        writer_put(h, key, NULL, 0);
        h->view.state.spread_workers++;
    }
    return end_is_ok(status);
}
