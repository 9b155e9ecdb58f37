/* Joining two networks that were apart. A node that may link them introduces the nodes around its new peer to each
 * other. One that then meets a stranger close to itself introduces in turn, so the merge spreads; within one network
 * nobody meets any, and it stops there. */
#include "dht/state.h"

enum { INTRODUCTION_SPACING_MS = 200, NEWCOMER_MS = 1000, AGAIN_MS = 2000, MERGING_MS = 30 * 1000 };

static void plan_introduction(struct dht *dht, const struct node_id *target)
{
    struct merge *merge = &dht->merge;
    if (merge->target_count < TARGETS_MAX)
        merge->targets[merge->target_count++] = *target;
}

static void add_guide(struct merge *merge, const struct contact *guide)
{
    merge->guides[merge->guides_added++ % GUIDES_MAX] = *guide;
}

void merge_guide(const struct dht *dht, struct lookup *lookup)
{
    for (size_t i = 0; i < dht->merge.guides_added && i < GUIDES_MAX; i++)
        lookup_offer(lookup, &dht->merge.guides[i], 1, true);
}

void dht_bridge(struct dht *dht, const struct contact *peer, uint64_t now_ms)
{
    dht_rejoin(dht, now_ms);
    if (dht->options.transient)
        return;
    add_guide(&dht->merge, peer);
    if (dht->table.entries.count > 1)
        plan_introduction(dht, &peer->id);
}

static bool is_contact(const struct routing_table *table, const struct node_id *id)
{
    for (size_t i = 0; i < table->entries.count; i++)
        if (node_id_equal(&table->entries.items[i].contact.id, id))
            return true;
    return false;
}

static void introduce_to(struct dht *dht, const struct lookup *lookup, const struct contact *to)
{
    struct buffer contacts = {0};
    struct dht_message news = {.type = DHT_NEWS, .key = lookup->target};
    for (size_t i = 0; i < lookup->candidates.count && news.contacts.count < DHT_K; i++) {
        const struct candidate *other = &lookup->candidates.items[i];
        if (other->state == CANDIDATE_ANSWERED && (!other->extra || is_contact(&dht->table, &other->contact.id)) &&
            &other->contact != to && address_scope(&other->contact.address) >= address_scope(&to->address)) {
            dht_write_contact(&contacts, &other->contact);
            news.contacts.count++;
        }
    }
    news.contacts.items = buffer_view(&contacts);
    if (news.contacts.count > 0 && !contacts.failed)
        dht_send(dht, to, &news);
    buffer_free(&contacts);
}

/* The far nodes that were asked on the way are told too: a small network may have none among the nearest. */
void merge_introduce(struct dht *dht, const struct lookup *lookup)
{
    for (size_t i = 0; i < lookup->candidates.count; i++) {
        const struct candidate *candidate = &lookup->candidates.items[i];
        if (candidate->state == CANDIDATE_ANSWERED)
            introduce_to(dht, lookup, &candidate->contact);
    }
}

static bool is_near(const struct routing_table *table, const struct node_id *id)
{
    return routing_count_nearer(table, &table->self, id) < DHT_K / 2;
}

/* In one network, two nodes so near each other met when the later one looked up its own id. */
static bool is_stranger(const struct routing_table *table, const struct node_id *id)
{
    return !is_contact(table, id) && !node_id_equal(id, &table->self) && is_near(table, id);
}

void merge_on_introduction(struct dht *dht, const struct dht_peer *from, struct dag_list contacts, uint64_t now_ms)
{
    struct merge *merge = &dht->merge;
    if (dht->options.transient || now_ms < merge->heed_ms || dht_is_merging(dht, now_ms))
        return;
    struct dag_reader reader = dag_reader_of(contacts.items, NULL);
    size_t count = 0;
    for (size_t i = 0; i < contacts.count && count < STRANGERS_MAX; i++) {
        struct contact contact = dht_read_contact(&reader);
        if (address_scope(&contact.address) < from->scope || !is_stranger(&dht->table, &contact.id))
            continue;
        merge->strangers[count++] = contact.id;
        merge->stranger_count = count;
        merge->heed_ms = now_ms + INTRODUCTION_SPACING_MS;
        dht_send(dht, &contact, &(struct dht_message){.type = DHT_FIND, .key = dht->options.self, .fresh = true});
    }
}

/* The nodes nearest each other form closed groups, so it takes a look-up far away to carry the merge further. */
static void begin(struct dht *dht, const struct contact *stranger, uint64_t now_ms)
{
    dht->merge.stranger_count = 0;
    dht->merge.again_ms = now_ms + AGAIN_MS;
    dht->merge.until_ms = now_ms + MERGING_MS;
    add_guide(&dht->merge, stranger);
    struct node_id far;
    random_fill(dht->options.random, far.bytes, NODE_ID_SIZE);
    plan_introduction(dht, &far);
    plan_introduction(dht, &dht->options.self);
    dht_rejoin(dht, now_ms);
}

void merge_on_contact(struct dht *dht, const struct contact *contact, uint64_t now_ms)
{
    struct merge *merge = &dht->merge;
    if (is_near(&dht->table, &contact->id))
        merge->newcomer_ms = now_ms + NEWCOMER_MS;
    for (size_t i = 0; i < merge->stranger_count; i++)
        if (node_id_equal(&merge->strangers[i], &contact->id))
            begin(dht, contact, now_ms);
}

void merge_on_merging_asker(struct dht *dht, const struct dht_peer *asker, uint64_t now_ms)
{
    if (asker->routes && !dht->options.transient && now_ms < dht->merge.newcomer_ms && !dht_is_merging(dht, now_ms))
        begin(dht, &asker->contact, now_ms);
}

bool dht_is_merging(const struct dht *dht, uint64_t now_ms)
{
    return now_ms < dht->merge.until_ms;
}
