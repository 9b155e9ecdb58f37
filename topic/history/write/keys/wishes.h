/* Wishes: a reader that lacks keys says so in a record, and any holder grants them. Both calls are for a node that is
 * in touch, within a transaction. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_WISHES_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_WISHES_H

#include "topic/history/graph/writer.h"

/* Wishes for the keys that this node should have, unless it is too soon, and sets keying.wish_due_ms. */
enum alder_status wishes_make(struct history *h, uint64_t now_ms, struct alder_error *err);
/* Answers some of those that wait, and clears keying.has_wishes after the last. */
enum alder_status wishes_answer(struct history *h, struct alder_error *err);

#endif
