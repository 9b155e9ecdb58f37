#include "node/client/node.h"

#include <sodium.h>
#include <stdlib.h>

#include "node/client/shared/cache.h"
#include "node/client/shared/read_pool.h"
#include "node/client/tidy.h"
#include "node/folder/groups.h"
#include "node/folder/identity_cache.h"
#include "node/folder/lock.h"
#include "node/options.h"

struct alder_node {
    const struct extension *extension;
    struct folder folder;
    struct folder_clock clock;
    bool is_open;
    char *default_as;
    struct handles handles;
    struct notices notices;
    struct news news;
    struct attachment attachment;
    struct uplink uplink;
    struct idle_publishers idle_publishers;
    struct read_pool pool;
    struct cache cache;
    struct group_locks *group_locks;

    pthread_mutex_t mutex;
    struct identity_cache identities;
};

struct random node_random(void)
{
    uint8_t seed[RANDOM_SEED_SIZE];
    struct random random;
    randombytes_buf(seed, sizeof seed);
    random_init(&random, seed);
    return random;
}

/* Every part is initialised, whichever fails, so that alder_close can free them all. */
static enum alder_status init_parts(struct alder_node *node, const struct alder_options *options,
                                    struct alder_error *err)
{
    struct random random = node_random();
    news_init(&node->news, &random);
    cache_init(&node->cache, &random);
    read_pool_init(&node->pool, &node->folder);
    uplink_init(&node->uplink, &node->attachment, &node->news, &random);
    pthread_mutex_init(&node->idle_publishers.mutex, NULL);
    enum alder_status handles = handles_init(&node->handles, &node->clock, err);
    enum alder_status notices = notices_init(&node->notices, &node->handles, err);
    TRY(attachment_init(&node->attachment, &node->folder, &node->notices, options, err));
    node->attachment.wanted.extension = node->extension;
    return notices != ALDER_OK ? notices : handles;
}

static enum alder_status open_parts(struct alder_node *node, const struct alder_options *options,
                                    struct alder_error *err)
{
    TRY(init_parts(node, options, err));
    node->default_as = strdup(options->as ? options->as : LOCAL_NAME_ME);
    node->group_locks = group_locks_new(&node->folder);
    if (!node->default_as || !node->group_locks)
        return error_no_memory(err);
    TRY(folder_open(&node->folder, options->folder, err));
    TRY(attachment_obey_settings(&node->attachment, err));
    TRY(folder_clock_load(&node->clock, &node->folder, err));
    /* The first process after a reboot sets the clock for the others. In a read-only folder there are none. */
    if (!node->clock.shared)
        folder_clock_record(&node->clock, &node->folder, NULL, &(uint64_t){0}, NULL);
    node->is_open = true;
    return ALDER_OK;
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
    idle_publishers_free(&node->idle_publishers);
    uplink_free(&node->uplink);
    attachment_free(&node->attachment);
    news_free(&node->news);
    notices_free(&node->notices);
    handles_free(&node->handles);
    identity_cache_free(&node->identities);
    free(node->group_locks);
    cache_free(&node->cache);
    if (node->is_open) {
        struct random random = node_random();
        tidy_folder(&node->folder, &node->clock, &random);
    }
    folder_close(&node->folder);
    pthread_mutex_destroy(&node->mutex);
    free(node->default_as);
    free(node);
}

void alder_interrupt(struct alder_node *node)
{
    handles_interrupt(&node->handles);
}

int alder_fd(struct alder_node *node)
{
    return handles_fd(&node->handles);
}

void *alder_ready(struct alder_node *node)
{
    return handles_take_ready(&node->handles);
}

bool alder_is_host(struct alder_node *node)
{
    return attachment_is_host(&node->attachment);
}

bool alder_is_served(struct alder_node *node)
{
    return lock_is_served(&node->folder);
}

enum alder_status alder_notice_next(struct alder_node *node, struct alder_notice **out, int timeout_ms,
                                    struct alder_error *err)
{
    return notices_next(&node->notices, out, node_deadline_ms(node, timeout_ms), err);
}

struct alder_handle *alder_notice_handle(struct alder_node *node)
{
    return node->notices.handle;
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

struct read_pool *node_read_pool(struct alder_node *node)
{
    return &node->pool;
}

struct group_locks *node_group_locks(const struct alder_node *node)
{
    return node->group_locks;
}

struct cache *node_cache(struct alder_node *node)
{
    return &node->cache;
}

struct handles *node_handles(struct alder_node *node)
{
    return &node->handles;
}

struct attachment *node_attachment(struct alder_node *node)
{
    return &node->attachment;
}

struct uplink *node_uplink(struct alder_node *node)
{
    return &node->uplink;
}

struct idle_publishers *node_idle_publishers(struct alder_node *node)
{
    return &node->idle_publishers;
}

void node_notice(struct alder_node *node, const char *kind, const char *message)
{
    notices_keep(&node->notices, kind, message);
}

struct moment node_now(struct alder_node *node)
{
    return folder_clock_now(&node->clock);
}

enum alder_status node_check_interrupt(const struct alder_node *node, struct alder_error *err)
{
    return node->handles.interrupted ? error_set(err, ALDER_INTERRUPTED, "interrupted") : ALDER_OK;
}

uint64_t node_deadline_ms(struct alder_node *node, int timeout_ms)
{
    return handles_deadline_ms(&node->handles, timeout_ms);
}

const char *node_identity_name(const struct alder_node *node, const char *as)
{
    return as ? as : node->default_as;
}

enum alder_status node_identity(struct alder_node *node, const char *as, const struct identity **out,
                                struct alder_error *err)
{
    SCOPED_LOCK(&node->mutex);
    return identity_cache_get(&node->identities, node_identity_name(node, as), out, err);
}

enum alder_status node_reload_identities(struct alder_node *node, struct alder_error *err)
{
    SCOPED_LOCK(&node->mutex);
    return identity_cache_reload(&node->identities, err);
}

enum alder_status node_copy_identity(struct alder_node *node, const struct identity *identity, struct keyring *keyring,
                                     struct alder_error *err)
{
    SCOPED_LOCK(&node->mutex);
    return keyring_add(keyring, identity, err);
}

enum alder_status node_load_keyring(struct alder_node *node, struct keyring *keyring, struct alder_error *err)
{
    SCOPED_LOCK(&node->mutex);
    TRY(identity_cache_refresh(&node->identities, err));
    for (size_t i = 0; i < node->identities.keyring.identities.count; i++)
        TRY(keyring_add(keyring, node->identities.keyring.identities.items[i], err));
    return ALDER_OK;
}
