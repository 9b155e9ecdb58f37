#include "topic/history/tables/files.h"

#include <inttypes.h>

#include "topic/history/tables/file_rows.h"
#include "topic/history/tables/seal_records.h"

/* Besides its bytes, a file takes its inner blocks and tags, and up to three blocks of the file system: its directory,
 * the head of its segment, and the unused end of that. */
enum { BYTES_PER_EXTRA_BYTE = 1024, FILE_OVERHEAD_BYTES = 3 * 4096 };

enum alder_status files_find(const struct history_view *view, const struct file_id *id, struct file_entry *out,
                             struct alder_error *err)
{
    struct slice value;
    TRY(section_read(view->store, files_key_of_id(view->state.number, SECTION_FILES, id), &value, err));
    return files_read_entry(out, *id, value, err);
}

enum alder_status files_find_anywhere(struct store *store, const struct file_id *id, struct alder_error *err)
{
    return section_get(store, files_key_of_id(0, SECTION_FILE_TOPICS, id), NULL, err);
}

enum alder_status files_find_confirmation(const struct history_view *view, const struct file_id *id,
                                          const struct peer_id *reader, struct alder_error *err)
{
    return section_get(view->store, files_key_of_confirmation(view->state.number, id, reader), NULL, err);
}

/* ---- Walks ---- */

enum alder_status files_next(const struct history_view *view, struct file_entry *file, struct alder_error *err)
{
    TRY(files_next_id(view->store, view->state.number, &file->ref.id, err));
    return files_find(view, &file->ref.id, file, err);
}

/* In a list whose keys end with an id. `at` is the key of *file. */
static enum alder_status next_listed(const struct history_view *view, struct key at, struct file_entry *file,
                                     struct alder_error *err)
{
    struct file_id id;
    if (file_id_equal(&file->ref.id, &(struct file_id){{0}}))
        at.len = SECTION_PREFIX_SIZE;
    TRY(section_step(view->store, STORE_AFTER, &at, 0, &(struct entry){0}, err));
    memcpy(id.bytes, at.bytes + at.len - FILE_ID_SIZE, FILE_ID_SIZE);
    enum alder_status status = files_find(view, &id, file, err);
    return status == ALDER_END ? files_damaged(err) : status;
}

enum alder_status files_next_wanted(const struct history_view *view, struct file_entry *file, struct alder_error *err)
{
    if (view->state.files.lacking == 0)
        return ALDER_END;
    TRY(next_listed(view, files_key_of_lacking(view->state.number, file), file, err));
    return files_policy_takes(&view->state, file->ref.size) ? ALDER_OK : ALDER_END;
}

enum alder_status files_count_wanted(const struct history_view *view, uint64_t *count, struct alder_error *err)
{
    struct file_entry file = {0};
    enum alder_status status;
    *count = view->state.files.lacking;
    if (files_policy(&view->state) == FILES_POLICY_ALL)
        return ALDER_OK;
    for (*count = 0; (status = files_next_wanted(view, &file, err)) == ALDER_OK;)
        ++*count;
    return end_is_ok(status);
}

enum alder_status files_next_own(const struct history_view *view, struct file_entry *file, struct alder_error *err)
{
    if (view->state.files.count == 0)
        return ALDER_END;
    return next_listed(view, files_key_of_own(view->state.number, file), file, err);
}

enum alder_status files_next_pinned(const struct history_view *view, struct file_entry *file, struct alder_error *err)
{
    if (view->state.files.pinned_bytes == 0)
        return ALDER_END;
    return next_listed(view, files_key_of_term(view->state.number, SECTION_FILE_LEASES, file->lease, &file->ref.id),
                       file, err);
}

enum alder_status files_next_doomed(struct store *store, struct file_id *id, struct alder_error *err)
{
    struct entry entry;
    TRY(section_seek(store, STORE_AFTER, files_key_of_id(0, SECTION_FILES_DOOMED, id), 0, &entry, err));
    memcpy(id->bytes, entry.key, FILE_ID_SIZE);
    return ALDER_OK;
}

enum alder_status files_reach_back(const struct history_view *view, uint64_t *clock, struct alder_error *err)
{
    struct entry oldest;
    struct seal_record seal;
    if (view->state.files.only_here == 0)
        return ALDER_OK;
    /* The last of those without a holder: see files_key_of_own. */
    enum alder_status status = section_seek(view->store, STORE_BEFORE,
                                            key_of_number(view->state.number, SECTION_FILES_OWN, 1), 0, &oldest, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    status = record_read(view->store, ~bytes_get_uint(oldest.key + STORE_NUMBER_SIZE, STORE_NUMBER_SIZE), &seal, err);
    *clock = status == ALDER_OK ? min_u64(*clock, seal.key.clock) : 0; /* A carried copy may be anywhere. */
    return end_is_ok(status);
}

/* ---- Limits ---- */

uint64_t files_policy(const struct topic_state *state)
{
    if (topic_state_is_for_others(state))
        return FILES_POLICY_ALL;
    return state->files.policy == FILES_POLICY_DEFAULT ? FILES_DEFAULT_SIZE_MAX : state->files.policy;
}

bool files_policy_takes(const struct topic_state *state, uint64_t size)
{
    return files_policy(state) != FILES_POLICY_NONE && size <= files_policy(state);
}

uint64_t files_cost(uint64_t held_bytes)
{
    return held_bytes + held_bytes / BYTES_PER_EXTRA_BYTE + FILE_OVERHEAD_BYTES;
}

enum alder_status files_check_size(const struct topic_state *state, const struct descriptor *current,
                                   uint64_t quota_bytes, uint64_t size, struct alder_error *err)
{
    uint64_t window_bytes = history_retention(state, current).size_bytes;
    if (window_bytes != 0 && size > window_bytes)
        return error_set(err, ALDER_LIMIT,
                         "the file has %" PRIu64 " bytes, and the topic retains only %" PRIu64 " on this node", size,
                         window_bytes);
    if (quota_bytes != 0 && files_cost(size) > quota_bytes)
        return error_set(err, ALDER_LIMIT,
                         "the file takes %" PRIu64 " bytes on disk, and the topic's quota on this node is %" PRIu64,
                         files_cost(size), quota_bytes);
    return ALDER_OK;
}
