#include "core/peers/homes.h"

#include "core/links/budget.h"

enum {
    SWAP_MS = 30000, /* Each change costs a hello on every link, and outdates what others have passed on. */
    DIAL_FIRST_MS = 2000,
    DIAL_DOUBLINGS_MAX = 9,
};

static bool is_home(const struct homes *homes, const struct remote *remote)
{
    for (size_t i = 0; i < HOMES_WANTED; i++)
        if (homes->chosen[i] == remote)
            return true;
    return false;
}

/* 0 for a node that cannot be a home, or where none is needed. */
static unsigned merit(const struct homes *homes, const struct remote *remote)
{
    if (!remote || !remote_can_relay(remote) || remote->connection->told == REACH_ROUTES)
        return 0;
    bool needed_anyway = remote->holders.count > 0 || remote->pins > (size_t)is_home(homes, remote);
    return 2 * (unsigned)remote->peer.scope + needed_anyway;
}

static struct remote *best_other(const struct homes *homes)
{
    const struct map *remotes = &homes->greeter->links->remotes;
    struct remote *best = NULL;
    for (size_t i = 0; homes->greeter->links->tally.relays > 0 && i < remotes->count; i++) {
        struct remote *remote = map_object_at(remotes, i);
        if (!is_home(homes, remote) && merit(homes, remote) > merit(homes, best))
            best = remote;
    }
    return best;
}

/* Whether the place has changed hands. */
static bool fill(struct homes *homes, struct remote **place)
{
    uint64_t now_ms = homes->greeter->driver->now.steady_ms;
    unsigned present = merit(homes, *place);
    if (present > 0 && now_ms < homes->swap_ms)
        return false;
    struct remote *best = best_other(homes);
    if (best == *place || (present > 0 && merit(homes, best) <= present))
        return false;
    if (*place)
        links_unpin(homes->greeter->links, *place);
    if (best)
        links_pin(homes->greeter->links, best);
    if (present > 0)
        homes->swap_ms = now_ms + SWAP_MS;
    *place = best;
    return true;
}

static void announce(const struct homes *homes)
{
    struct ways *ways = &homes->greeter->homes;
    ways->relay_count = 0;
    for (size_t i = 0; i < HOMES_WANTED; i++)
        if (homes->chosen[i])
            ways_add_relay(ways, homes->chosen[i]->peer.contact, ADDRESS_LOOPBACK);
    hello_revise(homes->greeter);
}

/* Only a hello tells whether a contact relays, so they are tried at random, and ever less often. */
static void look_further(struct homes *homes)
{
    const struct driver *driver = homes->greeter->driver;
    const struct routing_table *table = dht_status(homes->dht).table;
    if (table->entries.count == 0 || driver->now.steady_ms < homes->dial_ms)
        return;
    const struct contact *contact =
        &table->entries.items[random_below(driver->options.random, table->entries.count)].contact;
    if (hello_reach(homes->greeter, address_scope(&contact->address)) != REACH_NONE)
        return;
    homes->dial_ms = driver->now.steady_ms + ((uint64_t)DIAL_FIRST_MS << min_u64(homes->dials++, DIAL_DOUBLINGS_MAX));
    budget_reach_directly(homes->greeter->links, contact);
}

void homes_review(struct homes *homes)
{
    bool changed = false;
    for (size_t i = 0; i < HOMES_WANTED; i++)
        changed |= fill(homes, &homes->chosen[i]);
    if (changed)
        announce(homes);
    if (is_home(homes, NULL))
        look_further(homes);
    else
        homes->dial_ms = homes->dials = 0;
}

void homes_on_down(struct homes *homes, const struct remote *remote)
{
    for (size_t i = 0; i < HOMES_WANTED; i++) {
        if (homes->chosen[i] == remote) {
            homes->chosen[i] = NULL;
            fill(homes, &homes->chosen[i]);
            announce(homes);
        }
    }
}
