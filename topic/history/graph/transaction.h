/* Keeping an open history in step with the overlay: loading its state, and saving it after each change. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_TRANSACTION_H
#define ALDER_TOPIC_HISTORY_GRAPH_TRANSACTION_H

#include "topic/history/graph/node.h"

/* Loads the topic's state, entering the topic in the catalogue if it is new. Call it again after overlay_discard. If
 * it fails, the next transaction_begin tries again. */
enum alder_status history_reload(struct history *history, struct alder_error *err);

/* Every public call that writes does so between these two. transaction_finish saves the topic's state, or spoils the
 * overlay if a change failed half-way. It returns status, or its own failure. */
enum alder_status transaction_begin(struct history *history, struct alder_error *err);
enum alder_status transaction_finish(struct history *history, enum alder_status status, struct alder_error *err);

#endif
