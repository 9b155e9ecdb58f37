#include "net/dial.h"

#include <stdlib.h>
#include <string.h>

#include "net/resolution.h"

enum { RESOLUTION_DELAY_MS = 50, ATTEMPT_DELAY_MS = 250, FAMILY_ADDRESSES_MAX = 8 };

struct attempt {
    struct sockaddr_storage target;
    struct carrier *carrier; /* While it is in the race. */
    bool tried;
};

struct dial {
    uv_timer_t delay; /* While it runs, no attempt begins. */
    struct carrier_pool *pool;
    struct endpoint endpoint;
    dial_done *done;
    void *context;
    struct resolution *ipv6, *ipv4;
    struct attempt attempts[2 * FAMILY_ADDRESSES_MAX];
    size_t attempt_count;
    bool has_leader;         /* An attempt has been answered, and runs alone. */
    sa_family_t last_family; /* Of the last attempt; 0 before the first. */
    struct alder_error failure;
    bool failure_is_a_peers; /* It came after connecting, so it says more than a refusal from another address. */
};

static void advance(struct dial *dial);

static void add_target(struct dial *dial, struct sockaddr_storage target)
{
    size_t of_family = 0;
    for (size_t i = 0; i < dial->attempt_count; i++) {
        if (memcmp(&dial->attempts[i].target, &target, sizeof target) == 0)
            return;
        of_family += dial->attempts[i].target.ss_family == target.ss_family;
    }
    if (of_family < FAMILY_ADDRESSES_MAX)
        dial->attempts[dial->attempt_count++].target = target;
}

static void note_failure(struct dial *dial, enum alder_status status, const char *cause, bool is_a_peers)
{
    if (is_a_peers || !dial->failure_is_a_peers)
        error_set(&dial->failure, status, "%s", cause);
    dial->failure_is_a_peers |= is_a_peers;
}

static void on_closed(uv_handle_t *delay)
{
    free(delay->data);
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    resolution_abandon(dial->ipv6);
    resolution_abandon(dial->ipv4);
    for (size_t i = 0; i < dial->attempt_count; i++)
        carrier_close(dial->attempts[i].carrier);
    uv_close((uv_handle_t *)&dial->delay, on_closed);
}

static void give_up(struct dial *dial, enum alder_status status, const char *cause)
{
    char name[ENDPOINT_TEXT_SIZE];
    struct alder_error err;
    endpoint_to_text(name, &dial->endpoint);
    error_set(&err, status, "%s: %s", name, cause);
    dial_cancel(dial); /* Its memory lasts until the timer has closed. */
    dial->done(dial->context, NULL, &err);
}

/* Returns the dial that the carrier was in. */
static struct dial *leave_race(const struct carrier *carrier)
{
    struct dial *dial = carrier->owner;
    for (size_t i = 0; i < dial->attempt_count; i++)
        if (dial->attempts[i].carrier == carrier)
            dial->attempts[i].carrier = NULL;
    return dial;
}

/* The others stop, or one node would get two links. They run again if the leader turns out to be no node. */
static void on_answered(struct carrier *leader)
{
    struct dial *dial = leader->owner;
    dial->has_leader = true;
    for (struct attempt *each = dial->attempts; each < dial->attempts + dial->attempt_count; each++) {
        if (each->carrier && each->carrier != leader) {
            carrier_close(each->carrier);
            *each = (struct attempt){.target = each->target};
        }
    }
}

static void on_up(struct carrier *carrier)
{
    struct dial *dial = leave_race(carrier);
    dial_cancel(dial);
    dial->done(dial->context, carrier, NULL);
}

static void on_down(struct carrier *carrier, enum alder_status status, const char *cause)
{
    struct dial *dial = leave_race(carrier);
    if (status == ALDER_REJECTED) { /* A node has answered, and its other addresses would say the same. */
        give_up(dial, status, cause);
        return;
    }
    note_failure(dial, status, cause, carrier->connected);
    dial->has_leader = false;
    uv_timer_stop(&dial->delay);
    advance(dial);
}

static void on_connected(uv_connect_t *request, int result)
{
    struct carrier *carrier = request->handle->data;
    if (result < 0)
        carrier_fail(carrier, ALDER_IO, uv_strerror(result));
    else
        carrier_start(carrier);
}

