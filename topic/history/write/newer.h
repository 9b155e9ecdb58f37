/* Rules of a later release, as they arrive. Once a history has seen its owner name an unknown feature it admits nothing
 * more, and whoever has it open is to close it. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_NEWER_H
#define ALDER_TOPIC_HISTORY_WRITE_NEWER_H

#include "topic/history/graph/node.h"
#include "topic/history/read/parcel.h"

/* Each takes what a peer sent. ALDER_UNSUPPORTED, as outdated_check words it, if the history is outdated now;
 * ALDER_MALFORMED if such rules are forged. */
enum alder_status history_screen_rules(struct history *history, struct slice descriptor, struct alder_error *err);
enum alder_status history_screen_parcel(struct history *history, const struct parcel *parcel, struct alder_error *err);

/* Whether that has happened since it was opened. */
bool history_is_outdated(const struct history *history);

#endif
