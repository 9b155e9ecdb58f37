/* Identities (Ed25519), their peer ids and devices, and the set of them that a node can act as. */
#ifndef ALDER_EVENT_KEYS_H
#define ALDER_EVENT_KEYS_H

#include <string.h>

#include "base/array.h"
#include "base/bytes.h"
#include "base/random.h"

enum { PEER_ID_SIZE = 32, PEER_ID_TEXT_LEN = 52, IDENTITY_SEED_SIZE = 32, SIGNATURE_SIZE = 64 };

/* A public key. Zeroed is "none", such as the owner of an open topic; no signature holds under it. */
struct peer_id {
    uint8_t bytes[PEER_ID_SIZE];
};

struct peer_id_text {
    char text[PEER_ID_TEXT_LEN + 1];
};

/* A root's word that a key is one of its devices. These are its bytes as the field `device`. Zeroed is none. */
struct certificate {
    struct peer_id device;
    uint8_t signature[SIGNATURE_SIZE];
};

/* What a node needs to act as a peer: the root's key, or a device's with its certificate. */
struct identity {
    struct peer_id id;
    uint8_t secret[64]; /* The seed, then the public key. */
    struct certificate certificate;
    uint8_t retry_key[32]; /* Keys the tags of what it publishes under an id. It outlasts a change of `secret`. */
};

/* Zeroed is empty. Identities stay where they are until keyring_free. */
struct keyring {
    ARRAY_OF(struct identity *) identities; /* In order of peer id. */
    uint64_t changes;                       /* Grows with each identity that is added, or gets another key. */
};

/* "12D3KooW...". Takes about a microsecond, so remember the last one when printing many events. */
struct peer_id_text peer_id_format(const struct peer_id *peer);
/* Takes that form or libp2p's CID form ("bafzaa...", in either case), ignoring surrounding white space.
 * Fails with ALDER_INVALID. */
enum alder_status peer_id_parse(struct peer_id *out, struct slice text, struct alder_error *err);

static inline int peer_id_compare(const struct peer_id *a, const struct peer_id *b)
{
    return memcmp(a->bytes, b->bytes, PEER_ID_SIZE);
}

static inline bool peer_id_equal(const struct peer_id *a, const struct peer_id *b)
{
    return peer_id_compare(a, b) == 0;
}

static inline bool peer_id_is_none(const struct peer_id *peer)
{
    return peer_id_equal(peer, &(const struct peer_id){{0}});
}

void identity_from_seed(struct identity *out, const uint8_t seed[IDENTITY_SEED_SIZE]);
void identity_generate(struct identity *out, struct random *random);
void identity_wipe(struct identity *identity);

static inline bool identity_is_root(const struct identity *identity)
{
    return peer_id_is_none(&identity->certificate.device);
}

/* The public key that it signs with, and to which keys are wrapped for it. */
static inline const struct peer_id *identity_key(const struct identity *identity)
{
    return identity_is_root(identity) ? &identity->id : &identity->certificate.device;
}

struct certificate certificate_make(const struct identity *root, const struct peer_id *device);
bool certificate_holds(const struct certificate *certificate, const struct peer_id *peer);
/* Appends what the root signs. */
void certificate_write_message(struct buffer *out, const struct peer_id *peer, const struct peer_id *device);
/* None unless the encoded value has the form of the field `device`. Otherwise that field is an unknown one. */
struct certificate certificate_of_value(struct slice value);

/* Copies the identity. Adding one twice changes nothing. */
enum alder_status keyring_add(struct keyring *keyring, const struct identity *identity, struct alder_error *err);
/* Has the identity with that id, if one is held, sign with this one's key from now on. */
void keyring_replace(struct keyring *keyring, const struct identity *identity);
/* NULL if it is not held. */
const struct identity *keyring_find(const struct keyring *keyring, const struct peer_id *peer);
/* Wipes the secrets. */
void keyring_free(struct keyring *keyring);

#endif
