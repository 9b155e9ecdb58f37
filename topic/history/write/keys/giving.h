/* Writing grants, within a transaction. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_GIVING_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_GIVING_H

#include "topic/history/write/keys/recipients.h"

struct gift {
    const struct identity *signer;
    const struct cipher_key *keys;
    size_t key_count;
    struct key_epoch epoch; /* None, or that of the one key. */
};

/* Both write as many grants as it takes, and none for nothing. They refuse as records_write does. */
enum alder_status giving_in_boxes(struct history *h, const struct gift *gift, const recipient_list *recipients,
                                  struct alder_error *err);
enum alder_status giving_under(struct history *h, const struct gift *gift, const struct cipher_key *under,
                               struct alder_error *err);

/* For work that the topic's refusal of a record is not to undo or to hold up. */
static inline enum alder_status refusal_is_ok(enum alder_status status)
{
    return status == ALDER_REJECTED || status == ALDER_LIMIT ? ALDER_OK : status;
}

/* As transaction_finish. A refused grant leaves those before it whole, so it need not spoil the overlay. */
enum alder_status giving_finish(struct history *h, enum alder_status status, struct alder_error *err);

#endif
