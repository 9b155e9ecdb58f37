/* Finding a topic's members, and announcing the topic, through the DHT. */
#ifndef ALDER_CORE_DISCOVERY_H
#define ALDER_CORE_DISCOVERY_H

#include "core/topics.h"

/* The context is the core. */
extern const struct dht_host discovery_host;

enum alder_status discovery_start(struct topic *topic, struct alder_error *err);
void discovery_stop(struct topic *topic);
/* Ends in replica_search_done. */
void discovery_search(struct topic *topic);
/* Has every topic ask the node to be a neighbour, since it may be the first link to the other side of a split. */
void discovery_meet(struct core *core, const struct remote *remote);
/* Puts a search that is still queued ahead of those that nobody waits for. */
void discovery_hurry(struct topic *topic);
/* Offers the member to the replica again in a while, when it may be the topic's turn for a link. */
void discovery_retry_later(struct topic *topic, const struct contact *member);
/* Announces the history's descriptor, if it is new and committed. */
void discovery_check_descriptor(struct topic *topic);
void discovery_tick(struct topic *topic);
uint64_t discovery_deadline_ms(const struct topic *topic);

/* The DHT key that stands for some text, kept apart from other kinds of key by the prefix. */
struct node_id discovery_key(const char *prefix, struct slice text);
/* The key that an open topic's name is announced under: that of its first segment. */
struct node_id discovery_name_key(struct slice name);
/* Whether the record is the name of an open topic that may be announced under the key. */
bool discovery_read_name(struct topic_name *out, const struct node_id *key, const struct record *record);

#endif
