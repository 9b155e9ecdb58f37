/* Makes the core's parts and ends them, and passes on the driver's calls about peers, patterns and services. */
#include "core/core.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/links/circuit_port.h"
#include "core/lookup/dht_port.h"
#include "core/parts.h"

enum { LINKS_DEFAULT = 256, OVERLAY_BYTES_DEFAULT = 8 << 20, RELAY_RATE_DEFAULT = 1 << 20 };

static void tell_of_lost_files(void *driver, const struct cid *topic, uint64_t count)
{
    driver_notify(driver, CORE_NOTICE_LEFT_BEHIND, topic,
                  "retention has dropped %" PRIu64 " of the files published here, which no other node is known to "
                  "hold; a keeper, or a member with '--files all', takes copies",
                  count);
}

/* Gives each part those that it uses. */
static void wire_parts(struct core *core)
{
    const struct driver *driver = &core->driver;
    const struct core_options *options = &driver->options;
    struct links *links = &core->links;
    core->histories = (struct history_node){
        .overlay = core->overlay,
        .random = options->random,
        .verifier = options->verifier,
        .keyring = options->keyring,
        .topic_quota_bytes = options->topic_bytes_max,
        .losses = {tell_of_lost_files, &core->driver},
    };
    core->replicas = (struct replica_node){
        .port = &topic_port_calls, .histories = &core->histories, .self = options->self, .flood = options->flood};
    if (options->keeper)
        core->replicas.keeper = options->keeper->id;
    core->commits = (struct commits){
        .driver = driver, .overlay = core->overlay, .histories = &core->histories, .replicas = &core->replicas};
    circuits_init(&core->circuits, driver, &circuit_port_calls, links);
    links_init(links, driver, &core->circuits);
    relay_init(&core->relay, links);
    core->greeter = (struct greeter){.driver = driver, .links = links};
    punches_init(&core->punches, links);
    core->book = (struct book){.driver = driver, .overlay = core->overlay, .links = links};
    core->peers = (struct peers){driver, links, core->dht, &core->book, driver->now.steady_ms};
    core->homes = (struct homes){.greeter = &core->greeter, .dht = core->dht};
    kept_init(&core->kept, driver, core->overlay, dht_interests(core->dht));
    topics_init(&core->topics, driver, &core->replicas, &core->commits, &core->peers, &core->kept);
    keeper_init(&core->keeper, &core->topics);
    watches_init(&core->watches, dht_interests(core->dht), &core->topics);
    services_init(&core->services, driver, links, dht_interests(core->dht), &core->histories);
}

static enum alder_status start(struct core *core, struct alder_error *err)
{
    const struct core_options *options = &core->driver.options;
    core->overlay = overlay_new(options->store, options->overlay_bytes_max);
    core->dht = dht_new(
        &(struct dht_options){&dht_port_calls, &core->book, options->random, options->self, options->transient});
    if (!core->overlay || !core->dht)
        return error_no_memory(err);
    wire_parts(core);
    TRY(commits_open(&core->commits, err));
    TRY(book_load(&core->book, err));
    TRY(leases_load(&core->keeper.room.leases, err));
    return topics_load(&core->topics, err);
}

enum alder_status core_open(struct core **out, const struct core_options *options, struct moment now,
                            struct alder_error *err)
{
    struct core *core = calloc(1, sizeof *core);
    if (!core)
        return error_no_memory(err);
    core->driver = (struct driver){.options = *options, .now = now, .counters = &core->counters};
    if (options->links_max == 0)
        core->driver.options.links_max = LINKS_DEFAULT;
    if (options->relay_rate == 0)
        core->driver.options.relay_rate = RELAY_RATE_DEFAULT;
    if (options->overlay_bytes_max == 0)
        core->driver.options.overlay_bytes_max = OVERLAY_BYTES_DEFAULT;
    enum alder_status status = start(core, err);
    if (status != ALDER_OK) {
        core_close(core);
        return status;
    }
    *out = core;
    return ALDER_OK;
}

