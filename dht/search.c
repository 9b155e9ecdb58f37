/* Running look-ups: the questions that they send, and what becomes of the answers. */
#include <stdlib.h>

#include "dht/state.h"

enum {
    NARROW_WIDTH = 5, /* Enough to meet the holders of a record that was published to DHT_K. */
    EXTRAS_MAX = 8,
    REPEAT_MS = 30 * 1000,
    THOROUGH_ONE_IN = 8, /* So the nodes nearest a popular key still learn of live members. */
};

static struct search *search_start(struct dht *dht, const struct node_id *target, size_t width, bool guided)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return NULL;
    search->lookup = (struct lookup){.target = *target, .width = width};
    search->query = ++dht->last_query;
    if (guided)
        merge_guide(dht, &search->lookup);
    struct contact nearest[DHT_K];
    size_t count = routing_nearest(&dht->table, target, ADDRESS_LOOPBACK, nearest, DHT_K);
    for (size_t i = 0; i < count; i++)
        lookup_offer(&search->lookup, &nearest[i], 1, false);
    dht->searches[dht->search_count++] = search;
    return search;
}

bool search_start_for_table(struct dht *dht, const struct node_id *target, size_t width)
{
    return search_start(dht, target, width, false) != NULL;
}

bool search_start_to_introduce(struct dht *dht, const struct node_id *target)
{
    struct search *search = search_start(dht, target, DHT_K, true);
    if (search)
        search->introduces = true;
    return search != NULL;
}

/* We are a holder like any other. */
static void consult_own_records(struct interest *interest, bool fresh, uint64_t now_ms)
{
    const struct record_set *held = records_get(&interest->dht->records, &interest->key);
    for (size_t i = 0; i < held->all.count; i++)
        if (dht_kind_wants(interest->own.kind, held->all.items[i].kind))
            interest->listener->found(interest->owner, &held->all.items[i], NULL);
    struct record own = dht_renewed(&interest->own, now_ms);
    if (fresh && own.kind != RECORD_MEMBER)
        holder_tell(interest->dht, &interest->key, &own, true, now_ms);
}

bool search_start_for_interest(struct interest *interest, uint64_t now_ms)
{
    struct dht *dht = interest->dht;
    bool publishes = interest->fresh || now_ms >= interest->republish_ms;
    struct search *search =
        search_start(dht, &interest->key, publishes ? DHT_K : NARROW_WIDTH, dht_is_merging(dht, now_ms));
    if (!search)
        return false;
    search->interest = interest;
    search->fresh = interest->fresh;
    search->thorough =
        interest->thorough || dht_is_merging(dht, now_ms) || random_below(dht->options.random, THOROUGH_ONE_IN) == 0;
    search->lookup.hopeful = interest->popular && !publishes && !search->thorough;
    if (publishes)
        interest->republish_ms = now_ms + REPUBLISH_MS - random_below(dht->options.random, REPUBLISH_MS / 4);
    interest->search = search;
    interest->searched_ms = now_ms;
    interest->fresh = false;
    interest->thorough = false;
    consult_own_records(interest, search->fresh, now_ms);
    return true;
}

void search_cancel(struct dht *dht, struct search *search)
{
    for (size_t i = 0; i < dht->search_count; i++)
        if (dht->searches[i] == search)
            dht->searches[i] = dht->searches[--dht->search_count];
    if (search->interest)
        search->interest->search = NULL;
    lookup_free(&search->lookup);
    free(search);
}

void search_release_anchors(struct interest *interest)
{
    const struct dht_options *options = &interest->dht->options;
    while (interest->anchor_count > 0)
        options->host->release(options->context, &interest->anchors[--interest->anchor_count]);
}

static bool is_popular(const struct search *search)
{
    return search->member_count == MEMBERS_SHOWN;
}

/* A tied record lasts only while a link does, so we keep links to its nearest holders. Newcomers to a popular topic
 * have enough other members to go to. */
static void move_anchors(const struct search *search, const struct node_id *nearest, size_t count)
{
    struct interest *interest = search->interest;
    const struct dht_options *options = &interest->dht->options;
    search_release_anchors(interest);
    if (!record_names_node(&interest->own) || (is_popular(search) && !search->thorough))
        return;
    for (size_t i = 0; i < count && i < ANCHORS_MAX; i++)
        if (options->host->anchor(options->context, &nearest[i]))
            interest->anchors[interest->anchor_count++] = nearest[i];
}

static void finish(struct dht *dht, struct search *search, uint64_t now_ms)
{
    struct interest *interest = search->interest;
    struct node_id nearest[DHT_K];
    size_t count = 0;
    for (size_t i = 0; i < search->lookup.candidates.count && count < DHT_K; i++) {
        const struct candidate *candidate = &search->lookup.candidates.items[i];
        if (candidate->state != CANDIDATE_ANSWERED || candidate->extra)
            continue;
        nearest[count++] = candidate->contact.id;
        if (interest && candidate->rank < interest->descriptor.rank) {
            struct record descriptor = dht_renewed(&interest->descriptor, now_ms);
            dht_send_record(dht, &candidate->contact, (struct dht_message){.type = DHT_STORE, .key = interest->key},
                            &descriptor, now_ms);
        }
    }
    if (count > 0) {
        dht->lookups++;
        dht->lookup_rounds += lookup_rounds(&search->lookup);
    }
    if (interest && search->cut_short) {
        interest->fresh |= search->fresh;
        interest->republish_ms = now_ms + REPEAT_MS + random_below(dht->options.random, REPEAT_MS);
    }
    if (interest) {
        interest->popular = is_popular(search);
        move_anchors(search, nearest, count);
    }
    if (search->introduces)
        merge_introduce(dht, &search->lookup);
    search_cancel(dht, search);
    if (!interest) {
        dht->refresh_ms = now_ms;
        return;
    }
    timers_advance(&dht->timers, &interest->timer, interest->republish_ms);
    if (interest->listener->searched)
        interest->listener->searched(interest->owner, nearest, count);
}

