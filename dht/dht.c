#include <stdlib.h>

#include "dht/state.h"

enum {
    REFRESH_FIRST_MS = 20 * 1000,
    REFRESH_LAST_MS = 45 * 60 * 1000,
    REFRESH_WIDTH = 5,    /* A bucket with fewer contacts is filled by a look-up that wide. */
    CHECK_AGE_S = 5 * 60, /* A contact unseen for so long must answer to keep its place in a full bucket. */
    CHECK_SPACING_MS = 10 * 1000,
    EXPIRE_SPACING_MS = 60 * 1000,
    SEARCH_SPACING_MS = 1000,
};

struct dht *dht_new(const struct dht_options *options)
{
    struct dht *dht = calloc(1, sizeof *dht);
    if (!dht)
        return NULL;
    dht->options = *options;
    dht->table.self = options->self;
    dht->refresh_ms = dht->merge.again_ms = MOMENT_NEVER;
    records_init(&dht->records, options->random);
    map_init(&dht->interests, sizeof(struct node_id), sizeof(struct interest *), options->random);
    return dht;
}

void dht_free(struct dht *dht)
{
    if (!dht)
        return;
    while (dht->search_count > 0)
        search_cancel(dht, dht->searches[0]);
    routing_free(&dht->table);
    records_free(&dht->records);
    map_free(&dht->interests);
    timers_free(&dht->timers);
    free(dht);
}

struct dht_status dht_status(const struct dht *dht)
{
    return (struct dht_status){&dht->table, dht->records.count, dht->lookups, dht->lookup_rounds};
}

/* Messages and records. */

enum dht_delivery dht_send(struct dht *dht, const struct contact *to, const struct dht_message *message)
{
    struct buffer encoded = {0};
    dht_message_write(&encoded, message);
    enum dht_delivery delivery =
        encoded.failed ? DHT_UNSENT : dht->options.host->send(dht->options.context, to, buffer_view(&encoded));
    buffer_free(&encoded);
    return delivery;
}

enum dht_delivery dht_send_record(struct dht *dht, const struct contact *to, struct dht_message message,
                                  const struct record *record, uint64_t now_ms)
{
    struct buffer encoded = {0};
    dht_write_record(&encoded, record, now_ms);
    message.records = (struct dag_list){1, buffer_view(&encoded)};
    enum dht_delivery delivery = encoded.failed ? DHT_UNSENT : dht_send(dht, to, &message);
    buffer_free(&encoded);
    return delivery;
}

bool dht_take_record(struct dht *dht, struct dag_reader *reader, const struct dht_peer *from, uint64_t now_ms,
                     struct record *out)
{
    *out = dht_read_record(reader, now_ms);
    if (out->kind == RECORD_KIND_COUNT || out->expires_ms <= now_ms)
        return false;
    if (!record_names_node(out)) {
        out->contact.address = (struct address){0};
        out->tied = false;
    } else if (node_id_equal(&out->contact.id, &from->contact.id)) {
        out->contact = from->contact;
        out->tied = !from->routes;
    } else if (address_scope(&out->contact.address) < from->scope) {
        out->contact.address = (struct address){0};
    }
    return !node_id_equal(&out->contact.id, &dht->options.self);
}

bool dht_kind_wants(enum record_kind announced, enum record_kind other)
{
    static const bool wants[RECORD_KIND_COUNT][RECORD_KIND_COUNT] = {
        [RECORD_MEMBER] = {[RECORD_MEMBER] = true, [RECORD_DESCRIPTOR] = true},
        [RECORD_WATCHER] = {[RECORD_PROVIDER] = true, [RECORD_NAME] = true},
        [RECORD_NAME] = {[RECORD_WATCHER] = true},
    };
    return wants[announced][other];
}

struct record dht_renewed(const struct record *own, uint64_t now_ms)
{
    struct record record = *own;
    record.expires_ms = now_ms + RECORD_TTL_MS;
    return record;
}

