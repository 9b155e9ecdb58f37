#include "node/client/archive.h"

#include <inttypes.h>
#include <stdlib.h>

#include "event/bundle.h"

enum { WITNESS_BYTES_MAX = DESCRIPTOR_SIZE_MAX + SEAL_AFTER_MAX * SEAL_SIZE_MAX };

static enum alder_status block_error(const struct cid *cid, uint64_t offset, const char *fault, struct alder_error *err)
{
    return error_set(err, ALDER_MALFORMED, "block %s at byte %" PRIu64 " %s", cid_format(cid).text, offset, fault);
}

struct topic_id_object {
    struct slice author, name;
};

static enum alder_status read_topic(struct archive *archive, const struct car_block *block, struct alder_error *err)
{
    static const struct schema_field fields[] = {
        FIELD(struct topic_id_object, name, "name", FIELD_TEXT),
        FIELD(struct topic_id_object, author, "author", FIELD_BYTES),
    };
    static const struct schema schema = SCHEMA(fields);
    struct topic_id_object object;
    struct peer_id owner = {0};
    bool decodes = schema_decode(&object, &schema, block->data, NULL) == ALDER_OK;
    if (decodes && object.author.len == PEER_ID_SIZE)
        memcpy(owner.bytes, object.author.data, PEER_ID_SIZE);
    archive->has_topic = decodes && topic_ref_decode(&archive->topic, &owner, object.name, NULL) == ALDER_OK &&
                         cid_equal(&archive->topic.id, &block->cid);
    if (!archive->has_topic)
        return block_error(&block->cid, block->offset, "names no topic, so this is not an archive of alder's", err);
    return ALDER_OK;
}

static void forget_bodiless(struct archive *archive, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_free(&archive->bodiless.items[i].bundle);
    if (count > 0)
        ARRAY_REMOVE(&archive->bodiless, 0, count);
}

/* Takes over the bundle. */
static enum alder_status keep_bodiless(struct archive *archive, struct buffer *bundle, struct alder_error *err)
{
    struct bodiless_seal *kept = ARRAY_PUSH(&archive->bodiless);
    if (!kept)
        return error_no_memory(err);
    *kept = (struct bodiless_seal){archive->current.cid, *bundle};
    *bundle = (struct buffer){0};
    size_t bytes = 0, first = archive->bodiless.count;
    while (first > 0 && archive->bodiless.count - first < SEAL_AFTER_MAX &&
           (bytes += archive->bodiless.items[first - 1].bundle.len) <= WITNESS_BYTES_MAX)
        first--;
    forget_bodiless(archive, first);
    return ALDER_OK;
}

static size_t gather_witnesses(struct buffer *out, const struct archive *archive)
{
    size_t count = 0;
    for (size_t i = 0; i < archive->bodiless.count; i++) {
        const struct bodiless_seal *candidate = &archive->bodiless.items[i];
        for (size_t a = 0; a < archive->seal.after.count; a++) {
            struct cid after = dag_link_at(archive->seal.after, a);
            if (cid_equal(&after, &candidate->cid)) {
                buffer_append(out, candidate->bundle.data, candidate->bundle.len);
                count++;
            }
        }
    }
    return count;
}

static enum alder_status pack_parcel(struct archive *archive, struct buffer *bundle, struct buffer *witnesses,
                                     struct alder_error *err)
{
    TRY(buffer_status(&archive->bodies, err));
    bundle_write(bundle, archive->seal.encoded, buffer_view(&archive->seal_descriptor),
                 (struct dag_list){archive->body_count, buffer_view(&archive->bodies)});
    size_t witness_count = gather_witnesses(witnesses, archive);
    TRY(buffer_status(bundle, err));
    TRY(buffer_status(witnesses, err));
    struct control_parcel parcel = {buffer_view(bundle), {witness_count, buffer_view(witnesses)}};
    schema_write(&archive->parcels, &control_parcel_schema, &parcel);
    TRY(buffer_status(&archive->parcels, err));
    struct archived_seal *seal = ARRAY_PUSH(&archive->seals);
    if (!seal)
        return error_no_memory(err);
    *seal = archive->current;
    seal->bodiless = archive->body_count == 0;
    seal->has_witnesses = witness_count > 0;
    if (seal->bodiless)
        return keep_bodiless(archive, bundle, err);
    forget_bodiless(archive, archive->bodiless.count);
    return ALDER_OK;
}

