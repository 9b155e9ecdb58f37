#include "topic/history/tables/index_runs.h"

#include <stdlib.h>
#include <string.h>

enum {
    TIER_RUNS = 8,           /* This many runs of about one size merge into one. */
    TIER_ENTRIES_MIN = 2048, /* Half a full tail, so that runs sit in the middle of their tier. */
    TIERS_MAX = 16,
    STEP_ENTRIES = 48 * INDEX_CHUNK_ENTRIES, /* Four tails: each merge outruns what feeds it. */
    RUNS_MAX = 160,
    RUN_ID_SIZE = 4,
    RUN_RECORD_SIZE = 2 * RUN_ID_SIZE + 8,
    DIRECTORY_HEAD_SIZE = RUN_ID_SIZE + 8,
    CHUNK_KEY_SIZE = RUN_ID_SIZE + INDEX_ENTRY_SIZE + 4,
};

struct run {
    uint32_t id;
    uint32_t into; /* The output of the merge that it is in, which may be itself; 0 if it is in none. */
    uint64_t entries;
};

struct directory {
    uint32_t last_id;
    uint64_t removals; /* Since all runs last began to merge into one. */
    size_t count;
    struct run runs[RUNS_MAX];
};

static const struct slice directory_key = {(const uint8_t *)"", 1};

static enum alder_status damaged(struct alder_error *err)
{
    return error_set(err, ALDER_CORRUPT, "the CID index is damaged");
}

enum alder_status index_chunk_check(struct slice chunk, struct alder_error *err)
{
    return chunk.len > 0 && chunk.len <= INDEX_CHUNK_SIZE && chunk.len % INDEX_ENTRY_SIZE == 0 ? ALDER_OK
                                                                                               : damaged(err);
}

