/* What the core keeps in the DHT: the keys of topics, names and services, and checks on the values under them. */
#ifndef ALDER_CORE_LOOKUP_KEYS_H
#define ALDER_CORE_LOOKUP_KEYS_H

#include "core/driver.h"
#include "dht/records.h"

/* The key that stands for some text, kept apart from other kinds of key by the prefix. */
struct node_id keys_of_text(const char *prefix, struct slice text);
/* The key that an open topic's name is announced under: that of its first segment. */
struct node_id keys_of_name(struct slice name);
struct node_id keys_of_cid(const struct cid *cid);
/* Whether the record is the name of an open topic that may be announced under the key. */
bool keys_read_name(struct topic_name *out, const struct node_id *key, const struct record *record);
/* NULL unless the record is a public descriptor that the topic's owner signed. The caller releases the descriptor. */
struct descriptor *keys_read_descriptor(const struct verifier *verifier, const struct node_id *key,
                                        const struct record *record);

#endif
