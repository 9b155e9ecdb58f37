#include "dht/merge.h"

enum { INTRODUCTION_SPACING_MS = 200, NEWCOMER_MS = 1000, AGAIN_MS = 2000, MERGING_MS = 30 * 1000 };

static void plan_introduction(struct merge *merge, const struct node_id *target)
{
    if (merge->target_count < MERGE_TARGETS_MAX)
        merge->targets[merge->target_count++] = *target;
}

static void add_guide(struct merge *merge, const struct contact *guide)
{
    merge->guides[merge->guides_added++ % MERGE_GUIDES_MAX] = *guide;
}

void merge_guide(const struct merge *merge, struct lookup *lookup)
{
    for (size_t i = 0; i < merge->guides_added && i < MERGE_GUIDES_MAX; i++)
        lookup_offer(lookup, &merge->guides[i], 1, true);
}

void merge_on_bridge(struct merge *merge, const struct contact *peer)
{
    if (merge->options->transient)
        return;
    add_guide(merge, peer);
    if (merge->table->entries.count > 1)
        plan_introduction(merge, &peer->id);
}

static bool is_contact(const struct routing_table *table, const struct node_id *id)
{
    for (size_t i = 0; i < table->entries.count; i++)
        if (node_id_equal(&table->entries.items[i].contact.id, id))
            return true;
    return false;
}

static void introduce_to(const struct merge *merge, const struct lookup *lookup, const struct contact *to)
{
    struct dht_draft news = {.message = {DHT_NEWS, .key = lookup->target}};
    for (size_t i = 0; i < lookup->leads.count && news.message.contacts.count < DHT_K; i++) {
        const struct lead *other = &lookup->leads.items[i];
        if (other->state == LEAD_ANSWERED && (!other->extra || is_contact(merge->table, &other->contact.id)) &&
            &other->contact != to && address_scope(&other->contact.address) >= address_scope(&to->address))
            dht_add_contact(&news, &other->contact);
    }
    if (news.message.contacts.count > 0)
        dht_send(merge->options, to, &news);
}

/* The far nodes that were asked on the way are told too: a small network may have none among the nearest. */
void merge_introduce(const struct merge *merge, const struct lookup *lookup)
{
    for (size_t i = 0; i < lookup->leads.count; i++) {
        const struct lead *lead = &lookup->leads.items[i];
        if (lead->state == LEAD_ANSWERED)
            introduce_to(merge, lookup, &lead->contact);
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

void merge_on_introduction(struct merge *merge, const struct dht_peer *from, struct dag_list contacts, uint64_t now_ms)
{
    if (merge->options->transient || now_ms < merge->heed_ms || merge_is_under_way(merge, now_ms))
        return;
    struct dag_reader reader = dag_reader_of(contacts.items, NULL);
    size_t count = 0;
    for (size_t i = 0; i < contacts.count && count < MERGE_STRANGERS_MAX; i++) {
        struct contact contact = dht_read_contact(&reader);
        if (address_scope(&contact.address) < from->scope || !is_stranger(merge->table, &contact.id))
            continue;
        merge->strangers[count++] = contact.id;
        merge->stranger_count = count;
        merge->heed_ms = now_ms + INTRODUCTION_SPACING_MS;
        dht_send(merge->options, &contact,
                 &(struct dht_draft){.message = {DHT_FIND, merge->options->self, .fresh = true}});
    }
}

/* The nodes nearest each other form closed groups, so it takes a look-up far away to carry the merge further. */
static void begin(struct merge *merge, const struct contact *stranger, uint64_t now_ms)
{
    merge->stranger_count = 0;
    merge->again_ms = now_ms + AGAIN_MS;
    merge->until_ms = now_ms + MERGING_MS;
    add_guide(merge, stranger);
    struct node_id far;
    random_fill(merge->options->random, far.bytes, NODE_ID_SIZE);
    plan_introduction(merge, &far);
    plan_introduction(merge, &merge->options->self);
}

bool merge_on_contact(struct merge *merge, const struct contact *contact, uint64_t now_ms)
{
    if (is_near(merge->table, &contact->id))
        merge->newcomer_ms = now_ms + NEWCOMER_MS;
    bool introduced = false;
    for (size_t i = 0; i < merge->stranger_count; i++)
        introduced |= node_id_equal(&merge->strangers[i], &contact->id);
    if (introduced)
        begin(merge, contact, now_ms);
    return introduced;
}

bool merge_on_merging_asker(struct merge *merge, const struct dht_peer *asker, uint64_t now_ms)
{
    if (!asker->routes || merge->options->transient || now_ms >= merge->newcomer_ms ||
        merge_is_under_way(merge, now_ms))
        return false;
    begin(merge, &asker->contact, now_ms);
    return true;
}

bool merge_is_under_way(const struct merge *merge, uint64_t now_ms)
{
    return now_ms < merge->until_ms;
}
