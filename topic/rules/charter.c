#include "topic/rules/charter.h"

#include "event/schema.h"
#include "topic/rules/revoked.h"

#define CHARTER_PREFIX "alder/charter/1"

enum { APPOINTMENT_ITEM_SIZE = 2 + SIGNATURE_SIZE };

struct statement {
    struct descriptor_form form;
    bool is_private;
    uint64_t publishing, requesting;
};

static const struct schema_field statement_fields[] = {
    FIELD(struct statement, form.name, "name", FIELD_TEXT),
    FIELD(struct statement, form.author, "author", FIELD_BYTES),
    FIELD(struct statement, form.admins, "admins", FIELD_LIST),
    FIELD(struct statement, form.term, "term", FIELD_UINT),
    FIELD(struct statement, form.revoked, "revoked", FIELD_LIST),
    FIELD(struct statement, form.linking, "eventLinking", FIELD_TEXT),
    FIELD(struct statement, form.ephemeral, "ephemeral", FIELD_BOOL),
    FIELD(struct statement, is_private, "private", FIELD_BOOL),
    FIELD(struct statement, publishing, "publishing", FIELD_UINT),
    FIELD(struct statement, requesting, "requesting", FIELD_UINT),
    FIELD_OPTIONAL_STRUCT(struct statement, form.retain, "retain", &retain_schema),
    FIELD_OPTIONAL(struct statement, form.features, "features", FIELD_ANY),
    FIELD_OPTIONAL(struct statement, form.readers.history, "history", FIELD_TEXT),
    FIELD_OPTIONAL(struct statement, form.readers.under, "under", FIELD_LINK),
};
static const struct schema statement_schema = SCHEMA(statement_fields);

static struct peer_id owner_of(const struct descriptor_form *form)
{
    struct peer_id owner;
    memcpy(owner.bytes, form->author.data, PEER_ID_SIZE);
    return owner;
}

void charter_write_statement(struct buffer *out, const struct descriptor_form *form)
{
    SCOPED(revocation_set_free) struct revocation_set revoked = {0};
    SCOPED(buffer_free) struct buffer storage = {0};
    struct revocation entry;
    for (struct dag_list rest = form->revoked; revoked_next(&rest, &entry);)
        revocation_set_add(&revoked, &entry);
    struct peer_id owner = owner_of(form);
    struct statement statement = {
        .form = *form,
        .is_private = form->readers.peers.count > 0,
        .publishing = form_publishing(form),
        .requesting = form_requesting(form),
    };
    statement.form.revoked = revocation_set_write(&storage, &revoked, &owner);
    schema_write(out, &statement_schema, &statement);
    out->failed |= storage.failed;
}

enum alder_status charter_sign(struct descriptor_form *form, struct buffer *storage, const struct cid *topic,
                               const struct identity *owner, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer statement = {0};
    charter_write_statement(&statement, form);
    TRY(buffer_status(&statement, err));
    form->charter.certificate = owner->certificate;
    TRY(signature_make(form->charter.signature, CHARTER_PREFIX, buffer_view(&statement), owner, err));
    for (size_t i = 0; i < form->admins.count; i++) {
        struct appointment appointment;
        struct peer_id admin = peer_list_at(form->admins, i);
        TRY(appointment_make(&appointment, topic, &admin, owner, err));
        dag_write_bytes(storage, (struct slice){appointment.signature, SIGNATURE_SIZE});
    }
    form->appointments = (struct dag_list){form->admins.count, buffer_view(storage)};
    return buffer_status(storage, err);
}

enum alder_status charters_equal(bool *equal, const struct descriptor_form *a, const struct descriptor_form *b,
                                 struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer one = {0}, other = {0};
    charter_write_statement(&one, a);
    charter_write_statement(&other, b);
    *equal = slice_equal(buffer_view(&one), buffer_view(&other));
    return one.failed || other.failed ? error_no_memory(err) : ALDER_OK;
}

enum alder_status charter_check_form(const struct descriptor_form *form, struct alder_error *err)
{
    bool has_charter = memcmp(&form->charter, &(struct charter){0}, sizeof form->charter) != 0;
    bool fits = has_charter == (form->admins.count > 0) && form->appointments.count == form->admins.count;
    struct dag_reader reader = dag_reader_of(form->appointments.items, NULL);
    for (size_t i = 0; i < form->appointments.count && fits; i++)
        fits = dag_read_bytes(&reader).len == SIGNATURE_SIZE;
    return fits ? ALDER_OK : error_set(err, ALDER_MALFORMED, "admins, appointments and charter do not go together");
}

struct appointment charter_appointment_at(const struct descriptor_form *form, size_t index)
{
    struct appointment appointment = {.certificate = form->charter.certificate};
    memcpy(appointment.signature, form->appointments.items.data + (index + 1) * APPOINTMENT_ITEM_SIZE - SIGNATURE_SIZE,
           SIGNATURE_SIZE);
    return appointment;
}

void charter_add_checks(struct signature_batch *batch, const struct descriptor_form *form, const struct cid *topic)
{
    struct peer_id owner = owner_of(form);
    size_t start = batch->messages.len;
    buffer_append_text(&batch->messages, CHARTER_PREFIX);
    charter_write_statement(&batch->messages, form);
    signature_batch_add(batch, start, &owner, &form->charter.certificate, form->charter.signature);
    for (size_t i = 0; i < form->admins.count; i++) {
        struct peer_id admin = peer_list_at(form->admins, i);
        struct appointment appointment = charter_appointment_at(form, i);
        appointment_add_check(batch, &appointment, topic, &admin, &owner);
    }
}
