#include "core/services/services.h"

#include <stdlib.h>

#include "core/lookup/keys.h"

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
    struct services *all;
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

void services_init(struct services *services, const struct driver *driver, struct links *links,
                   struct interests *interests)
{
    *services = (struct services){.driver = driver, .interests = interests};
    map_init(&services->all, sizeof(struct node_id), sizeof(struct service *), driver->options.random);
    channels_init(&services->channels, driver, links);
}

static struct node_id key_of(struct slice name)
{
    return keys_of_text("alder service:", name);
}

static struct service *find(const struct services *services, struct slice name)
{
    struct node_id key = key_of(name);
    return map_object(&services->all, &key);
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
    DRIVER_TELL(service->all->driver, providers, service->name);
}

/* Watching. */

static void search_after(struct service *service, uint64_t interval_ms)
{
    service->search_interval_ms = interval_ms;
    timers_set(&service->all->timers, &service->timer, service->all->driver->now.steady_ms + interval_ms);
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
    (void)holder;
    struct service *service = owner;
    size_t count = service->providers.count;
    if (record->kind != RECORD_PROVIDER || count == PROVIDERS_MAX ||
        provider_index(service, &record->contact.id) < count)
        return;
    struct provider *provider = ARRAY_PUSH(&service->providers);
    if (!provider)
        return;
    provider->id = record->contact.id;
    if (!channels_ask(&service->all->channels, &record->contact, slice_from_text(service->name)))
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
    /* The provider may be back already, or within reach by another way. */
    if (confirmed && service->stage == SETTLED)
        search_after(service, SEARCH_FIRST_MS);
    if (confirmed)
        tell_driver(service);
    settle_if_answered(service);
}

static void take_answer(struct services *services, struct slice name, const struct node_id *node, bool present)
{
    struct service *service = find(services, name);
    size_t index = service ? provider_index(service, node) : 0;
    if (!service || index == service->providers.count)
        return;
    if (!present) {
        channels_release(&services->channels, node);
        remove_provider(service, index);
    } else if (!service->providers.items[index].confirmed) {
        service->providers.items[index].confirmed = true;
        tell_driver(service);
        settle_if_answered(service);
    }
}

void services_on_down(struct services *services, const struct node_id *node)
{
    channels_on_down(&services->channels, node);
    for (size_t i = 0; i < services->all.count; i++) {
        struct service *service = map_object_at(&services->all, i);
        size_t index = provider_index(service, node);
        if (index < service->providers.count)
            remove_provider(service, index);
    }
}

void services_tick(struct services *services)
{
    for (struct service *service; (service = timers_take(&services->timers, services->driver->now.steady_ms));) {
        if (service->stage == FIRST_ANSWERS) {
            settle(service);
        } else {
            interest_search(service->watching, true);
            search_after(service, min_u64(4 * service->search_interval_ms, SEARCH_LAST_MS));
        }
    }
}

const struct node_id *services_provider(const struct services *services, const char *name, size_t index)
{
    const struct service *service = find(services, slice_from_text(name));
    if (!service)
        return NULL;
    if (service->providing && index-- == 0)
        return &services->driver->options.self;
    for (size_t i = 0; i < service->providers.count; i++)
        if (service->providers.items[i].confirmed && index-- == 0)
            return &service->providers.items[i].id;
    return NULL;
}

bool services_searching(const struct services *services, const char *name)
{
    const struct service *service = find(services, slice_from_text(name));
    return service && service->watching && service->stage != SETTLED;
}

/* Messages. */

/* Hands data to the application, or says whether this node provides a service. */
static struct channel_message answer_to(struct services *services, const struct node_id *from,
                                        const struct channel_message *message)
{
    const struct service *service = find(services, message->service);
    struct channel_message answer = {.kind = CHANNEL_NO_SERVICE, .number = message->number};
    if (message->kind == CHANNEL_ASK) {
        answer.kind = service && service->providing ? CHANNEL_PRESENT : CHANNEL_ABSENT;
        answer.service = message->service;
    } else if (service && service->roles & (CORE_SERVICE_RECEIVE | CORE_SERVICE_PROVIDE) &&
               services->driver->options.port->service_message) {
        bool taken = DRIVER_CALL(services->driver, service_message, service->name, from, message->body);
        answer.kind = taken ? CHANNEL_TAKEN : CHANNEL_REFUSED;
    }
    return answer;
}