static enum alder_status directory_read(struct directory *directory, struct store *store, struct alder_error *err)
{
    directory->last_id = 0;
    directory->removals = 0;
    directory->count = 0;
    struct slice value;
    enum alder_status found = store_get(store, STORE_INDEX_RUNS, directory_key, &value, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    if (value.len % RUN_RECORD_SIZE != DIRECTORY_HEAD_SIZE || value.len / RUN_RECORD_SIZE > RUNS_MAX)
        return damaged(err);
    directory->last_id = (uint32_t)bytes_get_uint(value.data, RUN_ID_SIZE);
    directory->removals = bytes_get_uint(value.data + RUN_ID_SIZE, 8);
    for (size_t at = DIRECTORY_HEAD_SIZE; at < value.len; at += RUN_RECORD_SIZE)
        directory->runs[directory->count++] = (struct run){
            .id = (uint32_t)bytes_get_uint(value.data + at, RUN_ID_SIZE),
            .into = (uint32_t)bytes_get_uint(value.data + at + RUN_ID_SIZE, RUN_ID_SIZE),
            .entries = bytes_get_uint(value.data + at + 2 * RUN_ID_SIZE, 8),
        };
    return ALDER_OK;
}

/* Leaves out the runs that have become empty. */
static enum alder_status directory_write(const struct directory *directory, struct overlay *overlay,
                                         struct alder_error *err)
{
    uint8_t value[DIRECTORY_HEAD_SIZE + RUNS_MAX * RUN_RECORD_SIZE];
    bytes_put_uint(value, RUN_ID_SIZE, directory->last_id);
    bytes_put_uint(value + RUN_ID_SIZE, 8, directory->removals);
    size_t len = DIRECTORY_HEAD_SIZE;
    for (const struct run *run = directory->runs; run < directory->runs + directory->count; run++) {
        if (run->entries == 0 && run->into != run->id)
            continue;
        bytes_put_uint(value + len, RUN_ID_SIZE, run->id);
        bytes_put_uint(value + len + RUN_ID_SIZE, RUN_ID_SIZE, run->into);
        bytes_put_uint(value + len + 2 * RUN_ID_SIZE, 8, run->entries);
        len += RUN_RECORD_SIZE;
    }
    return overlay_put(overlay, STORE_INDEX_RUNS, directory_key, (struct slice){value, len}, err);
}

/* NULL if it is full, which merging keeps a sound index far from. */
static struct run *directory_add(struct directory *directory)
{
    if (directory->count == RUNS_MAX)
        return NULL;
    directory->runs[directory->count] = (struct run){.id = ++directory->last_id};
    return &directory->runs[directory->count++];
}

/* Appends entries, in order, to a run. */
struct run_writer {
    struct overlay *overlay;
    struct run *run;
    size_t len;
    uint8_t chunk[INDEX_CHUNK_SIZE];
};

static enum alder_status writer_flush(struct run_writer *writer, struct alder_error *err)
{
    if (writer->len == 0)
        return ALDER_OK;
    uint8_t key[CHUNK_KEY_SIZE];
    bytes_put_uint(key, RUN_ID_SIZE, writer->run->id);
    memcpy(key + RUN_ID_SIZE, writer->chunk + writer->len - INDEX_ENTRY_SIZE, INDEX_ENTRY_SIZE);
    bytes_put_uint(key + RUN_ID_SIZE + INDEX_ENTRY_SIZE, 4, writer->run->entries); /* Chunks can end alike. */
    struct slice chunk = {writer->chunk, writer->len};
    writer->run->entries += writer->len / INDEX_ENTRY_SIZE;
    writer->len = 0;
    return overlay_put(writer->overlay, STORE_INDEX_RUNS, (struct slice){key, sizeof key}, chunk, err);
}

static enum alder_status writer_add(struct run_writer *writer, struct index_entry entry, struct alder_error *err)
{
    if (entry.tag % 2 == 1 && writer->len > 0) {
        struct index_entry last = index_entry_read(writer->chunk + writer->len - INDEX_ENTRY_SIZE);
        if (last.prefix == entry.prefix && last.tag == entry.tag - 1) {
            writer->len -= INDEX_ENTRY_SIZE;
            return ALDER_OK;
        }
    }
    if (writer->len == INDEX_CHUNK_SIZE)
        TRY(writer_flush(writer, err));
    index_entry_write(writer->chunk + writer->len, entry);
    writer->len += INDEX_ENTRY_SIZE;
    return ALDER_OK;
}

/* Takes entries from the front of a run. */
struct run_reader {
    struct index_entry front;
    struct run *run;
    size_t at;
    size_t len; /* 0 once the run is used up. */
    uint8_t key[CHUNK_KEY_SIZE];
    uint8_t chunk[INDEX_CHUNK_SIZE];
};

/* Loads the chunk after reader->key. */
static enum alder_status reader_load(struct run_reader *reader, struct overlay *overlay, enum store_seek seek,
                                     struct alder_error *err)
{
    struct store_row row;
    enum alder_status status = store_seek(overlay_view(overlay), STORE_INDEX_RUNS, seek,
                                          (struct slice){reader->key, CHUNK_KEY_SIZE}, RUN_ID_SIZE, &row, err);
    reader->at = reader->len = 0;
    if (status == ALDER_END) {
        reader->run->entries = 0;
        return ALDER_OK;
    }
    TRY(status);
    TRY(row.key.len == CHUNK_KEY_SIZE ? index_chunk_check(row.value, err) : damaged(err));
    memcpy(reader->key, row.key.data, CHUNK_KEY_SIZE);
    memcpy(reader->chunk, row.value.data, row.value.len);
    reader->len = row.value.len;
    reader->front = index_entry_read(reader->chunk);
    return ALDER_OK;
}

static enum alder_status reader_advance(struct run_reader *reader, struct overlay *overlay, struct alder_error *err)
{
    reader->run->entries--;
    reader->at += INDEX_ENTRY_SIZE;
    if (reader->at < reader->len) {
        reader->front = index_entry_read(reader->chunk + reader->at);
        return ALDER_OK;
    }
    TRY(overlay_delete(overlay, STORE_INDEX_RUNS, (struct slice){reader->key, CHUNK_KEY_SIZE}, err));
    return reader_load(reader, overlay, STORE_AFTER, err);
}

/* Writes back what is left of a chunk that was begun. */
static enum alder_status reader_pause(const struct run_reader *reader, struct overlay *overlay, struct alder_error *err)
{
    if (reader->at == 0)
        return ALDER_OK;
    return overlay_put(overlay, STORE_INDEX_RUNS, (struct slice){reader->key, CHUNK_KEY_SIZE},
                       (struct slice){reader->chunk + reader->at, reader->len - reader->at}, err);
}

static struct run_reader *least_reader(struct run_reader *readers, size_t count)
{
    struct run_reader *least = NULL;
    for (struct run_reader *reader = readers; reader < readers + count; reader++)
        if (reader->len > 0 && (least == NULL || index_entry_before(reader->front, least->front)))
            least = reader;
    return least;
}

static enum alder_status move_entries(struct run_writer *writer, struct run_reader *readers, size_t count,
                                      struct alder_error *err)
{
    for (size_t i = 0; i < count; i++)
        TRY(reader_load(&readers[i], writer->overlay, STORE_AT_OR_AFTER, err));
    struct run_reader *least = least_reader(readers, count);
    for (size_t moved = 0; least != NULL && moved < STEP_ENTRIES; moved++) {
        TRY(writer_add(writer, least->front, err));
        TRY(reader_advance(least, writer->overlay, err));
        least = least_reader(readers, count);
    }
    if (least == NULL)
        writer->run->into = 0;
    for (size_t i = 0; i < count; i++)
        TRY(reader_pause(&readers[i], writer->overlay, err));
    return writer_flush(writer, err);
}

static enum alder_status merge_step(struct directory *directory, struct run *output, struct overlay *overlay,
                                    struct alder_error *err)
{
    SCOPED_MEMORY struct run_reader *readers = calloc(directory->count, sizeof *readers);
    if (readers == NULL)
        return error_no_memory(err);
    size_t count = 0;
    for (struct run *run = directory->runs; run < directory->runs + directory->count; run++) {
        if (run->into != output->id || run == output)
            continue;
        readers[count].run = run;
        bytes_put_uint(readers[count++].key, RUN_ID_SIZE, run->id);
    }
    return move_entries(&(struct run_writer){.overlay = overlay, .run = output}, readers, count, err);
}

static size_t tier_of(const struct run *run)
{
    size_t tier = 0;
    for (uint64_t size = run->entries / TIER_ENTRIES_MIN; size >= TIER_RUNS && tier < TIERS_MAX - 1; size /= TIER_RUNS)
        tier++;
    return tier;
}

/* Of the runs in these tiers that are in no merge yet. */
static enum alder_status start_merge(struct directory *directory, size_t tier_min, size_t tier_max,
                                     struct alder_error *err)
{
    struct run *output = directory_add(directory);
    if (output == NULL)
        return damaged(err);
    output->into = output->id;
    for (struct run *run = directory->runs; run < output; run++)
        if (run->into == 0 && tier_of(run) >= tier_min && tier_of(run) <= tier_max)
            run->into = output->id;
    return ALDER_OK;
}

static enum alder_status start_merges(struct directory *directory, struct alder_error *err)
{
    size_t idle[TIERS_MAX] = {0};
    uint64_t entries = 0;
    bool merging = false;
    for (const struct run *run = directory->runs; run < directory->runs + directory->count; run++) {
        idle[tier_of(run)] += run->into == 0;
        merging |= run->into != 0;
        entries += run->entries;
    }
    /* A removal frees nothing until it meets its entry, which in the top tier could take eight times the history. */
    if (!merging && directory->removals > entries / 5) {
        directory->removals = 0;
        return start_merge(directory, 0, TIERS_MAX, err);
    }
    for (size_t tier = 0; tier < TIERS_MAX; tier++)
        if (idle[tier] >= TIER_RUNS)
            TRY(start_merge(directory, tier, tier, err));
    return ALDER_OK;
}

enum alder_status index_runs_add(struct overlay *overlay, const struct index_entry *entries, size_t count,
                                 struct alder_error *err)
{
    struct directory directory;
    TRY(directory_read(&directory, overlay_view(overlay), err));
    struct run_writer writer = {.overlay = overlay, .run = directory_add(&directory)};
    if (writer.run == NULL)
        return damaged(err);
    for (size_t i = 0; i < count; i++) {
        directory.removals += entries[i].tag % 2;
        TRY(writer_add(&writer, entries[i], err));
    }
    TRY(writer_flush(&writer, err));
    TRY(start_merges(&directory, err));
    for (struct run *run = directory.runs; run < directory.runs + directory.count; run++)
        if (run->into == run->id)
            TRY(merge_step(&directory, run, overlay, err));
    return directory_write(&directory, overlay, err);
}

/* The first entry that is not before wanted, or else the last. */
static struct index_entry chunk_search(struct slice chunk, struct index_entry wanted)
{
    size_t low = 0, high = chunk.len / INDEX_ENTRY_SIZE - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index_entry_before(index_entry_read(chunk.data + middle * INDEX_ENTRY_SIZE), wanted))
            low = middle + 1;
        else
            high = middle;
    }
    return index_entry_read(chunk.data + low * INDEX_ENTRY_SIZE);
}

enum alder_status index_runs_find(struct store *store, struct index_entry wanted, uint64_t *least_tag,
                                  struct alder_error *err)
{
    struct directory directory;
    TRY(directory_read(&directory, store, err));
    uint8_t key[RUN_ID_SIZE + INDEX_ENTRY_SIZE];
    index_entry_write(key + RUN_ID_SIZE, wanted);
    for (size_t i = 0; i < directory.count; i++) {
        bytes_put_uint(key, RUN_ID_SIZE, directory.runs[i].id);
        struct store_row row;
        enum alder_status status = store_seek(store, STORE_INDEX_RUNS, STORE_AT_OR_AFTER,
                                              (struct slice){key, sizeof key}, RUN_ID_SIZE, &row, err);
        if (status == ALDER_END)
            continue;
        TRY(status);
        TRY(index_chunk_check(row.value, err));
        struct index_entry found = chunk_search(row.value, wanted);
        if (found.prefix == wanted.prefix && found.tag >= wanted.tag && found.tag < *least_tag)
            *least_tag = found.tag;
    }
    return ALDER_OK;
}
