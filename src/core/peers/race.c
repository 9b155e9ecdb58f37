#include "core/peers/race.h"

#include "core/links/budget.h"

enum {
    HEAD_START_MS = 250,    /* For an address that is likely to answer. */
    RELAY_SPACING_MS = 750, /* A circuit takes three round trips, and each costs its relay something. */
    GUESS_WAIT_MS = 1000,
    GUESSES_MAX = 3,
    NAMED_MAX = RACE_RELAYS_MAX - GUESSES_MAX,
};

/* Addresses. */

static void dial_addresses(struct links *links, struct remote *remote)
{
    for (const struct word *word = NULL; (word = words_next(&links->words, &remote->peer.contact.id, word));)
        for (size_t i = 0; i < word->ways.address_count; i++)
            budget_dial_in_race(links, remote, &word->ways.addresses[i]);
}

/* A node that has relays was not reached at its public address when that was last tried. */
static bool has_promising_address(const struct race *race)
{
    for (size_t i = 0; i < race->dialled.address_count; i++)
        if (address_scope(&race->dialled.addresses[i]) != ADDRESS_PUBLIC)
            return true;
    return false;
}

/* Choosing relays. */

static bool is_untried(const struct links *links, const struct remote *remote, const struct node_id *relay)
{
    for (size_t i = 0; i < remote->race->relay_count; i++)
        if (node_id_equal(&remote->race->relays[i].id, relay))
            return false;
    return !driver_is_self(links->driver, relay) && !node_id_equal(relay, &remote->peer.contact.id);
}

/* Anyone can name relays, so dialling them must never be what makes another link give way. */
static bool may_dial(const struct links *links, const struct contact *relay)
{
    return relay->address.port != 0 && links->connections.count < links->driver->options.links_max / 4 * 3;
}

/* A relay that has broken a link to the node goes last, or it could keep breaking them. */
static struct node_id find_suspect(const struct links *links, const struct node_id *node)
{
    const struct word *word = words_next(&links->words, node, NULL);
    while (word && !word_is_own(word))
        word = words_next(&links->words, node, word);
    return word ? word->suspect : (struct node_id){0};
}

/* The node's own word goes first, and relays that need no dial. Then the tellers take turns. 0 if it is of no use. */
static size_t merit(const struct links *links, const struct word *word, size_t index, const struct node_id *suspect)
{
    const struct contact *relay = &word->ways.relays[index];
    const struct remote *linked = links_find(links, &relay->id);
    if (linked ? !linked->relays : !may_dial(links, relay))
        return 0;
    if (node_id_equal(&relay->id, suspect))
        return 1;
    return (size_t)(2 * word_is_own(word) + (linked != NULL) + 1) * WAYS_RELAYS_MAX - index + 1;
}

static const struct contact *choose_named(const struct links *links, const struct remote *remote)
{
    const struct contact *best = NULL;
    size_t best_merit = 0;
    if (remote->race->relay_count - remote->race->guess_count == NAMED_MAX)
        return NULL;
    struct node_id suspect = find_suspect(links, &remote->peer.contact.id);
    for (const struct word *word = NULL; (word = words_next(&links->words, &remote->peer.contact.id, word));) {
        for (size_t i = 0; i < word->ways.relay_count; i++) {
            size_t its_merit =
                is_untried(links, remote, &word->ways.relays[i].id) ? merit(links, word, i, &suspect) : 0;
            if (its_merit > best_merit) {
                best = &word->ways.relays[i];
                best_merit = its_merit;
            }
        }
    }
    return best;
}

/* Nodes that know each other often have a configured peer in common. */
static const struct contact *choose_guess(const struct book *book, const struct remote *remote)
{
    const struct map *remotes = &book->links->remotes;
    for (size_t i = 0; remote->race->guess_count < GUESSES_MAX && i < book->known.count + remotes->count; i++) {
        const struct remote *relay =
            i < book->known.count ? book_chosen_link(book, i) : map_object_at(remotes, i - book->known.count);
        if (relay && remote_can_relay(relay) && is_untried(book->links, remote, &relay->peer.contact.id))
            return &relay->peer.contact;
    }
    return NULL;
}

/* Running. */

/* Opens circuits through the relays that have been linked. Gives whether any way is still being tried. */
static bool follow_up(struct links *links, struct remote *remote)
{
    struct race *race = remote->race;
    bool waits = false;
    for (struct race_relay *tried = race->relays; tried < race->relays + race->relay_count; tried++) {
        const struct remote *relay = tried->awaited ? links_find_remote(links, &tried->id) : NULL;
        tried->awaited = relay && !relay->connection;
        waits |= tried->awaited;
        if (relay && remote_can_relay(relay) && budget_dial_through(links, relay, &remote->peer.contact.id))
            race->relay_ms = links->driver->now.steady_ms;
    }
    return waits || links_any_connection(links, &remote->peer.contact.id);
}

/* When the next relay's turn comes, if the ways before it have neither worked nor failed. */
static uint64_t turn_ms(const struct race *race, bool is_guess)
{
    if (race->relay_count > 0)
        return race->relay_ms + RELAY_SPACING_MS;
    if (is_guess)
        return race->started_ms + GUESS_WAIT_MS;
    return race->started_ms + (has_promising_address(race) ? HEAD_START_MS : 0);
}

/* False when every way has failed. */
static bool advance(const struct book *book, struct remote *remote, uint64_t *due_ms)
{
    struct links *links = book->links;
    struct race *race = remote->race;
    dial_addresses(links, remote);
    for (;;) {
        bool busy = follow_up(links, remote);
        const struct contact *named = choose_named(links, remote);
        const struct contact *relay = named ? named : choose_guess(book, remote);
        if (!relay)
            return busy;
        if (busy && links->driver->now.steady_ms < turn_ms(race, !named)) {
            *due_ms = min_u64(*due_ms, turn_ms(race, !named));
            return true;
        }
        race->relays[race->relay_count++] = (struct race_relay){relay->id, true};
        race->guess_count += !named;
        race->relay_ms = links->driver->now.steady_ms;
        budget_reach_directly(links, relay);
    }
}

struct remote *races_tick(const struct book *book)
{
    struct links *links = book->links;
    uint64_t due_ms = MOMENT_NEVER;
    if (links->driver->now.steady_ms < links->races_ms)
        return NULL;
    for (size_t i = 0; i < links->remotes.count && links->race_count > 0; i++) {
        struct remote *remote = map_object_at(&links->remotes, i);
        if (!remote->race || advance(book, remote, &due_ms))
            continue;
        links_end_race(links, remote);
        return links_give_up(links, &remote->peer.contact.id);
    }
    links->races_ms = due_ms;
    return NULL;
}