void dht_deliver(struct dht *dht, const struct node_id *key, const struct record *record, const struct node_id *holder)
{
    for (struct interest *interest = dht_first_interest(dht, key); interest; interest = interest->next)
        if (dht_kind_wants(interest->own.kind, record->kind))
            interest->listener->found(interest->owner, record, holder);
}

enum alder_status dht_receive(struct dht *dht, const struct dht_peer *from, struct slice message, uint64_t now_ms,
                              struct alder_error *err)
{
    static void (*const handlers[DHT_MESSAGE_TYPE_COUNT])(struct dht *, const struct dht_peer *,
                                                          const struct dht_message *, uint64_t) = {
        [DHT_FIND] = holder_on_find,
        [DHT_FOUND] = search_on_found,
        [DHT_STORE] = holder_on_store,
        [DHT_NEWS] = search_on_news,
    };
    struct dht_message decoded;
    TRY(dht_message_decode(&decoded, message, err));
    if (decoded.type < DHT_MESSAGE_TYPE_COUNT)
        handlers[decoded.type](dht, from, &decoded, now_ms);
    return ALDER_OK;
}

/* Interests. */

struct interest *dht_first_interest(const struct dht *dht, const struct node_id *key)
{
    struct interest **first = map_get(&dht->interests, key);
    return first ? *first : NULL;
}

struct interest *interest_open(struct dht *dht, const struct interest_options *options, uint64_t now_ms)
{
    struct interest *interest = malloc(sizeof *interest);
    if (!interest)
        return NULL;
    *interest = (struct interest){
        .dht = dht,
        .key = options->key,
        .own = {.kind = options->kind, .value = options->value},
        .listener = options->listener,
        .owner = options->owner,
        .fresh = true,
    };
    interest->own.contact.id = record_names_node(&interest->own) ? dht->options.self : options->id;
    if (!timers_add(&dht->timers, &interest->timer, interest)) {
        free(interest);
        return NULL;
    }
    struct interest **first = map_put(&dht->interests, &options->key);
    if (!first) {
        timers_remove(&dht->timers, &interest->timer);
        free(interest);
        return NULL;
    }
    interest->next = *first;
    *first = interest;
    timers_set(&dht->timers, &interest->timer, now_ms);
    return interest;
}

void interest_close(struct interest *interest)
{
    if (!interest)
        return;
    struct dht *dht = interest->dht;
    if (interest->search)
        search_cancel(dht, interest->search);
    search_release_anchors(interest);
    timers_remove(&dht->timers, &interest->timer);
    struct interest **first = map_get(&dht->interests, &interest->key);
    struct interest **link = first;
    while (*link != interest)
        link = &(*link)->next;
    *link = interest->next;
    if (!*first)
        map_remove(&dht->interests, &interest->key);
    free(interest);
}

void interest_search(struct interest *interest, bool thorough)
{
    if (interest->search) {
        interest->search->thorough |= thorough;
        return;
    }
    interest->thorough |= thorough;
    timers_set(&interest->dht->timers, &interest->timer, 0);
}

static void search_soon(struct interest *interest, uint64_t now_ms)
{
    uint64_t spaced_ms = interest->searched_ms + SEARCH_SPACING_MS;
    timers_advance(&interest->dht->timers, &interest->timer, spaced_ms > now_ms ? spaced_ms : now_ms);
}

void interest_set_descriptor(struct interest *interest, const struct record *descriptor, uint64_t now_ms)
{
    interest->descriptor = *descriptor;
    /* Every member learns a new version at once; they spread their look-ups so as not to ask all together. */
    if (!interest->search)
        search_soon(interest, now_ms + random_below(interest->dht->options.random, 60 * 1000));
}

static struct interest *interest_at(const struct dht *dht, size_t index)
{
    return *(struct interest **)map_value_at(&dht->interests, index);
}

/* Contacts. */

