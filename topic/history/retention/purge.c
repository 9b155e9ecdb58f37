#include "topic/history/retention/purge.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/graph/insert.h"
#include "topic/history/graph/values/shelving.h"

enum { STEP_ROWS = 1024, ROWS_PER_SEAL = 4, ROWS_PER_FILE = 3 };

static const enum store_table numbered_tables[] = {
    STORE_ORDER,       STORE_WITHDRAWN,   STORE_HEADS,    STORE_LIVE,           STORE_SUMS,     STORE_EXPIRY,
    STORE_DESCRIPTORS, STORE_PUBLISH_IDS, STORE_REQUESTS, STORE_REQUEST_STATES, STORE_REPLICAS,
};

enum alder_status history_purge(struct history_node *node, const struct cid *topic, struct alder_error *err)
{
    struct overlay *overlay = node->overlay;
    struct history_view view;
    TRY(history_view_open(&view, overlay_view(overlay), topic, err));
    uint8_t name[NAME_KEY_MAX];
    overlay_delete(overlay, STORE_TOPICS, (struct slice){topic->bytes, CID_SIZE}, NULL);
    overlay_delete(overlay, STORE_NAMES, key_of_name(name, view.state.name.text, &view.state.owner), NULL);
    struct key key = key_of_number(0, SECTION_PURGES, view.state.number);
    overlay_put(overlay, key.table, key_view(&key), (struct slice){0}, NULL);

    /* Delete descriptors at once. They are filed by CID alone, so a later sweep would take those of the topic if it
     * were joined again meanwhile. */
    struct alder_error cause;
    enum alder_status status;
    for (struct descriptor_ref ref = {0}; (status = history_next_version(&view, &ref, &cause)) == ALDER_OK;) {
        key = key_of_cid(0, SECTION_DESCRIPTORS, &ref.cid);
        overlay_delete(overlay, key.table, key_view(&key), NULL);
    }
    if (status != ALDER_END)
        overlay_spoil(overlay, &cause);
    return overlay_status(overlay, err);
}

static enum alder_status delete_arrival(struct overlay *overlay, const struct seal_record *record,
                                        struct alder_error *err)
{
    struct bundle bundle;
    if (record_is_seal(record)) {
        bool lists = record->kind != SEAL_WITNESS &&
                     record_read_bundle(overlay_view(overlay), record, &bundle, NULL) == ALDER_OK;
        TRY(insert_index(overlay, &record->key.cid, lists ? bundle.seal.events : (struct dag_list){0}, record->arrival,
                         false, err));
    }
    uint8_t number[STORE_NUMBER_SIZE];
    overlay_delete(overlay, STORE_BODIES, store_number(number, record->arrival), NULL);
    return overlay_delete(overlay, STORE_SEALS, store_number(number, record->arrival), err);
}

/* Deletes from the start of the topic's first run of arrivals. ALDER_END if it has none. */
static enum alder_status sweep_run(struct overlay *overlay, uint64_t number, size_t *spent, struct alder_error *err)
{
    struct store *store = overlay_view(overlay);
    uint64_t arrival;
    TRY(section_first(store, number, SECTION_RUNS, &arrival, err));
    struct key run = key_of_number(number, SECTION_RUNS, arrival);
    TRY(overlay_delete(overlay, run.table, key_view(&run), err));
    for (++*spent; *spent < STEP_ROWS; arrival++) {
        struct seal_record record;
        enum alder_status status = record_read(store, arrival, &record, err);
        if (status == ALDER_CORRUPT)
            continue;
        if (status != ALDER_OK || record.topic != number)
            return end_is_ok(status);
        TRY(delete_arrival(overlay, &record, err));
        *spent += ROWS_PER_SEAL + (size_t)(record.bytes >> 14);
    }
    run = key_of_number(number, SECTION_RUNS, arrival);
    return overlay_put(overlay, run.table, key_view(&run), (struct slice){0}, err);
}

