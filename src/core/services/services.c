#include "core/services/services.h"

#include <stdlib.h>

#include "core/lookup/voucher.h"

struct service {
    struct service_name name;
    unsigned roles;
    struct interest *providing;
    struct voucher voucher; /* The value of that interest's record, if the service is owned. */
    struct providers *watching;
};

void services_init(struct services *services, const struct driver *driver, struct links *links,
                   struct interests *interests, const struct history_node *histories)
{
    *services = (struct services){.driver = driver};
    map_init(&services->all, sizeof(struct node_id), sizeof(struct service *), driver->options.random);
    channels_init(&services->channels, driver, links);
    proofs_init(&services->proofs, histories);
    services->scouting = (struct scouting){
        .driver = driver, .interests = interests, .channels = &services->channels, .proofs = &services->proofs};
}

static struct service *find(const struct services *services, struct slice name)
{
    struct node_id digest = service_digest(name);
    return map_object(&services->all, &digest);
}

const struct node_id *services_provider(const struct services *services, const char *name, size_t index)
{
    const struct service *service = find(services, slice_from_text(name));
    if (!service)
        return NULL;
    if (service->providing && index-- == 0)
        return &services->driver->options.self;
    return service->watching ? providers_at(service->watching, index) : NULL;
}

bool services_searching(const struct services *services, const char *name)
{
    const struct service *service = find(services, slice_from_text(name));
    return service && service->watching && providers_searching(service->watching);
}

/* Roles. */

static enum alder_status start_providing(struct services *services, struct service *service, struct alder_error *err)
{
    static const struct interest_listener deaf = {0};
    const struct driver *driver = services->driver;
    struct interest_options options = {service->name.key, RECORD_PROVIDER, .listener = &deaf};
    if (service_is_owned(&service->name)) {
        const struct identity *owner;
        TRY(proofs_find_signer(&services->proofs, &service->name.owner, &owner, err));
        TRY(voucher_make(&service->voucher, owner, &service->name.digest, &driver->options.self, err));
        options.value = voucher_view(&service->voucher);
    }
    if (!(service->providing = interest_open(services->scouting.interests, &options, driver->now.steady_ms)))
        return error_no_memory(err);
    interest_search(service->providing, true);
    if (service->watching)
        DRIVER_TELL(driver, providers, service->name.text);
    return ALDER_OK;
}

static void stop_providing(struct services *services, struct service *service)
{
    if (!service->providing)
        return;
    interest_close(service->providing);
    service->providing = NULL;
    channels_withdraw(&services->channels, slice_from_text(service->name.text));
    if (service->watching)
        DRIVER_TELL(services->driver, providers, service->name.text);
}

static void stop_watching(struct service *service)
{
    providers_free(service->watching);
    service->watching = NULL;
}

static void remove_service(struct services *services, struct service *service)
{
    stop_watching(service);
    stop_providing(services, service);
    map_remove(&services->all, &service->name.digest);
    free(service);
}

enum alder_status services_set(struct services *services, const char *name, unsigned roles, struct alder_error *err)
{
    struct node_id digest = service_digest(slice_from_text(name));
    struct service *service = map_object(&services->all, &digest);
    if (roles == 0) {
        if (service)
            remove_service(services, service);
        return ALDER_OK;
    }
    if (!service) {
        if (!(service = map_add_object(&services->all, &digest, sizeof *service)))
            return error_no_memory(err);
        service_name_init(&service->name, slice_from_text(name));
    }
    service->roles = roles;
    if (!(roles & CORE_SERVICE_WATCH))
        stop_watching(service);
    else if (!service->watching && !(service->watching = providers_watch(&services->scouting, &service->name)))
        return error_no_memory(err);
    if (!(roles & CORE_SERVICE_PROVIDE))
        stop_providing(services, service);
    else if (!service->providing)
        return start_providing(services, service, err);
    return ALDER_OK;
}

void services_free(struct services *services)
{
    while (services->all.count > 0)
        remove_service(services, map_object_at(&services->all, 0));
    map_free(&services->all);
    timers_free(&services->scouting.timers);
    proofs_free(&services->proofs);
    channels_free(&services->channels);
}

/* Losses. */

void services_on_down(struct services *services, const struct node_id *node)
{
    channels_on_down(&services->channels, node);
    for (size_t i = 0; i < services->all.count; i++) {
        const struct service *service = map_object_at(&services->all, i);
        if (service->watching)
            providers_on_down(service->watching, node);
    }
}

static bool has_news_of_devices(const struct services *services)
{
    return services->heeded_fact != services->proofs.node->last_fact;
}

