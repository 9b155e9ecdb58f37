#include "node/folder/groups.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "base/nfc.h"
#include "base/text.h"
#include "platform/file.h"
#include "platform/thread.h"
#include "platform/uninherited.h"

/* The key is the name, a NUL, the topic id, then partitions and partition, and if it is shared the hash of its filters.
 * The value is the arrival and the index. */
enum { COUNT_SIZE = 4, KEY_TAIL_SIZE = 1 + CID_SIZE + 2 * COUNT_SIZE, ARRIVAL_SIZE = 8, VALUE_SIZE = 12 };
enum { FILTERS_SIZE = 8 };

struct group_row {
    uint8_t key[GROUP_NAME_MAX + KEY_TAIL_SIZE + FILTERS_SIZE];
    size_t key_len;
    uint8_t value[VALUE_SIZE];
};

static struct group_row row_of(const struct group_position *position)
{
    size_t name_len = strlen(position->group);
    struct group_row row = {.key_len = name_len + KEY_TAIL_SIZE + (position->is_shared ? FILTERS_SIZE : 0)};
    uint8_t *at = mempcpy(row.key, position->group, name_len + 1);
    at = mempcpy(at, position->topic.bytes, CID_SIZE);
    bytes_put_uint(at, COUNT_SIZE, position->partitions);
    bytes_put_uint(at + COUNT_SIZE, COUNT_SIZE, position->partition);
    bytes_put_uint(at + COUNT_SIZE + COUNT_SIZE, FILTERS_SIZE, position->filters);
    bytes_put_uint(row.value, ARRIVAL_SIZE, position->cursor.arrival);
    bytes_put_uint(row.value + ARRIVAL_SIZE, COUNT_SIZE, position->cursor.index);
    return row;
}

static enum alder_status decode_row(struct group_position *out, struct slice key, struct slice value,
                                    struct alder_error *err)
{
    size_t name_len = key.len > 0 ? strnlen((const char *)key.data, key.len) : 0;
    bool is_shared = key.len == name_len + KEY_TAIL_SIZE + FILTERS_SIZE;
    if (name_len == 0 || name_len > GROUP_NAME_MAX || (!is_shared && key.len != name_len + KEY_TAIL_SIZE) ||
        value.len != VALUE_SIZE)
        return error_set(err, ALDER_CORRUPT, "a cursor group's position is damaged");
    const uint8_t *counts = key.data + name_len + 1 + CID_SIZE;
    *out = (struct group_position){
        .partitions = (uint32_t)bytes_get_uint(counts, COUNT_SIZE),
        .partition = (uint32_t)bytes_get_uint(counts + COUNT_SIZE, COUNT_SIZE),
        .is_shared = is_shared,
        .filters = is_shared ? bytes_get_uint(counts + COUNT_SIZE + COUNT_SIZE, FILTERS_SIZE) : 0,
        .cursor = {bytes_get_uint(value.data, ARRIVAL_SIZE),
                   (uint32_t)bytes_get_uint(value.data + ARRIVAL_SIZE, COUNT_SIZE)},
    };
    memcpy(out->group, key.data, name_len);
    memcpy(out->topic.bytes, key.data + name_len + 1, CID_SIZE);
    return ALDER_OK;
}

enum alder_status group_check_name(const char *name, struct alder_error *err)
{
    struct slice text = slice_from_text(name);
    if (text.len == 0 || !text_is_utf8(text))
        return error_set(err, ALDER_INVALID, "a group's name is UTF-8 text, and not empty");
    if (text.len > GROUP_NAME_MAX)
        return error_set(err, ALDER_LIMIT, "the group's name is %zu bytes, over the limit of %d", text.len,
                         GROUP_NAME_MAX);
    return ALDER_OK;
}

/* The position's byte in groups.lock. That file stays empty: a lock may lie past its end, so this is a hash. */
static off_t group_lock_offset(const struct group_position *position)
{
    struct group_row row = row_of(position);
    struct cid digest = cid_of((struct slice){row.key, row.key_len});
    return (off_t)(bytes_get_uint(digest.bytes, 8) >> 2);
}

