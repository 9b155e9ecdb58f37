/* Saving a slot's row, and keeping in line with it the table of labels, the totals and the log of changes.
 *
 * The log names the slot of each change, many to a row. It is only as long as a pass over all slots would be, since a
 * follower that falls further behind makes that pass. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_BOOKS_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_BOOKS_H

#include "topic/history/graph/writer.h"
#include "topic/history/tables/value_slots.h"

/* As value_slots_read, for the open history. */
enum alder_status value_books_read(struct history *h, const struct value_slot *slot, struct slot_row *out,
                                   struct alder_error *err);
/* Sets after->change. */
enum alder_status value_books_save(struct history *h, const struct slot_row *before, struct slot_row *after,
                                   struct alder_error *err);
/* Writes the changes that have gathered. For transaction_finish. */
enum alder_status value_books_flush(struct history *h, struct alder_error *err);
/* Has the writes that count gone through again, from that stage on or an earlier one: see rescan.h. */
void value_books_ask_rescan(struct history *h, enum value_rescan stage);
/* Frees what the history has of values in memory. */
void value_books_forget(struct history *h);

#endif
