#include "dht/interests.h"

#include <stdlib.h>

enum {
    NARROW_WIDTH = 5, /* Enough to meet the holders of a record that was published to DHT_K. */
    SEARCH_SPACING_MS = 1000,
    REPEAT_MS = 30 * 1000,
    THOROUGH_ONE_IN = 8, /* So the nodes nearest a popular key still learn of live members. */
};

struct interest *interests_first(const struct interests *interests, const struct node_id *key)
{
    return map_object(&interests->by_key, key);
}

static void release_anchors(struct interest *interest)
{
    const struct dht_options *options = interest->all->options;
    interest->all->anchor_count -= interest->anchor_count;
    while (interest->anchor_count > 0)
        options->host->release(options->context, &interest->anchors[--interest->anchor_count]);
}

struct interest *interest_open(struct interests *interests, const struct interest_options *options, uint64_t now_ms)
{
    struct interest *interest = malloc(sizeof *interest);
    if (!interest)
        return NULL;
    *interest = (struct interest){
        .all = interests,
        .key = options->key,
        .own = {.kind = options->kind, .value = options->value},
        .listener = options->listener,
        .owner = options->owner,
        .fresh = true,
    };
    interest->own.contact.id = record_names_node(&interest->own) ? interests->options->self : options->id;
    bool timed = timers_add(&interests->timers, &interest->timer, interest);
    struct interest **first = timed ? map_put(&interests->by_key, &options->key) : NULL;
    if (!first) {
        if (timed)
            timers_remove(&interests->timers, &interest->timer);
        free(interest);
        return NULL;
    }
    interest->next = *first;
    *first = interest;
    timers_set(&interests->timers, &interest->timer, now_ms);
    return interest;
}

void interest_close(struct interest *interest)
{
    if (!interest)
        return;
    struct interests *interests = interest->all;
    if (interest->search)
        search_free(interests->searches, interest->search);
    release_anchors(interest);
    timers_remove(&interests->timers, &interest->timer);
    struct interest **first = map_get(&interests->by_key, &interest->key);
    struct interest **link = first;
    while (*link != interest)
        link = &(*link)->next;
    *link = interest->next;
    if (!*first)
        map_remove(&interests->by_key, &interest->key);
    free(interest);
}

/* Look-ups. */

void interest_search(struct interest *interest, bool thorough)
{
    if (interest->search) {
        interest->search->thorough |= thorough;
        return;
    }
    interest->thorough |= thorough;
    timers_set(&interest->all->timers, &interest->timer, 0);
}

static void search_soon(struct interest *interest, uint64_t now_ms)
{
    uint64_t spaced_ms = interest->searched_ms + SEARCH_SPACING_MS;
    timers_advance(&interest->all->timers, &interest->timer, max_u64(spaced_ms, now_ms));
}

void interest_set_descriptor(struct interest *interest, const struct record *descriptor, uint64_t now_ms)
{
    interest->descriptor = *descriptor;
    /* Every member learns a new version at once; they spread their look-ups so as not to ask all together. */
    if (!interest->search)
        search_soon(interest, now_ms + random_below(interest->all->options->random, 60 * 1000));
}

void interests_announce_again(struct interests *interests, uint64_t now_ms)
{
    for (size_t i = 0; i < interests->by_key.count; i++) {
        for (struct interest *interest = map_object_at(&interests->by_key, i); interest; interest = interest->next) {
            if (interest->search)
                continue;
            interest->fresh = true;
            search_soon(interest, now_ms);
        }
    }
}

static bool start_search(struct interest *interest, uint64_t now_ms)
{
    struct searches *searches = interest->all->searches;
    struct random *random = interest->all->options->random;
    bool publishes = interest->fresh || now_ms >= interest->republish_ms;
    bool merging = merge_is_under_way(searches->merge, now_ms);
    struct search *search = search_start(searches, &interest->key, publishes ? DHT_K : NARROW_WIDTH, merging);
    if (!search)
        return false;
    search->owner = interest;
    search->own = &interest->own;
    search->descriptor = &interest->descriptor;
    search->fresh = interest->fresh;
    search->thorough = interest->thorough || merging || random_below(random, THOROUGH_ONE_IN) == 0;
    search->lookup.hopeful = interest->popular && !publishes && !search->thorough;
    if (publishes)
        interest->republish_ms = now_ms + RECORD_REPUBLISH_MS - random_below(random, RECORD_REPUBLISH_MS / 4);
    interest->search = search;
    interest->searched_ms = now_ms;
    interest->fresh = interest->thorough = false;
    return true;
}

