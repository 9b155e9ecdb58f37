#include "topic/history/write/keys/recipients.h"

#include <sodium.h>

#include "topic/history/graph/audience.h"
#include "topic/history/tables/devices.h"

#define EPOCH_PREFIX "alder/epoch/1"

enum alder_status recipients_stamp(struct history *h, struct audience_stamp *out, struct alder_error *err)
{
    const struct audience *audience;
    TRY(history_audience(h, &audience, err));
    *out = (struct audience_stamp){audience->serial, h->node->last_fact, h->node->keyring->changes};
    return ALDER_OK;
}

/* ---- The epoch ---- */

static void hash_count(crypto_hash_sha256_state *state, size_t count)
{
    uint8_t bytes[8];
    bytes_put_uint(bytes, sizeof bytes, count);
    crypto_hash_sha256_update(state, bytes, sizeof bytes);
}

/* The node's memory counts, since a revocation is there before it is in the topic. */
static enum alder_status hash_revocations(const struct history *h, crypto_hash_sha256_state *state, uint64_t *count,
                                          struct alder_error *err)
{
    for (size_t i = 0; i < h->current->readers.peers.count; i++) {
        struct peer_id reader = peer_list_at(h->current->readers.peers, i);
        struct known_device device = {0};
        enum alder_status status;
        while ((status = devices_next(devices_of_node(h->view.store), &reader, &device, err)) == ALDER_OK) {
            if (device.revocation == 0)
                continue;
            crypto_hash_sha256_update(state, reader.bytes, PEER_ID_SIZE);
            crypto_hash_sha256_update(state, device.key.bytes, PEER_ID_SIZE);
            ++*count;
        }
        TRY(end_is_ok(status));
    }
    hash_count(state, *count);
    return ALDER_OK;
}

enum alder_status recipients_epoch(struct history *h, struct epoch_facts *out, struct alder_error *err)
{
    const struct audience *audience;
    crypto_hash_sha256_state state;
    uint8_t digest[crypto_hash_sha256_BYTES];
    *out = (struct epoch_facts){0};
    TRY(history_audience(h, &audience, err));
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const uint8_t *)EPOCH_PREFIX, strlen(EPOCH_PREFIX));
    hash_count(&state, audience->eras.count);
    for (size_t i = 0; i < audience->eras.count; i++)
        crypto_hash_sha256_update(&state, audience->eras.items[i].bytes, CID_SIZE);
    hash_count(&state, audience->out.peers.count);
    for (size_t i = 0; i < audience->out.peers.count; i++)
        crypto_hash_sha256_update(&state, audience->out.peers.items[i].bytes, PEER_ID_SIZE);
    TRY(hash_revocations(h, &state, &out->revocations, err));
    crypto_hash_sha256_final(&state, digest);
    memcpy(out->epoch.bytes, digest, sizeof out->epoch.bytes);
    return ALDER_OK;
}

/* ---- The recipients ---- */

enum alder_status recipients_add_peer(const struct history *h, const struct peer_id *peer, recipient_list *out,
                                      struct alder_error *err)
{
    struct device_keys devices;
    TRY(devices_list(devices_of_node(h->view.store), peer, &devices, err));
    TRY(ARRAY_APPEND(out, ((struct recipient){*peer, *peer}), err));
    /* This node must be able to read what it writes, even as one device too many. */
    const struct identity *own = keyring_find(h->node->keyring, peer);
    bool own_is_left_out = own && !identity_is_root(own), own_is_revoked = false;
    for (size_t i = 0; i < devices.count; i++) {
        TRY(ARRAY_APPEND(out, ((struct recipient){*peer, devices.keys[i]}), err));
        own_is_left_out = own_is_left_out && !peer_id_equal(&devices.keys[i], identity_key(own));
    }
    if (own_is_left_out)
        TRY(devices_is_revoked(devices_of_node(h->view.store), peer, identity_key(own), &own_is_revoked, err));
    return own_is_left_out && !own_is_revoked ? ARRAY_APPEND(out, recipient_of(own), err) : ALDER_OK;
}

enum alder_status recipients_list(struct history *h, recipient_list *out, struct alder_error *err)
{
    const struct audience *audience;
    TRY(history_audience(h, &audience, err));
    for (size_t i = 0; i < audience->readers.peers.count; i++)
        TRY(recipients_add_peer(h, &audience->readers.peers.items[i], out, err));
    return ALDER_OK;
}

enum alder_status recipients_check(struct history *h, struct recipient recipient, struct alder_error *err)
{
    const struct audience *audience;
    bool revoked = false;
    TRY(history_audience(h, &audience, err));
    if (!peer_set_has(&audience->readers, &recipient.peer))
        return ALDER_END;
    if (!peer_id_equal(&recipient.key, &recipient.peer))
        TRY(devices_is_revoked(devices_of_node(h->view.store), &recipient.peer, &recipient.key, &revoked, err));
    return revoked ? ALDER_END : ALDER_OK;
}
