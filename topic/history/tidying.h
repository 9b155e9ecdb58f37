/* The part of a history's upkeep that erases, for topics that are not open. It needs no key and makes no seal. */
#ifndef ALDER_TOPIC_HISTORY_TIDYING_H
#define ALDER_TOPIC_HISTORY_TIDYING_H

#include "topic/history/graph/node.h"
#include "topic/history/retention/agenda.h"

/* Whoever has a history open calls this after writing to it, before those writes are committed, and so keeps it on the
 * agenda. *filed_ms is the time of its entry: MOMENT_NEVER at first, and after writes were lost. */
void tidying_file(const struct history *history, uint64_t *filed_ms, uint64_t now_ms);

/* Does a bounded step for an entry that is due, and moves the entry on. Its topic must not be open. *is_done is false
 * if more of that topic is due. */
enum alder_status tidying_step(struct history_node *node, struct agenda_entry entry, uint64_t now_ms, bool *is_done,
                               struct alder_error *err);

#endif
