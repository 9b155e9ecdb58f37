/* Finding any stored object by its CID. */
#include "topic/history/read/replay.h"
#include "topic/history/tables/index.h"
#include "topic/history/tables/kept_writes.h"
#include "topic/history/tables/seal_records.h"

#define IS_LACKING "no member has sent it yet"
#define WAS_DELETED "it was deleted"
#define HAS_EXPIRED "it has expired"

static enum alder_status say_erased(const struct cid *cid, const char *fate, struct found_object *out,
                                    struct alder_error *err)
{
    *out = (struct found_object){.is_erased = true};
    return error_set(err, ALDER_NOT_FOUND, "this node does not hold %s: %s", cid_format(cid).text, fate);
}

static enum alder_status get_descriptor(struct store *store, const struct cid *cid, struct buffer *storage,
                                        struct found_object *out, struct alder_error *err)
{
    struct slice stored;
    SCOPED_DESCRIPTOR struct descriptor *descriptor = NULL;
    TRY(section_read(store, key_of_cid(0, SECTION_DESCRIPTORS, cid), &stored, err));
    TRY(history_load_descriptor(&descriptor, store, &(struct descriptor_ref){.cid = *cid}, err));
    buffer_clear(storage);
    buffer_append(storage, descriptor->encoded.data, descriptor->encoded.len);
    *out = (struct found_object){.kind = FOUND_DESCRIPTOR, .topic = descriptor->topic, .encoded = buffer_view(storage)};
    return buffer_status(storage, err);
}

static enum alder_status describe_event(const struct seal_record *record, const struct bundle *bundle, size_t index,
                                        struct found_object *out, struct alder_error *err)
{
    out->kind = FOUND_EVENT;
    out->valid = record_event_is_valid(record, index);
    out->item = (struct replay_item){
        .kind = REPLAY_EVENT,
        .in_doubt = event_set_has(&record->doubted, index),
        .carried = record_has(record, SEAL_CARRIED),
        .position = {record->key, (uint32_t)index},
        .cursor = {record->live_at, (uint32_t)index},
        .descriptor = record->descriptor,
        .ttl_ms = bundle->seal.ttl_ms,
        .expires_ms = record->expires_ms,
        .cid = dag_link_at(bundle->seal.events, index),
        .encoded = out->encoded,
    };
    if (out->valid && event_decode(&out->item.event, out->encoded, err) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "stored event %s is damaged", cid_format(&out->item.cid).text);
    return ALDER_OK;
}

static bool is_invalid(const struct seal_record *record, size_t index)
{
    return index != SIZE_MAX && !record_event_is_valid(record, index);
}

/* Where a seal lists the event and lacks it, *fate says why. */
static enum alder_status find_best_holder(struct store *store, const struct cid *cid, uint64_t now_ms,
                                          struct seal_record *best, size_t *best_index, const char **fate,
                                          struct alder_error *err)
{
    struct seal_record record;
    best->arrival = record.arrival = 0;
    while (best->arrival == 0 || best->kind == SEAL_WITHDRAWN || is_invalid(best, *best_index)) {
        size_t index;

        enum alder_status status = record_find_holder(store, cid, record.arrival + 1, &record, &index, err);
        if (status != ALDER_OK)
            return best->arrival != 0 ? end_is_ok(status) : status;
        /* A purged topic keeps its records until they are swept. */
        enum alder_status purged = section_get(store, key_of_number(0, SECTION_PURGES, record.topic), NULL, err);
        TRY(end_is_ok(purged));
        if (purged != ALDER_END)
            continue;
        if (index != SIZE_MAX && event_set_has(&record.erased, index)) {
            *fate = event_set_has(&record.lacking, index) ? IS_LACKING : WAS_DELETED;
        } else if (index == SIZE_MAX || record_has_live_bodies(&record, now_ms) ||
                   record_has_remains(&record, now_ms)) {
            if (best->arrival != 0 && is_invalid(&record, index))
                continue;
            *best = record;
            *best_index = index;
        } else if (record.expires_ms != 0) {
            *fate = HAS_EXPIRED;
        }
    }
    return ALDER_OK;
}

