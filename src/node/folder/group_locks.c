#include "node/folder/group_locks.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "platform/file.h"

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
    struct random random;
    random_init_number(&random, 0); /* The keys are hashes of the user's own names. */
    map_init(&locks->held, sizeof(off_t), sizeof(const void *), &random);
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
