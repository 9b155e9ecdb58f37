#include "core/services/providers.h"

#include <stdlib.h>

#include "core/links/budget.h"
#include "core/lookup/voucher.h"

enum {
    PROVIDERS_MAX = 64,
    ANSWER_WAIT_MS = 2000, /* How long the first search waits for the providers that it found to answer. */
    SEARCH_FIRST_MS = 500,
    SEARCH_LAST_MS = 5 * 60 * 1000,
};

struct provider {
    struct node_id id;
    bool confirmed;        /* By its own word: a record can outlive its node. */
    struct peer_id device; /* The owner's that it proved itself with; none for the root. */
};

struct providers {
    struct scouting *scouting;
    const struct service_name *name;
    struct interest *interest;
    enum { FIRST_LOOKUP, FIRST_ANSWERS, SETTLED } stage;
    struct timer timer; /* The end of FIRST_ANSWERS, and then the next look-up. */
    uint64_t search_interval_ms;
    ARRAY_OF(struct provider) all;
};

static size_t index_of(const struct providers *providers, const struct node_id *node)
{
    size_t index = 0;
    while (index < providers->all.count && !node_id_equal(&providers->all.items[index].id, node))
        index++;
    return index;
}

static void tell_driver(const struct providers *providers)
{
    DRIVER_TELL(providers->scouting->driver, providers, providers->name->text);
}

/* Searching. */

static void search_after(struct providers *providers, uint64_t interval_ms)
{
    struct scouting *scouting = providers->scouting;
    providers->search_interval_ms = interval_ms;
    timers_set(&scouting->timers, &providers->timer, scouting->driver->now.steady_ms + interval_ms);
}

static void settle(struct providers *providers)
{
    providers->stage = SETTLED;
    search_after(providers, SEARCH_LAST_MS / 16);
    tell_driver(providers);
}

static void settle_if_answered(struct providers *providers)
{
    for (size_t i = 0; i < providers->all.count; i++)
        if (!providers->all.items[i].confirmed)
            return;
    if (providers->stage == FIRST_ANSWERS)
        settle(providers);
}

/* An impostor must take none of the PROVIDERS_MAX places, nor cost a dial. */
static bool is_worth_asking(const struct providers *providers, const struct record *record)
{
    const struct scouting *scouting = providers->scouting;
    struct voucher voucher;
    return !service_is_owned(providers->name) ||
           (voucher_read(&voucher, scouting->driver->options.verifier, &providers->name->key, record) &&
            !proofs_is_revoked(scouting->proofs, &voucher.owner, &voucher.certificate.device));
}

static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    (void)holder;
    struct providers *providers = owner;
    if (record->kind != RECORD_PROVIDER)
        return;
    if (index_of(providers, &record->contact.id) < providers->all.count) {
        /* Nothing vouches for the address in a record, so the first may have been false. */
        budget_reach(providers->scouting->channels->links, &record->contact);
        return;
    }
    if (providers->all.count == PROVIDERS_MAX || !is_worth_asking(providers, record))
        return;
    if (ARRAY_APPEND(&providers->all, (struct provider){.id = record->contact.id}, NULL) == ALDER_OK &&
        !channels_ask(providers->scouting->channels, &record->contact, slice_from_text(providers->name->text)))
        providers->all.count--;
}

static void on_searched(void *owner, const struct node_id *nearest, size_t count)
{
    (void)nearest;
    (void)count;
    struct providers *providers = owner;
    if (providers->stage != FIRST_LOOKUP)
        return;
    providers->stage = FIRST_ANSWERS;
    search_after(providers, ANSWER_WAIT_MS);
    settle_if_answered(providers);
}

void scouting_tick(struct scouting *scouting)
{
    for (struct providers *due; (due = timers_take(&scouting->timers, scouting->driver->now.steady_ms));) {
        if (due->stage == FIRST_ANSWERS) {
            settle(due);
        } else {
            interest_search(due->interest, true);
            search_after(due, min_u64(4 * due->search_interval_ms, SEARCH_LAST_MS));
        }
    }
}

struct providers *providers_watch(struct scouting *scouting, const struct service_name *name)
{
    static const struct interest_listener listener = {on_found, on_searched};
    struct providers *providers = calloc(1, sizeof *providers);
    if (!providers || !timers_add(&scouting->timers, &providers->timer, providers)) {
        free(providers);
        return NULL;
    }
    providers->scouting = scouting;
    providers->name = name;
    struct interest_options options = {name->key, RECORD_WATCHER, .listener = &listener, .owner = providers};
    if (!(providers->interest = interest_open(scouting->interests, &options, scouting->driver->now.steady_ms))) {
        providers_free(providers);
        return NULL;
    }
    interest_search(providers->interest, true);
    return providers;
}

void providers_free(struct providers *providers)
{
    if (!providers)
        return;
    interest_close(providers->interest);
    for (size_t i = 0; i < providers->all.count; i++)
        channels_release(providers->scouting->channels, &providers->all.items[i].id);
    timers_remove(&providers->scouting->timers, &providers->timer);
    free(providers->all.items);
    free(providers);
}

/* What is known. */

const struct node_id *providers_at(const struct providers *providers, size_t index)
{
    for (size_t i = 0; i < providers->all.count; i++)
        if (providers->all.items[i].confirmed && index-- == 0)
            return &providers->all.items[i].id;
    return NULL;
}

bool providers_has(const struct providers *providers, const struct node_id *node)
{
    size_t index = index_of(providers, node);
    return index < providers->all.count && providers->all.items[index].confirmed;
}

bool providers_searching(const struct providers *providers)
{
    return providers->stage != SETTLED;
}

/* Coming and going. */

static void forget(struct providers *providers, size_t index)
{
    bool confirmed = providers->all.items[index].confirmed;
    ARRAY_REMOVE(&providers->all, index, 1);
    /* The provider may be back already, or within reach by another way. */
    if (confirmed && providers->stage == SETTLED)
        search_after(providers, SEARCH_FIRST_MS);
    if (confirmed)
        tell_driver(providers);
    settle_if_answered(providers);
}

static void drop(struct providers *providers, size_t index)
{
    channels_release(providers->scouting->channels, &providers->all.items[index].id);
    forget(providers, index);
}

static bool proves_owner(const struct providers *providers, const struct remote *from, struct slice encoded,
                         struct proof *out)
{
    return proofs_check(providers->scouting->proofs, out, PROOF_PROVIDER, providers->name, from, encoded) &&
           peer_id_equal(&out->peer, &providers->name->owner);
}

void providers_on_answer(struct providers *providers, const struct remote *from, const struct channel_message *answer)
{
    size_t index = index_of(providers, &from->peer.contact.id);
    if (index == providers->all.count)
        return;
    struct provider *provider = &providers->all.items[index];
    struct proof proof = {0};
    if (answer->kind == CHANNEL_ABSENT ||
        (service_is_owned(providers->name) && !proves_owner(providers, from, answer->proof, &proof))) {
        drop(providers, index);
    } else if (!provider->confirmed) {
        provider->confirmed = true;
        provider->device = proof.certificate.device;
        tell_driver(providers);
        settle_if_answered(providers);
    }
}

void providers_on_down(struct providers *providers, const struct node_id *node)
{
    size_t index = index_of(providers, node);
    if (index < providers->all.count)
        forget(providers, index);
}

void providers_drop_revoked(struct providers *providers)
{
    for (size_t i = providers->all.count; i-- > 0;)
        if (proofs_is_revoked(providers->scouting->proofs, &providers->name->owner, &providers->all.items[i].device))
            drop(providers, i);
}
