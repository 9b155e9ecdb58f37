#include "node/client/node.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>

#include "node/client/cache.h"
#include "node/client/calls.h"
#include "node/client/options.h"
#include "node/client/read_pool.h"
#include "node/client/state.h"

enum { ANSWER_GRACE_MS = 1000, LOCK_PAUSE_MS = 2 };

static enum alder_status open_clock(struct alder_node *node, struct alder_error *err)
{
    TRY(folder_clock_load(&node->clock, &node->folder, err));
    /* The first process after a reboot sets the clock for the others. In a read-only folder there are none. */
    uint64_t until_ms;
    if (!node->clock.shared)
        folder_clock_record(&node->clock, &node->folder, &until_ms, NULL);
    return ALDER_OK;
}

static enum alder_status open_parts(struct alder_node *node, const struct alder_options *options,
                                    struct alder_error *err)
{
    enum alder_status status = notices_init(&node->notices, err);
    TRY(attachment_init(&node->attachment, &node->folder, options, err));
    node->attachment.wanted.extension = node->extension;
    TRY(status);
    TRY(bells_listen(&node->bells, &node->bell, err));
    node->default_as = strdup(options->as ? options->as : LOCAL_NAME_ME);
    node->pool = read_pool_new(&node->folder);
    node->cache = cache_new();
    if (!node->default_as || !node->pool || !node->cache)
        return error_no_memory(err);
    TRY(folder_open(&node->folder, options->folder, err));
    TRY(attachment_obey_settings(&node->attachment, err));
    TRY(open_clock(node, err));
    return options->serve ? alder_start(node, err) : ALDER_OK;
}

enum alder_status node_open(struct alder_node **out, const struct alder_options *options,
                            const struct extension *extension, struct alder_error *err)
{
    struct alder_options chosen;
    TRY(OPTIONS_READ(&chosen, options, err));
    if (sodium_init() < 0)
        return error_set(err, ALDER_IO, "libsodium cannot start");
    struct alder_node *node = calloc(1, sizeof *node);
    if (!node)
        return error_no_memory(err);
    node->extension = extension;
    node->folder.fd = -1;
    node->identities.folder = &node->folder;
    pthread_mutex_init(&node->mutex, NULL);
    enum alder_status status = open_parts(node, &chosen, err);
    if (status != ALDER_OK) {
        alder_close(node);
        return status;
    }
    *out = node;
    return ALDER_OK;
}

void alder_close(struct alder_node *node)
{
    if (!node)
        return;
    alder_interrupt(node);
    while (node->idle_publisher_count > 0)
        alder_publisher_close(node->idle_publishers[--node->idle_publisher_count]);
    calls_close(node);
    notices_free(&node->notices);
    attachment_free(&node->attachment);
    identity_cache_free(&node->identities);
    cache_free(node->cache);
    read_pool_free(node->pool);
    folder_close(&node->folder);
    bells_free(&node->bells);
    pthread_mutex_destroy(&node->mutex);
    free(node->default_as);
    free(node);
}

void alder_interrupt(struct alder_node *node)
{
    int saved = errno;
    bells_ring(&node->bells);
    errno = saved;
}

enum alder_status alder_as_owner(struct alder_node *node, enum alder_status (*work)(void *, struct alder_error *),
                                 void *context, struct alder_error *err)
{
    bool entered = owner_enter_by_path(&node->folder.owner);
    enum alder_status status = work(context, err);
    owner_leave(entered);
    return status;
}

const struct extension *node_extension(const struct alder_node *node)
{
    return node->extension;
}

const struct folder *node_folder(const struct alder_node *node)
{
    return &node->folder;
}

struct read_pool *node_read_pool(const struct alder_node *node)
{
    return node->pool;
}

struct cache *node_cache(const struct alder_node *node)
{
    return node->cache;
}

struct moment node_now(struct alder_node *node)
{
    return folder_clock_now(&node->clock);
}

enum alder_status node_check_interrupt(const struct alder_node *node, struct alder_error *err)
{
    return node->bells.rung ? error_set(err, ALDER_INTERRUPTED, "interrupted") : ALDER_OK;
}

uint64_t node_deadline_ms(struct alder_node *node, int timeout_ms)
{
    if (timeout_ms <= 0)
        return timeout_ms == 0 ? 0 : MOMENT_NEVER;
    return node_now(node).steady_ms + (uint64_t)timeout_ms;
}

uint64_t node_answer_deadline_ms(struct alder_node *node, int timeout_ms)
{
    return timeout_ms < 0 ? MOMENT_NEVER : node_now(node).steady_ms + (uint64_t)timeout_ms + ANSWER_GRACE_MS;
}

/* pthread_mutex_timedlock goes by the wall clock, which can be set back. */
enum alder_status node_lock(struct alder_node *node, pthread_mutex_t *mutex, uint64_t deadline_ms,
                            struct alder_error *err)
{
    if (deadline_ms == MOMENT_NEVER) {
        pthread_mutex_lock(mutex);
        return ALDER_OK;
    }
    while (pthread_mutex_trylock(mutex) != 0) {
        TRY(node_check_interrupt(node, err));
        if (node_now(node).steady_ms >= deadline_ms)
            return error_set(err, ALDER_TIMEOUT, "timed out before the node on %s could be reached", node->folder.path);
        poll(NULL, 0, LOCK_PAUSE_MS);
    }
    return ALDER_OK;
}

enum alder_status node_wait(struct alder_node *node, int fd, uint64_t deadline_ms, struct alder_error *err)
{
    struct pollfd waited[] = {{.fd = fd, .events = POLLIN}, {.fd = node->bell->fd, .events = POLLIN}};
    for (;;) {
        TRY(node_check_interrupt(node, err));
        if (waited[0].revents != 0)
            return ALDER_OK;
        uint64_t now_ms = node_now(node).steady_ms;
        if (now_ms >= deadline_ms)
            return error_set(err, ALDER_TIMEOUT, "timed out");
        if (poll(waited, 2, deadline_ms - now_ms > INT_MAX ? -1 : (int)(deadline_ms - now_ms)) < 0 && errno != EINTR)
            return error_system(err, errno, "cannot wait");
    }
}

enum alder_status node_identity(struct alder_node *node, const char *as, const struct identity **out,
                                struct alder_error *err)
{
    pthread_mutex_lock(&node->mutex);
    enum alder_status status = identity_cache_get(&node->identities, as ? as : node->default_as, out, err);
    pthread_mutex_unlock(&node->mutex);
    return status;
}

enum alder_status node_identities(struct alder_node *node, struct identities *out, struct alder_error *err)
{
    pthread_mutex_lock(&node->mutex);
    enum alder_status status = identity_cache_refresh(&node->identities, err);
    size_t count = node->identities.keyring.identities.count;
    const struct identity **items = status == ALDER_OK ? calloc(count + 1, sizeof(struct identity *)) : NULL;
    for (size_t i = 0; items && i < count; i++)
        items[i] = node->identities.keyring.identities.items[i];
    pthread_mutex_unlock(&node->mutex);
    TRY(status);
    if (!items)
        return error_no_memory(err);
    *out = (struct identities){items, count};
    return ALDER_OK;
}
