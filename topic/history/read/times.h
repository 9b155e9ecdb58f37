/* Finding events by their own time, `created`. A seal's clock only gives order, since one fast clock raises that of
 * every later seal. But it bounds the time: no event is later than its seal's clock plus the lead (graph/lead.h). */
#ifndef ALDER_TOPIC_HISTORY_READ_TIMES_H
#define ALDER_TOPIC_HISTORY_READ_TIMES_H

#include "base/moment.h"
#include "topic/history/tables/catalogue.h"

/* The clock from which to read so as to find every event created at since_us or later. */
enum alder_status times_first_clock(const struct history_view *view, uint64_t since_us, uint64_t *clock,
                                    struct alder_error *err);
/* The time of the first event in the replay from that clock on, and never 0. With none at hand, the clock itself,
 * unless that lies in the future. */
uint64_t times_at_clock(struct store *store, const struct cid *topic, uint64_t clock, struct moment now);

#endif
