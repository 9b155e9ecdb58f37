#include "node/client/archive/inventory.h"

#include <stdlib.h>

#include "event/schema.h"
#include "node/client/result.h"
#include "node/client/topics/held.h"
#include "node/client/topics/report.h"
#include "topic/history/read/holdings.h"
#include "topic/history/read/ranges.h"
#include "topic/history/tables/files.h"
#include "topic/history/tables/topic_records.h"
#include "topic/history/tables/value_slots.h"

/* Of each digest. Nobody can make an object whose first 12 bytes match those of a given one. */
enum { ENTRY_SIZE = 12 };

static const struct schema_field inventory_fields[] = {
    FIELD_OF("inventory", FIELD_LIST, false, 0, sizeof(struct dag_list), NULL),
};
static const struct schema inventory_schema = SCHEMA(inventory_fields);

static int compare_entries(const void *a, const void *b)
{
    return memcmp(a, b, ENTRY_SIZE);
}

/* ---- Reading ---- */

enum alder_status inventory_find(struct inventory *out, struct slice encoded, const struct cid *topic,
                                 struct alder_error *err)
{
    struct dag_list topics = {0};
    enum alder_status status = schema_decode(&topics, &inventory_schema, encoded, err);
    struct dag_reader reader = dag_reader_of(topics.items, err);
    *out = (struct inventory){0};
    for (size_t i = 0; status == ALDER_OK && i < topics.count; i++) {
        uint8_t floor[SEAL_KEY_SIZE] = {0};
        if (dag_read_array(&reader) != 3)
            dag_fail(&reader, "a topic does not have three items");
        struct cid id = dag_read_link(&reader);
        dag_read_fixed(&reader, floor, sizeof floor);
        struct slice held = dag_read_bytes(&reader);
        if (held.len % ENTRY_SIZE != 0)
            dag_fail(&reader, "a topic's list ends within an entry");
        if (cid_equal(&id, topic))
            *out = (struct inventory){seal_key_from_bytes(floor), held};
        status = reader.status;
    }
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, ALDER_MALFORMED, "not a whole inventory of alder's");
}

bool inventory_has(const struct inventory *inventory, const uint8_t digest[CID_SIZE])
{
    struct slice held = inventory->held;
    return held.len > 0 && bsearch(digest, held.data, held.len / ENTRY_SIZE, ENTRY_SIZE, compare_entries);
}

bool inventory_lacks_seal(const struct inventory *inventory, const struct seal_key *seal)
{
    return seal_key_compare(seal, &inventory->floor) >= 0 && !inventory_has(inventory, seal->cid.bytes);
}

/* ---- Making one ---- */

/* A seal that lacks events is left out, so that it is sent again. */
static enum alder_status list_seals(struct buffer *held, struct alder_node *node, const struct history_view *view,
                                    struct alder_error *err)
{
    struct seal_key lacking = {0};
    struct event_set events;
    enum alder_status more = history_next_lacking(view, &lacking, &events, err);
    for (struct held_seal seal = {0};;) {
        TRY(node_check_interrupt(node, err));
        TRY(history_seek_seal(view, STORE_AFTER, &seal.key, &seal, err));
        while (more == ALDER_OK && seal_key_compare(&lacking, &seal.key) < 0)
            more = history_next_lacking(view, &lacking, &events, err);
        TRY(end_is_ok(more));
        if ((more == ALDER_END || seal_key_compare(&lacking, &seal.key) != 0) && !history_is_stub(view, seal.arrival))
            buffer_append(held, seal.key.cid.bytes, ENTRY_SIZE);
    }
}

static enum alder_status list_records(struct buffer *held, const struct history_view *view, struct alder_error *err)
{
    for (struct held_record record = {0};;) {
        TRY(records_next(view, record.serial, &record, err));
        buffer_append(held, record.cid.bytes, ENTRY_SIZE);
    }
}

static enum alder_status list_files(struct buffer *held, const struct history_view *view, struct alder_error *err)
{
    for (struct file_entry file = {0};;) {
        TRY(files_next(view, &file, err));
        if (file.is_whole)
            buffer_append(held, file.ref.id.bytes, ENTRY_SIZE);
    }
}

static enum alder_status list_holders(struct buffer *held, const struct history_view *view, struct alder_error *err)
{
    struct slot_row row;
    TRY(value_slots_seek(view, STORE_AT_OR_AFTER, (struct value_slot){{0}}, &row, err));
    for (;;) {
        if (slot_is_held(&row))
            buffer_append(held, value_slots_digest(&row).bytes, ENTRY_SIZE);
        TRY(value_slots_seek(view, STORE_AFTER, row.slot, &row, err));
    }
}

static enum alder_status add_topic(struct buffer *out, struct alder_node *node, const struct history_view *view,
                                   struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer held = {0};
    TRY(end_is_ok(list_seals(&held, node, view, err)));
    TRY(end_is_ok(list_records(&held, view, err)));
    TRY(end_is_ok(list_files(&held, view, err)));
    TRY(end_is_ok(list_holders(&held, view, err)));
    TRY(buffer_status(&held, err));
    if (held.len > 0)
        qsort(held.data, held.len / ENTRY_SIZE, ENTRY_SIZE, compare_entries);
    uint8_t floor[SEAL_KEY_SIZE];
    seal_key_to_bytes(floor, &view->state.floor);
    dag_write_array(out, 3);
    dag_write_link(out, &view->state.id);
    dag_write_bytes(out, (struct slice){floor, sizeof floor});
    dag_write_bytes(out, buffer_view(&held));
    return buffer_status(out, err);
}

static enum alder_status write_inventory(struct buffer *out, struct alder_node *node, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    SCOPED(buffer_free) struct buffer topics = {0};
    TRY(held_open_database(&database, node, err));
    struct history_view view = {.store = database ? database_store(database) : NULL};
    enum alder_status status = ALDER_OK;
    size_t count = 0;
    for (; database && (status = history_view_next(&view, NULL, err)) == ALDER_OK; count++)
        TRY(add_topic(&topics, node, &view, err));
    TRY(end_is_ok(status));
    schema_write(out, &inventory_schema, &(struct dag_list){count, buffer_view(&topics)});
    return buffer_status(out, err);
}

enum alder_status alder_inventory(struct alder_node *node, struct alder_bytes **out, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    TRY(damage_report_if_met(node, write_inventory(&encoded, node, err), NULL, err));
    struct alder_bytes bytes = {.len = encoded.len};
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result))
        bytes.data = result_copy(&result, encoded.data, encoded.len);
    return RESULT_GIVE(out, &result, bytes, err);
}
