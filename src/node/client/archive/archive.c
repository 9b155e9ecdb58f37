#include "node/client/archive/archive.h"

#include <inttypes.h>
#include <stdlib.h>

#include "event/bundle.h"
#include "node/client/archive/kept_block.h"
#include "topic/rules/descriptor.h"

enum { WITNESS_BYTES_MAX = DESCRIPTOR_SIZE_MAX + (SEAL_AFTER_MAX + 1) * SEAL_SIZE_MAX };
enum { EXPANSION_MAX = 4, EXPANSION_FREE_BYTES = 64 << 20 };

enum alder_status archive_check_roots(struct archive *archive, struct slice roots, struct alder_error *err)
{
    for (size_t at = 0; at < roots.len; at += CID_SIZE) {
        struct cid root;
        struct block_place place;
        memcpy(root.bytes, roots.data + at, CID_SIZE);
        enum alder_status status = archive_index_search(&archive->index, &root, &place, err);
        if (status == ALDER_END)
            return error_set(err, ALDER_MALFORMED, "the archive is cut short: it lacks its root, block %s",
                             cid_format(&root).text);
        TRY(status);
    }
    return ALDER_OK;
}

/* ALDER_END if the block is absent. */
static enum alder_status read_block(struct archive *archive, const struct cid *cid, struct buffer *storage,
                                    struct slice *out, struct alder_error *err)
{
    struct block_place place;
    TRY(archive_index_find(&archive->index, cid, &place, err));
    return archive_index_read(&archive->index, place, storage, out, err);
}

struct topic_id_object {
    struct slice author, name;
};

enum alder_status archive_read_topic(struct archive *archive, struct alder_error *err)
{
    static const struct schema_field fields[] = {
        FIELD(struct topic_id_object, name, "name", FIELD_TEXT),
        FIELD(struct topic_id_object, author, "author", FIELD_BYTES),
    };
    static const struct schema schema = SCHEMA(fields);
    const struct cid *id = &archive->index.topic;
    if (cid_is_none(id))
        return error_set(err, ALDER_MALFORMED, "the archive has no blocks");
    struct slice block;
    enum alder_status status = read_block(archive, id, &archive->block_bytes, &block, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_MALFORMED, "block %s is missing, which names the topic", cid_format(id).text);
    TRY(status);
    struct topic_id_object object;
    struct peer_id owner = {0};
    bool decodes = schema_decode(&object, &schema, block, NULL) == ALDER_OK;
    if (decodes && object.author.len == PEER_ID_SIZE)
        memcpy(owner.bytes, object.author.data, PEER_ID_SIZE);
    archive->has_topic = decodes && topic_ref_decode(&archive->topic, &owner, object.name, NULL) == ALDER_OK &&
                         cid_equal(&archive->topic.id, id);
    if (!archive->has_topic)
        return error_set(err, ALDER_MALFORMED, "block %s names no topic, so this is not an archive of alder's",
                         cid_format(id).text);
    return ALDER_OK;
}

static enum alder_status read_seal(struct archive *archive, struct block_place place, struct buffer *storage,
                                   struct seal *out, struct alder_error *err)
{
    struct slice encoded;
    TRY(archive_index_read(&archive->index, place, storage, &encoded, err));
    return seal_decode(out, encoded, err);
}

/* Empty if it is absent, or derives from the topic's name and so never travels. */
static enum alder_status read_descriptor(struct archive *archive, const struct cid *cid, struct slice *out,
                                         struct alder_error *err)
{
    enum alder_status status = read_block(archive, cid, &archive->descriptor_bytes, out, err);
    if (status != ALDER_OK || peer_id_is_none(&archive->topic.owner) || out->len > DESCRIPTOR_SIZE_MAX)
        *out = (struct slice){0};
    return end_is_ok(status);
}

enum alder_status archive_count_copy(struct archive *archive, size_t bytes, const char *what, struct alder_error *err)
{
    archive->copied_bytes += bytes;
    if (archive->copied_bytes <= EXPANSION_MAX * archive->index.size + EXPANSION_FREE_BYTES)
        return ALDER_OK;
    return error_set(err, ALDER_LIMIT, "the archive's %s so often that they come to over %d times its size", what,
                     EXPANSION_MAX);
}

