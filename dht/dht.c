/* Makes the DHT's parts, and passes each input to those that it concerns. */
#include "dht/dht.h"

#include <stdlib.h>

#include "dht/holder.h"
#include "dht/refresh.h"

enum { EXPIRE_SPACING_MS = 60 * 1000 };

/* Each part uses only those before it. */
struct dht {
    struct dht_options options;
    struct routing_table table;
    struct merge merge;
    struct searches searches;
    struct refresh refresh;
    struct interests interests;
    struct holder holder;
    uint64_t expire_ms;
};

struct dht *dht_new(const struct dht_options *options)
{
    struct dht *dht = malloc(sizeof *dht);
    if (!dht)
        return NULL;
    *dht = (struct dht){
        .options = *options,
        .table = {.self = options->self},
        .merge = {.options = &dht->options, .table = &dht->table, .again_ms = MOMENT_NEVER},
        .searches = {.options = &dht->options, .table = &dht->table, .merge = &dht->merge},
        .refresh = {.options = &dht->options, .table = &dht->table, .searches = &dht->searches, .due_ms = MOMENT_NEVER},
        .interests = {.options = &dht->options, .searches = &dht->searches},
        .holder = {.options = &dht->options, .table = &dht->table, .interests = &dht->interests},
    };
    records_init(&dht->holder.records, options->random);
    map_init(&dht->interests.by_key, sizeof(struct node_id), sizeof(struct interest *), options->random);
    return dht;
}

void dht_free(struct dht *dht)
{
    if (!dht)
        return;
    while (dht->searches.count > 0)
        search_free(&dht->searches, dht->searches.running[0]);
    routing_free(&dht->table);
    records_free(&dht->holder.records);
    map_free(&dht->interests.by_key);
    timers_free(&dht->interests.timers);
    free(dht);
}

struct interests *dht_interests(struct dht *dht)
{
    return &dht->interests;
}

struct dht_status dht_status(const struct dht *dht)
{
    return (struct dht_status){&dht->table, dht->holder.records.count, dht->searches.ended, dht->searches.rounds};
}

/* Joining. */

void dht_set_joining(struct dht *dht, bool joining)
{
    for (size_t i = 0; i < dht->searches.count && joining != dht->searches.joining; i++)
        dht->searches.running[i]->due_ms = 0;
    dht->searches.joining = joining;
}

void dht_rejoin(struct dht *dht, uint64_t now_ms)
{
    refresh_restart(&dht->refresh, now_ms);
    interests_announce_again(&dht->interests, now_ms);
}

void dht_bridge(struct dht *dht, const struct contact *peer, uint64_t now_ms)
{
    dht_rejoin(dht, now_ms);
    merge_on_bridge(&dht->merge, peer);
}

bool dht_is_merging(const struct dht *dht, uint64_t now_ms)
{
    return merge_is_under_way(&dht->merge, now_ms);
}

/* Peers. */

bool dht_peer_up(struct dht *dht, const struct dht_peer *peer, uint64_t now_ms)
{
    records_update_node(&dht->holder.records, &peer->contact, peer->routes);
    searches_on_peer_up(&dht->searches, peer);
    if (!peer->routes) {
        routing_remove(&dht->table, &peer->contact.id);
        return true;
    }
    bool was_alone = dht->table.entries.count == 0;
    enum routing_result result = routing_add(&dht->table, &peer->contact, now_ms);
    if (result == ROUTING_FULL)
        refresh_check_oldest(&dht->refresh, &peer->contact.id, now_ms);
    if (result == ROUTING_ADDED) {
        holder_hand_on(&dht->holder, peer, now_ms);
        if (merge_on_contact(&dht->merge, &peer->contact, now_ms) || was_alone)
            dht_rejoin(dht, now_ms);
    }
    return result != ROUTING_NO_MEMORY;
}

void dht_peer_down(struct dht *dht, const struct node_id *node, uint64_t now_ms)
{
    searches_on_peer_lost(&dht->searches, node);
    records_drop_node(&dht->holder.records, node, true);
    interests_on_peer_down(&dht->interests, node, now_ms);
}

void dht_peer_failed(struct dht *dht, const struct node_id *node)
{
    searches_on_peer_lost(&dht->searches, node);
    routing_remove(&dht->table, node);
    records_drop_node(&dht->holder.records, node, false);
}

enum alder_status dht_receive(struct dht *dht, const struct dht_peer *from, struct slice encoded, uint64_t now_ms,
                              struct alder_error *err)
{
    struct dht_message message;
    TRY(dht_message_decode(&message, encoded, err));
    if (message.type == DHT_FIND) {
        holder_on_find(&dht->holder, from, &message, now_ms);
        if (message.fresh && message.records.count == 0 && merge_on_merging_asker(&dht->merge, from, now_ms))
            dht_rejoin(dht, now_ms);
    } else if (message.type == DHT_FOUND) {
        struct search *search = searches_take_answer(&dht->searches, from, &message, now_ms);
        interests_take_records(&dht->interests, search, from, &message, now_ms);
    } else if (message.type == DHT_STORE) {
        holder_on_store(&dht->holder, from, &message, now_ms);
    } else if (message.type == DHT_NEWS) {
        merge_on_introduction(&dht->merge, from, message.contacts, now_ms);
        interests_take_records(&dht->interests, NULL, from, &message, now_ms);
    }
    return ALDER_OK;
}

/* Time. */

static void end_search(struct dht *dht, struct search *search, uint64_t now_ms)
{
    if (search->owner) {
        interest_end_search(search->owner, now_ms);
        return;
    }
    struct node_id nearest[DHT_K];
    search_conclude(&dht->searches, search, nearest, now_ms);
    if (search->introduces)
        merge_introduce(&dht->merge, &search->lookup);
    search_free(&dht->searches, search);
    dht->refresh.due_ms = now_ms;
}

void dht_tick(struct dht *dht, uint64_t now_ms)
{
    if (dht->holder.records.count > 0 && now_ms >= dht->expire_ms) {
        records_expire(&dht->holder.records, now_ms);
        dht->expire_ms = now_ms + EXPIRE_SPACING_MS;
    }
    if (now_ms >= dht->merge.again_ms) {
        dht->merge.again_ms = MOMENT_NEVER;
        dht_rejoin(dht, now_ms);
    }
    if (now_ms >= dht->refresh.due_ms && dht->searches.count < SEARCHES_MAX)
        refresh_step(&dht->refresh, &dht->merge, now_ms);
    for (struct interest *interest; (interest = interests_start_due(&dht->interests, now_ms));)
        holder_on_own_search(&dht->holder, interest, now_ms);
    for (size_t i = dht->searches.count; i-- > 0;) {
        struct search *search = dht->searches.running[i];
        if (now_ms >= search->due_ms && search_advance(&dht->searches, search, now_ms))
            end_search(dht, search, now_ms);
    }
}

uint64_t dht_deadline_ms(const struct dht *dht)
{
    uint64_t deadline_ms = min_u64(dht->holder.records.count > 0 ? dht->expire_ms : MOMENT_NEVER, dht->merge.again_ms);
    if (dht->searches.count < SEARCHES_MAX)
        deadline_ms = min_u64(deadline_ms, min_u64(dht->refresh.due_ms, timers_deadline_ms(&dht->interests.timers)));
    for (size_t i = 0; i < dht->searches.count; i++)
        deadline_ms = min_u64(deadline_ms, dht->searches.running[i]->due_ms);
    return deadline_ms;
}
