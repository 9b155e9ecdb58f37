#include "node/client/archive/index.h"

#include "base/scope.h"
#include "event/topic_record.h"
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "event/file_tree.h"
#include "node/client/archive/kept_block.h"

enum {
    TAG_ADMIN_DELETION = 'a',
    TAG_BLOCK = 'b',
    TAG_DELETION = 'd',
    TAG_KEPT = 'k',
    TAG_LEAF = 'l',
    TAG_RECORD = 'r',
    TAG_SEAL = 's'
};

struct block_key {
    uint8_t tag;
    struct cid cid;
};

struct order_key {
    uint8_t tag;
    uint8_t clock[8];
    struct cid cid;
};

struct deletion_key {
    uint8_t tag;
    struct cid target;
    struct peer_id deleter;
};

struct place_key {
    uint8_t tag;
    uint8_t offset[8];
};

struct indexed_deletion {
    size_t len;
    uint8_t bytes[DELETION_SIZE_MAX];
};

#define BYTES_OF(object) ((struct slice){(const uint8_t *)&(object), sizeof(object)})

static struct order_key order_key_of(const struct seal_key *seal)
{
    struct order_key key = {TAG_SEAL, .cid = seal->cid};
    bytes_put_uint(key.clock, sizeof key.clock, seal->clock);
    return key;
}

enum alder_status archive_index_open(struct archive_index *index, int fd, uint64_t start, struct alder_error *err)
{
    *index = (struct archive_index){.fd = fd, .start = start};
    return scratch_open(&index->table, err);
}

void archive_index_free(struct archive_index *index)
{
    scratch_close(index->table);
    buffer_free(&index->open_bytes);
}

static enum alder_status get_place(struct archive_index *index, const struct cid *cid, struct block_place *out,
                                   struct alder_error *err)
{
    struct block_key key = {TAG_BLOCK, *cid};
    return scratch_get(index->table, BYTES_OF(key), out, sizeof *out, err);
}

enum alder_status archive_index_mark(struct archive_index *index, const struct cid *cid, struct block_place place,
                                     enum block_use use, struct alder_error *err)
{
    struct block_key key = {TAG_BLOCK, *cid};
    place.use = use;
    return scratch_put(index->table, BYTES_OF(key), BYTES_OF(place), err);
}

enum alder_status archive_index_find(struct archive_index *index, const struct cid *cid, struct block_place *out,
                                     struct alder_error *err)
{
    TRY(get_place(index, cid, out, err));
    if (out->use != BLOCK_UNUSED)
        return ALDER_OK;
    index->unused--;
    return archive_index_mark(index, cid, *out, BLOCK_USED, err);
}

enum alder_status archive_index_find_of_file(struct archive_index *index, uint32_t level, const struct cid *digest,
                                             struct block_place *out, struct alder_error *err)
{
    struct block_key key = {level == 0 ? TAG_LEAF : TAG_BLOCK, *digest};
    return scratch_get(index->table, BYTES_OF(key), out, sizeof *out, err);
}

enum alder_status archive_index_find_seal(struct archive_index *index, const struct seal_key *key,
                                          struct indexed_seal *out, struct alder_error *err)
{
    struct order_key at = order_key_of(key);
    return scratch_get(index->table, BYTES_OF(at), out, sizeof *out, err);
}

enum alder_status archive_index_next_seal(struct archive_index *index, struct indexed_seal *seal,
                                          struct alder_error *err)
{
    struct order_key key = order_key_of(&seal->key);
    return scratch_next(index->table, (uint8_t *)&key, sizeof key, seal, sizeof *seal, err);
}

enum alder_status archive_index_save_seal(struct archive_index *index, const struct indexed_seal *seal,
                                          struct alder_error *err)
{
    struct order_key key = order_key_of(&seal->key);
    return scratch_put(index->table, BYTES_OF(key), BYTES_OF(*seal), err);
}

