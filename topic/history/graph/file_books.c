#include "topic/history/graph/file_books.h"

enum { ENTRY_BYTES = 512 }; /* What a file's rows take in the store. */

/* ---- Entries ---- */

static bool is_named(const struct file_entry *file)
{
    return file->names > 0 || file->is_requested;
}

static void count(uint64_t *total, uint64_t amount, bool add)
{
    *total = add ? *total + amount : *total - min_u64(amount, *total);
}

void file_books_count(struct file_totals *totals, const struct file_entry *file, bool add)
{
    bool stands = file_entry_stands(file);
    uint64_t taken = ENTRY_BYTES + (file->held_bytes > 0 || file->is_whole ? files_cost(file->held_bytes) : 0);
    uint64_t charged = file->is_reserved && stands ? ENTRY_BYTES + files_cost(file->ref.size) : taken;
    count(&totals->count, stands, add);
    count(&totals->lacking, stands && !file->is_whole, add);
    count(&totals->only_here, file_entry_is_only_here(file), add);
    count(&totals->held_bytes, file->held_bytes, add);
    count(&totals->charged_bytes, charged, add);
    count(&totals->pinned_bytes, file_entry_is_pinned(file) ? charged : 0, add);
    bool is_in_window = file->standing > file->kept;
    count(&totals->standing_bytes, is_in_window ? taken : 0, add);
    count(&totals->lent_bytes, is_in_window && file->lent_until_ms != 0 ? taken : 0, add);
}

struct file_lists file_books_lists_of(uint64_t number, const struct file_entry *file)
{
    struct file_lists lists = {0};
    if (!file)
        return lists;
    if (file_entry_stands(file) && !file->is_whole)
        lists.keys[lists.count++] = files_key_of_lacking(number, file);
    if (file_entry_stands(file) && file->is_whole && file->is_own)
        lists.keys[lists.count++] = files_key_of_own(number, file);
    if (file_entry_is_pinned(file))
        lists.keys[lists.count++] = files_key_of_term(number, SECTION_FILE_LEASES, file->lease, &file->ref.id);
    if (file->lent_until_ms != 0)
        lists.keys[lists.count++] = files_key_of_term(number, SECTION_FILE_LOANS, file->lent_until_ms, &file->ref.id);
    return lists;
}

static bool lists_have(const struct file_lists *lists, const struct key *key)
{
    for (size_t i = 0; i < lists->count; i++)
        if (slice_equal(key_view(&lists->keys[i]), key_view(key)))
            return true;
    return false;
}

static void relist(struct history *h, const struct file_entry *before, const struct file_entry *after)
{
    struct file_lists old = file_books_lists_of(writer_number(h), before),
                      new = file_books_lists_of(writer_number(h), after);
    for (size_t i = 0; i < old.count; i++)
        if (!lists_have(&new, &old.keys[i]))
            writer_delete(h, old.keys[i]);
    for (size_t i = 0; i < new.count; i++)
        if (!lists_have(&old, &new.keys[i]))
            writer_put(h, new.keys[i], NULL, 0);
}

static enum alder_status forget_confirmations(struct history *h, const struct file_id *id, struct alder_error *err)
{
    struct key key = files_key_of_id(writer_number(h), SECTION_FILE_CONFIRMATIONS, id);
    enum alder_status status;
    while ((status = section_step(h->view.store, STORE_AFTER, &key, FILE_ID_SIZE, &(struct entry){0}, err)) == ALDER_OK)
        writer_delete(h, key);
    return end_is_ok(status);
}

enum alder_status file_books_doom(struct history_node *node, uint64_t topic_number, const struct file_id *id,
                                  struct alder_error *err)
{
    struct key topic = files_key_of_id(0, SECTION_FILE_TOPICS, id),
               doomed = files_key_of_id(0, SECTION_FILES_DOOMED, id);
    uint64_t number;
    enum alder_status status = damage_is_end(section_get_number(overlay_view(node->overlay), topic, &number, err));
    TRY(end_is_ok(status));
    if (status == ALDER_OK && number != topic_number)
        return ALDER_OK;
    node->files_doomed++;
    overlay_delete(node->overlay, topic.table, key_view(&topic), NULL);
    return overlay_put(node->overlay, doomed.table, key_view(&doomed), (struct slice){0}, err);
}