/* ---- Ancestors ---- */

struct ancestry {
    bool lacks_parent;
    bool inherits; /* A parent names the seal's own descriptor. */
    size_t witness_count;
    struct cid carried[SEAL_AFTER_MAX + 1];
};

static bool is_carried(const struct ancestry *ancestry, const struct cid *descriptor)
{
    for (size_t i = 0; i < ancestry->witness_count; i++)
        if (cid_equal(&ancestry->carried[i], descriptor))
            return true;
    return false;
}

static enum alder_status add_witness(struct archive *archive, struct ancestry *ancestry, const struct seal *witness,
                                     struct alder_error *err)
{
    struct slice descriptor = {0};
    if (!is_carried(ancestry, &witness->descriptor))
        TRY(read_descriptor(archive, &witness->descriptor, &descriptor, err));
    if (archive->witnesses.len + witness->encoded.len + descriptor.len > WITNESS_BYTES_MAX)
        return ALDER_OK;
    bundle_write(&archive->witnesses, witness->encoded, descriptor, (struct dag_list){0});
    ancestry->carried[ancestry->witness_count++] = witness->descriptor;
    return ALDER_OK;
}

static enum alder_status find_newest_rules(struct archive *archive, struct alder_error *err)
{
    struct indexed_seal indexed = {0};
    uint64_t greatest = 0;
    enum alder_status status;
    archive->newest_rules = archive->last.indexed;
    while ((status = archive_index_next_seal(&archive->index, &indexed, err)) == ALDER_OK) {
        struct seal seal;
        struct slice encoded;
        struct descriptor *named;
        TRY(read_seal(archive, indexed.place, &archive->block_bytes, &seal, err));
        struct block_place place = {0};
        TRY(end_is_ok(archive_index_find(&archive->index, &seal.descriptor, &place, err)));
        if (place.size == 0 || place.use > BLOCK_USED)
            continue;
        TRY(archive_index_mark(&archive->index, &seal.descriptor, place, BLOCK_VERSION_READ, err));
        TRY(read_descriptor(archive, &seal.descriptor, &encoded, err));
        if (descriptor_decode(&named, encoded, NULL) != ALDER_OK)
            continue;
        if (named->rank >= greatest) {
            greatest = named->rank;
            archive->newest_rules = indexed;
        }
        descriptor_release(named);
    }
    return end_is_ok(status);
}

/* Witnesses count only where the rules retain, and they may have begun to after the window's start. */
static enum alder_status show_newest_rules(struct archive *archive, struct ancestry *ancestry, struct alder_error *err)
{
    struct seal seal;
    if (archive->newest_rules.place.size == 0)
        TRY(find_newest_rules(archive, err));
    TRY(read_seal(archive, archive->newest_rules.place, &archive->block_bytes, &seal, err));
    return is_carried(ancestry, &seal.descriptor) ? ALDER_OK : add_witness(archive, ancestry, &seal, err);
}

static enum alder_status meet_parent(struct archive *archive, const struct seal *seal, const struct cid *cid,
                                     struct ancestry *ancestry, struct alder_error *err)
{
    if (cid_equal(cid, &archive->last.indexed.key.cid) && !archive->last.may_be_witness) {
        ancestry->inherits |= cid_equal(&archive->last_descriptor, &seal->descriptor);
        return ALDER_OK;
    }
    struct block_place place;
    struct seal parent;
    enum alder_status status = archive_index_find(&archive->index, cid, &place, err);
    if (status != ALDER_OK || place.use < BLOCK_SEAL) {
        ancestry->lacks_parent = true;
        return end_is_ok(status);
    }
    TRY(read_seal(archive, place, &archive->block_bytes, &parent, err));
    ancestry->inherits |= cid_equal(&parent.descriptor, &seal->descriptor);
    if (place.use == BLOCK_SEAL)
        return ALDER_OK;
    TRY(archive_index_mark(&archive->index, cid, place, BLOCK_WITNESS_USED, err));
    return add_witness(archive, ancestry, &parent, err);
}

