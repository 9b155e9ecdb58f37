/* The rows of fresh keys: those that this node has encrypted under while out of touch, and has yet to grant. No other
 * node has them, so a rebuild copies the rows. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_FRESH_KEYS_H
#define ALDER_TOPIC_HISTORY_TABLES_FRESH_KEYS_H

#include "topic/history/store/overlay.h"
#include "topic/history/tables/catalogue.h"
#include "topic/rules/grant.h"

struct fresh_wrap {
    struct peer_id reader;
    uint8_t wrapped[CIPHER_WRAPPED_SIZE];
};

/* What is read is borrowed until the next read or write of such a row, or of a replica's. */
struct fresh_key {
    struct key_id id;
    struct slice wraps; /* A fresh_wrap for the root and each device of the readers here. */

    /* What the node knew when it made the key. */
    struct key_epoch epoch;
    uint64_t revocations; /* Of the readers' devices. */
    struct cid descriptor;
    struct slice out; /* That version's readers who were not in the audience, joined. */
};

/* A failure of either spoils the overlay. */
void fresh_keys_put(struct overlay *overlay, uint64_t topic_number, const struct fresh_key *fresh);
void fresh_keys_delete(struct overlay *overlay, uint64_t topic_number, const struct key_id *id);
/* Moves *fresh, zeroed at first, to the next by id, or gives ALDER_END. */
enum alder_status fresh_keys_next(const struct history_view *view, struct fresh_key *fresh, struct alder_error *err);
/* ALDER_END if there is no such key, or none for this keyring. */
enum alder_status fresh_keys_unwrap(const struct history_view *view, const struct key_id *id,
                                    const struct keyring *keyring, struct cipher_key *out, struct alder_error *err);

static inline size_t fresh_key_wrap_count(const struct fresh_key *key)
{
    return key->wraps.len / sizeof(struct fresh_wrap);
}

static inline const struct fresh_wrap *fresh_key_wrap_at(const struct fresh_key *key, size_t index)
{
    return (const struct fresh_wrap *)key->wraps.data + index;
}

#endif
