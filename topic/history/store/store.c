#include "topic/history/store/store.h"

#include <assert.h>
#include <string.h>

#define TABLE_ENTRY(constant, name, layout) {name, layout},
static const struct {
    const char *name;
    enum store_layout layout;
} tables[] = {STORE_TABLES(TABLE_ENTRY)};

const char *store_table_name(enum store_table table)
{
    return tables[table].name;
}

enum store_layout store_table_layout(enum store_table table)
{
    return tables[table].layout;
}

enum alder_status store_get(struct store *store, enum store_table table, struct slice key, struct slice *value,
                            struct alder_error *err)
{
    assert(key.len <= STORE_KEY_MAX);
    return store->get(store, table, key, value, err);
}

enum alder_status store_seek(struct store *store, enum store_table table, enum store_seek seek, struct slice key,
                             size_t prefix_len, struct store_row *row, struct alder_error *err)
{
    assert(prefix_len <= key.len && key.len <= STORE_KEY_MAX);
    /* The key may be the row that this read replaces. */
    uint8_t copy[STORE_KEY_MAX];
    if (key.len > 0)
        memcpy(copy, key.data, key.len);
    return store->seek(store, table, seek, (struct slice){copy, key.len}, prefix_len, row, err);
}

enum alder_status store_first(struct store *store, enum store_table table, struct slice prefix, struct store_row *row,
                              struct alder_error *err)
{
    return store_seek(store, table, STORE_AT_OR_AFTER, prefix, prefix.len, row, err);
}

enum alder_status store_last(struct store *store, enum store_table table, struct slice prefix, struct store_row *row,
                             struct alder_error *err)
{
    assert(prefix.len <= STORE_KEY_MAX);
    uint8_t greatest[STORE_KEY_MAX];
    memset(greatest, 0xff, sizeof greatest);
    if (prefix.len > 0)
        memcpy(greatest, prefix.data, prefix.len);
    return store->seek(store, table, STORE_AT_OR_BEFORE, (struct slice){greatest, sizeof greatest}, prefix.len, row,
                       err);
}

enum alder_status store_next(struct store *store, enum store_table table, size_t prefix_len, struct store_row *row,
                             struct alder_error *err)
{
    return store_seek(store, table, STORE_AFTER, row->key, prefix_len, row, err);
}