void core_close(struct core *core)
{
    if (!core)
        return;
    topics_free(&core->topics);
    kept_free(&core->kept);
    watches_free(&core->watches);
    services_free(&core->services);
    dht_free(core->dht);
    punches_free(&core->punches);
    relay_free(&core->relay);
    traffic_flush(&core->circuits);
    links_free(&core->links);
    circuits_free(&core->circuits);
    book_free(&core->book);
    keeper_free(&core->keeper);
    if (core->overlay)
        overlay_free(core->overlay);
    free(core);
}

/* The store. */

void core_set_room(struct core *core, uint64_t room_bytes)
{
    commits_set_room(&core->commits, room_bytes);
}

bool core_is_purging(const struct core *core)
{
    return core->commits.sweeping || core->commits.swept_serial > overlay_committed_serial(core->overlay);
}

bool core_batch_ends_purge(const struct core *core)
{
    return core_is_purging(core) && !core->commits.sweeping;
}

uint64_t core_files_doomed(const struct core *core)
{
    return core->histories.files_doomed;
}

struct overlay *core_overlay(struct core *core)
{
    return core->overlay;
}

/* Peers. */

enum alder_status core_add_peer(struct core *core, const char *host, uint16_t port, struct moment now,
                                struct alder_error *err)
{
    core->driver.now = now;
    return book_configure(&core->book, host, port, err);
}

enum alder_status core_forget_peer(struct core *core, const char *host, uint16_t port, struct alder_error *err)
{
    return book_forget(&core->book, host, port, err);
}

void core_set_addresses(struct core *core, const struct address *addresses, size_t count, struct moment now)
{
    struct driver *driver = &core->driver;
    driver->now = now;
    driver->address_count = min_size(count, CORE_ADDRESSES_MAX);
    for (size_t i = 0; i < driver->address_count; i++)
        driver->addresses[i] = addresses[i];
    hello_on_readdressed(&core->greeter);
    punches_hurry(&core->punches);
    peers_hurry(&core->peers);
}

/* Patterns. */

enum alder_status core_watch(struct core *core, const char *pattern, struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return watches_add(&core->watches, pattern, err);
}

void core_unwatch(struct core *core, const char *pattern)
{
    watches_remove(&core->watches, pattern);
}

bool core_watch_searching(const struct core *core, const char *pattern)
{
    return watches_searching(&core->watches, pattern);
}

/* Services. */

static enum alder_status check_name(struct slice name, struct alder_error *err)
{
    if (name.len == 0 || name.len > CORE_SERVICE_NAME_MAX)
        return error_set(err, name.len == 0 ? ALDER_INVALID : ALDER_LIMIT,
                         "a service's name is %zu bytes, and must be 1 to %d", name.len, CORE_SERVICE_NAME_MAX);
    return ALDER_OK;
}

enum alder_status core_service_set(struct core *core, const char *name, unsigned roles, struct moment now,
                                   struct alder_error *err)
{
    core->driver.now = now;
    TRY(check_name(slice_from_text(name), err));
    return services_set(&core->services, name, roles, err);
}

const struct node_id *core_service_provider(const struct core *core, const char *name, size_t index)
{
    return services_provider(&core->services, name, index);
}

bool core_service_searching(const struct core *core, const char *name)
{
    return services_searching(&core->services, name);
}

enum alder_status core_service_send(struct core *core, const struct core_letter *letter, uint64_t ticket,
                                    struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    TRY(check_name(slice_from_text(letter->service), err));
    if (letter->body.len > CORE_SERVICE_MESSAGE_MAX)
        return error_set(err, ALDER_LIMIT, "the message is %zu bytes, and the limit is %d", letter->body.len,
                         CORE_SERVICE_MESSAGE_MAX);
    return services_send(&core->services, letter, ticket, err);
}
