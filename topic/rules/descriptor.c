#include "topic/rules/descriptor.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "event/cipher.h"
#include "event/schema.h"
#include "topic/rules/features.h"

/* A two-byte head, then the key. */
enum { PEER_ITEM_SIZE = 2 + PEER_ID_SIZE };

static int compare_with_item(const void *peer, const void *item)
{
    return memcmp(peer, (const uint8_t *)item + PEER_ITEM_SIZE - PEER_ID_SIZE, PEER_ID_SIZE);
}

struct peer_id peer_list_at(struct dag_list peers, size_t index)
{
    assert(index < peers.count && peers.items.len == peers.count * PEER_ITEM_SIZE);
    struct peer_id peer;
    memcpy(peer.bytes, peers.items.data + (index + 1) * PEER_ITEM_SIZE - PEER_ID_SIZE, PEER_ID_SIZE);
    return peer;
}

bool peer_list_find(struct dag_list peers, const struct peer_id *peer, size_t *index)
{
    if (peers.count == 0)
        return false;
    const uint8_t *item = bsearch(peer, peers.items.data, peers.count, PEER_ITEM_SIZE, compare_with_item);
    if (item != NULL && index != NULL)
        *index = (size_t)(item - peers.items.data) / PEER_ITEM_SIZE;
    return item != NULL;
}

bool peer_list_covers(struct dag_list peers, struct dag_list others)
{
    for (size_t i = 0; i < others.count; i++) {
        struct peer_id other = peer_list_at(others, i);
        if (!peer_list_has(peers, &other))
            return false;
    }
    return true;
}

static enum alder_status check_peers(const char *field, struct dag_list peers, struct alder_error *err)
{
    if (peers.count > PEER_LIST_MAX)
        return error_set(err, ALDER_LIMIT, "%s: %zu peers is over the limit of %d", field, peers.count, PEER_LIST_MAX);
    struct dag_reader reader = dag_reader_of(peers.items, err);
    struct peer_id previous = {{0}}, peer;
    for (size_t i = 0; i < peers.count; i++) {
        dag_read_fixed(&reader, &peer, sizeof peer);
        if (peer_id_compare(&previous, &peer) >= 0)
            dag_fail(&reader, "the peers are not in ascending order, or one is repeated or zero");
        previous = peer;
    }
    return reader.status == ALDER_OK ? ALDER_OK : error_wrap(err, reader.status, "%s", field);
}

static enum alder_status read_access(struct descriptor *out, const struct descriptor_form *form,
                                     struct alder_error *err)
{
    TRY(check_peers("allowedPublishers", form->publishers.peers, err));
    TRY(check_peers("requestToPublish", form->requesters.peers, err));
    if (form->publishers.enabled && form->publishers.peers.count == 0)
        return error_set(err, ALDER_MALFORMED, "allowedPublishers is enabled, but has no peers");
    out->publishers.access = ACCESS_ANYONE;
    if (form->publishers.enabled)
        out->publishers = (struct access_rule){ACCESS_LISTED, form->publishers.peers};
    out->requesters.access = form->requesters.enabled ? ACCESS_ANYONE : ACCESS_NOBODY;
    if (form->requesters.enabled && form->requesters.peers.count > 0)
        out->requesters = (struct access_rule){ACCESS_LISTED, form->requesters.peers};
    return ALDER_OK;
}

static enum alder_status read_subtopics(struct dag_list *out, struct slice map, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(map, err);
    out->count = dag_read_map(&reader);
    out->items = reader.rest;
    if (out->count > SUBTOPICS_MAX)
        return error_set(err, ALDER_LIMIT, "%zu sub-topics is over the limit of %d", out->count, SUBTOPICS_MAX);
    for (size_t i = 0; i < out->count && reader.status == ALDER_OK; i++) {
        struct topic_name name;
        reader.status = name_decode(&name, dag_read_text(&reader), err);
        dag_read_link(&reader);
    }
    return reader.status == ALDER_OK ? ALDER_OK : error_wrap(err, reader.status, "#");
}

bool subtopic_next(struct dag_list *rest, struct subtopic *out)
{
    if (rest->count == 0)
        return false;
    struct dag_reader reader = dag_reader_of(rest->items, NULL);
    struct slice name = dag_read_text(&reader);
    assert(name.len > 0 && name.len <= NAME_SIZE_MAX);
    *out = (struct subtopic){.descriptor = dag_read_link(&reader)};
    memcpy(out->name.text, name.data, name.len);
    *rest = (struct dag_list){rest->count - 1, reader.rest};
    return true;
}