enum alder_status group_load(struct store *store, struct group_position *position, struct alder_error *err)
{
    struct group_row row = row_of(position);
    struct slice key = {row.key, row.key_len}, value;
    TRY(store_get(store, STORE_GROUPS, key, &value, err));
    return decode_row(position, key, value, err);
}

enum alder_status group_load_all(struct store *store, const char *name, group_positions *out, struct alder_error *err)
{
    struct slice prefix = {(const uint8_t *)name, name ? strlen(name) + 1 : 0};
    struct store_row row;
    enum alder_status status = store_first(store, STORE_GROUPS, prefix, &row, err);
    for (; status == ALDER_OK; status = store_next(store, STORE_GROUPS, prefix.len, &row, err)) {
        struct group_position *position = ARRAY_PUSH(out);
        if (!position)
            return error_no_memory(err);
        TRY(decode_row(position, row.key, row.value, err));
    }
    return end_is_ok(status);
}

uint64_t group_furthest_arrival(struct store *store)
{
    SCOPED_ARRAY group_positions all = {0};
    group_load_all(store, NULL, &all, NULL);
    uint64_t furthest = 0;
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].cursor.arrival > furthest && all.items[i].cursor.arrival < ARRIVAL_LIMIT)
            furthest = all.items[i].cursor.arrival;
    return furthest;
}

/* A folder can hold a group under any spelling of its name, or two groups under two. */
enum alder_status group_spell(char out[GROUP_NAME_MAX + 1], struct store *store, const char *typed,
                              struct alder_error *err)
{
    SCOPED_ARRAY group_positions stored = {0};
    SCOPED(buffer_free) struct buffer scratch = {0};
    SCOPED_MEMORY char *composed = nfc_copy(slice_from_text(typed));
    if (!composed)
        return error_no_memory(err);
    enum alder_status status = group_load_all(store, typed, &stored, err);
    if (status == ALDER_OK && stored.count == 0)
        status = group_load_all(store, NULL, &stored, err);
    TRY(status == ALDER_CORRUPT ? ALDER_OK : status); /* Damage is for whoever loads the group that it is in. */
    const char *chosen = strlen(composed) <= GROUP_NAME_MAX ? composed : typed;
    for (size_t i = 0; i < stored.count; i++) {
        struct slice name = slice_from_text(stored.items[i].group);
        TRY(nfc_apply(&name, &scratch, err));
        if (slice_equal(name, slice_from_text(composed)))
            chosen = stored.items[i].group;
    }
    memcpy(out, chosen, strlen(chosen) + 1);
    return ALDER_OK;
}

static int compare_writes(const void *a, const void *b)
{
    return slice_compare(((const struct store_write *)a)->key, ((const struct store_write *)b)->key);
}

enum alder_status group_make_batch(struct store_batch *out, const group_positions *positions, bool deleting,
                                   struct alder_error *err)
{
    size_t count = positions->count;
    struct store_write *writes = calloc(count, sizeof *writes + sizeof(struct group_row));
    if (!writes)
        return error_no_memory(err);
    struct group_row *rows = (struct group_row *)(writes + count);
    for (size_t i = 0; i < count; i++) {
        rows[i] = row_of(&positions->items[i]);
        writes[i] =
            (struct store_write){STORE_GROUPS, deleting, {rows[i].key, rows[i].key_len}, {rows[i].value, VALUE_SIZE}};
    }
    qsort(writes, count, sizeof *writes, compare_writes);
    *out = (struct store_batch){.writes = writes, .count = count};
    return ALDER_OK;
}

struct group_locks {
    const struct folder *folder;
    pthread_mutex_t mutex;
    int fd;          /* Open only while a position is held. */
    struct map held; /* A byte's offset to its holder. The kernel cannot tell apart those who share a descriptor. */
};

