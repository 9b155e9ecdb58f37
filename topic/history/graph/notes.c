#include "topic/history/graph/notes.h"

#include "event/headers.h"
#include "topic/history/tables/deletions.h"
#include "topic/history/tables/seal_records.h"
#include "topic/rules/policy.h"

/* SECTION_NOTES lists a seal's notes: for each a length byte, then the note's key without the topic number. */
enum { COPY_ID_OFFSET = 1, COPY_SIZE = 1 + CID_SIZE + 8 + 1, ITEM_SIZE_MAX = 1 + KEY_REST_MAX };

static struct key key_of_copy(uint64_t topic_number, enum section section, const struct cid *id, struct copy copy)
{
    struct key key = key_of_cid(topic_number, section, id);
    key_add_number(&key, copy.arrival);
    key_add_bytes(&key, &(uint8_t){(uint8_t)copy.index}, 1);
    return key;
}

enum alder_status notes_step_copy(const struct history_view *view, enum section section, const struct cid *id,
                                  enum store_seek seek, struct copy *copy, struct alder_error *err)
{
    struct key key = key_of_copy(view->state.number, section, id, *copy);
    struct entry entry;
    TRY(section_seek(view->store, seek, key, CID_SIZE, &entry, err));
    *copy = (struct copy){bytes_get_uint(entry.key + CID_SIZE, 8), .index = entry.key[CID_SIZE + 8]};
    memcpy(copy->event.bytes, entry.value, CID_SIZE);
    return ALDER_OK;
}

enum alder_status notes_next_copy(const struct history_view *view, enum section section, const struct cid *id,
                                  struct copy *copy, struct alder_error *err)
{
    return notes_step_copy(view, section, id, STORE_AFTER, copy, err);
}

/* Flags this record and that of the request's first copy, or gives ALDER_END. Later copies were flagged as they came.
 */
static enum alder_status flag_repeat(struct history *h, struct seal_record *record, const struct cid *id,
                                     struct alder_error *err)
{
    struct copy copy = {0};
    TRY(notes_next_copy(&h->view, SECTION_COPIES, id, &copy, err));
    record->flags |= SEAL_REPEATS;
    if (copy.arrival == record->arrival)
        return ALDER_OK;
    struct seal_record other;
    TRY(record_require(h->view.store, copy.arrival, &other, err));
    if (!record_has(&other, SEAL_REPEATS)) {
        other.flags |= SEAL_REPEATS;
        writer_save_record(h, &other);
    }
    return ALDER_OK;
}

enum alder_status notes_add_deletions(note_list *notes, const struct seal *seal, const struct descriptor *named,
                                      const struct verifier *verifier, struct alder_error *err)
{
    SCOPED(signature_batch_free) struct signature_batch signatures = {0};
    struct deletion deletion;
    if (seal->deletes.count == 0)
        return ALDER_OK;
    for (struct dag_list rest = seal->deletes; deletion_next(&rest, &deletion);) {
        deletion_add_check(&signatures, &deletion);
        deletion_add_appointment_check(&signatures, &deletion, &named->owner);
    }
    TRY(signature_batch_run(&signatures, verifier, err));
    const struct signature_check *check = signatures.checks.items;
    for (struct dag_list rest = seal->deletes; deletion_next(&rest, &deletion);) {
        bool holds = check++->holds;
        if (deletion_is_by_admin(&deletion))
            holds &= check++->holds && peer_list_has(named->admins, &deletion.deleter);
        if (holds && policy_may_delete(named, &deletion.deleter))
            TRY(ARRAY_APPEND(notes, ((struct note){SECTION_DELETIONS, .deletion = deletion.encoded}), err));
    }
    return ALDER_OK;
}

static struct key put_deletion(struct history *h, struct slice encoded, uint64_t arrival)
{
    struct deletion deletion;
    deletion_decode(&deletion, encoded, NULL);
    struct key key = deletions_key(writer_number(h), &deletion, arrival);
    writer_put(h, key, encoded.data, encoded.len);
    h->has_deletions = true;
    return key;
}