/* The owner is not known while deletions are added, so their appointments are checked here. */
static enum alder_status find_by_admin(struct archive_index *index, const struct cid *target,
                                       const struct peer_id *owner, struct indexed_deletion *found,
                                       struct alder_error *err)
{
    struct deletion_key key = {TAG_ADMIN_DELETION, .target = *target};
    enum alder_status status = ALDER_MALFORMED;
    while (status == ALDER_MALFORMED) {
        struct deletion deletion;
        struct signature_batch appointment = {0};
        TRY(scratch_next(index->table, (uint8_t *)&key, sizeof key, found, sizeof *found, err));
        if (!cid_equal(&key.target, target))
            return ALDER_END;
        TRY(deletion_decode(&deletion, (struct slice){found->bytes, found->len}, err));
        deletion_add_appointment_check(&appointment, &deletion, owner);
        status = signature_batch_require(&appointment, NULL, err);
    }
    return status;
}

enum alder_status archive_index_find_deletion(struct archive_index *index, const struct listed_event *event,
                                              const struct peer_id *owner, struct buffer *out, struct alder_error *err)
{
    struct indexed_deletion found;
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < 4 && status == ALDER_END; i++) {
        struct deletion_key key = {TAG_DELETION, i / 2 ? event->request : event->cid, i % 2 ? *owner : event->author};
        status = scratch_get(index->table, BYTES_OF(key), &found, sizeof found, err);
    }
    for (size_t i = 0; i < 2 && status == ALDER_END; i++)
        status = find_by_admin(index, i ? &event->request : &event->cid, owner, &found, err);
    TRY(status);
    buffer_append(out, found.bytes, found.len);
    return buffer_status(out, err);
}

static struct place_key place_key_of(uint8_t tag, struct block_place place)
{
    struct place_key key = {.tag = tag};
    bytes_put_uint(key.offset, sizeof key.offset, place.offset);
    return key;
}

enum alder_status archive_index_next_record(struct archive_index *index, struct block_place *place,
                                            struct alder_error *err)
{
    struct place_key key = place_key_of(TAG_RECORD, *place);
    return scratch_next(index->table, (uint8_t *)&key, sizeof key, place, sizeof *place, err);
}

enum alder_status archive_index_next_kept(struct archive_index *index, struct block_place *place,
                                          struct alder_error *err)
{
    struct place_key key = place_key_of(TAG_KEPT, *place);
    return scratch_next(index->table, (uint8_t *)&key, sizeof key, place, sizeof *place, err);
}

/* ---- Adding ---- */

/* Any publisher can list a forged one, which must not take the place of the true one. */
static enum alder_status add_deletion(struct archive_index *index, const struct deletion *deletion,
                                      struct alder_error *err)
{
    struct signature_batch signature = {0};
    deletion_add_check(&signature, deletion);
    enum alder_status status = signature_batch_require(&signature, NULL, err);
    if (status != ALDER_OK)
        return status == ALDER_MALFORMED ? ALDER_OK : status;
    struct deletion_key key = {TAG_DELETION, deletion->target, deletion->deleter};
    if (deletion_is_by_admin(deletion)) {
        /* One admin can sign several, of which only some hold. */
        key.tag = TAG_ADMIN_DELETION;
        memcpy(key.deleter.bytes, cid_of(deletion->encoded).bytes, PEER_ID_SIZE);
    }
    struct indexed_deletion value = {.len = deletion->encoded.len};
    memcpy(value.bytes, deletion->encoded.data, value.len);
    return scratch_put(index->table, BYTES_OF(key), BYTES_OF(value), err);
}

/* ALDER_END if the block is no signed record. Its signer can give one the fields of a seal too, so the signature
 * decides. */
static enum alder_status add_record(struct archive_index *index, const struct car_block *block,
                                    struct block_place place, struct alder_error *err)
{
    enum alder_status status = topic_record_decode_verified(&(struct topic_record){0}, block->data, NULL, NULL);
    if (status != ALDER_OK)
        return status == ALDER_NO_MEMORY ? error_no_memory(err) : ALDER_END;
    struct place_key key = place_key_of(TAG_RECORD, place);
    TRY(scratch_put(index->table, BYTES_OF(key), BYTES_OF(place), err));
    return archive_index_mark(index, &block->cid, place, BLOCK_USED, err);
}

