#include <stdlib.h>

#include "core/state.h"

enum {
    PROVIDERS_MAX = 64,
    ANSWER_WAIT_MS = 2000, /* How long the first search waits for the providers that it found to answer. */
    SEARCH_FIRST_MS = 500,
    SEARCH_LAST_MS = 5 * 60 * 1000,
};

struct provider {
    struct node_id id;
    bool confirmed; /* By its own word: a record can outlive its node. */
};

struct service {
    struct core *core;
    struct node_id key;
    unsigned roles;
    struct interest *providing;
    struct interest *watching;
    enum { FIRST_LOOKUP, FIRST_ANSWERS, SETTLED } stage;
    struct timer timer; /* The end of FIRST_ANSWERS, and then the next look-up. */
    uint64_t search_interval_ms;
    ARRAY_OF(struct provider) providers; /* Other nodes, while it is watched. */
    char name[];
};

void services_init(struct core *core)
{
    map_init(&core->services.all, sizeof(struct node_id), sizeof(struct service *), core->options.random);
}

static struct node_id key_of(struct slice name)
{
    return discovery_key("alder service:", name);
}

static struct service *find(const struct core *core, struct slice name)
{
    struct node_id key = key_of(name);
    struct service **slot = map_get(&core->services.all, &key);
    return slot ? *slot : NULL;
}

static struct service *service_at(const struct core *core, size_t index)
{
    return *(struct service **)map_value_at(&core->services.all, index);
}

static size_t provider_index(const struct service *service, const struct node_id *node)
{
    size_t index = 0;
    while (index < service->providers.count && !node_id_equal(&service->providers.items[index].id, node))
        index++;
    return index;
}

static void tell_driver(const struct service *service)
{
    const struct core_options *options = &service->core->options;
    if (options->port->providers)
        options->port->providers(options->context, service->name);
}

/* Watching. */

static void search_after(struct service *service, uint64_t interval_ms)
{
    service->search_interval_ms = interval_ms;
    timers_set(&service->core->services.timers, &service->timer, service->core->now.steady_ms + interval_ms);
}

static void settle(struct service *service)
{
    service->stage = SETTLED;
    search_after(service, SEARCH_LAST_MS / 16);
    tell_driver(service);
}

static void settle_if_answered(struct service *service)
{
    for (size_t i = 0; i < service->providers.count; i++)
        if (!service->providers.items[i].confirmed)
            return;
    if (service->stage == FIRST_ANSWERS)
        settle(service);
}

static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    struct service *service = owner;
    size_t count = service->providers.count;
    if (record->kind != RECORD_PROVIDER || count == PROVIDERS_MAX ||
        provider_index(service, &record->contact.id) < count)
        return;
    struct provider *provider = ARRAY_PUSH(&service->providers);
    if (!provider)
        return;
    provider->id = record->contact.id;
    if (!channels_ask(service->core, record, holder, slice_from_text(service->name)))
        service->providers.count--;
}

static void on_searched(void *owner, const struct node_id *nearest, size_t count)
{
    (void)nearest;
    (void)count;
    struct service *service = owner;
    if (service->stage != FIRST_LOOKUP)
        return;
    service->stage = FIRST_ANSWERS;
    search_after(service, ANSWER_WAIT_MS);
    settle_if_answered(service);
}

static void remove_provider(struct service *service, size_t index)
{
    bool confirmed = service->providers.items[index].confirmed;
    ARRAY_REMOVE(&service->providers, index, 1);
    /* It may be back already, or within reach by another way. */
    if (confirmed && service->stage == SETTLED)
        search_after(service, SEARCH_FIRST_MS);
    if (confirmed)
        tell_driver(service);
    settle_if_answered(service);
}

void services_on_answer(struct core *core, struct slice name, const struct node_id *node, bool present)
{
    struct service *service = find(core, name);
    size_t index = service ? provider_index(service, node) : 0;
    if (!service || index == service->providers.count)
        return;
    if (!present) {
        channels_release(core, node);
        remove_provider(service, index);
    } else if (!service->providers.items[index].confirmed) {
        service->providers.items[index].confirmed = true;
        tell_driver(service);
        settle_if_answered(service);
    }
}

void services_on_lost(struct core *core, const struct node_id *node)
{
    for (size_t i = 0; i < core->services.all.count; i++) {
        struct service *service = service_at(core, i);
        size_t index = provider_index(service, node);
        if (index < service->providers.count)
            remove_provider(service, index);
    }
}

void services_tick(struct core *core)
{
    for (struct service *service; (service = timers_take(&core->services.timers, core->now.steady_ms));) {
        if (service->stage == FIRST_ANSWERS) {
            settle(service);
        } else {
            interest_search(service->watching, true);
            search_after(service, min_u64(4 * service->search_interval_ms, SEARCH_LAST_MS));
        }
    }
}