static struct key put_note(struct history *h, const struct note *note, uint64_t arrival, struct dag_list events)
{
    uint8_t value[8 + CID_SIZE + CONTENT_TAG_SIZE];
    size_t len = 0;
    struct key key;
    bytes_put_uint(value, 8, arrival);
    if (note->section == SECTION_DELETIONS)
        return put_deletion(h, note->deletion, arrival);
    if (note->section == SECTION_COPIES || note->section == SECTION_CLAIMS || note->section == SECTION_TWINS) {
        key = key_of_copy(writer_number(h), note->section, &note->id, (struct copy){arrival, .index = note->index});
        memcpy(value, dag_link_at(events, note->index).bytes, CID_SIZE);
        len = CID_SIZE;
    } else if (note->section == SECTION_KEYS) {
        key = key_of_cid(writer_number(h), SECTION_KEYS, &note->id);
        memcpy(value + 8, dag_link_at(events, note->index).bytes, CID_SIZE);
        memcpy(value + 8 + CID_SIZE, note->tag.bytes, CONTENT_TAG_SIZE);
        len = sizeof value;
    } else {
        key = key_of_pair(writer_number(h), SECTION_OUTCOMES, note->session, note->sequence);
        bytes_put_uint(value + 8, 8, note->index);
        bytes_put_uint(value + 16, 8, note->count);
        len = 24;
    }
    writer_put(h, key, value, len);
    return key;
}

static void add_to_list(struct buffer *list, struct key key)
{
    buffer_append_byte(list, (uint8_t)(key.len - TOPIC_NUMBER_SIZE));
    buffer_append(list, key.bytes + TOPIC_NUMBER_SIZE, key.len - TOPIC_NUMBER_SIZE);
}

static enum alder_status read_list(const struct history_view *view, uint64_t arrival, struct slice *list,
                                   struct alder_error *err)
{
    *list = (struct slice){0};
    return end_is_ok(section_read(view->store, key_of_number(view->state.number, SECTION_NOTES, arrival), list, err));
}

enum alder_status notes_write(struct history *h, struct seal_record *record, const note_list *notes,
                              struct dag_list events, struct alder_error *err)
{
    if (notes->count == 0)
        return ALDER_OK;
    SCOPED(buffer_free) struct buffer list = {0};
    if (record_has(record, SEAL_NOTES)) {
        struct slice earlier;
        TRY(read_list(&h->view, record->arrival, &earlier, err));
        buffer_append(&list, earlier.data, earlier.len);
    }
    for (size_t i = 0; i < notes->count; i++) {
        const struct note *note = &notes->items[i];
        if (note->section == SECTION_COPIES) {
            record->flags |= SEAL_REQUESTS;
            TRY(end_is_ok(flag_repeat(h, record, &note->id, err)));
        }
        add_to_list(&list, put_note(h, note, record->arrival, events));
    }
    record->flags |= SEAL_NOTES;
    struct key key = key_of_number(writer_number(h), SECTION_NOTES, record->arrival);
    overlay_put_buffer(h->node->overlay, key.table, key_view(&key), &list, NULL);
    return ALDER_OK;
}

enum alder_status notes_attach(struct history *h, struct seal_record *record, struct key row, struct alder_error *err)
{
    struct slice earlier;
    TRY(read_list(&h->view, record->arrival, &earlier, err));
    struct buffer list = {0};
    buffer_append(&list, earlier.data, earlier.len);
    add_to_list(&list, row);
    record->flags |= SEAL_NOTES;
    struct key key = key_of_number(writer_number(h), SECTION_NOTES, record->arrival);
    return overlay_put_buffer(h->node->overlay, key.table, key_view(&key), &list, err);
}

static bool next_in_list(struct slice *list, struct slice *item)
{
    if (list->len == 0 || list->data[0] == 0 || list->data[0] >= list->len || list->data[0] > ITEM_SIZE_MAX)
        return false;
    *item = (struct slice){list->data + 1, list->data[0]};
    *list = (struct slice){item->data + item->len, list->len - 1 - item->len};
    return true;
}

