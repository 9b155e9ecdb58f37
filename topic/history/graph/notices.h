/* Notices: the records in the log of arrivals that tell cursors of a change to a seal that they may have passed. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_NOTICES_H
#define ALDER_TOPIC_HISTORY_GRAPH_NOTICES_H

#include "topic/history/graph/writer.h"

/* Appends a notice about all of the seal's events but those passed over. The caller saves the seal's record. */
void notices_add(struct history *h, struct seal_record *record, enum record_kind kind, struct event_set passed_over);
/* The same about some events (NULL for all), as far as cursors have been given them. Adds nothing if that leaves none.
 * Call it while the record still shows them as readable. */
void notices_add_for(struct history *h, struct seal_record *record, enum record_kind kind,
                     const struct event_set *events);
/* Gives cursors events of a standing seal that have become readable: at a new notice, and not where the seal came to
 * stand, wherever they began. The caller saves the record. */
enum alder_status notices_give_late(struct history *h, struct seal_record *record, const struct event_set *events,
                                    struct alder_error *err);
/* The same for events that have been in the replay all along, so that it is settled which are repeats. */
enum alder_status notices_give_again(struct history *h, struct seal_record *record, const struct event_set *events,
                                     struct alder_error *err);
/* Deletes the notices of a seal that is being dropped. */
enum alder_status notices_forget(struct history *h, const struct seal_record *record, struct alder_error *err);

#endif
