/* Opening a private topic's keys, wherever they lie: in grants, in the rows of fresh keys, in an inbox's records or in
 * descriptors of format 1. It only reads, so it serves any process. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_TOPIC_KEYS_H
#define ALDER_TOPIC_HISTORY_TABLES_TOPIC_KEYS_H

#include "base/map.h"
#include "topic/history/tables/catalogue.h"
#include "topic/rules/key_set.h"

/* What one keyring has opened lately. Zeroed is empty. One thread at a time. */
struct topic_keys {
    struct key_set boxed;     /* Both are emptied when they grow large. */
    struct key_set opened;    /* Fresh keys, and those that lay under others. */
    uint64_t keyring_changes; /* What follows holds only while the keyring stays as it is. */

    struct map misses;      /* The ids of keys that are granted, but in no box that opens here, */
    uint64_t missed_record; /* as of this record. */

    struct key_set of_descriptors;
    struct descriptor_ref searched; /* The versions up to this one have given their keys, */
    struct cid named;               /* and so has this. */
    bool met_descriptor_keys, lacks_descriptor_keys;
};

/* Whose keys, in which topic. The view must be a recent one. */
struct key_holder {
    struct topic_keys *keys;
    const struct history_view *view;
    const struct keyring *keyring;
};

/* Wipes them. */
void topic_keys_free(struct topic_keys *keys);
/* NULL unless it is at hand. Valid until the next call. */
const struct cipher_key *topic_keys_at_hand(const struct topic_keys *keys, const uint8_t id[KEY_ID_SIZE]);

/* Each gives ALDER_END if the holder cannot open the key. `named` is the version that the event's seal names, or NULL.
 */
enum alder_status topic_keys_find(const struct key_holder *holder, const struct key_id *id,
                                  const struct descriptor_ref *named, struct cipher_key *out, struct alder_error *err);
/* Only from a box. A key that others lie under must be had that way, so that no chain of grants is followed. */
enum alder_status topic_keys_find_boxed(const struct key_holder *holder, const struct key_id *id,
                                        struct cipher_key *out, struct alder_error *err);
/* Opens all the keys of format 1, into keys->of_descriptors. */
enum alder_status topic_keys_open_descriptors(const struct key_holder *holder, struct alder_error *err);

/* Decrypts a decoded event into `plain`; does nothing unless event_is_encrypted. A failure leaves the event as it was.
 * ALDER_REJECTED: the holder lacks its key, which may yet come. ALDER_MALFORMED: it will never decrypt. */
enum alder_status topic_keys_decrypt(const struct key_holder *holder, const struct descriptor_ref *named,
                                     struct event *event, struct buffer *plain, struct alder_error *err);

#endif
