/* Many DHTs that pass messages through one queue, with no links and no topics. */
#include "tests/support/test.h"

#include <stdlib.h>

#include "base/timers.h"
#include "dht/dht.h"
#include "dht/message.h"

enum { LATENCY_MS = 20, MINUTE_MS = 60 * 1000 };

struct host {
    struct dht *dht; /* NULL once it has gone. */
    struct dht_peer peer;
    struct timer timer;
    struct interest *interest;
    size_t members_found;
    struct node_id nearest; /* That its last look-up reached. */
    size_t finds_received;
};

struct packet {
    struct packet *next;
    uint64_t due_ms;
    struct host *from, *to;
    size_t len;
    uint8_t bytes[];
};

static struct {
    struct random random;
    struct timers timers;
    struct packet *first, *last;
    uint64_t now_ms;
    struct host *hosts;
    size_t count;
} world;

static enum dht_delivery post(void *context, const struct contact *to, struct slice message)
{
    struct packet *packet = malloc(sizeof *packet + message.len);
    struct host *receiver = &world.hosts[bytes_get_uint(to->address.ip + 13, 3)];
    *packet = (struct packet){NULL, world.now_ms + LATENCY_MS, context, receiver, message.len};
    memcpy(packet->bytes, message.data, message.len);
    *(world.first ? &world.last->next : &world.first) = packet;
    world.last = packet;
    return DHT_SENT;
}

static bool never(void *context, const struct node_id *node)
{
    (void)context, (void)node;
    return false;
}

static void no_ways(void *context, const struct contact *to, const struct node_id *node)
{
    (void)context;
    (void)to;
    (void)node;
}

static size_t no_extras(void *context, struct contact *out, size_t max)
{
    (void)context, (void)out, (void)max;
    return 0;
}

static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    (void)holder;
    ((struct host *)owner)->members_found += record->kind == RECORD_MEMBER;
}

static void on_searched(void *owner, const struct node_id *nearest, size_t count)
{
    if (count > 0)
        ((struct host *)owner)->nearest = nearest[0];
}

static void wake(struct host *host)
{
    timers_set(&world.timers, &host->timer, dht_deadline_ms(host->dht));
}

static void deliver(struct packet *packet)
{
    struct host *from = packet->from, *to = packet->to;
    if (to->dht) {
        struct alder_error err;
        struct dht_message message;
        struct slice bytes = {packet->bytes, packet->len};
        assert_ok(dht_message_decode(&message, bytes, &err));
        to->finds_received += message.type == DHT_FIND && message.records.count > 0;
        dht_peer_up(to->dht, &from->peer, world.now_ms);
        assert_ok(dht_receive(to->dht, &from->peer, bytes, world.now_ms, &err));
        wake(to);
    } else if (from->dht) {
        dht_peer_failed(from->dht, &to->peer.contact.id);
        wake(from);
    }
    free(packet);
}

static void run(uint64_t duration_ms)
{
    for (uint64_t end_ms = world.now_ms + duration_ms; world.now_ms < end_ms;) {
        for (struct packet *packet; (packet = world.first) && packet->due_ms <= world.now_ms;) {
            world.first = packet->next;
            deliver(packet);
        }
        for (struct host *host; (host = timers_take(&world.timers, world.now_ms));) {
            dht_tick(host->dht, world.now_ms);
            wake(host);
        }
        world.now_ms = min_u64(min_u64(end_ms, timers_deadline_ms(&world.timers)),
                               world.first ? world.first->due_ms : MOMENT_NEVER);
    }
}

static struct host *any_host(void)
{
    struct host *host;
    do
        host = &world.hosts[random_below(&world.random, world.count)];
    while (!host->dht);
    return host;
}

