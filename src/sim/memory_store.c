#include "sim/memory_store.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "topic/history/store/row_tree.h"

enum { SHARED_SIZE_MIN = 128, HASH_SIZE = crypto_shorthash_siphashx24_BYTES };

struct pooled {
    uint8_t hash[HASH_SIZE];
    size_t holders;
    uint8_t bytes[];
};

struct memory_store {
    struct store view;
    struct row_tree rows;
    struct map *pool;
};

static enum alder_status view_get(struct store *view, enum store_table table, struct slice key, struct slice *value,
                                  struct alder_error *err)
{
    (void)err;
    const struct tree_row *row = row_tree_get(&((struct memory_store *)view)->rows, table, key);
    if (row == NULL)
        return ALDER_END;
    *value = tree_row_view(row).value;
    return ALDER_OK;
}

static enum alder_status view_seek(struct store *view, enum store_table table, enum store_seek seek, struct slice key,
                                   size_t prefix_len, struct store_row *row, struct alder_error *err)
{
    (void)err;
    const struct tree_row *found = row_tree_seek(&((struct memory_store *)view)->rows, table, seek, key, prefix_len);
    if (found == NULL)
        return ALDER_END;
    *row = tree_row_view(found);
    return ALDER_OK;
}

void memory_pool_init(struct map *pool, struct random *random)
{
    map_init(pool, HASH_SIZE, sizeof(struct pooled *), random);
}

static uint8_t *pool_hold(struct map *pool, struct slice value)
{
    uint8_t hash[HASH_SIZE];
    crypto_shorthash_siphashx24(hash, value.data, value.len, pool->secret);
    struct pooled *pooled = map_object(pool, hash);
    if (pooled == NULL && (pooled = map_add_object(pool, hash, sizeof *pooled + value.len)) == NULL)
        return NULL;
    if (pooled->holders++ == 0) {
        memcpy(pooled->hash, hash, HASH_SIZE);
        memcpy(pooled->bytes, value.data, value.len);
    }
    return pooled->bytes;
}

static void pool_release(struct map *pool, uint8_t *held)
{
    struct pooled *pooled = (struct pooled *)(held - offsetof(struct pooled, bytes));
    if (--pooled->holders > 0)
        return;
    map_remove(pool, pooled->hash);
    free(pooled);
}

static struct tree_row *row_new(struct memory_store *memory, enum store_table table, struct slice key,
                                struct slice value)
{
    /* Every node's index differs, so looking for a twin would be wasted. */
    bool shared = memory->pool != NULL && value.len >= SHARED_SIZE_MIN && table != STORE_INDEX_TAIL;
    struct tree_row *row = tree_row_new(table, key, shared ? (struct slice){0} : value);
    if (row == NULL || !shared)
        return row;
    row->value = pool_hold(memory->pool, value);
    if (row->value == NULL) {
        free(row);
        return NULL;
    }
    row->value_len = (uint32_t)value.len;
    row->value_apart = true;
    return row;
}

static void row_free(struct tree_row *row, void *context)
{
    struct memory_store *memory = context;
    if (row != NULL && row->value_apart)
        pool_release(memory->pool, row->value);
    free(row);
}

struct memory_store *memory_store_new(struct map *pool, struct random *random)
{
    struct memory_store *memory = malloc(sizeof *memory);
    if (memory == NULL)
        return NULL;
    *memory = (struct memory_store){.view = {.get = view_get, .seek = view_seek}, .pool = pool};
    random_fill(random, memory->view.id, STORE_ID_SIZE);
    return memory;
}

static void copy_row(struct tree_row *row, void *context)
{
    struct memory_store *clone = context;
    struct store_row view = tree_row_view(row);
    struct tree_row *copy = row_new(clone, row->table, view.key, view.value);
    if (copy != NULL)
        row_tree_put(&clone->rows, copy);
}

struct memory_store *memory_store_clone(const struct memory_store *memory)
{
    struct memory_store *clone = malloc(sizeof *clone);
    if (clone == NULL)
        return NULL;
    *clone = *memory;
    clone->rows = (struct row_tree){0};
    row_tree_each(&memory->rows, copy_row, clone);
    if (clone->rows.count == memory->rows.count)
        return clone;
    memory_store_free(clone);
    return NULL;
}

void memory_store_free(struct memory_store *memory)
{
    if (memory != NULL)
        row_tree_each(&memory->rows, row_free, memory);
    free(memory);
}

struct store *memory_store_view(struct memory_store *memory)
{
    return &memory->view;
}

enum alder_status memory_store_commit(struct memory_store *memory, const struct store_batch *batch,
                                      struct alder_error *err)
{
    struct tree_row **rows = calloc(batch->count + 1, sizeof(struct tree_row *));
    if (rows == NULL)
        return error_no_memory(err);
    bool whole = true;
    for (size_t i = 0; whole && i < batch->count; i++) {
        const struct store_write *write = &batch->writes[i];
        if (!write->deletes)
            rows[i] = row_new(memory, write->table, write->key, write->value);
        whole = write->deletes || rows[i] != NULL;
    }
    for (size_t i = 0; i < batch->count; i++) {
        const struct store_write *write = &batch->writes[i];
        if (!whole)
            row_free(rows[i], memory);
        else if (write->deletes)
            row_free(row_tree_remove(&memory->rows, write->table, write->key), memory);
        else
            row_free(row_tree_put(&memory->rows, rows[i]), memory);
    }
    free(rows);
    return whole ? ALDER_OK : error_no_memory(err);
}