static enum alder_status meet_parents(struct archive *archive, const struct seal *seal, struct ancestry *out,
                                      struct alder_error *err)
{
    out->lacks_parent = out->inherits = false;
    out->witness_count = 0;
    buffer_clear(&archive->witnesses);
    for (size_t i = 0; i < seal->after.count; i++) {
        struct cid parent = dag_link_at(seal->after, i);
        TRY(meet_parent(archive, seal, &parent, out, err));
    }
    if (out->witness_count > 0)
        TRY(show_newest_rules(archive, out, err));
    return buffer_status(&archive->witnesses, err);
}

/* ---- Events ---- */

static enum alder_status add_body(struct archive *archive, const struct indexed_seal *seal, struct slice body,
                                  struct alder_error *err)
{
    if (archive->bodies.len + body.len > EVENT_SIZE_MAX)
        return error_set(err, ALDER_MALFORMED, "seal %s at byte %" PRIu64 " has more in its events than any may",
                         cid_format(&seal->key.cid).text, seal->place.offset);
    TRY(archive_count_copy(archive, body.len, "seals list the same events", err));
    dag_write_bytes(&archive->bodies, body);
    return buffer_status(&archive->bodies, err);
}

/* Gathers all of a seal's events, each itself or as a tombstone, or none; *count is of the former.
 * Those of a seal that lacks ancestors are not searched for at length. */
static enum alder_status gather_bodies(struct archive *archive, const struct indexed_seal *indexed,
                                       const struct seal *seal, bool searches, size_t *count, size_t *tombstones,
                                       struct alder_error *err)
{
    struct slice run, body;
    buffer_clear(&archive->bodies);
    TRY(archive_index_read_run(&archive->index, indexed, &archive->block_bytes, &run, err));
    for (*count = 0; *count < indexed->run_count; ++*count) {
        struct car_block block;
        TRY(car_take_block(&run, &block, err));
        TRY(add_body(archive, indexed, block.data, err));
    }
    struct cid missing = {0};
    for (size_t i = *count; i < seal->events.count; i++) {
        struct cid cid = dag_link_at(seal->events, i);
        struct block_place place;
        enum alder_status status =
            (searches ? archive_index_search : archive_index_find)(&archive->index, &cid, &place, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK) {
            TRY(archive_index_read(&archive->index, place, &archive->block_bytes, &body, err));
            TRY(add_body(archive, indexed, body, err));
            ++*count;
            continue;
        }
        struct listed_event event = seal_listed_event(seal, i);
        status = archive_index_find_deletion(&archive->index, &event, &archive->topic.owner, &archive->bodies, err);
        TRY(end_is_ok(status));
        *tombstones += status == ALDER_OK;
        if (status == ALDER_END && cid_is_none(&missing))
            missing = cid;
    }
    if (cid_is_none(&missing))
        return ALDER_OK;
    if (*count == 0 && !archive->is_partial) {
        buffer_clear(&archive->bodies);
        *tombstones = 0;
        return ALDER_OK;
    }
    return error_set(err, ALDER_MALFORMED, "block %s is missing, an event of the seal at byte %" PRIu64,
                     cid_format(&missing).text, indexed->place.offset);
}

static enum alder_status write_parcel(struct archive *archive, const struct seal *seal, const struct ancestry *ancestry,
                                      size_t body_count, struct alder_error *err)
{
    struct slice descriptor = {0};
    if (!ancestry->inherits)
        TRY(read_descriptor(archive, &seal->descriptor, &descriptor, err));
    buffer_clear(&archive->bundle);
    bundle_write(&archive->bundle, seal->encoded, descriptor,
                 (struct dag_list){body_count, buffer_view(&archive->bodies)});
    TRY(buffer_status(&archive->bundle, err));
    struct control_parcel parcel = {buffer_view(&archive->bundle),
                                    {ancestry->witness_count, buffer_view(&archive->witnesses)}};
    schema_write(&archive->parcels, &control_parcel_schema, &parcel);
    return buffer_status(&archive->parcels, err);
}

