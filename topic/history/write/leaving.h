/* Leaving a private topic by one's own word, and coming back while still listed. tables/leavings.h reads the result. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_LEAVING_H
#define ALDER_TOPIC_HISTORY_WRITE_LEAVING_H

#include "topic/history/graph/node.h"

/* Writes a leaving, unless that identity is no reader or has left already. If no identity here reads on, it sets
 * state.departing: the node is then to leave the topic once another has its records. */
enum alder_status history_write_leaving(struct history *history, const struct identity *reader,
                                        struct alder_error *err);
/* Sets state.departing again if the readers here have all left. */
enum alder_status history_resume_leaving(struct history *history, struct alder_error *err);
/* Takes back the leavings of that identity, or with NULL of all that are here, and ends state.departing. */
enum alder_status history_write_returns(struct history *history, const struct peer_id *reader, struct alder_error *err);

#endif