/* False if it failed at once. */
static bool begin(struct dial *dial, struct attempt *attempt)
{
    static const struct carrier_handler racing = {.answered = on_answered, .up = on_up, .down = on_down};
    const struct sockaddr *target = (struct sockaddr *)&attempt->target;
    attempt->tried = true;
    dial->last_family = target->sa_family;
    struct carrier *carrier = carrier_new(dial->pool, true, &racing, dial);
    int result = carrier ? uv_tcp_connect(&carrier->connecting, &carrier->socket, target, on_connected) : UV_ENOMEM;
    if (result < 0) {
        carrier_close(carrier);
        note_failure(dial, ALDER_IO, uv_strerror(result), false);
        return false;
    }
    carrier->address = address_from_socket(target);
    attempt->carrier = carrier;
    return true;
}

/* The families take turns, IPv6 first. */
static struct attempt *choose_next(struct dial *dial)
{
    sa_family_t wanted = dial->last_family == AF_INET6 ? AF_INET : AF_INET6;
    struct attempt *other = NULL;
    for (struct attempt *each = dial->attempts; each < dial->attempts + dial->attempt_count; each++) {
        if (!each->tried && each->target.ss_family == wanted)
            return each;
        if (!each->tried && !other)
            other = each;
    }
    return other;
}

static bool has_hope(const struct dial *dial)
{
    bool hope = dial->ipv6 || dial->ipv4;
    for (size_t i = 0; i < dial->attempt_count; i++)
        hope |= dial->attempts[i].carrier != NULL;
    return hope;
}

static void on_delay(uv_timer_t *delay)
{
    advance(delay->data);
}

static void advance(struct dial *dial)
{
    if (dial->has_leader || uv_is_active((uv_handle_t *)&dial->delay))
        return;
    for (struct attempt *next; (next = choose_next(dial));) {
        if (begin(dial, next)) {
            uv_timer_start(&dial->delay, on_delay, ATTEMPT_DELAY_MS, 0);
            return;
        }
    }
    if (!has_hope(dial))
        give_up(dial, dial->failure.status, dial->failure.message);
}

static void on_resolved(void *context, struct resolution *resolution, const struct addrinfo *found, const char *failure)
{
    struct dial *dial = context;
    *(resolution == dial->ipv6 ? &dial->ipv6 : &dial->ipv4) = NULL;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        add_target(dial, socket_with_port(each, dial->endpoint.port));
    if (failure && dial->attempt_count == 0)
        note_failure(dial, ALDER_IO, failure, false);
    if (dial->last_family == 0 && dial->ipv6)
        uv_timer_start(&dial->delay, on_delay, RESOLUTION_DELAY_MS, 0);
    else if (dial->last_family == 0)
        uv_timer_stop(&dial->delay);
    advance(dial);
}

static void find_targets(uv_timer_t *delay)
{
    struct dial *dial = delay->data;
    struct sockaddr_storage known[ENDPOINT_SOCKETS_MAX];
    size_t count = 0;
    /* As a place to dial, "every interface" is this machine, whichever family its node listens in. */
    struct endpoint here = {"localhost", dial->endpoint.port};
    const struct endpoint *endpoint = strcmp(dial->endpoint.host, "::") == 0 ? &here : &dial->endpoint;
    if (endpoint_to_sockets(known, &count, endpoint, &dial->failure) == ALDER_END) {
        /* A query for each family, since many networks drop those for IPv6. */
        uv_loop_t *loop = delay->loop;
        dial->ipv6 = resolution_start(loop, endpoint->host, AF_INET6, on_resolved, dial);
        dial->ipv4 = resolution_start(loop, endpoint->host, AF_INET, on_resolved, dial);
        error_no_memory(&dial->failure); /* Unless one of them has started. */
    }
    for (size_t i = 0; i < count; i++)
        add_target(dial, known[i]);
    advance(dial);
}

struct dial *dial_start(struct carrier_pool *pool, const struct endpoint *endpoint, dial_done *done, void *context)
{
    struct dial *dial = malloc(sizeof *dial);
    if (!dial)
        return NULL;
    *dial = (struct dial){.pool = pool, .endpoint = *endpoint, .done = done, .context = context};
    uv_timer_init(pool->turn.loop, &dial->delay);
    dial->delay.data = dial;
    uv_timer_start(&dial->delay, find_targets, 0, 0);
    return dial;
}
