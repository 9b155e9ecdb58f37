#include "sim/memory_store.h"

#include <stdlib.h>

#include "sim/value_pool.h"
#include "topic/history/store/row_tree.h"

enum { SHARED_SIZE_MIN = 128 };

struct memory_store {
    struct store view;
    struct row_tree rows;
    struct value_pool *pool;
    uint64_t bytes;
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

static struct tree_row *row_new(struct memory_store *memory, enum store_table table, struct slice key,
                                struct slice value)
{
    /* Every node's index differs, so looking for a twin would be wasted. */
    bool shared = memory->pool != NULL && value.len >= SHARED_SIZE_MIN && table != STORE_INDEX_TAIL;
    struct tree_row *row = tree_row_new(table, key, shared ? (struct slice){0} : value);
    if (row == NULL || !shared)
        return row;
    row->value = value_pool_hold(memory->pool, value);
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
        value_pool_release(memory->pool, row->value);
    free(row);
}

struct memory_store *memory_store_new(struct value_pool *pool, struct random *random)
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

static void apply(struct memory_store *memory, const struct store_write *write, struct tree_row *row)
{
    struct tree_row *old =
        write->deletes ? row_tree_remove(&memory->rows, write->table, write->key) : row_tree_put(&memory->rows, row);
    if (!write->deletes)
        memory->bytes += write->key.len + write->value.len;
    if (old != NULL)
        memory->bytes -= old->key_len + old->value_len;
    row_free(old, memory);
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
        if (whole)
            apply(memory, &batch->writes[i], rows[i]);
        else
            row_free(rows[i], memory);
    }
    free(rows);
    return whole ? ALDER_OK : error_no_memory(err);
}

enum alder_status memory_store_drain(struct memory_store *memory, struct overlay *overlay, struct alder_error *err)
{
    const struct store_batch *batch;
    enum alder_status status = overlay_take_batch(overlay, &batch, err);
    if (status == ALDER_END)
        return ALDER_OK;
    if (status == ALDER_OK)
        status = memory_store_commit(memory, batch, err);
    if (status == ALDER_OK)
        overlay_committed(overlay);
    else
        overlay_discard(overlay);
    return status;
}

uint64_t memory_store_bytes(const struct memory_store *memory)
{
    return memory->bytes;
}
