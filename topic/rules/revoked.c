#include "topic/rules/revoked.h"

#include <stdlib.h>

#include "event/schema.h"

struct entry_form {
    uint64_t kind;
    struct revocation revocation;
};

static const struct schema_field entry_fields[] = {
    FIELD(struct entry_form, kind, "kind", FIELD_UINT),
    FIELD(struct entry_form, revocation.peer, "peer", FIELD_FIXED),
    FIELD(struct entry_form, revocation.device, "revoked", FIELD_FIXED),
    FIELD(struct entry_form, revocation.signature, "signature", FIELD_FIXED),
};
static const struct schema entry_schema = SCHEMA(entry_fields);

static int compare(const struct revocation *a, const struct revocation *b)
{
    int order = peer_id_compare(&a->peer, &b->peer);
    return order != 0 ? order : peer_id_compare(&a->device, &b->device);
}

struct revocation revocation_of_record(const struct topic_record *record)
{
    struct revocation revocation = {.peer = record->peer, .device = record->revoked};
    memcpy(revocation.signature, record->signature, SIGNATURE_SIZE);
    return revocation;
}

void revocation_set_add(struct revocation_set *set, const struct revocation *revocation)
{
    size_t place = set->entries.count;
    while (place > 0 && compare(&set->entries.items[place - 1], revocation) > 0)
        place--;
    if (place > 0 && compare(&set->entries.items[place - 1], revocation) == 0)
        return;
    struct revocation *slot = ARRAY_INSERT(&set->entries, place);
    if (slot != NULL)
        *slot = *revocation;
    else
        set->failed = true;
}

void revocation_set_free(struct revocation_set *set)
{
    free(set->entries.items);
    *set = (struct revocation_set){0};
}

struct dag_list revocation_set_write(struct buffer *storage, const struct revocation_set *set,
                                     const struct peer_id *peer)
{
    size_t count = 0;
    for (size_t i = 0; i < set->entries.count; i++) {
        if (peer != NULL && !peer_id_equal(peer, &set->entries.items[i].peer))
            continue;
        schema_write(storage, &entry_schema, &(struct entry_form){RECORD_REVOCATION, set->entries.items[i]});
        count++;
    }
    storage->failed |= set->failed;
    return (struct dag_list){count, buffer_view(storage)};
}

enum alder_status revoked_check(struct dag_list list, const struct peer_id *owner, size_t *of_owner,
                                struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(list.items, err);
    struct entry_form previous = {0}, entry = {0};
    *of_owner = 0;
    for (size_t i = 0; i < list.count && reader.status == ALDER_OK; i++, previous = entry) {
        schema_read(&reader, &entry_schema, &entry);
        if (entry.kind != RECORD_REVOCATION || peer_id_is_none(&entry.revocation.device) ||
            compare(&previous.revocation, &entry.revocation) >= 0)
            dag_fail(&reader, "the entries are not revocations in ascending order");
        *of_owner += peer_id_equal(&entry.revocation.peer, owner);
    }
    if (reader.status != ALDER_OK)
        return error_wrap(err, reader.status, "revoked");
    if (*of_owner > REVOKED_OF_OWNER_MAX || list.count - *of_owner > REVOKED_OF_OTHERS_MAX)
        return error_set(err, ALDER_LIMIT, "revoked: the limits are %d devices of the owner and %d of others",
                         REVOKED_OF_OWNER_MAX, REVOKED_OF_OTHERS_MAX);
    return ALDER_OK;
}

bool revoked_next(struct dag_list *rest, struct revocation *out)
{
    if (rest->count == 0)
        return false;
    struct dag_reader reader = dag_reader_of(rest->items, NULL);
    struct entry_form entry;
    schema_read(&reader, &entry_schema, &entry);
    *out = entry.revocation;
    *rest = (struct dag_list){rest->count - 1, reader.rest};
    return true;
}

bool revoked_has(struct dag_list list, const struct peer_id *peer, const struct peer_id *device)
{
    for (struct revocation entry; revoked_next(&list, &entry);)
        if (peer_id_equal(&entry.peer, peer) && peer_id_equal(&entry.device, device))
            return true;
    return false;
}

void revoked_add_checks(struct signature_batch *batch, struct dag_list list)
{
    for (struct revocation entry; revoked_next(&list, &entry);) {
        struct topic_record record = {.kind = RECORD_REVOCATION, .peer = entry.peer, .revoked = entry.device};
        memcpy(record.signature, entry.signature, SIGNATURE_SIZE);
        topic_record_add_check(batch, &record);
    }
}