static enum alder_status sweep_table(struct overlay *overlay, enum store_table table, uint64_t number, size_t *spent,
                                     struct alder_error *err)
{
    struct store *store = overlay_view(overlay);
    uint8_t key[STORE_KEY_MAX];
    bytes_put_uint(key, TOPIC_NUMBER_SIZE, number);
    for (struct slice at = {key, TOPIC_NUMBER_SIZE}; *spent < STEP_ROWS; ++*spent) {
        struct store_row row;
        TRY(store_seek(store, table, STORE_AT_OR_AFTER, at, TOPIC_NUMBER_SIZE, &row, err));
        at.len = min_size(row.key.len, sizeof key);
        memcpy(key, row.key.data, at.len);
        TRY(overlay_delete(overlay, table, at, err));
    }
    return ALDER_OK;
}

/* ALDER_END if the topic has no file left. */
static enum alder_status sweep_files(struct history_node *node, uint64_t number, size_t *spent, struct alder_error *err)
{
    struct file_id id = {{0}};
    for (; *spent < STEP_ROWS; *spent += ROWS_PER_FILE) {
        /* After damage the rest go as orphans. */
        TRY(damage_is_end(files_next_id(overlay_view(node->overlay), number, &id, err)));
        struct key key = files_key_of_id(number, SECTION_FILES, &id);
        TRY(overlay_delete(node->overlay, key.table, key_view(&key), err));
        TRY(file_books_doom(node, number, &id, err));
    }
    return ALDER_OK;
}

/* ALDER_END if the topic has none left. After damage the rest leave their entries in the CID index. */
static enum alder_status sweep_kept_writes(struct overlay *overlay, uint64_t number, size_t *spent,
                                           struct alder_error *err)
{
    for (struct kept_write last = {0}; *spent < STEP_ROWS; *spent += ROWS_PER_SEAL + (last.content.len >> 14))
        TRY(damage_is_end(shelving_sweep(overlay, number, &last, err)));
    return ALDER_OK;
}

static enum alder_status sweep_topic(struct history_node *node, uint64_t number, struct alder_error *err)
{
    struct overlay *overlay = node->overlay;
    uint64_t last_arrival;
    TRY(history_last_arrival(overlay_view(overlay), &last_arrival, err));
    writer_put_setting(overlay, SETTING_LAST_ARRIVAL, last_arrival);
    size_t spent = STEP_ROWS - ((size_t)STEP_ROWS >> node->step_halvings);
    TRY(end_is_ok(sweep_files(node, number, &spent, err)));
    TRY(end_is_ok(sweep_kept_writes(overlay, number, &spent, err)));
    enum alder_status status = ALDER_OK;
    while (status == ALDER_OK && spent < STEP_ROWS)
        status = sweep_run(overlay, number, &spent, err);
    TRY(end_is_ok(status));
    for (size_t i = 0; i < sizeof numbered_tables / sizeof numbered_tables[0]; i++)
        TRY(end_is_ok(sweep_table(overlay, numbered_tables[i], number, &spent, err)));
    if (spent >= STEP_ROWS)
        return ALDER_OK;
    struct key key = key_of_number(0, SECTION_PURGES, number);
    return overlay_delete(overlay, key.table, key_view(&key), err);
}

bool history_has_sweeping(struct history_node *node)
{
    uint64_t number;
    return section_first(overlay_view(node->overlay), 0, SECTION_PURGES, &number, NULL) != ALDER_END;
}

enum alder_status history_sweep(struct history_node *node, struct alder_error *err)
{
    uint64_t number;
    struct alder_error cause;
    TRY(section_first(overlay_view(node->overlay), 0, SECTION_PURGES, &number, err));
    if (sweep_topic(node, number, &cause) != ALDER_OK)
        overlay_spoil(node->overlay, &cause);
    return overlay_status(node->overlay, err);
}
