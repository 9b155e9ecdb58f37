/* When a node grants a private topic's keys. Apart from the three cases below it does so only while it is in touch, so
 * that it does not give a key to someone whom its neighbours know to be out. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_GRANTING_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_GRANTING_H

#include "topic/history/graph/node.h"

/* A history opens out of touch. */
void history_set_in_touch(struct history *history, bool in_touch);
/* Whether some event made here is under a key that no other node has been granted yet, or, while in touch, a new
 * recipient has yet to be given what this node owes it. */
bool history_owes_keys(const struct history *history);

/* For an export: grants all that the node would if it were in touch. */
enum alder_status history_grant_owed(struct history *history, struct alder_error *err);
/* Grants a device of the identity's own peer every key that the identity opens. */
enum alder_status history_grant_to_device(struct history *history, const struct identity *identity,
                                          const struct peer_id *device, struct alder_error *err);
/* Within the transaction in which this node has written a version. `before` is the one that was current, or NULL. */
enum alder_status granting_after_version(struct history *h, const struct descriptor *before,
                                         const struct identity *signer, struct alder_error *err);

/* A step of upkeep, within a transaction. */
enum alder_status granting_tick(struct history *h, uint64_t now_ms, struct alder_error *err);
uint64_t granting_deadline_ms(const struct history *h);

#endif
