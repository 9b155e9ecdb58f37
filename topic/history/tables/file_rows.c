#include "topic/history/tables/file_rows.h"

#include "event/dag.h"

/* ---- Keys ---- */

struct key files_key_of_id(uint64_t topic_number, enum section section, const struct file_id *id)
{
    struct key key = key_start(topic_number, section);
    key_add_bytes(&key, id, FILE_ID_SIZE);
    return key;
}

struct key files_key_of_name(uint64_t topic_number, const struct file_name *name)
{
    struct key key = key_of_number(topic_number, SECTION_FILE_NAMES, name->arrival);
    key_add_bytes(&key, &(uint8_t){(uint8_t)name->index}, 1);
    return key;
}

static struct key key_of_ranked(uint64_t topic_number, enum section section, uint64_t rank,
                                const struct file_entry *file)
{
    struct key key = key_of_pair(topic_number, section, rank, ~file->arrival);
    key_add_bytes(&key, &file->ref.id, FILE_ID_SIZE);
    return key;
}

struct key files_key_of_lacking(uint64_t topic_number, const struct file_entry *file)
{
    return key_of_ranked(topic_number, SECTION_FILES_LACKING, file->ref.size, file);
}

struct key files_key_of_own(uint64_t topic_number, const struct file_entry *file)
{
    return key_of_ranked(topic_number, SECTION_FILES_OWN, file->holder_count > 0, file);
}

struct key files_key_of_term(uint64_t topic_number, enum section section, uint64_t term, const struct file_id *id)
{
    struct key key = key_of_number(topic_number, section, term);
    key_add_bytes(&key, id, FILE_ID_SIZE);
    return key;
}

struct key files_key_of_confirmation(uint64_t topic_number, const struct file_id *id, const struct peer_id *reader)
{
    struct key key = files_key_of_id(topic_number, SECTION_FILE_CONFIRMATIONS, id);
    key_add_bytes(&key, reader, PEER_ID_SIZE);
    return key;
}

/* ---- Entries ---- */

#define ENTRY_NUMBERS(f)                                                                                               \
    {                                                                                                                  \
        &(f)->ref.size, &(f)->arrival, &(f)->names, &(f)->standing, &(f)->held_bytes, &(f)->lent_until_ms,             \
            &(f)->lease, &(f)->holder_count, &(f)->kept                                                                \
    }
#define ENTRY_FLAGS(f)                                                                                                 \
    {                                                                                                                  \
        &(f)->ref.encrypted, &(f)->is_requested, &(f)->is_own, &(f)->is_whole, &(f)->is_reserved, &(f)->is_too_large   \
    }

void files_write_entry(struct buffer *out, const struct file_entry *file)
{
    const uint64_t *const numbers[] = ENTRY_NUMBERS(file);
    const bool *const flags[] = ENTRY_FLAGS(file);
    dag_write_bytes(out, (struct slice){file->ref.root.bytes, CID_SIZE});
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        dag_write_uint(out, *numbers[i]);
    for (size_t i = 0; i < sizeof flags / sizeof flags[0]; i++)
        dag_write_bool(out, *flags[i]);
    dag_write_bytes(out, (struct slice){(const uint8_t *)file->holders, (size_t)file->holder_count * FILE_HOLDER_SIZE});
}

enum alder_status files_damaged(struct alder_error *err)
{
    return error_set(err, ALDER_CORRUPT, "the list of files is damaged");
}

enum alder_status files_read_entry(struct file_entry *out, struct file_id id, struct slice value,
                                   struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(value, NULL);
    uint64_t *const numbers[] = ENTRY_NUMBERS(out);
    bool *const flags[] = ENTRY_FLAGS(out);
    *out = (struct file_entry){.ref.id = id};
    dag_read_fixed(&reader, out->ref.root.bytes, CID_SIZE);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        *numbers[i] = dag_read_uint(&reader);
    for (size_t i = 0; i < sizeof flags / sizeof flags[0]; i++)
        *flags[i] = dag_read_bool(&reader);
    if (out->holder_count > FILE_HOLDERS_MAX || out->ref.size > FILE_SIZE_MAX || out->held_bytes > out->ref.size ||
        out->standing > out->names)
        return files_damaged(err);
    dag_read_fixed(&reader, (uint8_t *)out->holders, (size_t)out->holder_count * FILE_HOLDER_SIZE);
    return dag_finish(&reader) == ALDER_OK ? ALDER_OK : files_damaged(err);
}

enum alder_status files_next_id(struct store *store, uint64_t topic_number, struct file_id *id, struct alder_error *err)
{
    struct key key = files_key_of_id(topic_number, SECTION_FILES, id);
    struct store_row row;
    TRY(store_seek(store, key.table, STORE_AFTER, key_view(&key), SECTION_PREFIX_SIZE, &row, err));
    if (row.key.len != key.len)
        return files_damaged(err);
    memcpy(id->bytes, row.key.data + SECTION_PREFIX_SIZE, FILE_ID_SIZE);
    return ALDER_OK;
}

/* ---- Names ---- */

struct file_name files_read_name(struct entry row)
{
    struct file_name name = {bytes_get_uint(row.key, STORE_NUMBER_SIZE), row.key[STORE_NUMBER_SIZE],
                             .stands = row.value[FILE_ID_SIZE] != 0};
    memcpy(name.id.bytes, row.value, FILE_ID_SIZE);
    return name;
}

enum alder_status files_next_name(const struct history_view *view, struct file_name *name, struct alder_error *err)
{
    struct key key = name->index == SIZE_MAX ? key_of_number(view->state.number, SECTION_FILE_NAMES, name->arrival)
                                             : files_key_of_name(view->state.number, name);
    struct entry entry;
    TRY(section_seek(view->store, STORE_AFTER, key, STORE_NUMBER_SIZE, &entry, err));
    *name = files_read_name(entry);
    return ALDER_OK;
}
