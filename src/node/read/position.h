/* The two ways to say where an event lies, as text: its order, and its cursor. */
#ifndef ALDER_NODE_READ_POSITION_H
#define ALDER_NODE_READ_POSITION_H

#include "alder.h"
#include "topic/history/read/replay.h"

int replay_position_compare(const struct replay_position *a, const struct replay_position *b);
/* Reads what alder_event_order wrote. ALDER_INVALID. */
enum alder_status position_parse_order(struct replay_position *out, const char *text, struct alder_error *err);

bool position_is_now(const char *text);
/* Reads NULL as the start, "now", or what alder_event_cursor wrote. ALDER_INVALID, also for a cursor of another store,
 * unless `rewind` makes that the start. If the store has gone back since it gave the cursor, *out is a place from
 * before that, and the node gets a notice. */
enum alder_status position_parse_cursor(struct live_position *out, struct alder_node *node, struct store *store,
                                        const char *text, bool rewind, struct alder_error *err);
/* Reads what alder_event_bookmark wrote: the event's place, and this store's cursor or else the start. ALDER_END if the
 * text, which may be NULL, is no bookmark. */
enum alder_status position_parse_bookmark(struct replay_position *given, struct live_position *cursor,
                                          struct store *store, const char *text, struct alder_error *err);

#endif