static void check_oldest(struct dht *dht, const struct node_id *newcomer, uint64_t now_ms)
{
    struct routing_entry *oldest = routing_oldest(&dht->table, newcomer);
    if (now_ms < dht->check_ms || now_ms / 1000 < (uint64_t)oldest->seen_s + CHECK_AGE_S)
        return;
    dht->check_ms = now_ms + CHECK_SPACING_MS;
    oldest->seen_s = (uint32_t)(now_ms / 1000);
    dht_send(dht, &oldest->contact, &(struct dht_message){.type = DHT_FIND, .key = dht->options.self});
}

bool dht_peer_up(struct dht *dht, const struct dht_peer *peer, uint64_t now_ms)
{
    records_update_node(&dht->records, &peer->contact, peer->routes);
    for (size_t i = 0; i < dht->search_count; i++) {
        if (peer->routes)
            lookup_offer(&dht->searches[i]->lookup, &peer->contact, 1, false);
        dht->searches[i]->due_ms = 0;
    }
    if (!peer->routes) {
        routing_remove(&dht->table, &peer->contact.id);
        return true;
    }
    bool was_alone = dht->table.entries.count == 0;
    enum routing_result result = routing_add(&dht->table, &peer->contact, now_ms);
    if (result == ROUTING_FULL)
        check_oldest(dht, &peer->contact.id, now_ms);
    if (result == ROUTING_ADDED) {
        holder_hand_on(dht, peer, now_ms);
        merge_on_contact(dht, &peer->contact, now_ms);
    }
    if (result == ROUTING_ADDED && was_alone)
        dht_rejoin(dht, now_ms);
    return result != ROUTING_NO_MEMORY;
}

static void fail_questions_to(struct dht *dht, const struct node_id *node)
{
    for (size_t i = 0; i < dht->search_count; i++) {
        struct candidate *candidate = lookup_find(&dht->searches[i]->lookup, node);
        if (candidate && candidate->state == CANDIDATE_ASKED) {
            candidate->state = CANDIDATE_FAILED;
            dht->searches[i]->due_ms = 0;
        }
    }
}

static void lose_anchor(struct interest *interest, const struct node_id *node, uint64_t now_ms)
{
    for (size_t i = interest->anchor_count; i-- > 0;) {
        if (node_id_equal(&interest->anchors[i], node)) {
            interest->anchors[i] = interest->anchors[--interest->anchor_count];
            interest->fresh = true;
            search_soon(interest, now_ms);
        }
    }
}

void dht_peer_down(struct dht *dht, const struct node_id *node, uint64_t now_ms)
{
    fail_questions_to(dht, node);
    records_drop_node(&dht->records, node, true);
    for (size_t i = 0; i < dht->interests.count; i++)
        for (struct interest *interest = interest_at(dht, i); interest; interest = interest->next)
            lose_anchor(interest, node, now_ms);
}

void dht_peer_failed(struct dht *dht, const struct node_id *node)
{
    fail_questions_to(dht, node);
    routing_remove(&dht->table, node);
    records_drop_node(&dht->records, node, false);
}

/* Time. */

void dht_set_joining(struct dht *dht, bool joining)
{
    for (size_t i = 0; i < dht->search_count && joining != dht->joining; i++)
        dht->searches[i]->due_ms = 0;
    dht->joining = joining;
}

static bool is_refreshing(const struct dht *dht)
{
    for (size_t i = 0; i < dht->search_count; i++)
        if (!dht->searches[i]->interest)
            return true;
    return false;
}

void dht_rejoin(struct dht *dht, uint64_t now_ms)
{
    if (!dht->options.transient && !is_refreshing(dht)) {
        dht->refresh_ms = now_ms;
        dht->refresh_step = 0;
        dht->refresh_interval_ms = REFRESH_FIRST_MS;
    }
    for (size_t i = 0; i < dht->interests.count; i++) {
        for (struct interest *interest = interest_at(dht, i); interest; interest = interest->next) {
            if (interest->search)
                continue;
            interest->fresh = true;
            search_soon(interest, now_ms);
        }
    }
}

