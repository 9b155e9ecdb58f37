#include "event/keys.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/text.h"
#include "event/multiformats.h"

/* A peer id in libp2p's CID form: version 1 and the libp2p-key codec, then the multihash, which is the identity hash
 * of a protobuf message that holds the key's type and bytes. The usual form is the multihash alone. */
static const uint8_t prefix[] = {0x01, 0x72, 0x00, 0x24, 0x08, 0x01, 0x12, PEER_ID_SIZE};
enum { CID_FORM_SIZE = sizeof prefix + PEER_ID_SIZE, MULTIHASH_AT = 2, MULTIHASH_SIZE = CID_FORM_SIZE - MULTIHASH_AT };

struct peer_id_text peer_id_format(const struct peer_id *peer)
{
    uint8_t binary[CID_FORM_SIZE];
    memcpy(binary, prefix, sizeof prefix);
    memcpy(binary + sizeof prefix, peer->bytes, PEER_ID_SIZE);
    struct peer_id_text out = {""};
    base58_encode(out.text, PEER_ID_TEXT_LEN, (struct slice){binary + MULTIHASH_AT, MULTIHASH_SIZE});
    return out;
}

static bool decode_either_form(uint8_t binary[CID_FORM_SIZE], struct slice text)
{
    if (text.len > 0 && (text.data[0] == 'b' || text.data[0] == 'B'))
        return base32_decode(binary, CID_FORM_SIZE, (struct slice){text.data + 1, text.len - 1});
    memcpy(binary, prefix, MULTIHASH_AT);
    return text.len == PEER_ID_TEXT_LEN && base58_decode(binary + MULTIHASH_AT, MULTIHASH_SIZE, text);
}

enum alder_status peer_id_parse(struct peer_id *out, struct slice text, struct alder_error *err)
{
    text = text_trim(text);
    uint8_t binary[CID_FORM_SIZE];
    if (!decode_either_form(binary, text) || memcmp(binary, prefix, sizeof prefix) != 0 ||
        sodium_is_zero(binary + sizeof prefix, PEER_ID_SIZE))
        return error_set(
            err, ALDER_INVALID,
            "\"%.*s\" is not a peer id, which starts with 12D3KooW, has %d characters and is case-sensitive",
            TEXT_QUOTE(text), PEER_ID_TEXT_LEN);
    memcpy(out->bytes, binary + sizeof prefix, PEER_ID_SIZE);
    return ALDER_OK;
}

void identity_from_seed(struct identity *out, const uint8_t seed[IDENTITY_SEED_SIZE])
{
    crypto_sign_seed_keypair(out->id.bytes, out->secret, seed);
    out->certificate = (struct certificate){0};
    crypto_kdf_derive_from_key(out->retry_key, sizeof out->retry_key, 1, "alder-id", out->secret);
}

void identity_wipe(struct identity *identity)
{
    sodium_memzero(identity, sizeof *identity);
}

void identity_generate(struct identity *out, struct random *random)
{
    uint8_t seed[IDENTITY_SEED_SIZE];
    random_fill(random, seed, sizeof seed);
    identity_from_seed(out, seed);
    sodium_memzero(seed, sizeof seed);
}

#define CERTIFICATE_PREFIX "alder/device/1"

struct certified {
    char prefix[sizeof CERTIFICATE_PREFIX - 1];
    struct peer_id peer, device;
};

static struct certified certified_of(const struct peer_id *peer, const struct peer_id *device)
{
    struct certified message = {.peer = *peer, .device = *device};
    memcpy(message.prefix, CERTIFICATE_PREFIX, sizeof message.prefix);
    return message;
}

struct certificate certificate_make(const struct identity *root, const struct peer_id *device)
{
    assert(identity_is_root(root));
    struct certificate certificate = {.device = *device};
    struct certified message = certified_of(&root->id, device);
    crypto_sign_detached(certificate.signature, NULL, (const uint8_t *)&message, sizeof message, root->secret);
    return certificate;
}

bool certificate_holds(const struct certificate *certificate, const struct peer_id *peer)
{
    struct certified message = certified_of(peer, &certificate->device);
    return !peer_id_equal(peer, &certificate->device) &&
           crypto_sign_verify_detached(certificate->signature, (const uint8_t *)&message, sizeof message,
                                       peer->bytes) == 0;
}

void certificate_write_message(struct buffer *out, const struct peer_id *peer, const struct peer_id *device)
{
    struct certified message = certified_of(peer, device);
    buffer_append(out, &message, sizeof message);
}

struct certificate certificate_of_value(struct slice value)
{
    struct certificate certificate = {0};
    const uint8_t head[] = {0x58, sizeof certificate}; /* Of a byte string of that length. */
    if (value.len == sizeof head + sizeof certificate && memcmp(value.data, head, sizeof head) == 0)
        memcpy(&certificate, value.data + sizeof head, sizeof certificate);
    return certificate;
}

static int compare_with_identity(const void *peer, const void *item)
{
    return peer_id_compare(peer, &(*(struct identity *const *)item)->id);
}

const struct identity *keyring_find(const struct keyring *keyring, const struct peer_id *peer)
{
    if (keyring->identities.count == 0)
        return NULL;
    struct identity **found = bsearch(peer, keyring->identities.items, keyring->identities.count,
                                      sizeof(struct identity *), compare_with_identity);
    return found ? *found : NULL;
}

enum alder_status keyring_add(struct keyring *keyring, const struct identity *identity, struct alder_error *err)
{
    if (keyring_find(keyring, &identity->id) != NULL)
        return ALDER_OK;
    size_t place = keyring->identities.count;
    while (place > 0 && peer_id_compare(&keyring->identities.items[place - 1]->id, &identity->id) > 0)
        place--;
    struct identity *copy = malloc(sizeof *copy);
    struct identity **slot = copy ? ARRAY_INSERT(&keyring->identities, place) : NULL;
    if (slot == NULL) {
        free(copy);
        return error_no_memory(err);
    }
    *copy = *identity;
    *slot = copy;
    keyring->changes++;
    return ALDER_OK;
}

void keyring_replace(struct keyring *keyring, const struct identity *identity)
{
    struct identity *held = (struct identity *)keyring_find(keyring, &identity->id);
    if (!held)
        return;
    keyring->changes += !peer_id_equal(identity_key(held), identity_key(identity));
    /* Other threads may be reading the id. */
    memcpy(held->secret, identity->secret, sizeof held->secret);
    memcpy(held->retry_key, identity->retry_key, sizeof held->retry_key);
    held->certificate = identity->certificate;
}

void keyring_free(struct keyring *keyring)
{
    for (size_t i = 0; i < keyring->identities.count; i++) {
        sodium_memzero(keyring->identities.items[i], sizeof(struct identity));
        free(keyring->identities.items[i]);
    }
    free(keyring->identities.items);
    *keyring = (struct keyring){0};
}
