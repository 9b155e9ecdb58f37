/* The tail of the index: unsorted chunks in STORE_INDEX_TAIL, numbered from 0. */
#include "topic/history/tables/index.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { TAIL_CHUNKS = 12, TAIL_ENTRIES = TAIL_CHUNKS * INDEX_CHUNK_ENTRIES };

/* Prefixes of hashes are evenly spread, so dealing them into as many buckets as there are entries all but sorts them.
 * At worst, when a peer repeats one hash, the insertion pass is quadratic in one tail. */
static void sort_entries(struct index_entry *sorted, const struct index_entry *entries, size_t count)
{
    enum { BUCKET_BITS = 12, SHIFT = 8 * INDEX_PREFIX_SIZE - BUCKET_BITS };
    uint16_t starts[(1 << BUCKET_BITS) + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(entries[i].prefix >> SHIFT) + 1]++;
    for (size_t i = 1; i < 1 << BUCKET_BITS; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        sorted[starts[entries[i].prefix >> SHIFT]++] = entries[i];
    for (size_t i = 1; i < count; i++) {
        struct index_entry entry = sorted[i];
        size_t at = i;
        for (; at > 0 && index_entry_before(entry, sorted[at - 1]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = entry;
    }
}

static enum alder_status turn_tail_into_run(struct overlay *overlay, struct alder_error *err)
{
    SCOPED_MEMORY struct index_entry *entries = malloc(2 * TAIL_ENTRIES * sizeof *entries);
    if (entries == NULL)
        return error_no_memory(err);
    size_t count = 0;
    for (uint64_t number = 0; number < TAIL_CHUNKS; number++) {
        uint8_t key_bytes[STORE_NUMBER_SIZE];
        struct slice key = store_number(key_bytes, number), chunk;
        enum alder_status status = store_get(overlay_view(overlay), STORE_INDEX_TAIL, key, &chunk, err);
        if (status == ALDER_END)
            continue;
        TRY(status);
        TRY(index_chunk_check(chunk, err));
        for (size_t at = 0; at < chunk.len; at += INDEX_ENTRY_SIZE)
            entries[count++] = index_entry_read(chunk.data + at);
        TRY(overlay_delete(overlay, STORE_INDEX_TAIL, key, err));
    }
    sort_entries(entries + TAIL_ENTRIES, entries, count);
    return index_runs_add(overlay, entries + TAIL_ENTRIES, count, err);
}

struct tail_end {
    uint64_t number;
    size_t len;
    uint8_t chunk[INDEX_CHUNK_SIZE];
};

static enum alder_status read_tail_end(struct tail_end *end, struct store *store, struct alder_error *err)
{
    end->number = end->len = 0;
    struct store_row row;
    TRY(store_last(store, STORE_INDEX_TAIL, (struct slice){0}, &row, err));
    TRY(index_chunk_check(row.value, err));
    end->number = bytes_get_uint(row.key.data, STORE_NUMBER_SIZE);
    if (end->number >= TAIL_CHUNKS)
        return error_set(err, ALDER_CORRUPT, "the tail of the CID index is damaged");
    end->len = row.value.len;
    memcpy(end->chunk, row.value.data, end->len);
    return ALDER_OK;
}

static enum alder_status append(struct overlay *overlay, struct index_hashes hashes, uint64_t tag,
                                struct alder_error *err)
{
    struct tail_end end;
    TRY(end_is_ok(read_tail_end(&end, overlay_view(overlay), err)));
    for (size_t i = 0; i < hashes.count;) {
        if (end.len == INDEX_CHUNK_SIZE) {
            end.len = 0;
            end.number = (end.number + 1) % TAIL_CHUNKS;
            if (end.number == 0)
                TRY(turn_tail_into_run(overlay, err));
        }
        for (; i < hashes.count && end.len < INDEX_CHUNK_SIZE; i++, end.len += INDEX_ENTRY_SIZE) {
            uint64_t prefix = bytes_get_uint(hashes.first + i * hashes.stride, INDEX_PREFIX_SIZE);
            index_entry_write(end.chunk + end.len, (struct index_entry){prefix, tag});
        }
        uint8_t key[STORE_NUMBER_SIZE];
        TRY(overlay_put(overlay, STORE_INDEX_TAIL, store_number(key, end.number), (struct slice){end.chunk, end.len},
                        err));
    }
    return ALDER_OK;
}

static enum alder_status append_or_spoil(struct overlay *overlay, struct index_hashes hashes, uint64_t tag,
                                         struct alder_error *err)
{
    assert(tag / 2 <= INDEX_ARRIVAL_MAX);
    struct alder_error cause;
    if (append(overlay, hashes, tag, &cause) != ALDER_OK)
        overlay_spoil(overlay, &cause);
    return overlay_status(overlay, err);
}

enum alder_status index_add(struct overlay *overlay, struct index_hashes hashes, uint64_t arrival,
                            struct alder_error *err)
{
    return append_or_spoil(overlay, hashes, 2 * arrival, err);
}

enum alder_status index_remove(struct overlay *overlay, struct index_hashes hashes, uint64_t arrival,
                               struct alder_error *err)
{
    return append_or_spoil(overlay, hashes, 2 * arrival + 1, err);
}

static enum alder_status find_in_tail(struct store *store, const uint8_t *hash, uint64_t tag_min, uint64_t *least_tag,
                                      struct alder_error *err)
{
    struct store_row row;
    enum alder_status status = store_first(store, STORE_INDEX_TAIL, (struct slice){0}, &row, err);
    for (; status == ALDER_OK; status = store_next(store, STORE_INDEX_TAIL, 0, &row, err)) {
        TRY(index_chunk_check(row.value, err));
        for (const uint8_t *at = row.value.data; at < row.value.data + row.value.len; at += INDEX_ENTRY_SIZE) {
            if (memcmp(at, hash, INDEX_PREFIX_SIZE) != 0)
                continue;
            uint64_t tag = index_entry_read(at).tag;
            if (tag >= tag_min && tag < *least_tag)
                *least_tag = tag;
        }
    }
    return end_is_ok(status);
}

enum alder_status index_find(struct store *store, const uint8_t hash[INDEX_PREFIX_SIZE], uint64_t from,
                             uint64_t *arrival, struct alder_error *err)
{
    if (from > INDEX_ARRIVAL_MAX)
        return ALDER_END;
    struct index_entry wanted = {bytes_get_uint(hash, INDEX_PREFIX_SIZE), 2 * from};
    uint64_t least_tag = UINT64_MAX;
    TRY(find_in_tail(store, hash, wanted.tag, &least_tag, err));
    TRY(index_runs_find(store, wanted, &least_tag, err));
    if (least_tag == UINT64_MAX)
        return ALDER_END;
    *arrival = least_tag / 2;
    return ALDER_OK;
}
