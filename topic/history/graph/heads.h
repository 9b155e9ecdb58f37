/* The standing seals with no standing child. The newest lives in the topic's state, so that a chain costs no write;
 * the others are filed by (descriptor, clock), so that a seal's ancestors come before it. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_HEADS_H
#define ALDER_TOPIC_HISTORY_GRAPH_HEADS_H

#include "topic/history/graph/writer.h"

/* As the tip. */
enum alder_status heads_add_newest(struct history *h, const struct seal_record *record, struct alder_error *err);
void heads_add_filed(struct history *h, const struct seal_record *record);
enum alder_status heads_file_tip(struct history *h, struct alder_error *err);
enum alder_status heads_find(const struct history_view *view, const struct seal_record *record,
                             struct alder_error *err);
void heads_remove(struct history *h, const struct seal_record *record);

/* Moves *cursor, zeroed at first, down through the filed heads from the greatest. ALDER_END after the last. */
enum alder_status heads_previous_filed(const struct history_view *view, struct key *cursor, struct seal_record *out,
                                       struct alder_error *err);

#endif