struct interest *interests_start_due(struct interests *interests, uint64_t now_ms)
{
    struct interest *interest;
    while (interests->searches->count < SEARCHES_MAX && (interest = timers_take(&interests->timers, now_ms))) {
        if (!interest->search && start_search(interest, now_ms))
            return interest;
        timers_set(&interests->timers, &interest->timer, now_ms + SEARCH_SPACING_MS);
    }
    return NULL;
}

/* A tied record lasts only while a link does, so we keep links to its nearest holders. Newcomers to a popular topic
 * have enough other members to go to. */
static void move_anchors(struct interest *interest, const struct node_id *nearest, size_t count)
{
    const struct dht_options *options = interest->all->options;
    release_anchors(interest);
    if (!record_names_node(&interest->own) || (interest->popular && !interest->search->thorough))
        return;
    for (size_t i = 0; i < count && i < INTEREST_ANCHORS_MAX; i++)
        if (options->host->anchor(options->context, &nearest[i]))
            interest->anchors[interest->anchor_count++] = nearest[i];
    interest->all->anchor_count += interest->anchor_count;
}

void interest_end_search(struct interest *interest, uint64_t now_ms)
{
    struct interests *interests = interest->all;
    struct search *search = interest->search;
    struct node_id nearest[DHT_K];
    size_t count = search_conclude(interests->searches, search, nearest, now_ms);
    if (search->cut_short) {
        interest->fresh |= search->fresh;
        interest->republish_ms = now_ms + REPEAT_MS + random_below(interests->options->random, REPEAT_MS);
    }
    interest->popular = search_is_popular(search);
    move_anchors(interest, nearest, count);
    search_free(interests->searches, search);
    interest->search = NULL;
    timers_advance(&interests->timers, &interest->timer, interest->republish_ms);
    if (interest->listener->searched)
        interest->listener->searched(interest->owner, nearest, count);
}

/* What other nodes do. */

void interests_deliver(const struct interests *interests, const struct node_id *key, const struct record *record,
                       const struct node_id *holder)
{
    for (struct interest *interest = interests_first(interests, key); interest; interest = interest->next)
        if (record_kind_wants(interest->own.kind, record->kind))
            interest->listener->found(interest->owner, record, holder);
}

/* Listeners check the names and descriptors that are new to them. */
void interests_take_records(const struct interests *interests, struct search *search, const struct dht_peer *from,
                            const struct dht_message *message, uint64_t now_ms)
{
    struct dag_reader reader = dag_reader_of(message->records.items, NULL);
    for (size_t i = 0; i < message->records.count; i++) {
        struct record record;
        if (!dht_take_record(interests->options, &reader, from, now_ms, &record))
            continue;
        if (search)
            search_count_member(search, &record);
        interests_deliver(interests, &message->key, &record, &from->contact.id);
    }
}

static void lose_anchor(struct interest *interest, const struct node_id *node, uint64_t now_ms)
{
    for (size_t i = interest->anchor_count; i-- > 0;) {
        if (node_id_equal(&interest->anchors[i], node)) {
            interest->anchors[i] = interest->anchors[--interest->anchor_count];
            interest->all->anchor_count--;
            interest->fresh = true;
            search_soon(interest, now_ms);
        }
    }
}

void interests_on_peer_down(struct interests *interests, const struct node_id *node, uint64_t now_ms)
{
    for (size_t i = 0; i < interests->by_key.count && interests->anchor_count > 0; i++)
        for (struct interest *interest = map_object_at(&interests->by_key, i); interest; interest = interest->next)
            lose_anchor(interest, node, now_ms);
}
