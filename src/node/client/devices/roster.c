#include "node/client/devices/roster.h"

#include "event/schema.h"
#include "node/client/topics/held.h"
#include "node/client/topics/report.h"
#include "node/folder/names.h"
#include "topic/history/tables/devices.h"

struct naming {
    struct peer_id of;
    struct slice name;
};

static const struct schema_field naming_fields[] = {
    FIELD(struct naming, of, "of", FIELD_FIXED),
    FIELD(struct naming, name, "name", FIELD_TEXT),
};
static const struct schema naming_schema = SCHEMA(naming_fields);

enum alder_status roster_write_name(struct buffer *out, const struct identity *root, const struct peer_id *key,
                                    const char *name, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer fields = {0};
    schema_write(&fields, &naming_schema, &(struct naming){*key, slice_from_text(name)});
    TRY(buffer_status(&fields, err));
    struct cid inbox = topic_ref_of_user(NAME_INBOX, &root->id).id;
    return topic_record_encode(out, RECORD_DEVICE_NAME, &inbox, buffer_view(&fields), root, err);
}

struct roster_entry *roster_find(const roster *devices, const struct peer_id *key)
{
    for (size_t i = 0; i < devices->count; i++)
        if (peer_id_equal(&devices->items[i].key, key))
            return &devices->items[i];
    return NULL;
}

/* Only the root names a device. Of several names the least counts, so that all nodes agree. */
static void take_name(roster *devices, const struct topic_record *record)
{
    struct naming naming = {0};
    struct dag_reader reader = dag_reader_of(record->encoded, NULL);
    schema_read(&reader, &naming_schema, &naming);
    char name[DEVICE_NAME_SIZE_MAX + 1];
    struct roster_entry *device = roster_find(devices, &naming.of);
    if (!device || reader.status != ALDER_OK || !peer_id_is_none(&record->device) ||
        device_name_parse(name, naming.name, NULL) != ALDER_OK)
        return;
    if (!device->name[0] || strcmp(name, device->name) < 0)
        memcpy(device->name, name, strlen(name) + 1);
}

static enum alder_status read_store(roster *out, struct store *store, const struct peer_id *peer,
                                    struct alder_error *err)
{
    struct known_device known = {0};
    enum alder_status status;
    while ((status = devices_next(devices_of_node(store), peer, &known, err)) == ALDER_OK)
        TRY(ARRAY_APPEND(out, ((struct roster_entry){.key = known.key, .revoked = known.revocation != 0}), err));
    TRY(end_is_ok(status));

    struct cid inbox = topic_ref_of_user(NAME_INBOX, peer).id;
    struct history_view view;
    struct held_record held = {0};
    status = history_view_open(&view, store, &inbox, err);
    while (status == ALDER_OK && (status = records_next_of(&view, RECORD_DEVICE_NAME, peer, &held, err)) == ALDER_OK)
        take_name(out, &held.record);
    return status == ALDER_NOT_FOUND ? ALDER_OK : end_is_ok(status);
}

enum alder_status roster_read(roster *out, struct alder_node *node, const struct peer_id *peer, struct alder_error *err)
{
    struct database *database;
    TRY(held_open_database(&database, node, err));
    enum alder_status status = database ? read_store(out, database_store(database), peer, err) : ALDER_OK;
    database_close(database);
    return damage_report_if_met(node, status, NULL, err);
}
