/* The store interface: a few tables of values ordered by key. Reads are synchronous and bounded. Writes gather in an
 * overlay (overlay.h), leave as a batch, and are committed by whoever drives the node. */
#ifndef ALDER_TOPIC_HISTORY_STORE_STORE_H
#define ALDER_TOPIC_HISTORY_STORE_STORE_H

#include "base/bytes.h"
#include "base/error.h"

/* All layouts behave alike. A store on disk chooses its structure by them. */
enum store_layout {
    STORE_SMALL,    /* Key and value are usually under 500 bytes together. */
    STORE_LARGE,    /* Values of any size. */
    STORE_NUMBERED, /* Values of any size under store_number keys. Rising numbers are appended. */
};

/* X(constant, name on disk, layout). The module that writes a table defines its keys and values. */
#define STORE_TABLES(X)                                                                                                \
    X(STORE_SEALS, "seals", STORE_NUMBERED)                                                                            \
    X(STORE_BODIES, "bodies", STORE_NUMBERED)                                                                          \
    X(STORE_TOPICS, "topics", STORE_SMALL)                                                                             \
    X(STORE_NAMES, "names", STORE_SMALL)                                                                               \
    X(STORE_DESCRIPTORS, "descriptors", STORE_LARGE)                                                                   \
    X(STORE_ORDER, "replay_order", STORE_SMALL)                                                                        \
    X(STORE_LIVE, "live_order", STORE_SMALL)                                                                           \
    X(STORE_HEADS, "heads", STORE_SMALL)                                                                               \
    X(STORE_SUMS, "range_sums", STORE_SMALL)                                                                           \
    X(STORE_WITHDRAWN, "withdrawn", STORE_SMALL)                                                                       \
    X(STORE_EXPIRY, "expiry", STORE_SMALL)                                                                             \
    X(STORE_PUBLISH_IDS, "publish_ids", STORE_SMALL)                                                                   \
    X(STORE_REQUESTS, "requests", STORE_LARGE)                                                                         \
    X(STORE_REQUEST_STATES, "request_states", STORE_SMALL)                                                             \
    X(STORE_REPLICAS, "replicas", STORE_SMALL)                                                                         \
    X(STORE_PEERS, "peers", STORE_SMALL)                                                                               \
    X(STORE_CHAT, "chat", STORE_SMALL)                                                                                 \
    X(STORE_GROUPS, "cursor_groups", STORE_SMALL)                                                                      \
    X(STORE_SETTINGS, "settings", STORE_SMALL) /* Single values under text keys: "clock", "history.arrival". */        \
    X(STORE_INDEX_TAIL, "index_tail", STORE_NUMBERED)                                                                  \
    X(STORE_INDEX_RUNS, "index_runs", STORE_LARGE)

#define STORE_TABLE_CONSTANT(constant, name, layout) constant,
enum store_table { STORE_TABLES(STORE_TABLE_CONSTANT) STORE_TABLE_COUNT };

const char *store_table_name(enum store_table table);
enum store_layout store_table_layout(enum store_table table);

/* Keys have 1 to STORE_KEY_MAX bytes and sort as slice_compare does. Values may be empty. */
enum { STORE_KEY_MAX = 512, STORE_NUMBER_SIZE = 8, STORE_ID_SIZE = 8 };

/* A key of a numbered table. Numbers above INT64_MAX may be sought but not written. */
static inline struct slice store_number(uint8_t key[STORE_NUMBER_SIZE], uint64_t number)
{
    bytes_put_uint(key, STORE_NUMBER_SIZE, number);
    return (struct slice){key, STORE_NUMBER_SIZE};
}

/* What a read returns is borrowed until the next read or write of the SAME TABLE (through this store, or an overlay
 * on it), and never past the driver's turn. It may be passed as the key or value of that next call. */
struct store_row {
    struct slice key;
    struct slice value;
};

enum store_seek { STORE_AT_OR_AFTER, STORE_AFTER, STORE_AT_OR_BEFORE, STORE_BEFORE };

static inline bool store_seek_is_forward(enum store_seek seek)
{
    return seek == STORE_AT_OR_AFTER || seek == STORE_AFTER;
}

/* An implementation embeds this as its first member. One thread uses a store at a time. */
struct store {
    enum alder_status (*get)(struct store *store, enum store_table table, struct slice key, struct slice *value,
                             struct alder_error *err);
    enum alder_status (*seek)(struct store *store, enum store_table table, enum store_seek seek, struct slice key,
                              size_t prefix_len, struct store_row *row, struct alder_error *err);
    uint8_t id[STORE_ID_SIZE]; /* Random, and fixed when the store is made: the first half of a cursor. */
};

/* Every read gives ALDER_END, with err untouched, when there is no such row. */
enum alder_status store_get(struct store *store, enum store_table table, struct slice key, struct slice *value,
                            struct alder_error *err);
/* The row nearest to key in that direction, among those that share key's first prefix_len bytes. */
enum alder_status store_seek(struct store *store, enum store_table table, enum store_seek seek, struct slice key,
                             size_t prefix_len, struct store_row *row, struct alder_error *err);
/* The first or last row whose key starts with prefix, which may be empty. */
enum alder_status store_first(struct store *store, enum store_table table, struct slice prefix, struct store_row *row,
                              struct alder_error *err);
enum alder_status store_last(struct store *store, enum store_table table, struct slice prefix, struct store_row *row,
                             struct alder_error *err);
/* Moves *row, as the table's latest read left it, to the next row. A run of these costs no more than a cursor:
 *     for (s = store_first(store, table, prefix, &row, err); s == ALDER_OK;
 *          s = store_next(store, table, prefix.len, &row, err))
 * If the loop's body reads or writes the same table, copy the key and use store_seek. */
enum alder_status store_next(struct store *store, enum store_table table, size_t prefix_len, struct store_row *row,
                             struct alder_error *err);

struct store_write {
    enum store_table table;
    bool deletes;
    struct slice key;
    struct slice value;
};

/* Committed whole or not at all. Sorted by (table, key), each key once. Any thread may read it. */
struct store_batch {
    const struct store_write *writes;
    size_t count;
    uint64_t serial; /* Rises from 1 and is never used twice by one overlay. */
};

#endif