static void lower_to(uint64_t *least, uint64_t value)
{
    if (value != 0 && (*least == 0 || value < *least))
        *least = value;
}

static void save(struct history *h, const struct file_entry *file, bool is_new)
{
    struct file_totals *totals = &h->view.state.files;
    struct buffer value = {0};
    struct key key = files_key_of_id(writer_number(h), SECTION_FILES, &file->ref.id);
    files_write_entry(&value, file);
    overlay_put_buffer(h->node->overlay, key.table, key_view(&key), &value, NULL);
    file_books_count(totals, file, true);
    lower_to(&totals->leased_from, file_entry_is_pinned(file) ? file->lease : 0);
    lower_to(&totals->lent_until_ms, file->lent_until_ms);
    if (is_new) {
        writer_put_number(h, files_key_of_id(0, SECTION_FILE_TOPICS, &file->ref.id), writer_number(h));
        writer_delete(h, files_key_of_id(0, SECTION_FILES_DOOMED, &file->ref.id));
    }
}

enum alder_status file_books_change(struct history *h, const struct file_entry *before, const struct file_entry *after,
                                    struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    const struct file_id id = after->ref.id;
    if (!is_named(after))
        after = NULL;
    h->changed = true;
    h->retention_due_ms = 0;
    state->files.changes +=
        !before || !after || before->standing != after->standing || before->is_whole != after->is_whole;
    relist(h, before, after);
    if (before)
        file_books_count(&state->files, before, false);
    if (before && before->lease != 0 && !(after && after->lease != 0)) {
        TRY(forget_confirmations(h, &id, err));
        /* Shedding has passed its seal over. */
        state->stripped_arrival = min_u64(state->stripped_arrival, before->arrival - 1);
    }
    if (after) {
        save(h, after, !before);
        return ALDER_OK;
    }
    writer_delete(h, files_key_of_id(writer_number(h), SECTION_FILES, &id));
    return file_books_doom(h->node, writer_number(h), &id, err);
}

bool file_books_describe(struct file_entry *out, const struct event *event)
{
    *out = (struct file_entry){0};
    return file_ref_of_event(&out->ref, event);
}

void file_books_mark_published(struct file_entry *file)
{
    file->is_own = file->is_whole = true;
    file->held_bytes = file->ref.size;
}

/* ---- Names ---- */

static void put_name(struct history *h, const struct file_name *name)
{
    uint8_t value[FILE_ID_SIZE + 1];
    memcpy(value, name->id.bytes, FILE_ID_SIZE);
    value[FILE_ID_SIZE] = name->stands;
    writer_put(h, files_key_of_name(writer_number(h), name), value, sizeof value);
}

static enum alder_status add_name(struct history *h, uint64_t arrival, size_t index, const struct file_entry *described,
                                  struct alder_error *err)
{
    struct file_name name = {arrival, index, described->ref.id, false};
    enum alder_status status = section_get(h->view.store, files_key_of_name(writer_number(h), &name), NULL, err);
    if (status != ALDER_END)
        return status;
    struct file_entry before;
    status = files_find(&h->view, &name.id, &before, err);
    TRY(end_is_ok(status));
    struct file_entry file = status == ALDER_OK ? before : *described;
    file.names++;
    if (file.arrival == 0)
        file.arrival = file.lease = arrival;
    put_name(h, &name);
    return file_books_change(h, status == ALDER_OK ? &before : NULL, &file, err);
}

enum alder_status file_books_add_name(struct history *h, struct seal_record *record, size_t index,
                                      const struct file_entry *described, struct alder_error *err)
{
    record->flags |= SEAL_FILES;
    return add_name(h, record->arrival, index, described, err);
}

