/* Fresh keys: a sender that is out of touch encrypts under a key that nobody else has, and grants it once it knows who
 * the readers are. All calls are made within a transaction. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_FRESH_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_FRESH_H

#include "topic/history/write/keys/recipients.h"

/* Stores the key, wrapped for the author and for the audience's other identities on this node. */
enum alder_status fresh_start(struct history *h, const struct identity *author, const struct epoch_facts *facts,
                              struct cipher_key *out, struct alder_error *err);
/* Grants every fresh key, by what the node knows now. One that it cannot grant stays, until the topic is next opened.
 */
enum alder_status fresh_grant_all(struct history *h, struct alder_error *err);

#endif
