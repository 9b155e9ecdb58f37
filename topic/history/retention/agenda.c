/* In SETTINGS: "agenda", 0, the time, the topic's id. The row for all topics has the last id that it has unfolded. */
#include "topic/history/retention/agenda.h"

enum { UNFOLD_TOPICS = 256 };

struct agenda_key {
    char prefix[sizeof "agenda"];
    uint8_t due_ms[STORE_NUMBER_SIZE];
    uint8_t topic[CID_SIZE];
};

static const struct agenda_key all_topics = {.prefix = "agenda"};

static struct slice view_of(const struct agenda_key *key)
{
    return (struct slice){(const uint8_t *)key, sizeof *key};
}

static struct agenda_key key_of(struct agenda_entry entry)
{
    struct agenda_key key = all_topics;
    store_number(key.due_ms, entry.due_ms);
    memcpy(key.topic, entry.topic.bytes, CID_SIZE);
    return key;
}

enum alder_status agenda_seek(struct agenda_entry *entry, struct store *store, enum store_seek seek,
                              struct alder_error *err)
{
    struct store_row row;
    struct agenda_key key = key_of(*entry);
    TRY(store_seek(store, STORE_SETTINGS, seek, view_of(&key), sizeof key.prefix, &row, err));
    if (row.key.len != sizeof key)
        return error_set(err, ALDER_CORRUPT, "the table %s is damaged", store_table_name(STORE_SETTINGS));
    memcpy(&key, row.key.data, sizeof key);
    entry->due_ms = bytes_get_uint(key.due_ms, sizeof key.due_ms);
    memcpy(entry->topic.bytes, key.topic, CID_SIZE);
    return ALDER_OK;
}

void agenda_add(struct overlay *overlay, struct agenda_entry entry)
{
    struct agenda_key key = key_of(entry);
    if (store_get(overlay_view(overlay), STORE_SETTINGS, view_of(&key), &(struct slice){0}, NULL) != ALDER_OK)
        overlay_put(overlay, STORE_SETTINGS, view_of(&key), (struct slice){0}, NULL);
}

void agenda_remove(struct overlay *overlay, struct agenda_entry entry)
{
    struct agenda_key key = key_of(entry);
    overlay_delete(overlay, STORE_SETTINGS, view_of(&key), NULL);
}

struct store_write agenda_of_all_topics(void)
{
    return (struct store_write){STORE_SETTINGS, .key = view_of(&all_topics)};
}

enum alder_status agenda_unfold(struct overlay *overlay, struct alder_error *err)
{
    struct store *store = overlay_view(overlay);
    struct agenda_entry entry = {0};
    struct slice id = {entry.topic.bytes, CID_SIZE}, last;
    TRY(store_get(store, STORE_SETTINGS, view_of(&all_topics), &last, err));
    if (last.len == CID_SIZE)
        memcpy(entry.topic.bytes, last.data, CID_SIZE);
    for (size_t i = 0; i < UNFOLD_TOPICS; i++) {
        struct store_row next;
        enum alder_status status = store_seek(store, STORE_TOPICS, STORE_AFTER, id, 0, &next, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END)
            return overlay_delete(overlay, STORE_SETTINGS, view_of(&all_topics), err);
        if (next.key.len != CID_SIZE)
            return error_set(err, ALDER_CORRUPT, "the table %s is damaged", store_table_name(STORE_TOPICS));
        memcpy(entry.topic.bytes, next.key.data, CID_SIZE);
        agenda_add(overlay, entry);
    }
    return overlay_put(overlay, STORE_SETTINGS, view_of(&all_topics), id, err);
}
