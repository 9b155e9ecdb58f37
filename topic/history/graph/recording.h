/* Filing a signed record that the topic takes, and telling the other parts of the history. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_RECORDING_H
#define ALDER_TOPIC_HISTORY_GRAPH_RECORDING_H

#include "topic/history/graph/facts.h"

/* What a record of that size adds to state.record_bytes. */
uint64_t recording_cost(size_t encoded_len);
/* Within a transaction, for a record that is new, with a serial above all others. A rebuild files each record again
 * through this call. The record must not be borrowed from the store. */
enum alder_status recording_file(struct history *h, const struct held_record *held, struct alder_error *err);

#endif