static void grow(size_t count)
{
    static const struct dht_host calls = {
        .send = post, .show_ways = no_ways, .is_linked = never, .anchor = never, .extras = no_extras};
    while (world.count < count) {
        struct host *host = &world.hosts[world.count];
        uint8_t ip[4] = {10};
        bytes_put_uint(ip + 1, 3, world.count);
        host->peer = (struct dht_peer){{.address = address_from_ipv4(ip, 1)}, ADDRESS_PRIVATE, true};
        random_fill(&world.random, &host->peer.contact.id, NODE_ID_SIZE);
        host->dht = dht_new(&(struct dht_options){&calls, host, &world.random, host->peer.contact.id, false});
        assert_true(timers_add(&world.timers, &host->timer, host));
        if (world.count > 0)
            dht_peer_up(host->dht, &any_host()->peer, world.now_ms);
        world.count++;
        wake(host);
        run(2);
    }
    run(MINUTE_MS);
}

static void announce(struct host *host, const struct node_id *key)
{
    static const struct interest_listener listener = {on_found, on_searched};
    interest_close(host->interest);
    host->members_found = 0;
    struct interest_options options = {.key = *key, .kind = RECORD_MEMBER, .listener = &listener, .owner = host};
    host->interest = interest_open(dht_interests(host->dht), &options, world.now_ms);
    wake(host);
}

static void stop(struct host *host)
{
    interest_close(host->interest);
    dht_free(host->dht);
    host->interest = NULL;
    host->dht = NULL;
    timers_set(&world.timers, &host->timer, MOMENT_NEVER);
}

static struct host *nearest_host(const struct node_id *key, const struct host *except)
{
    struct host *nearest = NULL;
    for (struct host *host = world.hosts; host < world.hosts + world.count; host++)
        if (host->dht && host != except &&
            (!nearest || node_id_nearer(key, &host->peer.contact.id, &nearest->peer.contact.id)))
            nearest = host;
    return nearest;
}

static size_t count_records(void)
{
    size_t count = 0;
    for (size_t i = 0; i < world.count; i++)
        count += world.hosts[i].dht ? dht_status(world.hosts[i].dht).records : 0;
    return count;
}

static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    random_init_number(&world.random, 1);
    world.hosts = calloc(10000, sizeof *world.hosts);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < world.count; i++)
        stop(&world.hosts[i]);
    run(LATENCY_MS + 1);
    timers_free(&world.timers);
    free(world.hosts);
    return 0;
}

static void expect_lookups_to_succeed(size_t count)
{
    size_t missed = 0;
    uint64_t rounds = 0;
    uint64_t lookups = 0;
    for (size_t i = 0; i < count; i++) {
        struct node_id key;
        random_fill(&world.random, &key, sizeof key);
        struct host *host = any_host();
        struct dht_status before = dht_status(host->dht);
        announce(host, &key);
        run(1000);
        missed += !node_id_equal(&host->nearest, &nearest_host(&key, host)->peer.contact.id);
        rounds += dht_status(host->dht).lookup_rounds - before.lookup_rounds;
        lookups += dht_status(host->dht).lookups - before.lookups;
    }
    print_message("%zu of %zu look-ups missed the nearest node; %.2f rounds\n", missed, count,
                  (double)rounds / lookups);
    assert_in_range(missed, 0, count / 1000);
    assert_in_range(rounds, lookups, 4 * lookups);
}

static void lookups_reach_the_nearest_node_also_after_half_have_gone(void **state)
{
    (void)state;
    bool soak = getenv("ALDER_SOAK") != NULL;
    grow(soak ? 10000 : 300);
    expect_lookups_to_succeed(soak ? 1000 : 100);
    for (size_t i = 0; i < world.count; i += 2)
        stop(&world.hosts[i]);
    expect_lookups_to_succeed(soak ? 1000 : 100);
}

