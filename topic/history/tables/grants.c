#include "topic/history/tables/grants.h"

static struct key key_of(uint64_t topic_number, enum section section, const uint8_t id[KEY_ID_SIZE], uint64_t serial)
{
    struct key key = key_start(topic_number, section);
    key_add_bytes(&key, id, KEY_ID_SIZE);
    key_add_number(&key, serial);
    return key;
}

void grants_index(struct overlay *overlay, uint64_t topic_number, uint64_t serial, const struct grant *grant)
{
    struct grant_facts facts = {grant->epoch, grant->under.key, .has_under = grant->under.box.len > 0};
    if (grant_box_count(grant) > 0)
        facts.boxed_by = grant->signer;
    for (size_t i = 0; i < grant_key_count(grant); i++) {
        struct key key = key_of(topic_number, SECTION_GRANTS, grant_key_at(grant, i).bytes, serial);
        overlay_put(overlay, key.table, key_view(&key), (struct slice){(const uint8_t *)&facts, sizeof facts}, NULL);
    }
    if (!key_epoch_is_none(&grant->epoch)) {
        struct key key = key_of(topic_number, SECTION_EPOCHS, grant->epoch.bytes, serial);
        overlay_put(overlay, key.table, key_view(&key), (struct slice){grant->key.bytes, KEY_ID_SIZE}, NULL);
    }
}

static enum alder_status step(const struct history_view *view, size_t shared, struct grant_entry *entry,
                              struct alder_error *err)
{
    struct entry row;
    struct key key = key_of(view->state.number, SECTION_GRANTS, entry->key.bytes, entry->serial);
    TRY(section_seek(view->store, STORE_AFTER, key, shared, &row, err));
    entry->key = key_id_of(row.key);
    entry->serial = bytes_get_uint(row.key + KEY_ID_SIZE, 8);
    memcpy(&entry->is, row.value, offsetof(struct grant_facts, has_under));
    entry->is.has_under = row.value[offsetof(struct grant_facts, has_under)] != 0;
    return ALDER_OK;
}

enum alder_status grants_next_of_key(const struct history_view *view, struct grant_entry *entry,
                                     struct alder_error *err)
{
    return step(view, KEY_ID_SIZE, entry, err);
}

enum alder_status grants_next(const struct history_view *view, struct grant_entry *entry, struct alder_error *err)
{
    return step(view, 0, entry, err);
}

enum alder_status grants_next_of_epoch(const struct history_view *view, const struct key_epoch *epoch,
                                       struct grant_entry *entry, struct alder_error *err)
{
    struct entry row;
    struct key key = key_of(view->state.number, SECTION_EPOCHS, epoch->bytes, entry->serial);
    TRY(section_seek(view->store, STORE_AFTER, key, sizeof epoch->bytes, &row, err));
    *entry = (struct grant_entry){key_id_of(row.value), .serial = bytes_get_uint(row.key + sizeof epoch->bytes, 8)};
    return ALDER_OK;
}

enum alder_status grants_find_any(const struct history_view *view, const struct key_id *key, struct alder_error *err)
{
    return grants_next_of_key(view, &(struct grant_entry){.key = *key}, err);
}

enum alder_status grants_read(const struct history_view *view, uint64_t serial, struct grant *out,
                              struct alder_error *err)
{
    struct held_record held;
    enum alder_status status = records_read(view, serial, &held, err);
    if (status == ALDER_END || (status == ALDER_OK && !grant_decode(out, &held.record)))
        return error_set(err, ALDER_CORRUPT, "the index of grants is damaged");
    return status;
}