enum alder_status notes_delete(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    if (!record_has(record, SEAL_NOTES))
        return ALDER_OK;
    struct slice stored, item;
    TRY(read_list(&h->view, record->arrival, &stored, err));
    SCOPED(buffer_free) struct buffer copy = {0};
    buffer_append(&copy, stored.data, stored.len);
    struct key key = key_of_number(writer_number(h), SECTION_NOTES, record->arrival);
    writer_delete(h, key);
    for (struct slice list = buffer_view(&copy); next_in_list(&list, &item);) {
        key.len = TOPIC_NUMBER_SIZE;
        key_add_bytes(&key, item.data, item.len);
        writer_delete(h, key);
    }
    return buffer_status(&copy, err);
}

/* Rewrites a note whose value starts with its seal's arrival. */
static enum alder_status move_note(struct history *h, struct key key, uint64_t to, struct alder_error *err)
{
    uint8_t value[8 + CID_SIZE + CONTENT_TAG_SIZE];
    struct slice stored;
    TRY(section_read(h->view.store, key, &stored, err));
    if (stored.len < 8 || stored.len > sizeof value)
        return ALDER_END;
    memcpy(value, stored.data, stored.len);
    bytes_put_uint(value, 8, to);
    writer_put(h, key, value, stored.len);
    return ALDER_OK;
}

enum alder_status notes_hand_on(struct history *h, uint64_t from, uint64_t to, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer old = {0}, kept = {0}, moved = {0};
    struct slice stored, item;
    TRY(read_list(&h->view, from, &stored, err));
    buffer_append(&old, stored.data, stored.len);
    TRY(read_list(&h->view, to, &stored, err));
    buffer_append(&moved, stored.data, stored.len);
    TRY(buffer_status(&old, err));
    for (struct slice list = buffer_view(&old); next_in_list(&list, &item);) {
        struct key key = key_start(writer_number(h), SECTION_KEYS);
        key.len = TOPIC_NUMBER_SIZE;
        key_add_bytes(&key, item.data, item.len);
        bool moves = item.data[0] == SECTION_KEYS || item.data[0] == SECTION_OUTCOMES;
        if (moves)
            TRY(end_is_ok(move_note(h, key, to, err)));
        add_to_list(moves ? &moved : &kept, key);
    }
    if (kept.len == old.len)
        return ALDER_OK;
    TRY(buffer_status(&kept, err));
    TRY(buffer_status(&moved, err));
    writer_put(h, key_of_number(writer_number(h), SECTION_NOTES, from), kept.data, kept.len);
    writer_put(h, key_of_number(writer_number(h), SECTION_NOTES, to), moved.data, moved.len);
    struct seal_record record;
    TRY(record_require(h->view.store, to, &record, err));
    record.flags |= SEAL_NOTES;
    writer_save_record(h, &record);
    return ALDER_OK;
}

/* The arrival of the seal that a stored note is on, or 0 if the note is malformed. */
static uint64_t arrival_of_note(struct store_row note)
{
    enum section section = note.key.data[TOPIC_NUMBER_SIZE];
    struct slice key = {note.key.data + SECTION_PREFIX_SIZE, note.key.len - SECTION_PREFIX_SIZE};
    struct content_tag tag;
    if (section == SECTION_COPIES && key.len == COPY_SIZE - COPY_ID_OFFSET && note.value.len == CID_SIZE)
        return bytes_get_uint(key.data + CID_SIZE, 8);
    if (section == SECTION_LOCKS && key.len == KEY_ID_SIZE + 8 && note.value.len == sizeof(struct event_set) + 1)
        return bytes_get_uint(key.data + KEY_ID_SIZE, 8);
    bool is_key = section == SECTION_KEYS && key.len == CID_SIZE && content_tag_read(&tag, note.value, 8 + CID_SIZE);
    bool is_outcome = section == SECTION_OUTCOMES && key.len == 16 && note.value.len == 24;
    return is_key || is_outcome ? bytes_get_uint(note.value.data, 8) : 0;
}