static struct node_id random_id_in_bucket(struct dht *dht, size_t bucket)
{
    struct node_id id;
    random_fill(dht->options.random, id.bytes, NODE_ID_SIZE);
    size_t byte = bucket / 8;
    unsigned bit = 0x80U >> bucket % 8;
    memcpy(id.bytes, dht->options.self.bytes, byte);
    id.bytes[byte] = (uint8_t)(((dht->options.self.bytes[byte] ^ bit) & ~(bit - 1)) | (id.bytes[byte] & (bit - 1)));
    return id;
}

/* The look-up of our own id fills the buckets from that of our DHT_K-th nearest contact on. */
static size_t buckets_to_refresh(const struct dht *dht)
{
    struct contact nearest[DHT_K];
    if (routing_nearest(&dht->table, &dht->options.self, ADDRESS_LOOPBACK, nearest, DHT_K) < DHT_K)
        return 0;
    return node_id_common_bits(&dht->options.self, &nearest[DHT_K - 1].id);
}

/* Starts the refresh's next look-up, if it has one. */
static bool refresh_next(struct dht *dht)
{
    if (dht->merge.target_count > 0)
        return search_start_to_introduce(dht, &dht->merge.targets[--dht->merge.target_count]);
    if (dht->refresh_step == 0) {
        dht->refresh_step++;
        return search_start_for_table(dht, &dht->options.self, DHT_K);
    }
    for (size_t end = buckets_to_refresh(dht); dht->refresh_step <= end;) {
        size_t bucket = dht->refresh_step++ - 1;
        if (routing_bucket_size(&dht->table, bucket) < REFRESH_WIDTH) {
            struct node_id target = random_id_in_bucket(dht, bucket);
            return search_start_for_table(dht, &target, REFRESH_WIDTH);
        }
    }
    return false;
}

/* Early refreshes come close together, since nodes that start at the same time first see each other's empty tables. */
static void refresh(struct dht *dht, uint64_t now_ms)
{
    dht->refresh_ms = MOMENT_NEVER;
    if (refresh_next(dht))
        return;
    uint64_t interval_ms = dht->refresh_interval_ms;
    dht->refresh_step = 0;
    dht->refresh_ms = now_ms + interval_ms / 2 + random_below(dht->options.random, interval_ms);
    dht->refresh_interval_ms = min_u64(interval_ms * 12, REFRESH_LAST_MS);
}

void dht_tick(struct dht *dht, uint64_t now_ms)
{
    if (dht->records.count > 0 && now_ms >= dht->expire_ms) {
        records_expire(&dht->records, now_ms);
        dht->expire_ms = now_ms + EXPIRE_SPACING_MS;
    }
    if (now_ms >= dht->merge.again_ms) {
        dht->merge.again_ms = MOMENT_NEVER;
        dht_rejoin(dht, now_ms);
    }
    if (now_ms >= dht->refresh_ms && dht->search_count < SEARCHES_MAX)
        refresh(dht, now_ms);
    for (struct interest *interest; dht->search_count < SEARCHES_MAX && (interest = timers_take(&dht->timers, now_ms));)
        if (interest->search || !search_start_for_interest(interest, now_ms))
            timers_set(&dht->timers, &interest->timer, now_ms + SEARCH_SPACING_MS);
    for (size_t i = dht->search_count; i-- > 0;)
        if (now_ms >= dht->searches[i]->due_ms)
            search_advance(dht, dht->searches[i], now_ms);
}

uint64_t dht_deadline_ms(const struct dht *dht)
{
    uint64_t deadline_ms = min_u64(dht->records.count > 0 ? dht->expire_ms : MOMENT_NEVER, dht->merge.again_ms);
    if (dht->search_count < SEARCHES_MAX)
        deadline_ms = min_u64(deadline_ms, min_u64(dht->refresh_ms, timers_deadline_ms(&dht->timers)));
    for (size_t i = 0; i < dht->search_count; i++)
        deadline_ms = min_u64(deadline_ms, dht->searches[i]->due_ms);
    return deadline_ms;
}