static enum alder_status read_settings(struct descriptor *out, const struct descriptor_form *form,
                                       struct alder_error *err)
{
    if (!slice_equal(form->protocol_version, slice_from_text(DESCRIPTOR_PROTOCOL_VERSION)))
        return error_set(err, ALDER_UNSUPPORTED, "protocolVersion is \"%.*s\", and this release knows only \"%s\"",
                         TEXT_QUOTE(form->protocol_version), DESCRIPTOR_PROTOCOL_VERSION);
    if (!timestamp_is_canonical(form->created))
        return error_set(err, ALDER_MALFORMED, "created is not of the form 2026-12-25T08:00:00.000Z");
    out->linking = slice_equal(form->linking, form_linking_name(LINKING_CUSTOM)) ? LINKING_CUSTOM : LINKING_LAST_SEEN;
    if (!slice_equal(form->linking, form_linking_name(out->linking)))
        return error_set(err, ALDER_MALFORMED, "eventLinking is neither LAST_SEEN nor CUSTOM");
    if (form->version > OBJECT_NUMBER_MAX || form->retain.size_bytes > OBJECT_NUMBER_MAX ||
        form->retain.age_ms > OBJECT_NUMBER_MAX)
        return error_set(err, ALDER_LIMIT, "version or retain is over the limit of 2^53 - 1");
    memcpy(out->created.text, form->created.data, TIMESTAMP_LEN);
    out->parent = form->parent;
    out->version = form->version;
    out->rank = min_u64(form->version, UINT32_MAX);
    out->ephemeral = form->ephemeral;
    out->retain = form->retain;
    out->readers = form->readers;
    return ALDER_OK;
}

static enum alder_status check_derived(const struct descriptor *descriptor, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer derived = {0};
    TRY(form_write_derived(&derived, descriptor->name.text, err));
    if (!slice_equal(buffer_view(&derived), descriptor->encoded))
        return error_set(err, ALDER_MALFORMED, "it has no author, but is not the one that its name derives");
    return ALDER_OK;
}

static enum alder_status check_readers(const struct descriptor *descriptor, struct alder_error *err)
{
    const struct readers *readers = &descriptor->readers;
    TRY(check_peers("readers", readers->peers, err));
    bool has_keys = readers->key_id.len + readers->wrapped_keys.count + readers->earlier_keys.len > 0;
    if (!has_keys && readers->peers.count + readers->history.len + readers->back.count == 0 &&
        cid_is_none(&readers->under) && cid_is_none(&readers->since))
        return ALDER_OK;
    if (!peer_list_has(readers->peers, &descriptor->owner))
        return error_set(err, ALDER_MALFORMED, "readers: the author is not among them");
    if (readers->history.len > 0 && !slice_equal(readers->history, slice_from_text(HISTORY_JOINED)))
        return error_set(err, ALDER_MALFORMED, "readers: history is not \"" HISTORY_JOINED "\"");
    if (!has_keys)
        return ALDER_OK;

    struct dag_reader reader = dag_reader_of(readers->wrapped_keys.items, NULL);
    bool sized = readers->key_id.len == KEY_ID_SIZE && readers->wrapped_keys.count == readers->peers.count;
    for (size_t i = 0; i < readers->wrapped_keys.count && sized; i++)
        sized = dag_read_bytes(&reader).len == CIPHER_WRAPPED_SIZE;
    size_t earlier = readers->earlier_keys.len;
    if (!sized ||
        (earlier > 0 && (earlier <= CIPHER_OVERHEAD || (earlier - CIPHER_OVERHEAD) % CIPHER_SECRET_SIZE != 0)))
        return error_set(err, ALDER_MALFORMED, "readers: key, wrapped or earlier has the wrong size");
    return ALDER_OK;
}

static enum alder_status check_reserved(const struct descriptor *descriptor, struct alder_error *err)
{
    TRY(name_check_owner(descriptor->name.text, &descriptor->owner, err));
    if (descriptor->kind == NAME_GROUP && !descriptor_is_private(descriptor))
        return error_set(err, ALDER_REJECTED, "a chat group must be private");
    if (descriptor->kind != NAME_GROUP_TYPING)
        return ALDER_OK;
    struct topic_name group;
    if (name_conversation_of(&group, descriptor->name.text) && descriptor->ephemeral) {
        struct cid id = topic_id_of(&descriptor->owner, group.text);
        if (cid_equal(&descriptor->readers.under, &id))
            return ALDER_OK;
    }
    return error_set(err, ALDER_REJECTED,
                     "typing.ID is reserved for an ephemeral sub-topic of the owner's chat.group.ID");
}

static enum alder_status read_owned(struct descriptor *out, const struct descriptor_form *form, struct alder_error *err)
{
    if (form->author.len != PEER_ID_SIZE || form->signature.len != SIGNATURE_SIZE)
        return error_set(err, ALDER_MALFORMED, "author and signature are %zu and %zu bytes, expected %d and %d",
                         form->author.len, form->signature.len, PEER_ID_SIZE, SIGNATURE_SIZE);
    memcpy(out->owner.bytes, form->author.data, PEER_ID_SIZE);
    memcpy(out->signature, form->signature.data, SIGNATURE_SIZE);
    if (peer_id_is_none(&out->owner))
        return error_set(err, ALDER_MALFORMED, "author is zero");
    if (out->version == 0 || (out->version == 1) != cid_is_none(&out->parent))
        return error_set(err, ALDER_MALFORMED,
                         "version is %" PRIu64 ", but versions start at 1, and only that one has no parent",
                         out->version);
    TRY(check_readers(out, err));
    return check_reserved(out, err);
}

