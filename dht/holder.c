#include "dht/holder.h"

#include <stdlib.h>

enum {
    TIED_MEMBERS_SHOWN = 6,
    MEMBERS_TOLD = 4,
    CUSTODIANS = 3, /* Of a key's holders, only so many of the nearest dial anyone on its account. */
};

static bool is_custodian(const struct holder *holder, const struct node_id *key)
{
    return routing_count_nearer(holder->table, key, &holder->options->self) < CUSTODIANS;
}

/* Adds a held record to a message for that node, as it is shown across a link of that scope. */
static void show(const struct holder *holder, struct dht_draft *draft, const struct contact *to,
                 enum address_scope scope, const struct record *record, uint64_t now_ms)
{
    struct record copy = *record;
    if (address_scope(&copy.contact.address) < scope)
        copy.contact.address = (struct address){0};
    if (record->tied)
        holder->options->host->show_ways(holder->options->context, to, &record->contact.id);
    dht_add_record(draft, copy, now_ms);
}

/* Telling. */

/* A member that announces itself sees the earlier ones and dials them, so only those that it may be unable to dial
 * need telling. One that is handed on has seen nobody. */
static bool needs_telling(const struct record *listener, const struct record *record, bool first_hand)
{
    if (listener->kind == RECORD_NAME || !record_kind_wants(listener->kind, record->kind) ||
        node_id_equal(&listener->contact.id, &record->contact.id))
        return false;
    if (listener->kind == RECORD_WATCHER)
        return true;
    return record->kind == RECORD_MEMBER && (listener->tied || !first_hand);
}

/* Tells those whose records we hold of a new one that they want. */
static void tell(struct holder *holder, const struct node_id *key, const struct record *record, bool first_hand,
                 uint64_t now_ms)
{
    const struct record_set *held = records_get(&holder->records, key);
    if (held->all.count == 0)
        return;
    bool may_dial = is_custodian(holder, key);
    size_t left = record->kind == RECORD_MEMBER ? MEMBERS_TOLD : SIZE_MAX;
    size_t start = (size_t)random_below(holder->options->random, held->all.count);
    for (size_t i = 0; i < held->all.count && left > 0; i++) {
        const struct record *listener = &held->all.items[(start + i) % held->all.count];
        if (!needs_telling(listener, record, first_hand) ||
            !(may_dial || holder->options->host->is_linked(holder->options->context, &listener->contact.id)))
            continue;
        struct dht_draft news = {.message = {DHT_NEWS, .key = *key}};
        show(holder, &news, &listener->contact, address_scope(&listener->contact.address), record, now_ms);
        dht_send(holder->options, &listener->contact, &news);
        left--;
    }
}

/* Storing. */

static bool is_first_hand(const struct dht_peer *from, const struct record *record)
{
    return node_id_equal(&record->contact.id, &from->contact.id);
}

/* Anyone can repeat the vouched records of nodes that are gone, so those push nothing out. */
static void hold(struct holder *holder, const struct dht_peer *from, const struct node_id *key,
                 const struct record *record)
{
    if (!record_is_vouched(record) || is_first_hand(from, record) || records_have_room(&holder->records, key, record))
        records_put(&holder->records, key, record);
}

/* Whether to hold the record, given what it would replace. A node's own word overrules what others say of it. */
static bool is_worth_holding(struct holder *holder, const struct dht_peer *from, const struct node_id *key,
                             const struct record *record)
{
    const struct record *held = records_find(&holder->records, key, record);
    if (record_names_node(record)) {
        if (!is_first_hand(from, record) && (held || record->tied || record->contact.address.port == 0))
            return false;
        if (!record_is_vouched(record))
            return true;
    } else if (held &&
               (held->rank > record->rank || (held->rank == record->rank && held->expires_ms > record->expires_ms))) {
        return false;
    }
    return holder->options->host->accepts(holder->options->context, key, record);
}

void holder_on_store(struct holder *holder, const struct dht_peer *from, const struct dht_message *message,
                     uint64_t now_ms)
{
    /* The records of one message have met already, so the news goes out before any of them is held. */
    ARRAY_OF(struct record) taken = {0};
    struct dag_reader reader = dag_reader_of(message->records.items, NULL);
    size_t news_left = MEMBERS_TOLD;
    for (size_t i = 0; i < message->records.count; i++) {
        struct record record;
        if (!dht_take_record(holder->options, &reader, from, now_ms, &record) ||
            !is_worth_holding(holder, from, &message->key, &record))
            continue;
        if (ARRAY_APPEND(&taken, record, NULL) != ALDER_OK)
            break;
        interests_deliver(holder->interests, &message->key, &record, &from->contact.id);
        if (news_left > 0 && !records_find(&holder->records, &message->key, &record)) {
            tell(holder, &message->key, &record, false, now_ms);
            news_left--;
        }
    }
    for (size_t i = 0; i < taken.count; i++)
        hold(holder, from, &message->key, &taken.items[i]);
    free(taken.items);
}

/* Answering. */