/* Of a seal that occurs more than once, the copy with the longest run is kept. */
enum alder_status archive_index_end(struct archive_index *index, struct alder_error *err)
{
    if (index->open_bytes.len == 0)
        return ALDER_OK;
    buffer_clear(&index->open_bytes);
    index->open_events.count = 0;
    struct indexed_seal other;
    enum alder_status status = archive_index_find_seal(index, &index->open.key, &other, err);
    if (status != ALDER_END && (status != ALDER_OK || other.run_count >= index->open.run_count))
        return status;
    TRY(archive_index_mark(index, &index->open.key.cid, index->open.place, BLOCK_SEAL, err));
    return archive_index_save_seal(index, &index->open, err);
}

static bool lengthens_run(const struct archive_index *index, const struct car_block *block)
{
    if (index->open.run_count >= index->open_events.count || index->open.run_size + block->size > EVENT_SIZE_MAX)
        return false;
    struct cid next = dag_link_at(index->open_events, index->open.run_count);
    return cid_equal(&next, &block->cid);
}

static enum alder_status open_seal(struct archive_index *index, const struct car_block *block, struct block_place place,
                                   struct alder_error *err)
{
    struct seal seal;
    buffer_append(&index->open_bytes, block->data.data, block->data.len);
    TRY(buffer_status(&index->open_bytes, err));
    TRY(seal_decode(&seal, buffer_view(&index->open_bytes), err));
    index->open = (struct indexed_seal){.key = {seal.clock, block->cid}, .place = place};
    index->open_events = seal.events;
    if (!index->has_seals)
        index->topic = seal.topic;
    index->has_seals = true;
    for (struct deletion deletion; deletion_next(&seal.deletes, &deletion);)
        TRY(add_deletion(index, &deletion, err));
    return ALDER_OK;
}

/* Any block that is no object has to be a file's leaf. */
static enum alder_status add_leaf(struct archive_index *index, const struct car_block *block, struct block_place place,
                                  struct alder_error *err)
{
    struct block_key key = {.tag = TAG_LEAF};
    uint8_t as_leaf[CID_BINARY_SIZE];
    if (block->binary_cid.len == CID_BINARY_SIZE)
        memcpy(key.cid.bytes, block->binary_cid.data + CID_BINARY_SIZE - CID_SIZE, CID_SIZE);
    file_block_cid(as_leaf, 0, &key.cid);
    if (!slice_equal(block->binary_cid, BYTES_OF(as_leaf)) || block->data.len > FILE_BLOCK_SIZE_MAX)
        return error_set(err, ALDER_MALFORMED, "the block at byte %" PRIu64 " is not an object of alder's",
                         block->offset);
    return scratch_put(index->table, BYTES_OF(key), BYTES_OF(place), err);
}

enum alder_status archive_index_add(struct archive_index *index, const struct car_block *block, struct alder_error *err)
{
    index->size += block->size;
    if (lengthens_run(index, block)) {
        index->open.run_count++;
        index->open.run_size += (uint32_t)block->size;
        return ALDER_OK;
    }
    TRY(archive_index_end(index, err));
    struct block_place place = {.offset = block->offset, .size = (uint32_t)block->size}, earlier;
    if (cid_is_none(&block->cid))
        return add_leaf(index, block, place, err);
    /* A file's inner block need not be used: its event may have been deleted here. */
    struct dag_reader reader = dag_reader_of(block->data, NULL);
    if (dag_read_array(&reader) == 2) {
        index->has_files = true;
        return archive_index_mark(index, &block->cid, place, BLOCK_USED, err);
    }
    struct cid topic;
    if (!index->has_seals && car_read_end_mark(&topic, block->data))
        index->topic = topic;
    if (kept_block_read(&(struct kept_block){0}, block->data)) {
        struct place_key key = place_key_of(TAG_KEPT, place);
        return scratch_put(index->table, BYTES_OF(key), BYTES_OF(place), err);
    }
    enum alder_status status = add_record(index, block, place, err);
    if (status != ALDER_END)
        return status;
    if (seal_decode(&(struct seal){0}, block->data, NULL) == ALDER_OK)
        return open_seal(index, block, place, err);
    struct deletion deletion;
    if (deletion_decode(&deletion, block->data, NULL) == ALDER_OK) {
        TRY(add_deletion(index, &deletion, err));
        return archive_index_mark(index, &block->cid, place, BLOCK_USED, err);
    }
    if (cid_is_none(&index->topic))
        index->topic = block->cid;
    status = get_place(index, &block->cid, &earlier, err);
    if (status != ALDER_END)
        return status;
    index->unused++;
    return archive_index_mark(index, &block->cid, place, BLOCK_UNUSED, err);
}