enum alder_status file_books_add_names(struct history *h, struct seal_record *record, struct dag_list bodies,
                                       const struct event_set *events, bool is_new, struct alder_error *err)
{
    struct slice body;
    if (event_set_count(events) == 0)
        return ALDER_OK;
    for (size_t i = 0; bundle_next_body(&bodies, &body); i++) {
        struct event event;
        struct file_entry file;
        if (!event_set_has(events, i) || event_decode(&event, body, NULL) != ALDER_OK ||
            !file_books_describe(&file, &event))
            continue;
        if (is_new && !event_is_request(&event))
            file_books_mark_published(&file);
        TRY(file_books_add_name(h, record, i, &file, err));
    }
    return ALDER_OK;
}

/* A damaged or stranded seal keeps its files while it waits to be mended, unless expiry would pass it by. */
bool file_books_holds_event(const struct seal_record *record, size_t index)
{
    if (!record || !record_has(record, SEAL_FILES) || !record_event_is_valid(record, index) ||
        event_set_has(&record->erased, index))
        return false;
    return record_has(record, SEAL_HAS_BODIES) ||
           (record_has(record, SEAL_DAMAGED) && !record_has(record, SEAL_TRIMMED) && record->expires_ms == 0);
}

static enum alder_status refile_name(struct history *h, struct file_name name, bool is_kept, bool is_held, bool stands,
                                     struct alder_error *err)
{
    if (is_held && stands == name.stands)
        return ALDER_OK;
    struct file_entry before;
    enum alder_status status = files_find(&h->view, &name.id, &before, err);
    TRY(status == ALDER_END ? files_damaged(err) : status);
    struct file_entry file = before;
    count(&file.standing, name.stands, false);
    count(&file.standing, stands, true);
    count(&file.kept, is_kept && name.stands, false);
    count(&file.kept, is_kept && stands, true);
    count(&file.names, !is_held, false);
    name.stands = stands;
    if (is_held)
        put_name(h, &name);
    else
        writer_delete(h, files_key_of_name(writer_number(h), &name));
    return file_books_change(h, &before, &file, err);
}

enum alder_status file_books_refile(struct history *h, uint64_t arrival, const struct seal_record *record,
                                    struct alder_error *err)
{
    struct file_name name = {arrival, .index = SIZE_MAX};
    enum alder_status status;
    while ((status = files_next_name(&h->view, &name, err)) == ALDER_OK) {
        bool is_held = file_books_holds_event(record, name.index);
        bool stands = is_held && record->kind == SEAL_STANDING && !event_set_has(&record->voided, name.index);
        TRY(refile_name(h, name, false, is_held, stands, err));
    }
    return end_is_ok(status);
}

enum alder_status file_books_keep(struct history *h, uint64_t arrival, size_t index, const struct file_entry *described,
                                  bool stands, struct alder_error *err)
{
    struct file_name name = {arrival, .index = index - 1};
    if (described)
        TRY(add_name(h, arrival, index, described, err));
    enum alder_status status = files_next_name(&h->view, &name, err);
    if (status != ALDER_OK || name.index != index)
        return end_is_ok(status);
    return refile_name(h, name, true, described != NULL, described && stands, err);
}

enum alder_status file_books_find_holds(const struct history *h, const struct seal_record *record,
                                        struct file_holds *out, struct alder_error *err)
{
    struct file_name name = {record->arrival, .index = SIZE_MAX};
    struct file_entry file;
    enum alder_status status = record_has(record, SEAL_FILES) ? ALDER_OK : ALDER_END;
    *out = (struct file_holds){0};
    while (status == ALDER_OK && (status = files_next_name(&h->view, &name, err)) == ALDER_OK &&
           (status = files_find(&h->view, &name.id, &file, err)) == ALDER_OK) {
        out->is_pinned |= name.stands && file_entry_is_pinned(&file);
        out->is_lent |= name.stands && file.lent_until_ms != 0;
    }
    return end_is_ok(status);
}
