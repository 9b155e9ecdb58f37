#include "tests/core/guests.h"

#include <arpa/inet.h>
#include <sodium.h>
#include <stdlib.h>

#include "tests/support/memory_store.h"

enum { STEP_MS = 10, KEEPALIVE_MS = 5000 };

struct core *guests_core;
struct moment guests_now;
struct random guests_random;

static ARRAY_OF(struct guest_link *) guests;
static struct memory_store *store;
static struct tunnel_keys keys;
static bool committing;

struct told *guest_told(struct guest_link *guest, uint64_t number)
{
    struct told *told = map_object(&guest->circuits, &number);
    if (!told) {
        told = map_add_object(&guest->circuits, &number, sizeof *told);
        told->credit = CIRCUIT_OPENING_CREDIT;
    }
    return told;
}

static void note(struct guest_link *guest, struct slice encoded)
{
    struct circuit_message message;
    assert_int_equal(circuit_message_decode(&message, encoded), ALDER_OK);
    struct told *told = guest_told(guest, message.number);
    if (message.kind == CIRCUIT_OPEN || message.kind == CIRCUIT_JOINED) {
        told->joined = true;
        told->scope = message.value;
    } else if (message.kind == CIRCUIT_CLOSE || message.kind == CIRCUIT_CLOSED) {
        told->closed = true;
        told->reason = message.value;
    } else if (message.kind == CIRCUIT_CREDIT) {
        told->credit += message.value;
    } else if (message.kind == CIRCUIT_UNUSED) {
        told->unused += message.value;
    } else {
        told->byte_count += message.bytes.len;
        guest->room -= (int64_t)message.bytes.len;
        if (!guest->discards)
            buffer_append(&told->bytes, message.bytes.data, message.bytes.len);
    }
}

static bool on_send(void *context, void *link, enum replica_lane lane, const struct slice *parts, size_t count)
{
    (void)context;
    struct guest_link *guest = link;
    SCOPED(buffer_free) struct buffer message = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&message, parts[i].data, parts[i].len);
    struct envelope envelope;
    assert_int_equal(wire_unwrap(&envelope, buffer_view(&message)), ALDER_OK);
    if (envelope.type == WIRE_HELLO)
        guest->was_told_relays = dag_map_get(envelope.reader.rest, "relays").len > 0;
    if (envelope.type == WIRE_CIRCUIT) {
        assert_int_equal(lane, REPLICA_CIRCUITS);
        note(guest, envelope.reader.rest);
    }
    return true;
}

static bool has_room(void *context, void *link, enum replica_lane lane)
{
    (void)context;
    return lane != REPLICA_CIRCUITS || ((struct guest_link *)link)->room > 0;
}

static void on_close(void *context, void *link)
{
    (void)context;
    ((struct guest_link *)link)->open = false;
}

static void *on_dial(void *context, const char *host, const struct address *address)
{
    (void)context;
    (void)host;
    (void)address;
    fail_msg("nothing about a circuit may make a node dial");
    return NULL;
}

static void on_commit(void *context, const struct store_batch *batch)
{
    (void)context;
    (void)batch;
    committing = true;
}

static struct node_id make_keys(struct tunnel_keys *out)
{
    uint8_t secret[NET_KEY_SIZE];
    random_fill(&guests_random, secret, sizeof secret);
    *out = (struct tunnel_keys){.node = noise_keypair_from_secret(secret)};
    struct node_id id;
    crypto_hash_sha256(id.bytes, out->node.public_key, NET_KEY_SIZE);
    return id;
}

void guests_open(struct core_options options)
{
    static const struct core_port port = {
        .dial = on_dial, .close = on_close, .send = on_send, .has_room = has_room, .commit = on_commit};
    static const struct keyring no_keys;
    struct alder_error err;
    assert_true(sodium_init() >= 0);
    random_init_number(&guests_random, 1);
    guests_now = (struct moment){.steady_ms = KEEPALIVE_MS};
    store = memory_store_new(NULL, &guests_random);
    options.port = &port;
    options.store = memory_store_view(store);
    options.random = &guests_random;
    options.keyring = &no_keys;
    options.keys = &keys;
    options.self = make_keys(&keys);
    options.listen = address_from_ipv4((uint8_t[4]){0}, 4817);
    assert_ok(core_open(&guests_core, &options, guests_now, &err));
}

int guests_close(void **state)
{
    (void)state;
    core_close(guests_core);
    guests_core = NULL;
    memory_store_free(store);
    for (size_t i = 0; i < guests.count; i++) {
        struct map *circuits = &guests.items[i]->circuits;
        for (size_t k = 0; k < circuits->count; k++) {
            buffer_free(&((struct told *)map_object_at(circuits, k))->bytes);
            free(map_object_at(circuits, k));
        }
        map_free(circuits);
        free(guests.items[i]);
    }
    free(guests.items);
    memset(&guests, 0, sizeof guests);
    return 0;
}