enum alder_status services_receive(struct services *services, struct remote *from, struct slice encoded)
{
    const struct node_id *node = &from->peer.contact.id;
    struct channel_message message;
    TRY(channel_message_decode(&message, encoded));
    if (message.kind == CHANNEL_ASK)
        channels_on_asked(&services->channels, node);
    if (message.kind == CHANNEL_DATA || message.kind == CHANNEL_ASK)
        channel_message_send(services->channels.links, from, answer_to(services, node, &message));
    else if (message.kind == CHANNEL_PRESENT || message.kind == CHANNEL_ABSENT)
        take_answer(services, message.service, node, message.kind == CHANNEL_PRESENT);
    else if (message.kind < CHANNEL_KIND_COUNT)
        channels_on_answer(&services->channels, node, &message);
    return ALDER_OK;
}

void services_tick_channels(struct services *services)
{
    if (services->driver->now.steady_ms < services->channels.due_ms)
        return;
    const struct node_id *self = &services->driver->options.self;
    for (struct channel_message message; channels_take_own(&services->channels, &message);) {
        struct channel_message answer = answer_to(services, self, &message);
        channels_on_answer(&services->channels, self, &answer);
    }
    channels_tick(&services->channels);
}

/* Roles. */

static struct service *add(struct services *services, struct slice name)
{
    struct node_id key = key_of(name);
    struct service *service = map_add_object(&services->all, &key, sizeof *service + name.len + 1);
    if (!service || !timers_add(&services->timers, &service->timer, service)) {
        map_remove(&services->all, &key);
        free(service);
        return NULL;
    }
    service->all = services;
    service->key = key;
    memcpy(service->name, name.data, name.len);
    return service;
}

static struct interest *open_interest(struct service *service, enum record_kind kind)
{
    static const struct interest_listener watcher = {on_found, on_searched};
    static const struct interest_listener provider = {0};
    struct interest_options options = {
        .key = service->key, .kind = kind, .listener = kind == RECORD_WATCHER ? &watcher : &provider, .owner = service};
    struct interest *interest = interest_open(service->all->interests, &options, service->all->driver->now.steady_ms);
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
        channels_release(&service->all->channels, &service->providers.items[--service->providers.count].id);
    timers_set(&service->all->timers, &service->timer, MOMENT_NEVER);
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
        channels_withdraw(&service->all->channels, slice_from_text(service->name));
    if (service->watching)
        tell_driver(service);
}

static void remove_service(struct service *service)
{
    struct services *services = service->all;
    set_watching(service, false);
    set_providing(service, false);
    timers_remove(&services->timers, &service->timer);
    map_remove(&services->all, &service->key);
    free(service->providers.items);
    free(service);
}

enum alder_status services_set(struct services *services, const char *name, unsigned roles, struct alder_error *err)
{
    struct service *service = find(services, slice_from_text(name));
    if (roles == 0) {
        if (service)
            remove_service(service);
        return ALDER_OK;
    }
    if (!service && !(service = add(services, slice_from_text(name))))
        return error_no_memory(err);
    service->roles = roles;
    bool watches = roles & CORE_SERVICE_WATCH;
    bool provides = roles & CORE_SERVICE_PROVIDE;
    set_watching(service, watches);
    set_providing(service, provides);
    return (watches && !service->watching) || (provides && !service->providing) ? error_no_memory(err) : ALDER_OK;
}

void services_free(struct services *services)
{
    while (services->all.count > 0)
        remove_service(map_object_at(&services->all, 0));
    map_free(&services->all);
    timers_free(&services->timers);
    channels_free(&services->channels);
}
