#include "core/relay/shares.h"

#include <stdlib.h>

#include "core/circuits/message.h"

enum {
    BURST_MS = 250,
    CLIENT_PARTS = 2,       /* One client gets at most one part in so many of the rate. */
    ROUNDS_PER_SECOND = 16, /* Each needy flow gets a grant this often, so none falls silent however many there are. */
    GRANT_MIN = 128,        /* Unless that would make grants smaller than this. */
    WINDOW_MIN = 128 << 10,
    WINDOW_MAX = 2 << 20,
    CLIENT_EXTRA_MAX = 8 << 20,
    EXTRA_MAX = 32 << 20,
    IPV6_PREFIX_SIZE = 8,
};

struct client_key {
    uint8_t is_address;
    uint8_t bytes[NODE_ID_SIZE];
};

void shares_init(struct shares *shares, const struct driver *driver)
{
    *shares = (struct shares){.driver = driver, .due_ms = MOMENT_NEVER};
    map_init(&shares->clients, sizeof(struct client_key), sizeof(struct client *), driver->options.random);
    TAILQ_INIT(&shares->needy);
}

void shares_free(struct shares *shares)
{
    for (size_t i = 0; i < shares->clients.count; i++)
        free(map_object_at(&shares->clients, i));
    map_free(&shares->clients);
}

struct client *shares_client(struct shares *shares, const struct node_id *node, const struct address *address)
{
    struct client_key key = {.is_address = address_scope(address) == ADDRESS_PUBLIC};
    if (key.is_address)
        memcpy(key.bytes, address->ip, address_is_ipv4(address) ? ADDRESS_IP_SIZE : IPV6_PREFIX_SIZE);
    else
        memcpy(key.bytes, node->bytes, NODE_ID_SIZE);
    struct client *client = map_object(&shares->clients, &key);
    return client ? client : map_add_object(&shares->clients, &key, sizeof *client);
}

void shares_sweep(struct shares *shares)
{
    uint64_t now_ms = shares->driver->now.steady_ms;
    for (size_t i = shares->clients.count; i-- > 0;) {
        struct client *client = map_object_at(&shares->clients, i);
        if (client->links > 0 || client->flows > 0 || rate_ready_ms(&client->opening, 0) > now_ms)
            continue;
        struct client_key key = *(const struct client_key *)map_key_at(&shares->clients, i);
        map_remove(&shares->clients, &key);
        free(client);
    }
}

static uint64_t less(uint64_t amount, uint64_t taken)
{
    return amount > taken ? amount - taken : 0;
}

static uint64_t round_bytes(const struct shares *shares)
{
    return shares->driver->options.relay_rate / ROUNDS_PER_SECOND;
}

/* At a low rate, credit that may never be used must not take long to give. */
static uint64_t base_credit(const struct shares *shares)
{
    return max_u64(min_u64(round_bytes(shares), CIRCUIT_BASE_CREDIT), CIRCUIT_OPENING_CREDIT);
}

/* How much more credit the flow should have. 0 while it has most of that, so that grants are few. */
static size_t need_of(const struct shares *shares, const struct flow *flow)
{
    uint64_t passed = meter_read(&flow->passed, shares->driver->now.steady_ms);
    uint64_t spare = min_u64(less(CLIENT_EXTRA_MAX, flow->client->extra_bytes), less(EXTRA_MAX, shares->extra_bytes));
    uint64_t window =
        min_u64(min_u64(WINDOW_MIN + passed, WINDOW_MAX), CIRCUIT_BASE_CREDIT + flow->extra_bytes + spare);
    uint64_t target = min_u64(max_u64(flow->wanted, base_credit(shares)), less(window, flow->queued));
    return flow->sends && flow->credit < target - target / 4 ? target - flow->credit : 0;
}

static void set_needy(struct shares *shares, struct flow *flow, bool needy)
{
    if (flow->needy == needy)
        return;
    flow->needy = needy;
    if (needy) {
        TAILQ_INSERT_TAIL(&shares->needy, flow, in_needy);
        shares->needy_clients += flow->client->needy_flows++ == 0;
        uint64_t ready_ms =
            max_u64(rate_ready_ms(&shares->sending, BURST_MS), rate_ready_ms(&flow->client->sending, BURST_MS));
        shares->due_ms = min_u64(shares->due_ms, ready_ms);
    } else {
        TAILQ_REMOVE(&shares->needy, flow, in_needy);
        shares->needy_clients -= --flow->client->needy_flows == 0;
    }
}

