/* The records that a node holds for others, bounded under each key and in all. */
#ifndef ALDER_DHT_RECORDS_H
#define ALDER_DHT_RECORDS_H

#include "base/array.h"
#include "base/bytes.h"
#include "base/map.h"
#include "dht/address.h"

/* The values are those of the wire. */
enum record_kind {
    RECORD_MEMBER,     /* A node that carries the topic. */
    RECORD_PROVIDER,   /* A node that provides the service. */
    RECORD_WATCHER,    /* A node that wants to hear of the key's providers or names. */
    RECORD_NAME,       /* A value, under an id of its own. */
    RECORD_DESCRIPTOR, /* The key's one ranked value. */
    RECORD_KIND_COUNT,
};

enum {
    RECORD_TTL_MS = 150 * 60 * 1000,
    RECORD_REPUBLISH_MS = RECORD_TTL_MS * 2 / 5,
    RECORD_VALUE_MAX = 256,
    RECORD_DESCRIPTOR_MAX = 32 << 10,
    RECORDS_BYTES_MAX = 8 << 20,
};

struct record {
    enum record_kind kind;
    struct contact contact; /* A value has only the id. */
    /* The node is in no routing table, so the record lasts only as long as that node's link to its holder. */
    bool tied;
    uint64_t expires_ms;
    uint64_t rank;
    struct slice value; /* Owned by the `struct records` that holds it; otherwise borrowed. */
};

static inline bool record_names_node(const struct record *record)
{
    return record->kind <= RECORD_WATCHER;
}

/* A provider's record whose value is to show that the key's owner stands behind that node. */
static inline bool record_is_vouched(const struct record *record)
{
    return record->kind == RECORD_PROVIDER && record->value.len > 0;
}

/* Whether the announcer of the first kind of record is told of the second. */
bool record_kind_wants(enum record_kind announced, enum record_kind other);
/* A copy of a record of ours, with a full life ahead of it. */
struct record record_renewed(const struct record *own, uint64_t now_ms);

struct record_set {
    ARRAY_OF(struct record) all;
};

struct records {
    struct map sets; /* Key to record_set, never empty. */
    struct random *random;
    size_t count;
    size_t tied_count;
    size_t bytes;
};

void records_init(struct records *records, struct random *random);
void records_free(struct records *records);

/* What is held under the key; never NULL. Valid until the next change. */
const struct record_set *records_get(const struct records *records, const struct node_id *key);
/* The held record that this one would replace, or NULL: it has the same kind, and the same id or address. */
const struct record *records_find(const struct records *records, const struct node_id *key,
                                  const struct record *record);
/* Whether one more like this record fits under the key without pushing another out. */
bool records_have_room(const struct records *records, const struct node_id *key, const struct record *record);
/* Copies it in, pushing out the oldest of its kind, or other keys, to stay within bounds. */
void records_put(struct records *records, const struct node_id *key, const struct record *record);

/* Removes a node's records, or only its tied ones. */
void records_drop_node(struct records *records, const struct node_id *node, bool only_tied);
/* Gives a node's tied records its present address, and unties them if it has entered routing tables. */
void records_update_node(struct records *records, const struct contact *node, bool routes);
void records_expire(struct records *records, uint64_t now_ms);

#endif