/* ---- Reading ---- */

static enum alder_status read_bytes(const struct archive_index *index, uint64_t offset, size_t size,
                                    struct buffer *storage, struct alder_error *err)
{
    buffer_clear(storage);
    if (size > 0 && !buffer_extend(storage, size))
        return error_no_memory(err);
    for (size_t done = 0; done < size;) {
        ssize_t len = pread(index->fd, storage->data + done, size - done, (off_t)(index->start + offset + done));
        if (len == 0)
            return error_set(err, ALDER_IO, "the archive shrank while it was being read");
        if (len < 0 && errno != EINTR)
            return error_system(err, errno, "cannot read the archive");
        done += len > 0 ? (size_t)len : 0;
    }
    return ALDER_OK;
}

enum alder_status archive_index_read(const struct archive_index *index, struct block_place place,
                                     struct buffer *storage, struct slice *out, struct alder_error *err)
{
    TRY(read_bytes(index, place.offset, place.size, storage, err));
    struct slice rest = buffer_view(storage);
    struct car_block block;
    TRY(car_take_block(&rest, &block, err));
    *out = block.data;
    return ALDER_OK;
}

enum alder_status archive_index_read_run(const struct archive_index *index, const struct indexed_seal *seal,
                                         struct buffer *storage, struct slice *out, struct alder_error *err)
{
    TRY(read_bytes(index, seal->place.offset + seal->place.size, seal->run_size, storage, err));
    *out = buffer_view(storage);
    return ALDER_OK;
}

static enum alder_status index_run(struct archive_index *index, const struct indexed_seal *seal, struct buffer *storage,
                                   struct alder_error *err)
{
    struct slice run;
    TRY(archive_index_read_run(index, seal, storage, &run, err));
    for (uint64_t offset = seal->place.offset + seal->place.size; run.len > 0;) {
        struct car_block block;
        struct block_place other;
        TRY(car_take_block(&run, &block, err));
        enum alder_status status = archive_index_find(index, &block.cid, &other, err);
        if (status == ALDER_END)
            status = archive_index_mark(index, &block.cid,
                                        (struct block_place){.offset = offset, .size = (uint32_t)block.size},
                                        BLOCK_USED, err);
        TRY(status);
        offset += block.size;
    }
    return ALDER_OK;
}

static enum alder_status index_runs(struct archive_index *index, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct indexed_seal seal = {0};
    enum alder_status status = index->runs_indexed ? ALDER_END : ALDER_OK;
    index->runs_indexed = true;
    while (status == ALDER_OK && (status = archive_index_next_seal(index, &seal, err)) == ALDER_OK)
        status = index_run(index, &seal, &storage, err);
    return end_is_ok(status);
}

enum alder_status archive_index_search(struct archive_index *index, const struct cid *cid, struct block_place *out,
                                       struct alder_error *err)
{
    enum alder_status status = archive_index_find(index, cid, out, err);
    if (status != ALDER_END || index->runs_indexed)
        return status;
    TRY(index_runs(index, err));
    return archive_index_find(index, cid, out, err);
}

enum alder_status archive_index_check_all_used(struct archive_index *index, struct alder_error *err)
{
    if (index->unused > 0) /* They may be second copies of events in runs. */
        TRY(index_runs(index, err));
    if (index->unused == 0)
        return ALDER_OK;
    struct block_key key = {.tag = TAG_BLOCK};
    struct block_place place;
    do
        TRY(scratch_next(index->table, (uint8_t *)&key, sizeof key, &place, sizeof place, err));
    while (place.use != BLOCK_UNUSED);
    return error_set(err, ALDER_MALFORMED, "block %s at byte %" PRIu64 " belongs to no seal of the archive",
                     cid_format(&key.cid).text, place.offset);
}