/* Call it after any change to the flow. */
static void account(struct shares *shares, struct flow *flow)
{
    size_t extra_bytes = less(flow->credit + flow->queued, CIRCUIT_BASE_CREDIT);
    shares->extra_bytes += extra_bytes - flow->extra_bytes;
    flow->client->extra_bytes += extra_bytes - flow->extra_bytes;
    flow->extra_bytes = extra_bytes;
    set_needy(shares, flow, need_of(shares, flow) > 0);
}

void shares_start(struct shares *shares, struct flow *flow, struct client *client)
{
    *flow = (struct flow){.client = client, .sends = true, .credit = CIRCUIT_OPENING_CREDIT};
    client->flows++;
    account(shares, flow);
}

bool shares_use(struct shares *shares, struct flow *flow, size_t bytes, uint64_t wanted)
{
    if (bytes > flow->credit)
        return false;
    flow->credit -= bytes;
    flow->queued += bytes;
    flow->wanted = wanted;
    account(shares, flow);
    return true;
}

bool shares_give_back(struct shares *shares, struct flow *flow, uint64_t bytes)
{
    if (bytes > flow->credit)
        return false;
    flow->credit -= bytes;
    flow->wanted = 0;
    account(shares, flow);
    return true;
}

void shares_pass(struct shares *shares, struct flow *flow, size_t bytes)
{
    flow->queued -= bytes;
    meter_add(&flow->passed, bytes, shares->driver->now.steady_ms);
    account(shares, flow);
}

void shares_stop(struct shares *shares, struct flow *flow)
{
    flow->sends = false;
    flow->credit = 0;
    account(shares, flow);
}

void shares_end(struct shares *shares, struct flow *flow)
{
    flow->queued = 0;
    shares_stop(shares, flow);
    flow->client->flows--;
}

/* Gives the flow its share of a round: the clients get equal parts, which their flows divide. */
static size_t grant_share(struct shares *shares, struct flow *flow)
{
    uint64_t now_ms = shares->driver->now.steady_ms;
    uint64_t share = round_bytes(shares) / shares->needy_clients / flow->client->needy_flows;
    size_t bytes = min_u64(need_of(shares, flow), max_u64(share, GRANT_MIN));
    uint64_t rate = shares->driver->options.relay_rate;
    uint64_t cost_us = rate == CORE_RELAY_UNLIMITED || bytes == 0 ? 0 : 1 + (bytes * UINT64_C(1000000) - 1) / rate;
    rate_spend(&shares->sending, now_ms, cost_us);
    rate_spend(&flow->client->sending, now_ms, CLIENT_PARTS * cost_us);
    flow->credit += bytes;
    set_needy(shares, flow, false);
    account(shares, flow);
    return bytes;
}

/* A flow that is still needy after its grant goes to the back. One whose client must wait keeps its place. */
void shares_grant(struct shares *shares, void (*tell)(struct flow *flow, size_t bytes))
{
    uint64_t now_ms = shares->driver->now.steady_ms, due_ms = MOMENT_NEVER;
    for (struct flow *flow = TAILQ_FIRST(&shares->needy), *next; flow; flow = next) {
        next = TAILQ_NEXT(flow, in_needy);
        if (rate_ready_ms(&shares->sending, BURST_MS) > now_ms) {
            due_ms = rate_ready_ms(&shares->sending, BURST_MS);
            break;
        }
        if (rate_ready_ms(&flow->client->sending, BURST_MS) > now_ms) {
            due_ms = min_u64(due_ms, rate_ready_ms(&flow->client->sending, BURST_MS));
            continue;
        }
        size_t bytes = grant_share(shares, flow);
        if (bytes > 0)
            tell(flow, bytes);
        if (!next && flow->needy)
            next = flow;
    }
    shares->due_ms = due_ms;
}