static enum alder_status read_fields(struct descriptor *out, struct alder_error *err)
{
    struct descriptor_form form;
    struct slice feature;
    if (features_find_unknown(&feature, out->encoded))
        return error_set(err, ALDER_UNSUPPORTED, "it uses \"%.*s\", which this release does not know",
                         TEXT_QUOTE(feature));
    TRY(schema_decode(&form, &descriptor_schema, out->encoded, err));
    TRY(read_settings(out, &form, err));
    TRY(name_decode(&out->name, form.name, err));
    out->kind = name_split(out->name.text).kind;
    TRY(read_access(out, &form, err));
    TRY(read_subtopics(&out->subtopics, form.subtopics, err));
    TRY(form.author.len == 0 ? check_derived(out, err) : read_owned(out, &form, err));
    out->cid = cid_of(out->encoded);
    out->topic = topic_id_of(&out->owner, out->name.text);
    return ALDER_OK;
}

enum alder_status descriptor_decode(struct descriptor **out, struct slice encoded, struct alder_error *err)
{
    *out = NULL;
    if (encoded.len > DESCRIPTOR_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "topic descriptor: %zu bytes is over the limit of %d", encoded.len,
                         DESCRIPTOR_SIZE_MAX);
    struct descriptor *descriptor = malloc(sizeof *descriptor + encoded.len);
    if (descriptor == NULL)
        return error_no_memory(err);
    uint8_t *copy = (uint8_t *)(descriptor + 1);
    if (encoded.len > 0)
        memcpy(copy, encoded.data, encoded.len);
    *descriptor = (struct descriptor){.encoded = {copy, encoded.len}, .holders = 1};
    enum alder_status status = read_fields(descriptor, err);
    if (status != ALDER_OK) {
        free(descriptor);
        return error_wrap(err, status, "topic descriptor");
    }
    *out = descriptor;
    return ALDER_OK;
}

enum alder_status descriptor_derive(struct descriptor **out, const char *name, struct alder_error *err)
{
    *out = NULL;
    SCOPED(buffer_free) struct buffer derived = {0};
    TRY(form_write_derived(&derived, name, err));
    return descriptor_decode(out, buffer_view(&derived), err);
}

struct descriptor *descriptor_hold(struct descriptor *descriptor)
{
    descriptor->holders++;
    return descriptor;
}

void descriptor_release(struct descriptor *descriptor)
{
    if (descriptor != NULL && --descriptor->holders == 0)
        free(descriptor);
}

enum alder_status descriptor_verify(struct descriptor **descriptor, const struct verifier *verifier,
                                    struct alder_error *err)
{
    if (descriptor_is_derived(*descriptor))
        return ALDER_OK;
    struct signature_batch batch = {0};
    signature_batch_add_object(&batch, DESCRIPTOR_PREFIX, (*descriptor)->encoded, &(*descriptor)->owner,
                               (*descriptor)->signature);
    enum alder_status status = signature_batch_require(&batch, verifier, err);
    if (status != ALDER_OK) {
        descriptor_release(*descriptor);
        *descriptor = NULL;
    }
    return status;
}

enum alder_status descriptor_decode_verified(struct descriptor **out, struct slice encoded,
                                             const struct verifier *verifier, struct alder_error *err)
{
    TRY(descriptor_decode(out, encoded, err));
    enum alder_status status = descriptor_verify(out, verifier, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "topic descriptor");
}

bool readers_keep_era(const struct readers *readers, const struct readers *parent)
{
    return parent->peers.count > 0 && peer_list_covers(readers->peers, parent->peers) &&
           slice_equal(readers->back.items, parent->back.items) &&
           (readers->history.len == 0 || readers->peers.count == parent->peers.count);
}

enum alder_status descriptor_check_succession(const struct descriptor *descriptor, const struct descriptor *parent,
                                              struct alder_error *err)
{
    if (parent == NULL)
        return descriptor->version == 1 ? ALDER_OK
                                        : error_set(err, ALDER_REJECTED, "the descriptor is not a first version");
    if (!cid_equal(&descriptor->parent, &parent->cid) || !cid_equal(&descriptor->topic, &parent->topic) ||
        descriptor->version != parent->version + 1)
        return error_set(err, ALDER_REJECTED, "the descriptor is not the next version of %s",
                         cid_format(&parent->cid).text);
    if (descriptor->ephemeral != parent->ephemeral)
        return error_set(err, ALDER_REJECTED, "whether a topic is ephemeral is fixed when it is created");
    if (descriptor_is_private(parent) && !descriptor_is_private(descriptor))
        return error_set(err, ALDER_REJECTED, "a private topic cannot become public");
    const struct cid *since = &descriptor->readers.since;
    if (!cid_is_none(since) &&
        !(cid_equal(since, descriptor_era(parent)) && readers_keep_era(&descriptor->readers, &parent->readers)))
        return error_set(err, ALDER_REJECTED, "the descriptor keeps an era that its readers do not allow");
    return ALDER_OK;
}

int descriptor_compare(const struct descriptor *a, const struct descriptor *b)
{
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return cid_compare(&a->cid, &b->cid);
}
