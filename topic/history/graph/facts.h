/* The node's memory of certificates and revocations, whatever topic they came from. tables/devices.h reads it, and
 * write/spreading.h copies it into the topics. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_FACTS_H
#define ALDER_TOPIC_HISTORY_GRAPH_FACTS_H

#include "topic/history/graph/node.h"
#include "topic/history/tables/devices.h"

/* Both take only what has been verified, and change nothing if it is known. */
enum alder_status facts_remember(struct history_node *node, const struct topic_record *fact, struct alder_error *err);
/* For one that was met in another object. Nothing if it is none, or very many of the peer's are known. */
enum alder_status facts_remember_certificate(struct history_node *node, const struct peer_id *peer,
                                             const struct certificate *certificate, struct alder_error *err);
/* Sets node->last_fact from the store. */
enum alder_status facts_load(struct history_node *node, struct alder_error *err);
/* Whether the memory takes the facts of a peer that the topic lists, or of one that only has work in it. */
bool facts_have_room(const struct history *h, bool is_listed);
/* Call it before a version becomes current. A new reader's facts may have come first, when they were a stranger's. */
enum alder_status facts_note_readers(struct history *h, const struct descriptor *next, struct alder_error *err);
/* Call it when a key of the peer first has work in the topic, so that the revocations which the node knows follow. */
enum alder_status facts_note_worker(struct history *h, const struct peer_id *peer, struct alder_error *err);

/* For filing in the node's memory (number 0) or in a topic. The first writes a record's own row, and the second enters
 * a fact among the devices. */
void facts_put_record(struct overlay *overlay, uint64_t number, const struct held_record *held);
enum alder_status facts_put_device(struct overlay *overlay, uint64_t number, const struct held_record *fact,
                                   struct alder_error *err);
/* The serial under which that source holds the same fact, or 0. */
enum alder_status facts_find(struct device_source source, const struct topic_record *fact, uint64_t *serial,
                             struct alder_error *err);

#endif
