/* The heads: standing seals with no standing child. The newest, called the tip, is kept in the topic's state, so that a
 * chain of seals writes no row here. The others are filed by (descriptor, clock), which puts ancestors first. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_HEADS_H
#define ALDER_TOPIC_HISTORY_GRAPH_HEADS_H

#include "topic/history/graph/writer.h"

/* Makes the seal the tip, and files the former tip. */
enum alder_status heads_add_newest(struct history *h, const struct seal_record *record, struct alder_error *err);
void heads_add_filed(struct history *h, const struct seal_record *record);
enum alder_status heads_file_tip(struct history *h, struct alder_error *err);
/* ALDER_OK if the seal is a head, and ALDER_END if not. */
enum alder_status heads_find(const struct history_view *view, const struct seal_record *record,
                             struct alder_error *err);
void heads_remove(struct history *h, const struct seal_record *record);

/* Moves *cursor, zeroed at first, down through the filed heads from the greatest. ALDER_END after the last. */
enum alder_status heads_previous_filed(const struct history_view *view, struct key *cursor, struct seal_record *out,
                                       struct alder_error *err);

#endif