static void ask(struct dht *dht, struct search *search, struct candidate *candidate, uint64_t now_ms)
{
    struct dht_message find = {
        .type = DHT_FIND,
        .key = search->lookup.target,
        .query = search->query,
        .width = (uint8_t)(search->lookup.width < DHT_K ? 2 * search->lookup.width : DHT_K),
        .fresh = search->fresh,
    };
    enum dht_delivery delivery;
    if (search->interest) {
        struct record own = dht_renewed(&search->interest->own, now_ms);
        find.rank = search->interest->descriptor.rank;
        delivery = dht_send_record(dht, &candidate->contact, find, &own, now_ms);
    } else {
        find.fresh = dht_is_merging(dht, now_ms);
        delivery = dht_send(dht, &candidate->contact, &find);
    }
    candidate->dialled = delivery == DHT_DIALLING;
    if (delivery == DHT_UNSENT) {
        candidate->state = CANDIDATE_FAILED;
        search->cut_short = true;
    }
}

void search_advance(struct dht *dht, struct search *search, uint64_t now_ms)
{
    if (is_popular(search) && !search->thorough) {
        finish(dht, search, now_ms);
        return;
    }
    struct contact extras[EXTRAS_MAX];
    size_t extra_count = dht->options.host->extras(dht->options.context, extras, EXTRAS_MAX);
    for (size_t i = 0; i < extra_count; i++)
        lookup_offer(&search->lookup, &extras[i], 1, true);

    struct lookup_time time = {now_ms, dht->round_trip_ms};
    for (struct candidate *candidate; (candidate = lookup_next_overdue(&search->lookup, now_ms));)
        routing_remove(&dht->table, &candidate->contact.id);
    for (struct candidate *candidate; (candidate = lookup_next(&search->lookup, time));)
        ask(dht, search, candidate, now_ms);
    if (!dht->joining && lookup_is_done(&search->lookup, time))
        finish(dht, search, now_ms);
    else
        search->due_ms = lookup_deadline_ms(&search->lookup, time);
}

/* Answers. */

static void count_member(struct search *search, const struct record *record)
{
    if (record->kind != RECORD_MEMBER || record->tied || record->contact.address.port == 0 || is_popular(search))
        return;
    uint32_t mark = (uint32_t)bytes_get_uint(record->contact.id.bytes, sizeof mark);
    for (size_t i = 0; i < search->member_count; i++)
        if (search->members[i] == mark)
            return;
    search->members[search->member_count++] = mark;
}

/* Listeners check the names and descriptors that are new to them. */
static void take_records(struct dht *dht, struct search *search, const struct dht_peer *from,
                         const struct dht_message *message, uint64_t now_ms)
{
    struct dag_reader reader = dag_reader_of(message->records.items, NULL);
    for (size_t i = 0; i < message->records.count; i++) {
        struct record record;
        if (!dht_take_record(dht, &reader, from, now_ms, &record))
            continue;
        if (search)
            count_member(search, &record);
        dht_deliver(dht, &message->key, &record, &from->contact.id);
    }
}

static void take_contacts(struct dht *dht, struct search *search, const struct dht_peer *from,
                          const struct dht_message *message, unsigned round)
{
    struct dag_reader reader = dag_reader_of(message->contacts.items, NULL);
    for (size_t i = 0; i < message->contacts.count; i++) {
        struct contact contact = dht_read_contact(&reader);
        if (address_scope(&contact.address) >= from->scope && !node_id_equal(&contact.id, &dht->options.self))
            lookup_offer(&search->lookup, &contact, round, false);
    }
}

/* Leans to the slowest recent answers: passing over a live node costs more than waiting for a dead one. */
static void measure_round_trip(struct dht *dht, const struct candidate *candidate, uint64_t now_ms)
{
    uint64_t sample_ms = min_u64((now_ms - candidate->asked_ms) / (candidate->dialled ? 4 : 1), 2000);
    dht->round_trip_ms = sample_ms > dht->round_trip_ms ? sample_ms : (7 * dht->round_trip_ms + sample_ms) / 8;
}

static struct search *find_search(const struct dht *dht, const struct dht_message *message)
{
    for (size_t i = 0; i < dht->search_count; i++)
        if (dht->searches[i]->query == message->query && node_id_equal(&dht->searches[i]->lookup.target, &message->key))
            return dht->searches[i];
    return NULL;
}

void search_on_found(struct dht *dht, const struct dht_peer *from, const struct dht_message *message, uint64_t now_ms)
{
    struct search *search = find_search(dht, message);
    struct candidate *candidate = search ? lookup_find(&search->lookup, &from->contact.id) : NULL;
    if (!candidate || candidate->state != CANDIDATE_ASKED) {
        take_records(dht, NULL, from, message, now_ms);
        return;
    }
    candidate->state = CANDIDATE_ANSWERED;
    candidate->rank = message->rank;
    measure_round_trip(dht, candidate, now_ms);
    search->due_ms = 0;
    take_contacts(dht, search, from, message, candidate->round + 1U);
    take_records(dht, search, from, message, now_ms);
}

void search_on_news(struct dht *dht, const struct dht_peer *from, const struct dht_message *message, uint64_t now_ms)
{
    merge_on_introduction(dht, from, message->contacts, now_ms);
    take_records(dht, NULL, from, message, now_ms);
}
