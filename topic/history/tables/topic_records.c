#include "topic/history/tables/topic_records.h"

#include <inttypes.h>

static enum alder_status damaged(uint64_t serial, struct alder_error *err)
{
    return error_set(err, ALDER_CORRUPT, "the signed record number %" PRIu64 " is damaged", serial);
}

/* The value is the record's CID, then the record. */
enum alder_status records_unpack(struct held_record *out, uint64_t serial, struct slice value, struct alder_error *err)
{
    out->serial = serial;
    if (value.len <= CID_SIZE ||
        topic_record_decode(&out->record, (struct slice){value.data + CID_SIZE, value.len - CID_SIZE}, NULL) !=
            ALDER_OK)
        return damaged(serial, err);
    memcpy(out->cid.bytes, value.data, CID_SIZE);
    return cid_names(out->cid, out->record.encoded) ? ALDER_OK : damaged(serial, err);
}

enum alder_status records_seek(struct store *store, uint64_t number, uint64_t after, struct held_record *out,
                               struct alder_error *err)
{
    struct key key = key_of_number(number, SECTION_RECORDS, after);
    struct store_row row;
    TRY(store_seek(store, key.table, STORE_AFTER, key_view(&key), SECTION_PREFIX_SIZE, &row, err));
    if (row.key.len != key.len)
        return damaged(after + 1, err);
    return records_unpack(out, bytes_get_uint(row.key.data + SECTION_PREFIX_SIZE, 8), row.value, err);
}

enum alder_status records_next(const struct history_view *view, uint64_t after, struct held_record *out,
                               struct alder_error *err)
{
    if (after >= view->state.last_record)
        return ALDER_END;
    TRY(records_seek(view->store, view->state.number, after, out, err));
    return out->serial <= view->state.last_record ? ALDER_OK : ALDER_END;
}

enum alder_status records_read(const struct history_view *view, uint64_t serial, struct held_record *out,
                               struct alder_error *err)
{
    struct slice value;
    TRY(section_read(view->store, key_of_number(view->state.number, SECTION_RECORDS, serial), &value, err));
    return records_unpack(out, serial, value, err);
}

enum alder_status records_serial_of(const struct history_view *view, const struct cid *cid, uint64_t *serial,
                                    struct alder_error *err)
{
    return section_get_number(view->store, key_of_cid(view->state.number, SECTION_RECORD_IDS, cid), serial, err);
}

struct key records_kind_key(uint64_t topic_number, uint64_t kind, const struct peer_id *peer, uint64_t serial)
{
    struct key key = key_start(topic_number, SECTION_RECORD_KINDS);
    key_add_bytes(&key, &(uint8_t){(uint8_t)min_u64(kind, UINT8_MAX)}, 1);
    key_add_bytes(&key, peer, PEER_ID_SIZE);
    key_add_number(&key, serial);
    return key;
}

enum alder_status records_next_of(const struct history_view *view, enum topic_record_kind kind,
                                  const struct peer_id *peer, struct held_record *held, struct alder_error *err)
{
    if (view->state.last_record == 0)
        return ALDER_END;
    struct key key = records_kind_key(view->state.number, kind, peer ? peer : &held->record.peer, held->serial);
    struct entry entry;
    TRY(section_seek(view->store, STORE_AFTER, key, peer ? 1 + PEER_ID_SIZE : 1, &entry, err));
    uint64_t serial = bytes_get_uint(entry.key + 1 + PEER_ID_SIZE, 8);
    struct peer_id filed;
    memcpy(filed.bytes, entry.key + 1, PEER_ID_SIZE);
    enum alder_status status = records_read(view, serial, held, err);
    bool differs = status == ALDER_OK && (held->record.kind != kind || !peer_id_equal(&held->record.peer, &filed));
    return status == ALDER_END || differs ? damaged(serial, err) : status;
}
