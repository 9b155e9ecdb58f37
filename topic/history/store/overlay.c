#include "topic/history/store/overlay.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "topic/history/store/row_tree.h"

struct layer {
    struct row_tree rows;
    size_t bytes;
};

struct overlay {
    struct store view;
    struct store *base;
    struct layer filling;
    struct layer flying;
    struct store_write *writes; /* Of the batch in flight; NULL if there is none. */
    struct store_batch batch;
    uint64_t filling_serial;
    uint64_t committed_serial;
    size_t bytes_max;
    struct alder_error spoiled;
};

static size_t row_cost(const struct tree_row *row)
{
    return sizeof *row + sizeof(struct store_write) + row->key_len + row->value_len;
}

static void row_free(struct tree_row *row, void *unused)
{
    (void)unused;
    if (row->value_apart)
        free(row->value);
    free(row);
}

static void layer_free(struct layer *layer)
{
    row_tree_each(&layer->rows, row_free, NULL);
    *layer = (struct layer){0};
}

static enum alder_status view_get(struct store *view, enum store_table table, struct slice key, struct slice *value,
                                  struct alder_error *err)
{
    struct overlay *overlay = (struct overlay *)view;
    const struct tree_row *row = row_tree_get(&overlay->filling.rows, table, key);
    if (row == NULL)
        row = row_tree_get(&overlay->flying.rows, table, key);
    if (row == NULL)
        return store_get(overlay->base, table, key, value, err);
    if (row->deleted)
        return ALDER_END;
    *value = tree_row_view(row).value;
    return ALDER_OK;
}

/* Negative if a seek in this direction meets a before b. */
static int seek_order(enum store_seek seek, struct slice a, struct slice b)
{
    return store_seek_is_forward(seek) ? slice_compare(a, b) : slice_compare(b, a);
}

static const struct tree_row *seek_uncommitted(const struct overlay *overlay, enum store_table table,
                                               enum store_seek seek, struct slice key, size_t prefix_len)
{
    const struct tree_row *newer = row_tree_seek(&overlay->filling.rows, table, seek, key, prefix_len);
    const struct tree_row *older = row_tree_seek(&overlay->flying.rows, table, seek, key, prefix_len);
    if (newer == NULL || older == NULL)
        return newer != NULL ? newer : older;
    return seek_order(seek, tree_row_view(newer).key, tree_row_view(older).key) <= 0 ? newer : older;
}

static enum alder_status view_seek(struct store *view, enum store_table table, enum store_seek seek, struct slice key,
                                   size_t prefix_len, struct store_row *row, struct alder_error *err)
{
    struct overlay *overlay = (struct overlay *)view;
    enum store_seek onward = store_seek_is_forward(seek) ? STORE_AFTER : STORE_BEFORE;
    const struct tree_row *above = seek_uncommitted(overlay, table, seek, key, prefix_len);
    enum alder_status status = overlay->base->seek(overlay->base, table, seek, key, prefix_len, row, err);
    while (above != NULL && (status == ALDER_OK || status == ALDER_END)) {
        struct store_row written = tree_row_view(above);
        int order = status == ALDER_OK ? seek_order(seek, written.key, row->key) : -1;
        if (order > 0)
            break;
        if (!above->deleted) {
            *row = written;
            return ALDER_OK;
        }
        if (order == 0)
            status = overlay->base->seek(overlay->base, table, onward, written.key, prefix_len, row, err);
        above = seek_uncommitted(overlay, table, onward, written.key, prefix_len);
    }
    return status;
}

struct overlay *overlay_new(struct store *committed, size_t bytes_max)
{
    struct overlay *overlay = malloc(sizeof *overlay);
    if (overlay == NULL)
        return NULL;
    *overlay = (struct overlay){
        .view = {.get = view_get, .seek = view_seek}, .base = committed, .filling_serial = 1, .bytes_max = bytes_max};
    memcpy(overlay->view.id, committed->id, STORE_ID_SIZE);
    return overlay;
}

void overlay_free(struct overlay *overlay)
{
    if (overlay != NULL)
        overlay_discard(overlay);
    free(overlay);
}

struct store *overlay_view(struct overlay *overlay)
{
    return &overlay->view;
}

struct store *overlay_base(struct overlay *overlay)
{
    return overlay->base;
}

void overlay_spoil(struct overlay *overlay, const struct alder_error *cause)
{
    if (overlay->spoiled.status != ALDER_OK)
        return;
    if (cause != NULL && cause->status > ALDER_END)
        overlay->spoiled = *cause;
    else
        error_set(&overlay->spoiled, ALDER_IO, "a change to the store failed half-way");
}