static void settle(void)
{
    for (int turns = 0; core_deadline_ms(guests_core) <= guests_now.steady_ms; turns++) {
        assert_true(turns < 100);
        core_tick(guests_core, guests_now);
        if (committing) {
            committing = false;
            core_committed(guests_core, guests_now);
        }
    }
}

void guests_pass(uint64_t duration_ms)
{
    static const uint8_t keepalive[] = {0x82, WIRE_KEEPALIVE, 0xf5};
    for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += STEP_MS) {
        guests_now.steady_ms += STEP_MS;
        for (size_t i = 0; guests_now.steady_ms % KEEPALIVE_MS == 0 && i < guests.count; i++)
            guest_speak_raw(guests.items[i], (struct slice){keepalive, sizeof keepalive});
        settle();
    }
}

struct guest_link *guest_call(const char *ip, const struct guest_link *same)
{
    struct guest_link *guest = calloc(1, sizeof *guest);
    assert_int_equal(ARRAY_APPEND(&guests, guest, NULL), ALDER_OK);
    *guest = (struct guest_link){.open = true, .room = INT64_MAX};
    guest->id = same ? same->id : make_keys(&guest->keys);
    if (same)
        guest->keys = same->keys;
    map_init(&guest->circuits, sizeof(uint64_t), sizeof(struct told *), NULL);
    uint8_t ipv4[4];
    struct address address = {.port = 1};
    if (inet_pton(AF_INET, ip, ipv4) == 1)
        address = address_from_ipv4(ipv4, 1);
    else
        assert_int_equal(inet_pton(AF_INET6, ip, address.ip), 1);
    core_link_up(guests_core, guest, &guest->id, &address, &(struct link_binding){0}, guests_now);
    return guest;
}

static struct guest_link *greet(struct guest_link *guest)
{
    static const uint8_t hello[] = "\x82\x00\xa1\x67version\x02";
    guest_speak_raw(guest, (struct slice){hello, sizeof hello - 1});
    return guest;
}

struct guest_link *guest_link(const char *ip)
{
    return greet(guest_call(ip, NULL));
}

struct guest_link *guest_link_choosing(const char *ip)
{
    struct guest_link model;
    do
        model.id = make_keys(&model.keys);
    while (memcmp(&model.id, &guests_core->driver.options.self, NODE_ID_SIZE) > 0);
    return greet(guest_call(ip, &model));
}

void guest_begin_move(struct guest_link *guest, const uint8_t hash[WIRE_ID_SIZE])
{
    uint8_t marker[sizeof(struct wire_head){0}.bytes + 1] = {0};
    struct wire_head head = wire_head(WIRE_MOVE, hash);
    memcpy(marker, head.bytes, head.len);
    guest_speak_raw(guest, (struct slice){marker, sizeof marker});
}

void guest_leave(struct guest_link *guest, enum alder_status status)
{
    guest->open = false;
    core_link_down(guests_core, guest, &(struct alder_error){.status = status}, guests_now);
    settle();
}

void guest_give_room(struct guest_link *guest, int64_t bytes)
{
    guest->room = bytes;
    core_link_drained(guests_core, guest, guests_now);
    settle();
}

void guest_speak_raw(struct guest_link *guest, struct slice message)
{
    if (guest->open)
        core_receive(guests_core, guest, message, guests_now);
    settle();
}

void guest_speak(struct guest_link *guest, struct circuit_message message)
{
    SCOPED(buffer_free) struct buffer whole = {0};
    struct wire_head envelope = wire_head(WIRE_CIRCUIT, NULL);
    struct circuit_head head = circuit_message_head(&message);
    buffer_append(&whole, envelope.bytes, envelope.len);
    buffer_append(&whole, head.bytes, head.len);
    buffer_append(&whole, message.bytes.data, message.bytes.len);
    guest_speak_raw(guest, buffer_view(&whole));
}

struct told *guest_open(struct guest_link *guest, uint64_t number, const struct guest_link *target)
{
    guest_speak(guest, (struct circuit_message){CIRCUIT_OPEN, number, 0, {target->id.bytes, NODE_ID_SIZE}});
    return guest_told(guest, number);
}

size_t guest_send(struct guest_link *guest, uint64_t number, size_t most, uint64_t wanted)
{
    static const uint8_t filler[CIRCUIT_BYTES_MAX];
    struct told *told = guest_told(guest, number);
    size_t sent = 0;
    for (size_t len; (len = min_u64(min_u64(most - sent, told->credit), sizeof filler)) > 0; sent += len) {
        told->credit -= len;
        guest_speak(guest, (struct circuit_message){CIRCUIT_SEND, number, wanted, {filler, len}});
    }
    return sent;
}
