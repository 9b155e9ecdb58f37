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
    return relay->address.port != 0 && links->connections.count < links_capacity(links) / 4 * 3;
}

/* Zeroed but for its ids, if none is remembered. */
static struct word own_word(const struct links *links, const struct node_id *node)
{
    const struct word *word = words_next(&links->words, node, NULL);
    while (word && !word_is_own(word))
        word = words_next(&links->words, node, word);
    return word ? *word : (struct word){.node = *node, .teller = *node};
}

/* The node's own word goes first, and relays that need no dial. Then the tellers take turns. 0 if it is of no use. */
static size_t merit(const struct links *links, const struct word *word, size_t index)
{
    const struct contact *relay = &word->ways.relays[index];
    const struct remote *linked = links_find(links, &relay->id);
    if (linked ? !linked->relays : !may_dial(links, relay))
        return 0;
    return (size_t)(2 * word_is_own(word) + (linked != NULL) + 1) * WAYS_RELAYS_MAX - index;
}

static bool may_try(const struct links *links, const struct remote *remote, const struct node_id *relay,
                    const struct node_id *except)
{
    return is_untried(links, remote, relay) && !(except && node_id_equal(relay, except));
}

static const struct contact *choose_named(const struct links *links, const struct remote *remote,
                                          const struct node_id *except)
{
    const struct contact *best = NULL;
    size_t best_merit = 0;
    if (remote->race->relay_count - remote->race->guess_count == NAMED_MAX)
        return NULL;
    for (const struct word *word = NULL; (word = words_next(&links->words, &remote->peer.contact.id, word));) {
        for (size_t i = 0; i < word->ways.relay_count; i++) {
            size_t its_merit = may_try(links, remote, &word->ways.relays[i].id, except) ? merit(links, word, i) : 0;
            if (its_merit > best_merit) {
                best = &word->ways.relays[i];
                best_merit = its_merit;
            }
        }
    }
    return best;
}

/* Nodes that know each other often have a configured peer in common. */
static const struct contact *choose_guess(const struct book *book, const struct remote *remote,
                                          const struct node_id *except)
{
    const struct map *remotes = &book->links->remotes;
    if (remote->race->guess_count == GUESSES_MAX || book->links->tally.relays == 0)
        return NULL;
    for (size_t i = 0; i < book->known.count + remotes->count; i++) {
        const struct remote *relay =
            i < book->known.count ? book_chosen_link(book, i) : map_object_at(remotes, i - book->known.count);
        if (relay && remote_can_relay(relay) && may_try(book->links, remote, &relay->peer.contact.id, except))
            return &relay->peer.contact;
    }
    return NULL;
}

struct choice {
    const struct contact *relay; /* NULL if none is left. */
    bool is_guess;
};

static struct choice choose_except(const struct book *book, const struct remote *remote, const struct node_id *except)
{
    const struct contact *named = choose_named(book->links, remote, except);
    return (struct choice){named ? named : choose_guess(book, remote, except), !named};
}

/* A relay that has failed a link to the node goes last, or it could keep doing so. */
static struct choice choose(const struct book *book, const struct remote *remote)
{
    struct word own = own_word(book->links, &remote->peer.contact.id);
    struct choice choice = choose_except(book, remote, &own.suspect);
    return choice.relay ? choice : choose_except(book, remote, NULL);
}

/* A relay that passes on our hello and not the answer has the node refuse our other circuits, as duplicates. */
static void suspect_first_greeted(struct links *links, const struct remote *remote)
{
    if (!remote->race->has_greeted)
        return;
    struct word own = own_word(links, &remote->peer.contact.id);
    own.suspect = remote->race->greeted;
    words_put(&links->words, &own);
}

/* Running. */

/* Opens circuits through the relays that have been linked. Gives whether any way is still being tried. */
static bool follow_up(struct links *links, struct remote *remote)
{
    struct race *race = remote->race;
    bool waits = false;
    for (struct race_relay *tried = race->relays; tried < race->relays + race->relay_count; tried++) {
        const struct remote *relay = tried->awaited ? links_find_remote(links, &tried->id) : NULL;
        /* Not for the relay's own race, which may be waiting for this one. */
        tried->awaited = relay && !relay->connection && links_any_connection(links, &tried->id);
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
        struct choice next = choose(book, remote);
        if (!next.relay)
            return busy;
        if (busy && links->driver->now.steady_ms < turn_ms(race, next.is_guess)) {
            *due_ms = min_u64(*due_ms, turn_ms(race, next.is_guess));
            return true;
        }
        race->relays[race->relay_count++] = (struct race_relay){next.relay->id, true};
        race->guess_count += next.is_guess;
        race->relay_ms = links->driver->now.steady_ms;
        budget_reach_directly(links, next.relay);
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
        suspect_first_greeted(links, remote);
        links_end_race(links, remote);
        return links_give_up(links, &remote->peer.contact.id);
    }
    links->races_ms = due_ms;
    return NULL;
}
