#include "dht/search.h"

#include <stdlib.h>

enum { EXTRAS_MAX = 8 };

struct search *search_start(struct searches *searches, const struct node_id *target, size_t width, bool guided)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return NULL;
    search->lookup = (struct lookup){.target = *target, .width = width};
    search->query = ++searches->last_query;
    if (guided)
        merge_guide(searches->merge, &search->lookup);
    struct contact nearest[DHT_K];
    size_t count = routing_nearest(searches->table, target, ADDRESS_LOOPBACK, nearest, DHT_K);
    for (size_t i = 0; i < count; i++)
        lookup_offer(&search->lookup, &nearest[i], 1, false);
    searches->running[searches->count++] = search;
    return search;
}

void search_free(struct searches *searches, struct search *search)
{
    for (size_t i = 0; i < searches->count; i++)
        if (searches->running[i] == search)
            searches->running[i] = searches->running[--searches->count];
    lookup_free(&search->lookup);
    free(search);
}

size_t search_conclude(struct searches *searches, const struct search *search, struct node_id nearest[DHT_K],
                       uint64_t now_ms)
{
    size_t count = 0;
    for (size_t i = 0; i < search->lookup.leads.count && count < DHT_K; i++) {
        const struct lead *lead = &search->lookup.leads.items[i];
        if (lead->state != LEAD_ANSWERED || lead->extra)
            continue;
        nearest[count++] = lead->contact.id;
        if (search->descriptor && lead->rank < search->descriptor->rank)
            dht_store_own(searches->options, &lead->contact, &search->lookup.target, search->descriptor, now_ms);
    }
    if (count > 0) {
        searches->ended++;
        searches->rounds += lookup_rounds(&search->lookup);
    }
    return count;
}

static void ask(struct searches *searches, struct search *search, struct lead *lead, uint64_t now_ms)
{
    struct dht_draft find = {.message = {DHT_FIND, search->lookup.target, .query = search->query}};
    find.message.width = (uint8_t)(search->lookup.width < DHT_K ? 2 * search->lookup.width : DHT_K);
    find.message.fresh = search->own ? search->fresh : merge_is_under_way(searches->merge, now_ms);
    if (search->own) {
        find.message.rank = search->descriptor->rank;
        dht_add_record(&find, record_renewed(search->own, now_ms), now_ms);
    }
    enum dht_delivery delivery = dht_send(searches->options, &lead->contact, &find);
    lead->dialled = delivery == DHT_DIALLING;
    if (delivery == DHT_UNSENT) {
        lead->state = LEAD_FAILED;
        search->cut_short = true;
    }
}

bool search_advance(struct searches *searches, struct search *search, uint64_t now_ms)
{
    if (search_is_popular(search) && !search->thorough)
        return true;
    struct contact extras[EXTRAS_MAX];
    size_t extra_count = searches->options->host->extras(searches->options->context, extras, EXTRAS_MAX);
    for (size_t i = 0; i < extra_count; i++)
        lookup_offer(&search->lookup, &extras[i], 1, true);

    struct lookup_time time = {now_ms, searches->round_trip_ms};
    for (struct lead *lead; (lead = lookup_next_overdue(&search->lookup, now_ms));)
        routing_remove(searches->table, &lead->contact.id);
    for (struct lead *lead; (lead = lookup_next(&search->lookup, time));)
        ask(searches, search, lead, now_ms);
    search->due_ms = lookup_deadline_ms(&search->lookup, time);
    return !searches->joining && lookup_is_done(&search->lookup, time);
}

/* Answers. */

void search_count_member(struct search *search, const struct record *record)
{
    if (record->kind != RECORD_MEMBER || record->tied || record->contact.address.port == 0 || search_is_popular(search))
        return;
    uint32_t mark = (uint32_t)bytes_get_uint(record->contact.id.bytes, sizeof mark);
    for (size_t i = 0; i < search->member_count; i++)
        if (search->members[i] == mark)
            return;
    search->members[search->member_count++] = mark;
}

/* Leans to the slowest recent answers: passing over a live node costs more than waiting for a dead one. */
static void measure_round_trip(struct searches *searches, const struct lead *lead, uint64_t now_ms)
{
    uint64_t sample_ms = min_u64((now_ms - lead->asked_ms) / (lead->dialled ? 4 : 1), 2000);
    searches->round_trip_ms =
        sample_ms > searches->round_trip_ms ? sample_ms : (7 * searches->round_trip_ms + sample_ms) / 8;
}

static struct search *find_search(const struct searches *searches, const struct dht_message *message)
{
    for (size_t i = 0; i < searches->count; i++)
        if (searches->running[i]->query == message->query &&
            node_id_equal(&searches->running[i]->lookup.target, &message->key))
            return searches->running[i];
    return NULL;
}

struct search *searches_take_answer(struct searches *searches, const struct dht_peer *from,
                                    const struct dht_message *message, uint64_t now_ms)
{
    struct search *search = find_search(searches, message);
    struct lead *lead = search ? lookup_find(&search->lookup, &from->contact.id) : NULL;
    if (!lead || lead->state != LEAD_ASKED)
        return NULL;
    lead->state = LEAD_ANSWERED;
    lead->rank = message->rank;
    measure_round_trip(searches, lead, now_ms);
    search->due_ms = 0;
    unsigned round = lead->round + 1U; /* An offer can move the lead. */
    struct dag_reader reader = dag_reader_of(message->contacts.items, NULL);
    for (size_t i = 0; i < message->contacts.count; i++) {
        struct contact contact = dht_read_contact(&reader);
        if (address_scope(&contact.address) >= from->scope && !node_id_equal(&contact.id, &searches->options->self))
            lookup_offer(&search->lookup, &contact, round, false);
    }
    return search;
}

void searches_on_peer_up(struct searches *searches, const struct dht_peer *peer)
{
    for (size_t i = 0; i < searches->count; i++) {
        if (peer->routes)
            lookup_offer(&searches->running[i]->lookup, &peer->contact, 1, false);
        searches->running[i]->due_ms = 0;
    }
}

void searches_on_peer_lost(struct searches *searches, const struct node_id *node)
{
    for (size_t i = 0; i < searches->count; i++) {
        struct lead *lead = lookup_find(&searches->running[i]->lookup, node);
        if (lead && lead->state == LEAD_ASKED) {
            lead->state = LEAD_FAILED;
            searches->running[i]->due_ms = 0;
        }
    }
}