const struct node_id *core_service_provider(const struct core *core, const char *name, size_t index)
{
    const struct service *service = find(core, slice_from_text(name));
    if (!service)
        return NULL;
    if (service->providing && index-- == 0)
        return &core->options.self;
    for (size_t i = 0; i < service->providers.count; i++)
        if (service->providers.items[i].confirmed && index-- == 0)
            return &service->providers.items[i].id;
    return NULL;
}

bool core_service_searching(const struct core *core, const char *name)
{
    const struct service *service = find(core, slice_from_text(name));
    return service && service->watching && service->stage != SETTLED;
}

/* Receiving. */

bool services_provides(const struct core *core, struct slice name)
{
    const struct service *service = find(core, name);
    return service && service->providing;
}

enum channel_kind services_deliver(struct core *core, struct slice name, const struct node_id *from, struct slice body)
{
    const struct core_options *options = &core->options;
    const struct service *service = find(core, name);
    if (!service || !(service->roles & (CORE_SERVICE_RECEIVE | CORE_SERVICE_PROVIDE)) ||
        !options->port->service_message)
        return CHANNEL_NO_SERVICE;
    return options->port->service_message(options->context, service->name, from, body) ? CHANNEL_TAKEN
                                                                                       : CHANNEL_REFUSED;
}

/* Roles. */

static struct service *add(struct core *core, struct slice name)
{
    struct service *service = calloc(1, sizeof *service + name.len + 1);
    if (!service || !timers_add(&core->services.timers, &service->timer, service)) {
        free(service);
        return NULL;
    }
    service->core = core;
    service->key = key_of(name);
    memcpy(service->name, name.data, name.len);
    struct service **slot = map_put(&core->services.all, &service->key);
    if (slot)
        return *slot = service;
    timers_remove(&core->services.timers, &service->timer);
    free(service);
    return NULL;
}

static struct interest *open_interest(struct service *service, enum record_kind kind)
{
    static const struct interest_listener watcher = {on_found, on_searched};
    static const struct interest_listener provider = {0};
    struct interest_options options = {
        .key = service->key, .kind = kind, .listener = kind == RECORD_WATCHER ? &watcher : &provider, .owner = service};
    struct interest *interest =
        interest_open(dht_interests(service->core->dht), &options, service->core->now.steady_ms);
    if (interest)
        interest_search(interest, true);
    return interest;
}

static void set_watching(struct service *service, bool on)
{
    if (on == (service->watching != NULL))
        return;
    interest_close(service->watching);
    while (service->providers.count > 0)
        channels_release(service->core, &service->providers.items[--service->providers.count].id);
    timers_set(&service->core->services.timers, &service->timer, MOMENT_NEVER);
    service->stage = FIRST_LOOKUP;
    service->watching = on ? open_interest(service, RECORD_WATCHER) : NULL;
}

static void set_providing(struct service *service, bool on)
{
    if (on == (service->providing != NULL))
        return;
    interest_close(service->providing);
    service->providing = on ? open_interest(service, RECORD_PROVIDER) : NULL;
    if (!on)
        channels_withdraw(service->core, slice_from_text(service->name));
    if (service->watching)
        tell_driver(service);
}

static void remove_service(struct service *service)
{
    struct services *services = &service->core->services;
    set_watching(service, false);
    set_providing(service, false);
    timers_remove(&services->timers, &service->timer);
    map_remove(&services->all, &service->key);
    free(service->providers.items);
    free(service);
}

enum alder_status services_check_name(struct slice name, struct alder_error *err)
{
    if (name.len == 0 || name.len > CORE_SERVICE_NAME_MAX)
        return error_set(err, name.len == 0 ? ALDER_INVALID : ALDER_LIMIT,
                         "a service's name is %zu bytes, and must be 1 to %d", name.len, CORE_SERVICE_NAME_MAX);
    return ALDER_OK;
}

enum alder_status core_service_set(struct core *core, const char *name, unsigned roles, struct moment now,
                                   struct alder_error *err)
{
    core->now = now;
    TRY(services_check_name(slice_from_text(name), err));
    struct service *service = find(core, slice_from_text(name));
    if (roles == 0) {
        if (service)
            remove_service(service);
        return ALDER_OK;
    }
    if (!service && !(service = add(core, slice_from_text(name))))
        return error_no_memory(err);
    service->roles = roles;
    bool watches = roles & CORE_SERVICE_WATCH;
    bool provides = roles & CORE_SERVICE_PROVIDE;
    set_watching(service, watches);
    set_providing(service, provides);
    return (watches && !service->watching) || (provides && !service->providing) ? error_no_memory(err) : ALDER_OK;
}

void services_free(struct core *core)
{
    while (core->services.all.count > 0)
        remove_service(service_at(core, 0));
    map_free(&core->services.all);
    timers_free(&core->services.timers);
}