/* The seal that a stored note is on. ALDER_END if there is none; or, if thorough, it does not list a key's event. */
static enum alder_status find_noted_seal(const struct history_view *view, struct store_row note, bool thorough,
                                         struct seal_record *out, struct alder_error *err)
{
    TRY(record_read(view->store, arrival_of_note(note), out, err));
    if (!record_is_seal(out) || out->topic != view->state.number)
        return ALDER_END;
    struct bundle bundle;
    if (!thorough || note.key.data[TOPIC_NUMBER_SIZE] != SECTION_KEYS ||
        record_read_bundle(view->store, out, &bundle, NULL) != ALDER_OK)
        return ALDER_OK;
    struct slice links = bundle.seal.events.items;
    return memmem(links.data, links.len, note.value.data + 8, CID_SIZE) ? ALDER_OK : ALDER_END;
}

enum alder_status notes_restore(struct history *h, struct store_row note, struct alder_error *err)
{
    struct seal_record record;
    struct slice stored;
    TRY(find_noted_seal(&h->view, note, true, &record, err));
    if (record_has(&record, SEAL_STRANDED) && record_has(&record, SEAL_DAMAGED))
        return ALDER_END;
    bool is_copy = note.key.data[TOPIC_NUMBER_SIZE] == SECTION_COPIES;
    if (is_copy && record_has(&record, SEAL_HAS_BODIES))
        return ALDER_END;
    record.flags |= SEAL_NOTES | (is_copy ? SEAL_REQUESTS : 0);
    writer_save_record(h, &record);
    struct key key = key_start(writer_number(h), note.key.data[TOPIC_NUMBER_SIZE]);
    key_add_bytes(&key, note.key.data + SECTION_PREFIX_SIZE, note.key.len - SECTION_PREFIX_SIZE);
    writer_put(h, key, note.value.data, note.value.len);

    TRY(read_list(&h->view, record.arrival, &stored, err));
    struct buffer list = {0};
    buffer_append(&list, stored.data, stored.len);
    add_to_list(&list, key);
    key = key_of_number(writer_number(h), SECTION_NOTES, record.arrival);
    return overlay_put_buffer(h->node->overlay, key.table, key_view(&key), &list, err);
}

enum alder_status notes_audit_keys(const struct history_view *view, bool thorough, struct alder_error *err)
{
    struct key prefix = key_start(view->state.number, SECTION_KEYS);
    struct store_row note;
    struct seal_record record;
    enum alder_status status = store_first(view->store, prefix.table, key_view(&prefix), &note, err);
    for (; status == ALDER_OK; status = store_next(view->store, prefix.table, prefix.len, &note, err)) {
        enum alder_status found = find_noted_seal(view, note, thorough, &record, err);
        TRY(found == ALDER_END ? error_set(err, ALDER_CORRUPT, "the record of an id is damaged") : found);
    }
    return end_is_ok(status);
}

enum alder_status notes_read_requests(const struct history_view *view, uint64_t arrival, struct record_requests *out,
                                      struct alder_error *err)
{
    struct slice list, item;
    out->count = 0;
    TRY(read_list(view, arrival, &list, err));
    while (out->count < SEAL_EVENTS_MAX && next_in_list(&list, &item)) {
        if (item.data[0] != SECTION_COPIES || item.len != COPY_SIZE)
            continue;
        memcpy(&out->ids[out->count], item.data + COPY_ID_OFFSET, CID_SIZE);
        out->indexes[out->count++] = item.data[COPY_SIZE - 1];
    }
    return ALDER_OK;
}

struct outcome {
    uint64_t sequence, arrival, index, count;
};

/* The session's last outcome that starts at or before the sequence. */
static enum alder_status seek_outcome(const struct history_view *view, uint64_t session, uint64_t sequence,
                                      struct outcome *out, struct alder_error *err)
{
    struct key key = key_of_pair(view->state.number, SECTION_OUTCOMES, session, sequence);
    struct entry entry;
    TRY(section_seek(view->store, STORE_AT_OR_BEFORE, key, 8, &entry, err));
    *out = (struct outcome){bytes_get_uint(entry.key + 8, 8), bytes_get_uint(entry.value, 8),
                            bytes_get_uint(entry.value + 8, 8), bytes_get_uint(entry.value + 16, 8)};
    return ALDER_OK;
}

