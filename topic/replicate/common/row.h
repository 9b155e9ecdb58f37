/* The rows that a replica keeps for itself, beside the history's. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_ROW_H
#define ALDER_TOPIC_REPLICATE_COMMON_ROW_H

#include "topic/history/tables/layout.h"
#include "topic/replicate/common/env.h"

enum { ROW_PREFIX_SIZE = TOPIC_NUMBER_SIZE + 1 };

/* A key in one of the replica's tables: the topic's number, the kind of row, and what tells such rows apart. */
struct row_key {
    uint8_t bytes[ROW_PREFIX_SIZE + CID_SIZE];
    size_t len;
};

enum row_kind {
    ROW_BOOKMARK = 'r',
    ROW_MANDATES = 'm',
    ROW_BROUGHT_RULES = 'd',
    ROW_EXCLUSION = 'x',
    ROW_CONFIRMED = 'c',
    ROW_PAYER = 'a',
    ROW_POOL = 'p',
    ROW_SEALED = TAG_SEALED_REQUEST,
    ROW_REFUSED = 'f',
    ROW_PUBLISH_KEY = 'k',
    ROW_SESSION = 's'
};

struct row_key row_key_of(const struct topic_state *topic, enum row_kind kind, struct slice rest);

static inline struct slice row_key_view(const struct row_key *key)
{
    return (struct slice){key->bytes, key->len};
}

/* Both leave a failure to the next commit, which reports it. row_put takes over the value. */
void row_put(struct env *env, enum store_table table, const struct row_key *key, struct buffer *value);
void row_delete(struct env *env, enum store_table table, const struct row_key *key);
/* For reading rows, with those that are not committed yet. */
struct store *row_store(const struct env *env);

#endif
