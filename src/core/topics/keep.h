/* Asking keepers to keep our topics, and the two messages that pass between a member and a keeper. */
#ifndef ALDER_CORE_TOPICS_KEEP_H
#define ALDER_CORE_TOPICS_KEEP_H

#include "core/peers/book.h"
#include "core/topics/topic.h"

/* The values are those of the wire. */
enum keep_refusal { KEEP_NO_KEEPER, KEEP_FULL, KEEP_EVICTED, KEEP_REFUSAL_COUNT };

/* Asks the keepers among our own peers and the nodes nearest the topic, and offers them to the replica as members. */
void keep_ask(struct topic *topic, struct links *links, const struct book *book, const struct node_id *nearest,
              size_t count);
void keep_refuse(struct links *links, struct remote *to, const struct cid *topic, enum keep_refusal reason);
/* Tells the user of a WIRE_NOT_KEPT. topic is NULL if this node does not have it. */
enum alder_status keep_receive_refusal(struct topic *topic, const struct remote *from, struct dag_reader *message);

#endif
