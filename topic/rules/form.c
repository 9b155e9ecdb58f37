#include "topic/rules/form.h"

#include "event/schema.h"

static const struct schema_field rule_fields[] = {
    FIELD(struct rule_form, enabled, "enabled", FIELD_BOOL),
    FIELD(struct rule_form, peers, "peers", FIELD_LIST),
};
static const struct schema rule_schema = SCHEMA(rule_fields);

static const struct schema_field readers_fields[] = {
    FIELD(struct readers, peers, "peers", FIELD_LIST),
    FIELD_OPTIONAL(struct readers, key_id, "key", FIELD_BYTES),
    FIELD_OPTIONAL(struct readers, wrapped_keys, "wrapped", FIELD_LIST),
    FIELD_OPTIONAL(struct readers, earlier_keys, "earlier", FIELD_BYTES),
    FIELD_OPTIONAL(struct readers, under, "under", FIELD_LINK),
    FIELD_OPTIONAL(struct readers, follows, "follows", FIELD_BYTES),
    FIELD_OPTIONAL(struct readers, history, "history", FIELD_TEXT),
    FIELD_OPTIONAL(struct readers, since, "since", FIELD_LINK),
    FIELD_OPTIONAL(struct readers, back, "back", FIELD_LINKS),
};
static const struct schema readers_schema = SCHEMA(readers_fields);

static const struct schema_field retain_fields[] = {
    FIELD_OPTIONAL(struct retention, size_bytes, "size", FIELD_UINT),
    FIELD_OPTIONAL(struct retention, age_ms, "age", FIELD_UINT),
};
const struct schema retain_schema = SCHEMA(retain_fields);

static const struct schema_field charter_fields[] = {
    FIELD_OPTIONAL(struct charter, certificate, "device", FIELD_FIXED),
    FIELD(struct charter, signature, "signature", FIELD_FIXED),
};
static const struct schema charter_schema = SCHEMA(charter_fields);

static const struct schema_field metadata_fields[] = {
    FIELD(struct descriptor_form, created, "created", FIELD_TEXT),
    FIELD(struct descriptor_form, protocol_version, "protocolVersion", FIELD_TEXT),
    FIELD(struct descriptor_form, version, "version", FIELD_UINT),
    FIELD_STRUCT(struct descriptor_form, publishers, "allowedPublishers", &rule_schema),
    FIELD_STRUCT(struct descriptor_form, requesters, "requestToPublish", &rule_schema),
    FIELD(struct descriptor_form, linking, "eventLinking", FIELD_TEXT),
    FIELD_OPTIONAL_STRUCT(struct descriptor_form, readers, "readers", &readers_schema),
    FIELD_OPTIONAL(struct descriptor_form, ephemeral, "ephemeral", FIELD_BOOL),
    FIELD_OPTIONAL_STRUCT(struct descriptor_form, retain, "retain", &retain_schema),
    FIELD_OPTIONAL(struct descriptor_form, admins, "admins", FIELD_LIST),
    FIELD_OPTIONAL(struct descriptor_form, appointments, "appointments", FIELD_LIST),
    FIELD_OPTIONAL(struct descriptor_form, term, "term", FIELD_UINT),
    FIELD_OPTIONAL(struct descriptor_form, revoked, "revoked", FIELD_LIST),
    FIELD_OPTIONAL_STRUCT(struct descriptor_form, charter, "charter", &charter_schema),
    FIELD_OPTIONAL(struct descriptor_form, merges, "merges", FIELD_LINKS),
    FIELD_OPTIONAL(struct descriptor_form, features, "features", FIELD_ANY),
};
static const struct schema metadata_schema = SCHEMA(metadata_fields);

static const struct schema_field descriptor_fields[] = {
    FIELD(struct descriptor_form, name, "name", FIELD_TEXT),
    FIELD(struct descriptor_form, author, "author", FIELD_BYTES),
    FIELD_OPTIONAL(struct descriptor_form, signer, "signer", FIELD_FIXED),
    FIELD(struct descriptor_form, parent, "parent", FIELD_LINK_OR_NULL),
    FIELD(struct descriptor_form, subtopics, "#", FIELD_ANY),
    FIELD_GROUP("metadata", &metadata_schema),
    FIELD_OPTIONAL(struct descriptor_form, signature, "signature", FIELD_BYTES),
};
const struct schema descriptor_schema = SCHEMA(descriptor_fields);

struct descriptor_form form_begin(const char *name)
{
    static const uint8_t empty_map[] = {0xa0};
    return (struct descriptor_form){
        .name = slice_from_text(name),
        .subtopics = {empty_map, sizeof empty_map},
        .protocol_version = slice_from_text(DESCRIPTOR_PROTOCOL_VERSION),
        .linking = form_linking_name(LINKING_LAST_SEEN),
    };
}

enum access form_publishing(const struct descriptor_form *form)
{
    return form->publishers.enabled ? ACCESS_LISTED : ACCESS_ANYONE;
}

enum access form_requesting(const struct descriptor_form *form)
{
    if (!form->requesters.enabled)
        return ACCESS_NOBODY;
    return form->requesters.peers.count > 0 ? ACCESS_LISTED : ACCESS_ANYONE;
}

struct slice form_linking_name(enum linking linking)
{
    return slice_from_text(linking == LINKING_CUSTOM ? "CUSTOM" : "LAST_SEEN");
}

struct dag_list form_write_peers(struct buffer *storage, const struct peer_id *peers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        dag_write_bytes(storage, (struct slice){peers[i].bytes, PEER_ID_SIZE});
    return (struct dag_list){count, buffer_view(storage)};
}

enum alder_status form_write_derived(struct buffer *out, const char *name, struct alder_error *err)
{
    TRY(name_check_owner(name, NULL, err));
    struct name_parts parts = name_split(name);
    if (parts.user_count == 2 && peer_id_equal(&parts.users[0], &parts.users[1]))
        parts.user_count = 1; /* A conversation with oneself. */
    SCOPED(buffer_free) struct buffer storage = {0};
    struct dag_list users = form_write_peers(&storage, parts.users, parts.user_count);

    struct descriptor_form form = form_begin(name);
    form.created = slice_from_text("1970-01-01T00:00:00.000Z");
    form.publishers = (struct rule_form){users.count > 0, users};
    form.requesters.enabled = parts.kind == NAME_INBOX;
    form.ephemeral = parts.kind == NAME_PRESENCE || parts.kind == NAME_DIRECT_TYPING;
    if (parts.kind != NAME_PRESENCE)
        form.readers.peers = users;
    schema_write(out, &descriptor_schema, &form);
    out->failed |= storage.failed;
    return buffer_status(out, err);
}
