/* Symmetric keys: encrypting under one, wrapping one for an identity, and agreeing on one. */
#ifndef ALDER_EVENT_CIPHER_H
#define ALDER_EVENT_CIPHER_H

#include "event/dag.h"
#include "event/event.h"

enum {
    CIPHER_SECRET_SIZE = 32,
    CIPHER_NONCE_SIZE = 24,
    CIPHER_OVERHEAD = CIPHER_NONCE_SIZE + 16,
    CIPHER_WRAPPED_SIZE = CIPHER_SECRET_SIZE + 48,
};

struct cipher_key {
    uint8_t id[KEY_ID_SIZE]; /* A hash of the secret, by which events name it. */
    uint8_t secret[CIPHER_SECRET_SIZE];
};

void cipher_key_wipe(struct cipher_key *key);
#define SCOPED_CIPHER_KEY SCOPED(cipher_key_wipe)

struct key_id {
    uint8_t bytes[KEY_ID_SIZE];
};

static inline struct key_id key_id_of(const uint8_t bytes[KEY_ID_SIZE])
{
    struct key_id id;
    memcpy(id.bytes, bytes, KEY_ID_SIZE);
    return id;
}

/* Whether the list has 1 to `max` items, all of them key ids. Those of such a list can be had by index. */
bool key_ids_have_form(struct dag_list list, size_t max);
struct key_id key_ids_at(struct dag_list list, size_t index);

void cipher_key_from_secret(struct cipher_key *out, const uint8_t secret[CIPHER_SECRET_SIZE]);
void cipher_key_generate(struct cipher_key *out, struct random *random);
/* The key that two identities share for a topic; each gets the same. ALDER_INVALID if other is no Ed25519 key. */
enum alder_status cipher_key_agree(struct cipher_key *out, const struct identity *self, const struct peer_id *other,
                                   const struct cid *topic, struct alder_error *err);

/* ALDER_INVALID if the peer is no Ed25519 key, so that nothing can be encrypted for it. */
enum alder_status cipher_check_reader(const struct peer_id *reader, struct alder_error *err);
/* A sealed box that only the reader can open. ALDER_INVALID if the reader is no Ed25519 key. */
enum alder_status cipher_key_wrap(uint8_t out[CIPHER_WRAPPED_SIZE], const struct cipher_key *key,
                                  const struct peer_id *reader, struct random *random, struct alder_error *err);
enum alder_status cipher_key_unwrap(struct cipher_key *out, const uint8_t wrapped[CIPHER_WRAPPED_SIZE],
                                    const struct identity *reader, struct alder_error *err);

/* XChaCha20-Poly1305 with a random nonce, in place: cipher_begin appends the nonce and returns where it starts, the
 * caller appends the plain text, and cipher_end encrypts that and appends the tag, which also covers `bound`. */
size_t cipher_begin(struct buffer *out, struct random *random);
void cipher_end(struct buffer *out, size_t start, const struct cipher_key *key, struct slice bound);
/* Appends the plain text, or fails with ALDER_MALFORMED. */
enum alder_status cipher_decrypt(struct buffer *out, struct slice encrypted, const struct cipher_key *key,
                                 struct slice bound, struct alder_error *err);

#endif