/* No revoked device stays a provider, whether it is another node or this one. */
static void heed_revocations(struct services *services)
{
    if (!has_news_of_devices(services))
        return;
    services->heeded_fact = services->proofs.node->last_fact;
    for (size_t i = 0; i < services->all.count; i++) {
        struct service *service = map_object_at(&services->all, i);
        const struct identity *owner;
        if (service->watching)
            providers_drop_revoked(service->watching);
        if (!service->providing || !service_is_owned(&service->name) ||
            proofs_find_signer(&services->proofs, &service->name.owner, &owner, NULL) != ALDER_REJECTED)
            continue;
        stop_providing(services, service);
        driver_notify(services->driver, CORE_NOTICE_EXCLUDED, NULL,
                      "this device has been revoked, and no longer handles an address of %s",
                      peer_id_format(&service->name.owner).text);
    }
}

/* Messages. */

static void answer_question(struct services *services, struct remote *from, struct slice name)
{
    const struct service *service = find(services, name);
    struct channel_message answer = {.kind = CHANNEL_ABSENT, .service = name};
    struct proof proof;
    if (service && service->providing && !service_is_owned(&service->name)) {
        answer.kind = CHANNEL_PRESENT;
    } else if (service && service->providing &&
               proofs_make(&services->proofs, &proof, PROOF_PROVIDER, &service->name, from, &service->name.owner,
                           NULL) == ALDER_OK) {
        answer.kind = CHANNEL_PRESENT;
        answer.proof = proof_view(&proof);
    }
    channels_on_asked(&services->channels, &from->peer.contact.id);
    channel_message_send(services->channels.links, from, answer);
}

/* Hands data to the application, and gives the answer. `from` is NULL for this node's own. */
static struct channel_message take_data(struct services *services, const struct remote *from,
                                        const struct channel_message *data)
{
    const struct driver *driver = services->driver;
    const struct service *service = find(services, data->service);
    struct channel_message answer = {.kind = CHANNEL_NO_SERVICE, .number = data->number};
    if (!service || !(service->providing || service->roles & CORE_SERVICE_RECEIVE) ||
        !driver->options.port->service_message)
        return answer;
    struct proof proof = {0};
    if (service_is_owned(&service->name) &&
        !proofs_check(&services->proofs, &proof, PROOF_SENDER, &service->name, from, data->proof)) {
        answer.kind = CHANNEL_UNPROVEN;
        return answer;
    }
    struct core_letter letter = {service->name.text, from ? from->peer.contact.id : driver->options.self, proof.peer,
                                 data->body};
    answer.kind = DRIVER_CALL(driver, service_message, &letter) ? CHANNEL_TAKEN : CHANNEL_REFUSED;
    return answer;
}

enum alder_status services_receive(struct services *services, struct remote *from, struct slice encoded)
{
    struct channel_message message;
    TRY(channel_message_decode(&message, encoded));
    heed_revocations(services);
    if (message.kind == CHANNEL_DATA) {
        channel_message_send(services->channels.links, from, take_data(services, from, &message));
    } else if (message.kind == CHANNEL_ASK) {
        answer_question(services, from, message.service);
    } else if (message.kind == CHANNEL_PRESENT || message.kind == CHANNEL_ABSENT) {
        const struct service *service = find(services, message.service);
        if (service && service->watching)
            providers_on_answer(service->watching, from, &message);
    } else if (message.kind < CHANNEL_KIND_COUNT) {
        channels_on_answer(&services->channels, &from->peer.contact.id, &message);
    }
    return ALDER_OK;
}

/* Nothing goes to an owned service on a node that has not proven itself. */
static enum alder_status prove_sender(struct services *services, struct proof *out, const struct core_letter *letter,
                                      struct alder_error *err)
{
    heed_revocations(services);
    const struct service *service = find(services, slice_from_text(letter->service));
    if (!service || !(driver_is_self(services->driver, &letter->node) ||
                      (service->watching && providers_has(service->watching, &letter->node))))
        return error_set(err, ALDER_NOT_FOUND, "that node has not proven that it acts for the service's owner");
    return proofs_make(&services->proofs, out, PROOF_SENDER, &service->name,
                       links_find(services->channels.links, &letter->node), &letter->sender, err);
}

enum alder_status services_send(struct services *services, const struct core_letter *letter, uint64_t ticket,
                                struct alder_error *err)
{
    struct channel_message data = {CHANNEL_DATA, .service = slice_from_text(letter->service), .body = letter->body};
    struct proof proof;
    if (letter->service[0] == '@') {
        TRY(prove_sender(services, &proof, letter, err));
        data.proof = proof_view(&proof);
    }
    return channels_send(&services->channels, &letter->node, data, ticket, err);
}

/* The clock. */

void services_tick(struct services *services)
{
    heed_revocations(services);
    scouting_tick(&services->scouting);
}

void services_tick_channels(struct services *services)
{
    if (services->driver->now.steady_ms < services->channels.due_ms)
        return;
    for (struct channel_message data; channels_take_own(&services->channels, &data);) {
        struct channel_message answer = take_data(services, NULL, &data);
        channels_on_answer(&services->channels, &services->driver->options.self, &answer);
    }
    channels_tick(&services->channels);
}

uint64_t services_deadline_ms(const struct services *services)
{
    if (has_news_of_devices(services))
        return 0;
    return min_u64(timers_deadline_ms(&services->scouting.timers), services->channels.due_ms);
}