struct group_locks *group_locks_new(const struct folder *folder)
{
    struct group_locks *locks = malloc(sizeof *locks);
    if (!locks)
        return NULL;
    *locks = (struct group_locks){folder, PTHREAD_MUTEX_INITIALIZER, .fd = -1};
    map_init(&locks->held, sizeof(off_t), sizeof(const void *), NULL);
    return locks;
}

/* Call leave whatever it returns. */
static enum alder_status enter(struct group_locks *locks, struct alder_error *err)
{
    pthread_mutex_lock(&locks->mutex);
    return locks->fd >= 0 ? ALDER_OK : folder_open_lock(locks->folder, "groups.lock", &locks->fd, err);
}

static void leave(struct group_locks *locks)
{
    if (locks->held.count == 0 && locks->fd >= 0) {
        close(locks->fd);
        locks->fd = -1;
        map_free(&locks->held);
    }
    pthread_mutex_unlock(&locks->mutex);
}

static enum alder_status take(struct group_locks *locks, const void *holder, const struct group_position *position,
                              struct alder_error *err)
{
    off_t offset = group_lock_offset(position);
    const void **slot = map_put(&locks->held, &offset);
    if (!slot)
        return error_no_memory(err);
    if (!*slot && file_lock(locks->fd, FILE_EXCLUSIVE, offset, 1) == 0)
        *slot = holder;
    if (*slot == holder)
        return ALDER_OK;
    int code = *slot ? EAGAIN : errno;
    if (!*slot)
        map_remove(&locks->held, &offset);
    if (code == EAGAIN || code == EACCES)
        return error_set(err, ALDER_BUSY, "a reader is using the group '%s'; stop it first", position->group);
    return error_system(err, code, "cannot lock the group '%s'", position->group);
}

enum alder_status group_take(struct group_locks *locks, const void *holder, const struct group_position *position,
                             struct alder_error *err)
{
    enum alder_status status = enter(locks, err);
    if (status == ALDER_OK)
        status = take(locks, holder, position, err);
    leave(locks);
    return status;
}

enum alder_status group_join(const struct folder *folder, const struct group_position *position, int *fd,
                             struct alder_error *err)
{
    TRY(folder_open_lock(folder, "groups.lock", fd, err));
    if (file_lock(*fd, FILE_SHARED, group_lock_offset(position), 1) == 0)
        return ALDER_OK;
    if (errno == EAGAIN || errno == EACCES)
        return error_set(err, ALDER_BUSY, "the group '%s' is being reset or deleted; try again", position->group);
    return error_system(err, errno, "cannot lock the group '%s'", position->group);
}

void group_let_go(struct group_locks *locks, const void *holder)
{
    pthread_mutex_lock(&locks->mutex);
    for (size_t i = locks->held.count; i-- > 0;) {
        off_t offset = *(const off_t *)map_key_at(&locks->held, i);
        if (map_object_at(&locks->held, i) != holder)
            continue;
        file_lock(locks->fd, FILE_UNLOCKED, offset, 1);
        map_remove(&locks->held, &offset);
    }
    leave(locks);
}

enum alder_status group_share_locks(struct group_locks *locks, int *fd, struct alder_error *err)
{
    SCOPED_LOCK(&locks->mutex);
    int copy = locks->fd >= 0 ? uninherited_copy_for_child(locks->fd) : -1;
    if (locks->fd >= 0 && copy < 0)
        return error_system(err, errno, "cannot share the group's lock");
    *fd = copy;
    return ALDER_OK;
}

enum alder_status group_is_taken(struct group_locks *locks, const struct group_position *position, bool *out,
                                 struct alder_error *err)
{
    off_t offset = group_lock_offset(position);
    enum alder_status status = enter(locks, err);
    if (status == ALDER_OK)
        *out = map_get(&locks->held, &offset) || file_lock_is_barred(locks->fd, FILE_EXCLUSIVE, offset, 1);
    leave(locks);
    return status;
}
