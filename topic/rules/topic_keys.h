/* The keys of one private topic that have been unwrapped so far, so that each costs one public-key operation. */
#ifndef ALDER_TOPIC_RULES_TOPIC_KEYS_H
#define ALDER_TOPIC_RULES_TOPIC_KEYS_H

#include "event/cipher.h"
#include "topic/rules/descriptor.h"

struct opened_descriptor {
    struct cid descriptor;
    uint8_t key_id[KEY_ID_SIZE];
};

/* Zeroed is empty. One thread at a time. */
struct topic_keys {
    struct {
        struct cipher_key *items; /* In order of id. */
        size_t count;
    } known;
    ARRAY_OF(struct opened_descriptor) opened;
};

/* Adds the descriptor's key and its predecessors, and gives the former. The identity is one of its readers.
 * ALDER_REJECTED if the owner wrapped something else for that reader. Not for an inbox, which has no key. */
enum alder_status topic_keys_open(struct topic_keys *keys, struct cipher_key *current,
                                  const struct descriptor *descriptor, const struct identity *reader,
                                  struct alder_error *err);
/* NULL if it is not known. Valid until the next topic_keys_open. */
const struct cipher_key *topic_keys_find(const struct topic_keys *keys, const uint8_t id[KEY_ID_SIZE]);
/* Appends a descriptor's `earlier`: every known key but the current one, encrypted under that. */
void topic_keys_write_earlier(struct buffer *out, const struct topic_keys *keys, const struct cipher_key *current,
                              struct random *random);
/* Wipes them. */
void topic_keys_free(struct topic_keys *keys);

/* The key that an owned descriptor wraps for a peer; empty if that is not a reader. */
struct slice readers_wrapped_key(const struct readers *readers, const struct peer_id *peer);

#endif