static enum alder_status end_seal(struct archive *archive, struct alder_error *err)
{
    if (archive->seal_bytes.len == 0)
        return ALDER_OK;
    if (archive->body_count > 0 && archive->body_count < archive->seal.events.count) {
        struct cid missing = dag_link_at(archive->seal.events, archive->body_count);
        return error_set(err, ALDER_MALFORMED, "block %s is missing, an event of the seal at byte %" PRIu64,
                         cid_format(&missing).text, archive->current.offset);
    }
    struct buffer bundle = {0}, witnesses = {0};
    enum alder_status status = pack_parcel(archive, &bundle, &witnesses, err);
    buffer_free(&bundle);
    buffer_free(&witnesses);
    buffer_clear(&archive->seal_bytes);
    buffer_clear(&archive->bodies);
    archive->body_count = 0;
    return status;
}

static bool is_next_event(const struct archive *archive, const struct car_block *block)
{
    if (archive->seal_bytes.len == 0 || archive->body_count == archive->seal.events.count)
        return false;
    struct cid next = dag_link_at(archive->seal.events, archive->body_count);
    return cid_equal(&next, &block->cid);
}

static enum alder_status add_event(struct archive *archive, const struct car_block *block, struct alder_error *err)
{
    if (archive->bodies.len + block->data.len > EVENT_SIZE_MAX)
        return block_error(&block->cid, block->offset, "makes its seal larger than any may be", err);
    dag_write_bytes(&archive->bodies, block->data);
    return ++archive->body_count == archive->seal.events.count ? end_seal(archive, err) : ALDER_OK;
}

static enum alder_status refuse_loose(const struct archive *archive, struct alder_error *err)
{
    if (archive->loose.len == 0)
        return ALDER_OK;
    return block_error(&archive->loose_cid, archive->loose_offset, "belongs to no seal where it stands", err);
}

static enum alder_status begin_seal(struct archive *archive, const struct car_block *block, const struct seal *seal,
                                    struct alder_error *err)
{
    if (!cid_equal(&seal->descriptor, &archive->loose_cid))
        TRY(refuse_loose(archive, err));
    buffer_free(&archive->seal_descriptor);
    archive->seal_descriptor = archive->loose;
    archive->loose = (struct buffer){0};
    archive->current = (struct archived_seal){.cid = block->cid, .offset = block->offset};
    buffer_append(&archive->seal_bytes, block->data.data, block->data.len);
    TRY(buffer_status(&archive->seal_bytes, err));
    return seal_decode(&archive->seal, buffer_view(&archive->seal_bytes), err);
}

enum alder_status archive_add(struct archive *archive, const struct car_block *block, struct alder_error *err)
{
    if (cid_is_none(&block->cid))
        return error_set(err, ALDER_MALFORMED, "the block at byte %" PRIu64 " is not an object of alder's",
                         block->offset);
    if (!archive->has_topic)
        return read_topic(archive, block, err);
    if (is_next_event(archive, block))
        return add_event(archive, block, err);
    TRY(end_seal(archive, err));
    struct seal seal;
    if (seal_decode(&seal, block->data, NULL) == ALDER_OK)
        return begin_seal(archive, block, &seal, err);
    TRY(refuse_loose(archive, err));
    if (block->data.len == 0 || block->data.len > DESCRIPTOR_SIZE_MAX)
        return block_error(&block->cid, block->offset, "is no seal or descriptor, nor an event of the last seal", err);
    archive->loose_cid = block->cid;
    archive->loose_offset = block->offset;
    buffer_append(&archive->loose, block->data.data, block->data.len);
    return buffer_status(&archive->loose, err);
}

enum alder_status archive_finish(struct archive *archive, const struct cid *root, struct alder_error *err)
{
    TRY(end_seal(archive, err));
    const struct cid *last = cid_is_none(&archive->current.cid) ? &archive->topic.id : &archive->current.cid;
    if (!archive->has_topic || !cid_equal(last, root))
        return error_set(err, ALDER_MALFORMED, "the archive is cut short: it does not end with its root, block %s",
                         cid_format(root).text);
    return refuse_loose(archive, err);
}

void archive_free(struct archive *archive)
{
    forget_bodiless(archive, archive->bodiless.count);
    free(archive->bodiless.items);
    free(archive->seals.items);
    buffer_free(&archive->parcels);
    buffer_free(&archive->seal_bytes);
    buffer_free(&archive->seal_descriptor);
    buffer_free(&archive->bodies);
    buffer_free(&archive->loose);
}
