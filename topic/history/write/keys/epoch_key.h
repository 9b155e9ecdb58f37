/* The key of an epoch, which every sender in touch shares. All calls are made within a transaction. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_EPOCH_KEY_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_EPOCH_KEY_H

#include "topic/history/write/keys/giving.h"

/* A key that this node has from a box, that a recipient vouches for, and that no other epoch has had. Or ALDER_END.
 * For a past epoch, `vouchers` are the readers who were in it; for the present one it is NULL. */
enum alder_status epoch_key_find(struct history *h, const struct key_epoch *epoch, const struct peer_set *vouchers,
                                 struct cipher_key *out, struct alder_error *err);
/* Grants such a key to those of the recipients that have no box for it. */
enum alder_status epoch_key_spread(struct history *h, const struct gift *gift, const recipient_list *recipients,
                                   struct alder_error *err);
/* The present epoch's key, found or started, and granted to every recipient. The signer is one of them. */
enum alder_status epoch_key_provide(struct history *h, const struct identity *signer, const struct key_epoch *epoch,
                                    struct cipher_key *out, struct alder_error *err);

#endif