enum alder_status archive_pack_next(struct archive *archive, struct alder_error *err)
{
    struct archived_seal next = {.indexed = archive->last.indexed};
    struct seal seal;
    struct ancestry ancestry;
    size_t events, tombstones = 0;
    TRY(archive_index_next_seal(&archive->index, &next.indexed, err));
    TRY(read_seal(archive, next.indexed.place, &archive->seal_bytes, &seal, err));
    TRY(meet_parents(archive, &seal, &ancestry, err));
    TRY(gather_bodies(archive, &next.indexed, &seal, !ancestry.lacks_parent, &events, &tombstones, err));
    next.events = (uint32_t)events;
    next.may_be_witness =
        events == 0 && (ancestry.lacks_parent || (seal.events.count > tombstones && seal.ttl_ms == 0));
    if (next.may_be_witness)
        TRY(archive_index_mark(&archive->index, &next.indexed.key.cid, next.indexed.place, BLOCK_WITNESS, err));
    TRY(write_parcel(archive, &seal, &ancestry, events + tombstones, err));
    struct archived_seal *slot = ARRAY_PUSH(&archive->seals);
    if (!slot) {
        archive->parcels.failed = true;
        return error_no_memory(err);
    }
    *slot = archive->last = next;
    archive->last_descriptor = seal.descriptor;
    return ALDER_OK;
}

/* ---- Kept writes ---- */

/* *carried is the descriptor that the parcel before carries. */
static enum alder_status add_kept(struct archive *archive, struct cid *carried, struct alder_error *err)
{
    struct slice encoded, descriptor = {0};
    struct kept_block block;
    struct seal seal;
    TRY(archive_index_read(&archive->index, archive->last_kept, &archive->seal_bytes, &encoded, err));
    if (!kept_block_read(&block, encoded) || seal_decode(&seal, block.seal, NULL) != ALDER_OK)
        return error_set(err, ALDER_MALFORMED, "the kept writes at byte %" PRIu64 " have no seal",
                         archive->last_kept.offset);
    if (!cid_equal(carried, &seal.descriptor))
        TRY(read_descriptor(archive, &seal.descriptor, &descriptor, err));
    *carried = seal.descriptor;
    buffer_clear(&archive->bundle);
    bundle_write(&archive->bundle, block.seal, descriptor, (struct dag_list){0});
    TRY(buffer_status(&archive->bundle, err));
    kept_parcel_append(&archive->parcels, &(struct kept_parcel){buffer_view(&archive->bundle), block.writes});
    return buffer_status(&archive->parcels, err);
}

enum alder_status archive_pack_kept(struct archive *archive, struct dag_list *out, struct alder_error *err)
{
    struct cid carried = {{0}};
    buffer_clear(&archive->parcels);
    for (*out = (struct dag_list){0}; out->count < KEPT_PARCELS_MAX && archive->parcels.len <= KEPT_PARCELS_BYTES;
         out->count++) {
        struct block_place next = archive->last_kept;
        enum alder_status status = archive_index_next_kept(&archive->index, &next, err);
        if (status != ALDER_OK)
            return status == ALDER_END && out->count > 0 ? ALDER_OK : status;
        archive->last_kept = next;
        TRY(add_kept(archive, &carried, err));
        out->items = buffer_view(&archive->parcels);
    }
    return ALDER_OK;
}

void archive_free(struct archive *archive)
{
    struct buffer *const buffers[] = {
        &archive->parcels, &archive->seal_bytes, &archive->block_bytes, &archive->descriptor_bytes,
        &archive->bodies,  &archive->witnesses,  &archive->bundle};
    for (size_t i = 0; i < sizeof buffers / sizeof buffers[0]; i++)
        buffer_free(buffers[i]);
    free(archive->seals.items);
    archive_index_free(&archive->index);
}