enum alder_status notes_end_of_session(const struct history_view *view, uint64_t session, uint64_t *end,
                                       struct alder_error *err)
{
    struct outcome last = {0};
    TRY(end_is_ok(seek_outcome(view, session, UINT64_MAX, &last, err)));
    *end = last.sequence + last.count;
    return ALDER_OK;
}

enum alder_status notes_find_outcome(const struct history_view *view, uint64_t session, uint64_t sequence,
                                     struct copy *out, struct alder_error *err)
{
    struct outcome outcome;
    struct seal_record record;
    TRY(seek_outcome(view, session, sequence, &outcome, err));
    if (sequence - outcome.sequence >= outcome.count)
        return ALDER_END;
    TRY(record_read(view->store, outcome.arrival, &record, err));
    uint64_t index = outcome.index + (sequence - outcome.sequence);
    if (record_has(&record, SEAL_DAMAGED) || index >= record.event_count)
        return ALDER_END;
    struct bundle bundle;
    TRY(record_read_bundle(view->store, &record, &bundle, err));
    *out = (struct copy){outcome.arrival, (size_t)index, dag_link_at(bundle.seal.events, (size_t)index)};
    return ALDER_OK;
}

static bool read_uuid(struct history *h, const struct descriptor *named, struct slice body, struct buffer *plain,
                      struct slice *uuid)
{
    struct event event;
    if (event_decode(&event, body, NULL) != ALDER_OK)
        return false;
    struct key_holder holder = writer_key_holder(h);
    struct descriptor_ref ref = {named->rank, named->cid};
    return topic_keys_decrypt(&holder, &ref, &event, plain, NULL) == ALDER_OK &&
           headers_find(event.headers, TWINS_HEADER, uuid);
}

enum alder_status twins_note(note_list *notes, struct history *h, const struct descriptor *named,
                             struct dag_list bodies, const struct event_set *invalid, struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer plain = {0};
    struct slice body, uuid;
    for (size_t i = 0; bundle_next_body(&bodies, &body); i++)
        if (!event_set_has(invalid, i) && read_uuid(h, named, body, &plain, &uuid))
            TRY(ARRAY_APPEND(notes, ((struct note){SECTION_TWINS, i, .id = cid_of(uuid)}), err));
    return ALDER_OK;
}

enum alder_status twins_find(struct twins *out, const struct history_view *view, struct slice uuid, uint64_t now_ms,
                             struct alder_error *err)
{
    struct cid id = cid_of(uuid);
    struct copy twin = {0};
    out->count = 0;
    for (size_t i = 0; i < TWINS_MAX; i++) {
        enum alder_status found = notes_next_copy(view, SECTION_TWINS, &id, &twin, err);
        if (found != ALDER_OK)
            return end_is_ok(found);
        struct seal_record record;
        TRY(record_require(view->store, twin.arrival, &record, err));
        if (record.kind == SEAL_STANDING && record_has_live_bodies(&record, now_ms) &&
            !record_event_is_gone(&record, twin.index))
            out->items[out->count++] = twin;
    }
    return ALDER_OK;
}

enum alder_status notes_erase_requests(struct history *h, const struct seal_record *record,
                                       const struct event_set *events, struct alder_error *err)
{
    struct record_requests requests;
    if (record->kind != SEAL_STANDING || !record_has(record, SEAL_REQUESTS))
        return ALDER_OK;
    TRY(notes_read_requests(&h->view, record->arrival, &requests, err));
    for (size_t i = 0; i < requests.count; i++) {
        struct key key = key_of_sealed_request(writer_number(h), &requests.ids[i]);
        if (events && !event_set_has(events, requests.indexes[i]))
            continue;
        enum alder_status status = section_read(h->view.store, key, &(struct slice){0}, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            writer_delete(h, key);
    }
    return ALDER_OK;
}