/* What is held under the key, and our own records, as far as a node that announces that kind wants them. */
static void add_records(struct holder *holder, struct dht_draft *found, const struct dht_peer *to,
                        const struct dht_message *find, enum record_kind announced, uint64_t now_ms)
{
    const struct record_set *held = records_get(&holder->records, &find->key);
    size_t members_left[2] = {DHT_MEMBERS_SHOWN, TIED_MEMBERS_SHOWN};
    size_t start = held->all.count > 0 ? (size_t)random_below(holder->options->random, held->all.count) : 0;
    for (size_t i = 0; i < held->all.count; i++) {
        const struct record *record = &held->all.items[(start + i) % held->all.count];
        if (!record_kind_wants(announced, record->kind) || node_id_equal(&record->contact.id, &to->contact.id) ||
            (record->kind == RECORD_DESCRIPTOR && record->rank <= find->rank) ||
            (record->kind == RECORD_MEMBER && members_left[record->tied] == 0))
            continue;
        members_left[record->tied] -= record->kind == RECORD_MEMBER;
        show(holder, found, &to->contact, to->scope, record, now_ms);
    }
    for (struct interest *ours = interests_first(holder->interests, &find->key); ours; ours = ours->next)
        if (record_kind_wants(announced, ours->own.kind) && found->message.records.count < DHT_MESSAGE_RECORDS_MAX)
            dht_add_record(found, record_renewed(&ours->own, now_ms), now_ms);
    /* A descriptor near its end is passed over, so that the asker renews it. */
    const struct record *descriptor =
        records_find(&holder->records, &find->key, &(struct record){.kind = RECORD_DESCRIPTOR});
    if (descriptor && descriptor->expires_ms > now_ms + RECORD_REPUBLISH_MS)
        found->message.rank = descriptor->rank;
}

void holder_on_find(struct holder *holder, const struct dht_peer *from, const struct dht_message *message,
                    uint64_t now_ms)
{
    struct dht_draft found = {.message = {DHT_FOUND, message->key, .query = message->query}};
    struct dag_reader reader = dag_reader_of(message->records.items, NULL);
    struct record record;
    bool announces = message->records.count > 0 && dht_take_record(holder->options, &reader, from, now_ms, &record);
    if (announces)
        add_records(holder, &found, from, message, record.kind, now_ms);
    struct contact nearest[DHT_K + 1];
    size_t width = min_size(message->width, DHT_K);
    size_t count = routing_nearest(holder->table, &message->key, from->scope, nearest, width + 1);
    for (size_t i = 0; i < count && found.message.contacts.count < width; i++)
        if (!node_id_equal(&nearest[i].id, &from->contact.id))
            dht_add_contact(&found, &nearest[i]);
    dht_send(holder->options, &from->contact, &found);

    if (!announces || !is_worth_holding(holder, from, &message->key, &record))
        return;
    if (message->fresh)
        tell(holder, &message->key, &record, true, now_ms);
    hold(holder, from, &message->key, &record);
    interests_deliver(holder->interests, &message->key, &record, &from->contact.id);
}

void holder_on_own_search(struct holder *holder, const struct interest *interest, uint64_t now_ms)
{
    const struct record_set *held = records_get(&holder->records, &interest->key);
    for (size_t i = 0; i < held->all.count; i++)
        if (record_kind_wants(interest->own.kind, held->all.items[i].kind))
            interest->listener->found(interest->owner, &held->all.items[i], NULL);
    struct record own = record_renewed(&interest->own, now_ms);
    if (interest->search->fresh && own.kind != RECORD_MEMBER)
        tell(holder, &interest->key, &own, true, now_ms);
}

/* Handing on. */

void holder_hand_on(struct holder *holder, const struct dht_peer *to, uint64_t now_ms)
{
    for (size_t i = 0; i < holder->records.sets.count; i++) {
        const struct node_id *key = map_key_at(&holder->records.sets, i);
        if (!is_custodian(holder, key) || routing_count_nearer(holder->table, key, &to->contact.id) >= DHT_K)
            continue;
        const struct record_set *set = map_value_at(&holder->records.sets, i);
        struct dht_draft store = {.message = {DHT_STORE, .key = *key}};
        for (const struct record *record = set->all.items; record < set->all.items + set->all.count; record++)
            if (!record_names_node(record) || (!record->tied && address_scope(&record->contact.address) >= to->scope))
                dht_add_record(&store, *record, now_ms);
        if (store.message.records.count > 0)
            dht_send(holder->options, &to->contact, &store);
    }
    /* While there are few nodes, each member speaks for itself too: that is what joins two small networks at once. */
    for (size_t i = 0; i < holder->interests->by_key.count && holder->table->entries.count <= DHT_K; i++) {
        const struct node_id *key = map_key_at(&holder->interests->by_key, i);
        for (struct interest *interest = interests_first(holder->interests, key); interest; interest = interest->next)
            if (!interest->search && !interest->fresh)
                dht_store_own(holder->options, &to->contact, key, &interest->own, now_ms);
    }
}