static enum alder_status get_sealed(struct store *store, const struct cid *cid, uint64_t now_ms, struct buffer *storage,
                                    struct found_object *out, struct alder_error *err)
{
    struct seal_record record;
    struct bundle bundle;
    size_t index = SIZE_MAX;
    const char *fate = NULL;
    enum alder_status status = find_best_holder(store, cid, now_ms, &record, &index, &fate, err);
    /* Anyone can list a copy of a deleted event as an invalid one of its own. */
    if (fate && (status == ALDER_END || (status == ALDER_OK && is_invalid(&record, index))))
        return say_erased(cid, fate, out, err);
    TRY(status);
    /* Only the seal and the event that is asked for have to be sound. */
    status = record_read_remains(store, &record, storage, &bundle, err);
    if ((status == ALDER_END && !record_has(&record, SEAL_DAMAGED)) ||
        (status == ALDER_OK && record.key.clock != bundle.seal.clock))
        return error_set(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&record.key.cid).text);
    TRY(status);
    *out = (struct found_object){
        .kind = FOUND_SEAL,
        .topic = bundle.seal.topic,
        .encoded = bundle.seal.encoded,
        .withdrawn = record.kind == SEAL_WITHDRAWN || (index != SIZE_MAX && event_set_has(&record.voided, index)),
    };
    if (index == SIZE_MAX)
        return ALDER_OK;
    for (size_t i = 0; i <= index; i++)
        bundle_next_body(&bundle.bodies, &out->encoded);
    if (cid_names(*cid, out->encoded))
        return describe_event(&record, &bundle, index, out, err);
    if (record_has(&record, SEAL_DAMAGED))
        return ALDER_END;
    return error_set(err, ALDER_CORRUPT, "stored event %s is damaged", cid_format(cid).text);
}

static enum alder_status get_kept_of(const struct history_view *view, const struct cid *cid, uint64_t now_ms,
                                     struct buffer *storage, struct found_object *out, struct alder_error *err)
{
    struct kept_write kept = {0};
    do
        TRY(kept_writes_find(view, cid, &kept, err));
    while (!cid_equal(&kept.listed.cid, cid) || (kept.fate == FATE_PRESENT && !kept.is_valid));
    bool has_expired = kept.fate == FATE_EXPIRED || (kept.expires_ms != 0 && kept.expires_ms <= now_ms);
    if (has_expired || kept.fate != FATE_PRESENT)
        return say_erased(cid,
                          has_expired                 ? HAS_EXPIRED
                          : kept.fate == FATE_DELETED ? WAS_DELETED
                                                      : IS_LACKING,
                          out, err);
    buffer_clear(storage);
    buffer_append(storage, kept.content.data, kept.content.len);
    TRY(buffer_status(storage, err));
    *out = (struct found_object){FOUND_EVENT, view->state.id, buffer_view(storage), !kept.counts, .valid = true};
    out->item = (struct replay_item){.kind = REPLAY_EVENT,
                                     .descriptor = view->state.descriptor,
                                     .expires_ms = kept.expires_ms,
                                     .cid = *cid,
                                     .encoded = out->encoded};
    if (cid_names(*cid, out->encoded) && event_decode(&out->item.event, out->encoded, NULL) == ALDER_OK)
        return ALDER_OK;
    return error_set(err, ALDER_CORRUPT, "stored event %s is damaged", cid_format(cid).text);
}

/* The index does not say whose kept write it has, so each topic that has any is asked. */
static enum alder_status get_kept(struct store *store, const struct cid *cid, uint64_t now_ms, struct buffer *storage,
                                  struct found_object *out, struct alder_error *err)
{
    struct history_view view = {.store = store};
    enum alder_status status = ALDER_END;
    TRY(index_find(store, cid->bytes, 1, &(uint64_t){0}, err));
    while (status == ALDER_END) {
        TRY(history_view_next(&view, NULL, err));
        status = get_kept_of(&view, cid, now_ms, storage, out, err);
    }
    return status;
}

enum alder_status history_get(struct store *store, const struct cid *cid, uint64_t now_ms, struct buffer *storage,
                              struct found_object *out, struct alder_error *err)
{
    enum alder_status status = get_descriptor(store, cid, storage, out, err);
    if (status == ALDER_END)
        status = get_sealed(store, cid, now_ms, storage, out, err);
    if (status == ALDER_END || (status == ALDER_NOT_FOUND && out->is_erased)) {
        enum alder_status kept = get_kept(store, cid, now_ms, storage, out, err);
        status = kept == ALDER_END ? status : kept;
    }
    if (status == ALDER_END)
        return error_set(err, ALDER_NOT_FOUND, "this node does not hold %s", cid_format(cid).text);
    return status;
}
