#include "topic/rules/descriptor.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "event/cipher.h"
#include "event/schema.h"
#include "topic/rules/features.h"

static enum alder_status read_access(struct descriptor *out, const struct descriptor_form *form,
                                     struct alder_error *err)
{
    TRY(peer_list_check("allowedPublishers", form->publishers.peers, err));
    TRY(peer_list_check("requestToPublish", form->requesters.peers, err));
    if (form->publishers.enabled && form->publishers.peers.count == 0)
        return error_set(err, ALDER_MALFORMED, "allowedPublishers is enabled, but has no peers");
    out->publishers.access = form_publishing(form);
    out->requesters.access = form_requesting(form);
    if (out->publishers.access == ACCESS_LISTED)
        out->publishers.peers = form->publishers.peers;
    if (out->requesters.access == ACCESS_LISTED)
        out->requesters.peers = form->requesters.peers;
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
    TRY(peer_list_check("readers", readers->peers, err));
    bool has_keys = readers->key_id.len + readers->wrapped_keys.count + readers->earlier_keys.len > 0;
    if (!has_keys && readers->peers.count + readers->follows.len + readers->history.len + readers->back.count == 0 &&
        cid_is_none(&readers->under) && cid_is_none(&readers->since))
        return ALDER_OK;
    if (!peer_list_has(readers->peers, &descriptor->owner))
        return error_set(err, ALDER_MALFORMED, "readers: the author is not among them");
    if (readers->history.len > 0 && !slice_equal(readers->history, slice_from_text(HISTORY_JOINED)))
        return error_set(err, ALDER_MALFORMED, "readers: history is not \"" HISTORY_JOINED "\"");
    if (readers->follows.len != 0 && readers->follows.len != FOLLOWS_SIZE)
        return error_set(err, ALDER_MALFORMED, "readers: follows has the wrong size");
    if (!peer_list_covers(readers->peers, descriptor->admins))
        return error_set(err, ALDER_MALFORMED, "readers: an admin is not among them");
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

static enum alder_status read_admins(struct descriptor *out, const struct descriptor_form *form,
                                     struct alder_error *err)
{
    if (form->admins.count > ADMINS_MAX)
        return error_set(err, ALDER_LIMIT, "%zu admins is over the limit of %d", form->admins.count, ADMINS_MAX);
    TRY(peer_list_check("admins", form->admins, err));
    TRY(charter_check_form(form, err));
    if (peer_list_has(form->admins, &out->owner))
        return error_set(err, ALDER_MALFORMED, "admins: the author is among them");
    if (!peer_id_is_none(&form->signer) && !peer_list_has(form->admins, &form->signer))
        return error_set(err, ALDER_MALFORMED, "its signer is not among its admins");
    out->admins = form->admins;
    out->signer = peer_id_is_none(&form->signer) ? out->owner : form->signer;
    out->device = signature_device_of(out->encoded);
    out->charter_device = form->charter.certificate.device;
    return ALDER_OK;
}

static enum alder_status read_rank(struct descriptor *out, const struct descriptor_form *form, struct alder_error *err)
{
    if (form->term > TERM_MAX || form->merges.count > MERGES_MAX)
        return error_set(err, ALDER_LIMIT, "the limits are a term of %d and %d merged versions", TERM_MAX, MERGES_MAX);
    TRY(revoked_check(form->revoked, &out->owner, &out->revoked_of_owner, err));
    if (revoked_has(form->revoked, &out->signer, &out->device) ||
        revoked_has(form->revoked, &out->owner, &out->charter_device))
        return error_set(err, ALDER_REJECTED, "it is signed by a device that it lists as revoked");
    out->term = form->term;
    out->revoked = form->revoked;
    out->merges = form->merges;
    out->rank = rank_of(out->revoked_of_owner, out->term, out->revoked.count - out->revoked_of_owner, out->version);
    return ALDER_OK;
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
    TRY(read_admins(out, form, err));
    TRY(read_rank(out, form, err));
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

struct descriptor_form descriptor_form_of(const struct descriptor *descriptor)
{
    struct descriptor_form form;
    schema_decode(&form, &descriptor_schema, descriptor->encoded, NULL);
    return form;
}

struct appointment descriptor_appointment(const struct descriptor *descriptor, const struct peer_id *peer)
{
    size_t index;
    if (!peer_list_find(descriptor->admins, peer, &index))
        return (struct appointment){0};
    struct descriptor_form form = descriptor_form_of(descriptor);
    return charter_appointment_at(&form, index);
}

static void add_checks(struct signature_batch *batch, const struct descriptor *descriptor)
{
    signature_batch_add_object(batch, DESCRIPTOR_PREFIX, descriptor->encoded, &descriptor->signer,
                               descriptor->signature);
    revoked_add_checks(batch, descriptor->revoked);
    if (descriptor->admins.count > 0) {
        struct descriptor_form form = descriptor_form_of(descriptor);
        charter_add_checks(batch, &form, &descriptor->topic);
    }
}

enum alder_status descriptor_verify(struct descriptor **descriptor, const struct verifier *verifier,
                                    struct alder_error *err)
{
    if (descriptor_is_derived(*descriptor))
        return ALDER_OK;
    struct signature_batch batch = {0};
    add_checks(&batch, *descriptor);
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

static bool same_rule(const struct access_rule *a, const struct access_rule *b)
{
    return a->access == b->access && slice_equal(a->peers.items, b->peers.items);
}

static bool same_readers(const struct readers *a, const struct readers *b)
{
    return slice_equal(a->peers.items, b->peers.items) && cid_equal(&a->under, &b->under) &&
           a->history.len == b->history.len && slice_equal(a->back.items, b->back.items);
}

bool descriptor_has_same_rules(const struct descriptor *a, const struct descriptor *b)
{
    return same_rule(&a->publishers, &b->publishers) && same_rule(&a->requesters, &b->requesters) &&
           same_readers(&a->readers, &b->readers) && slice_equal(a->admins.items, b->admins.items) &&
           a->linking == b->linking && a->retain.size_bytes == b->retain.size_bytes &&
           a->retain.age_ms == b->retain.age_ms && slice_equal(a->subtopics.items, b->subtopics.items);
}

int descriptor_compare(const struct descriptor *a, const struct descriptor *b)
{
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return cid_compare(&a->cid, &b->cid);
}
