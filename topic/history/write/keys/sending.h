/* Encrypting a new event, under the key that this node may use just now. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_SENDING_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_SENDING_H

#include "event/event.h"
#include "topic/history/graph/node.h"

/* As privacy_encrypt, and nothing in a public topic. Where it has to start or grant a key, that is a transaction of its
 * own. While the audience stays the same, its cost does not depend on their number. */
enum alder_status sending_encrypt(struct history *h, const struct identity *author, struct event *event,
                                  struct buffer *storage, struct alder_error *err);
/* Grows whenever a key is chosen, which is when encrypting may write. */
uint64_t history_key_choices(const struct history *history);
/* Whether the last event went under a key that no other node has. */
bool history_sends_under_fresh_key(const struct history *history);

#endif
