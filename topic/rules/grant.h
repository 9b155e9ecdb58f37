/* Grants: the records in which a private topic's keys reach its readers. */
#ifndef ALDER_TOPIC_RULES_GRANT_H
#define ALDER_TOPIC_RULES_GRANT_H

#include "event/topic_record.h"
#include "topic/rules/key_set.h"

enum {
    GRANT_SENDER_SIZE = 32,
    GRANT_RECIPIENTS_MAX = 32768, /* As many as fit a record beside GRANT_KEYS_MAX keys. */
    GRANT_KEYS_MAX = 1024,
};

/* A hash of all that decides who may hold the key that a sender uses. Zeroed is none. */
struct key_epoch {
    uint8_t bytes[16];
};

static inline bool key_epoch_equal(const struct key_epoch *a, const struct key_epoch *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static inline bool key_epoch_is_none(const struct key_epoch *epoch)
{
    return key_epoch_equal(epoch, &(const struct key_epoch){{0}});
}

/* The version that was current for a grant's signer: its rank, big-endian, and its CID. Zeroed is none. */
struct grant_rules {
    uint8_t rank[8];
    struct cid cid;
};

/* Borrows from its record. A part whose box is empty is absent. */
struct grant {
    struct cid topic;
    struct peer_id peer;
    struct peer_id signer; /* That peer's root or device. */
    uint64_t form;
    struct key_id key;
    struct key_epoch epoch; /* The signer vouches that the key is fit for it. */
    struct grant_to {
        uint8_t sender[GRANT_SENDER_SIZE];
        struct slice boxes;
    } to;
    struct grant_under {
        struct key_id key;
        struct slice box;
    } under;
    struct grant_also { /* With this, `key` only carries these. */
        struct dag_list keys;
        struct slice box;
    } also;
    struct grant_rules rules;
};

struct grant_draft {
    struct cid topic;
    const struct identity *signer;
    const struct cipher_key *keys; /* 1 to GRANT_KEYS_MAX; with an epoch, one. */
    size_t key_count;
    struct key_epoch epoch;
    const struct peer_id *recipients; /* Roots and devices, in any order. */
    size_t recipient_count;
    const struct cipher_key *under; /* Can be NULL. */
    struct grant_rules rules;
};

/* Appends the map of a grant's further fields. */
enum alder_status grant_write(struct buffer *out, const struct grant_draft *draft, struct random *random,
                              struct alder_error *err);
/* False for a record that is to be ignored: it lacks the form, or has a later one. */
bool grant_decode(struct grant *out, const struct topic_record *record);

/* The keys that it gives. */
size_t grant_key_count(const struct grant *grant);
struct key_id grant_key_at(const struct grant *grant, size_t index);
/* Whether it has a box with that root's or device's tag. Only opening a box of its own shows that the signer knew the
 * key, and so that the tags mean anything. */
bool grant_has_box(const struct grant *grant, const struct peer_id *recipient);
size_t grant_box_count(const struct grant *grant);

/* Both add the keys that the grant gives to *out. ALDER_END if it does not open that way. */
enum alder_status grant_open_box(struct key_set *out, const struct grant *grant, const struct identity *recipient,
                                 struct alder_error *err);
enum alder_status grant_open_under(struct key_set *out, const struct grant *grant, const struct cipher_key *under,
                                   struct alder_error *err);

#endif
