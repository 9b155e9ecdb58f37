/* Whom a private topic's new events are for, as far as this node knows. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_AUDIENCE_H
#define ALDER_TOPIC_HISTORY_GRAPH_AUDIENCE_H

#include "topic/history/graph/progress.h"

struct history;

/* Lent until the next call that writes. It costs nothing unless versions, or what bears on them, have changed. */
enum alder_status history_audience(struct history *h, const struct audience **out, struct alder_error *err);
void audience_free(struct audience *audience);

#endif