static void a_record_is_handed_on_is_renewed_and_lapses(void **state)
{
    (void)state;
    struct node_id key = {{7}};
    grow(3);
    announce(&world.hosts[0], &key);
    run(1000);
    grow(60);
    stop(&world.hosts[1]);
    stop(&world.hosts[2]);
    assert_true(dht_status(nearest_host(&key, &world.hosts[0])->dht).records == 1);
    run(2 * (uint64_t)RECORD_TTL_MS);
    assert_in_range(count_records(), DHT_K, 2 * DHT_K);
    announce(&world.hosts[59], &key);
    run(1000);
    assert_true(world.hosts[59].members_found > 0);
    stop(&world.hosts[0]);
    stop(&world.hosts[59]);
    run(RECORD_TTL_MS + 2 * MINUTE_MS);
    assert_int_equal(count_records(), 0);
}

static void a_record_is_renewed_every_45_to_60_minutes(void **state)
{
    (void)state;
    grow(2);
    announce(&world.hosts[0], &(struct node_id){{7}});
    run(MINUTE_MS / 2);
    size_t shortest = SIZE_MAX, longest = 0;
    for (int i = 0; i < 200; i++) {
        size_t minutes = 0;
        for (size_t before = world.hosts[1].finds_received; world.hosts[1].finds_received == before; minutes++)
            run(MINUTE_MS);
        shortest = minutes < shortest ? minutes : shortest;
        longest = minutes > longest ? minutes : longest;
    }
    assert_int_equal(shortest, 45);
    assert_in_range(longest, 60, 61); /* They are counted in whole minutes. */
}

/* How many members the one holder shows to the last of so many that announce to it. */
static size_t members_shown(size_t count, bool tied)
{
    struct host *holder = &world.hosts[0];
    struct node_id key;
    random_fill(&world.random, &key, sizeof key);
    struct dht_message found = {0};
    for (size_t i = 1; i <= count; i++) {
        struct dht_peer peer = world.hosts[i].peer;
        peer.routes = !tied;
        struct buffer record = {0}, wire = {0};
        dht_write_record(&record, &(struct record){RECORD_MEMBER, peer.contact, .expires_ms = RECORD_TTL_MS}, 0);
        dht_message_write(&wire,
                          &(struct dht_message){.type = DHT_FIND, .key = key, .records = {1, buffer_view(&record)}});
        assert_int_equal(dht_receive(holder->dht, &peer, buffer_view(&wire), world.now_ms, NULL), ALDER_OK);
        assert_int_equal(dht_message_decode(&found, (struct slice){world.last->bytes, world.last->len}, NULL),
                         ALDER_OK);
        buffer_free(&record);
        buffer_free(&wire);
    }
    assert_int_equal(found.type, DHT_FOUND);
    return found.records.count;
}

static void an_answer_shows_12_untied_members_and_6_tied(void **state)
{
    (void)state;
    grow(15);
    for (size_t others = 5; others <= 13; others++) {
        assert_int_equal(members_shown(others + 1, false), others < 12 ? others : 12);
        assert_int_equal(members_shown(others + 1, true), others < 6 ? others : 6);
    }
    run(MINUTE_MS);
}

static void a_popular_key_spares_its_nearest_nodes(void **state)
{
    (void)state;
    struct node_id key = {{7}};
    grow(400);
    for (size_t i = 0; i < world.count; i++) {
        announce(&world.hosts[i], &key);
        run(500);
        assert_true(i == 0 || world.hosts[i].members_found > 0);
    }
    size_t finds = 0;
    for (size_t i = 0; i < DHT_K; i++) {
        struct host *nearest = nearest_host(&key, NULL);
        finds += nearest->finds_received;
        stop(nearest);
    }
    print_message("each of the nearest nodes heard from %zu of %zu members\n", finds / DHT_K, world.count);
    assert_in_range(finds / DHT_K, 1, world.count / 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(lookups_reach_the_nearest_node_also_after_half_have_gone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_record_is_handed_on_is_renewed_and_lapses, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_popular_key_spares_its_nearest_nodes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_record_is_renewed_every_45_to_60_minutes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_answer_shows_12_untied_members_and_6_tied, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
