/* Whom a private topic's keys are for just now, and the epoch that sums that up. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_RECIPIENTS_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_RECIPIENTS_H

#include "topic/history/graph/writer.h"

struct recipient {
    struct peer_id peer;
    struct peer_id key; /* Its root or one of its devices. */
};

/* Zeroed is empty; free() releases the items. */
typedef ARRAY_OF(struct recipient) recipient_list;

struct epoch_facts {
    struct key_epoch epoch;
    uint64_t revocations; /* Of the readers' devices. */
};

/* Costs nothing that grows with the audience, unless that has changed. */
enum alder_status recipients_stamp(struct history *h, struct audience_stamp *out, struct alder_error *err);
enum alder_status recipients_epoch(struct history *h, struct epoch_facts *out, struct alder_error *err);
/* Appends the roots and unrevoked devices of the audience. */
enum alder_status recipients_list(struct history *h, recipient_list *out, struct alder_error *err);
enum alder_status recipients_add_peer(const struct history *h, const struct peer_id *peer, recipient_list *out,
                                      struct alder_error *err);
/* For a key that is the peer's root or has its certificate: ALDER_END unless it is a recipient. */
enum alder_status recipients_check(struct history *h, struct recipient recipient, struct alder_error *err);

static inline struct recipient recipient_of(const struct identity *identity)
{
    return (struct recipient){identity->id, *identity_key(identity)};
}

static inline bool audience_stamp_equal(const struct audience_stamp *a, const struct audience_stamp *b)
{
    return a->audience == b->audience && a->last_fact == b->last_fact && a->keyring == b->keyring;
}

#endif
