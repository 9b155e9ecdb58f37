#include "tests/support/memory_store.h"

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

uint64_t memory_store_bytes(struct memory_store *memory)
{
    struct store *store = memory_store_view(memory);
    struct store_row row;
    uint64_t bytes = 0;
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        enum alder_status status = store_first(store, table, (struct slice){0}, &row, NULL);
        for (; status == ALDER_OK; status = store_next(store, table, 0, &row, NULL))
            bytes += row.key.len + row.value.len;
    }
    return bytes;
}