enum alder_status overlay_status(const struct overlay *overlay, struct alder_error *err)
{
    if (overlay->spoiled.status != ALDER_OK && err != NULL)
        *err = overlay->spoiled;
    return overlay->spoiled.status;
}

/* Takes the row, which is NULL if it could not be allocated. */
static enum alder_status write_row(struct overlay *overlay, struct tree_row *row, struct alder_error *err)
{
    if (row == NULL) {
        if (overlay->spoiled.status == ALDER_OK)
            error_no_memory(&overlay->spoiled);
        return overlay_status(overlay, err);
    }
    assert(store_table_layout(row->table) != STORE_NUMBERED ||
           (row->key_len == STORE_NUMBER_SIZE && row->key[0] <= INT8_MAX));
    overlay->filling.bytes += row_cost(row);
    struct tree_row *replaced = row_tree_put(&overlay->filling.rows, row);
    if (replaced != NULL) {
        overlay->filling.bytes -= row_cost(replaced);
        row_free(replaced, NULL);
    }
    return overlay_status(overlay, err);
}

enum alder_status overlay_put(struct overlay *overlay, enum store_table table, struct slice key, struct slice value,
                              struct alder_error *err)
{
    return write_row(overlay, tree_row_new(table, key, value), err);
}

enum alder_status overlay_delete(struct overlay *overlay, enum store_table table, struct slice key,
                                 struct alder_error *err)
{
    struct tree_row *row = tree_row_new(table, key, (struct slice){0});
    if (row != NULL)
        row->deleted = true;
    return write_row(overlay, row, err);
}

enum alder_status overlay_put_buffer(struct overlay *overlay, enum store_table table, struct slice key,
                                     struct buffer *value, struct alder_error *err)
{
    assert(value->len <= INT32_MAX);
    struct tree_row *row = value->failed ? NULL : tree_row_new(table, key, (struct slice){0});
    if (row != NULL && value->len > 0) {
        row->value = value->data;
        row->value_len = (uint32_t)value->len;
        row->value_apart = true;
        *value = (struct buffer){0};
    }
    buffer_free(value);
    return write_row(overlay, row, err);
}

bool overlay_is_full(const struct overlay *overlay)
{
    return overlay->filling.bytes + overlay->flying.bytes >= overlay->bytes_max;
}

void overlay_set_bytes_max(struct overlay *overlay, size_t bytes_max)
{
    overlay->bytes_max = bytes_max;
}

bool overlay_is_empty(const struct overlay *overlay)
{
    return overlay->filling.rows.count == 0 && overlay->writes == NULL && overlay->spoiled.status == ALDER_OK;
}

uint64_t overlay_written_serial(const struct overlay *overlay)
{
    if (overlay->filling.rows.count > 0 || overlay->spoiled.status != ALDER_OK)
        return overlay->filling_serial;
    return overlay->writes != NULL ? overlay->batch.serial : overlay->committed_serial;
}

uint64_t overlay_committed_serial(const struct overlay *overlay)
{
    return overlay->committed_serial;
}

static void list_write(struct tree_row *row, void *context)
{
    struct overlay *overlay = context;
    struct store_row view = tree_row_view(row);
    overlay->writes[overlay->batch.count++] = (struct store_write){row->table, row->deleted, view.key, view.value};
}

enum alder_status overlay_take_batch(struct overlay *overlay, const struct store_batch **batch, struct alder_error *err)
{
    if (overlay->writes != NULL)
        return ALDER_END;
    TRY(overlay_status(overlay, err));
    if (overlay->filling.rows.count == 0)
        return ALDER_END;
    overlay->writes = calloc(overlay->filling.rows.count, sizeof *overlay->writes);
    if (overlay->writes == NULL)
        return error_no_memory(err);
    overlay->flying = overlay->filling;
    overlay->filling = (struct layer){0};
    overlay->batch = (struct store_batch){.writes = overlay->writes, .serial = overlay->filling_serial++};
    row_tree_each(&overlay->flying.rows, list_write, overlay);
    *batch = &overlay->batch;
    return ALDER_OK;
}

static void end_flight(struct overlay *overlay)
{
    layer_free(&overlay->flying);
    free(overlay->writes);
    overlay->writes = NULL;
}

void overlay_committed(struct overlay *overlay)
{
    assert(overlay->writes != NULL);
    overlay->committed_serial = overlay->batch.serial;
    end_flight(overlay);
}

void overlay_discard(struct overlay *overlay)
{
    end_flight(overlay);
    layer_free(&overlay->filling);
    overlay->filling_serial++;
    overlay->spoiled.status = ALDER_OK;
}
