/* Identities (Ed25519), their peer ids, and the set of them that a node can act as. */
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

struct identity {
    struct peer_id id;
    uint8_t secret[64]; /* The seed, then the public key. */
};

/* Zeroed is empty. Identities stay where they are until keyring_free. */
struct keyring {
    ARRAY_OF(struct identity *) identities; /* In order of peer id. */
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

/* Copies the identity. Adding one twice changes nothing. */
enum alder_status keyring_add(struct keyring *keyring, const struct identity *identity, struct alder_error *err);
/* NULL if it is not held. */
const struct identity *keyring_find(const struct keyring *keyring, const struct peer_id *peer);
/* Wipes the secrets. */
void keyring_free(struct keyring *keyring);

#endif
