/* Dialling: from a name to its addresses, which are raced as in RFC 8305. Each address gets a link of its own, and the
 * first to be answered hands its socket to the link that the caller holds. So the race also gets past an address that
 * takes the connection and then says nothing. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "net/link.h"
#include "net/resolution.h"

enum { RESOLUTION_DELAY_MS = 50, ATTEMPT_DELAY_MS = 250, FAMILY_ADDRESSES_MAX = 8 };

struct attempt {
    struct sockaddr_storage target;
    struct link *link; /* While it is in the race. */
    bool tried;
};

struct dial {
    uv_timer_t delay; /* While it runs, no attempt begins. */
    struct link *link;
    char name[ENDPOINT_TEXT_SIZE];
    struct endpoint endpoint;
    bool started;
    struct resolution *ipv6, *ipv4;
    struct attempt attempts[2 * FAMILY_ADDRESSES_MAX];
    size_t attempt_count;
    sa_family_t last_family; /* Of the last attempt; 0 before the first. */
    struct alder_error failure;
    bool failure_is_a_peers; /* It came after connecting, so it says more than a refusal from another address. */
};

struct link *net_dial_endpoint(struct net *net, const struct endpoint *endpoint)
{
    struct dial *dial = calloc(1, sizeof *dial);
    struct link *link = dial ? link_new(net, true) : NULL;
    if (!link) {
        free(dial);
        return NULL;
    }
    uv_timer_init(net->loop, &dial->delay);
    dial->delay.data = link->dial = dial;
    dial->link = link;
    dial->endpoint = *endpoint;
    endpoint_to_text(dial->name, endpoint);
    link_make_due(link); /* Even a failure that is plain at once must not call back from inside this call. */
    return link;
}

struct link *net_dial(struct net *net, const struct address *address)
{
    struct endpoint endpoint = endpoint_of_address(address);
    return net_dial_endpoint(net, &endpoint);
}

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

static void on_connected(uv_connect_t *request, int result)
{
    struct link *link = request->handle->data;
    free(request);
    if (link && result < 0)
        link_fail(link, ALDER_IO, uv_strerror(result));
    else if (link)
        link_start(link);
}

static int connect_to(struct link *link, const struct sockaddr *target)
{
    link->peer.address = address_from_socket(target);
    link->socket = net_socket_new(link->net, link);
    uv_connect_t *request = link->socket ? malloc(sizeof *request) : NULL;
    int result = request ? uv_tcp_connect(request, link->socket, target, on_connected) : UV_ENOMEM;
    if (result < 0)
        free(request);
    return result;
}

static void withdraw(struct attempt *attempt)
{
    if (attempt->link)
        link_close(attempt->link);
    attempt->link = NULL;
}

/* False if it failed at once. */
static bool begin(struct dial *dial, struct attempt *attempt)
{
    attempt->tried = true;
    dial->last_family = attempt->target.ss_family;
    attempt->link = link_new(dial->link->net, true);
    int result = attempt->link ? connect_to(attempt->link, (struct sockaddr *)&attempt->target) : UV_ENOMEM;
    if (result < 0) {
        withdraw(attempt);
        note_failure(dial, ALDER_IO, uv_strerror(result), false);
        return false;
    }
    attempt->link->races_for = dial;
    net_set_deadline(attempt->link, true);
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
        hope |= dial->attempts[i].link != NULL;
    return hope;
}

static void on_delay(uv_timer_t *delay);

static void advance(struct dial *dial)
{
    if (dial->link->socket || uv_is_active((uv_handle_t *)&dial->delay))
        return;
    for (struct attempt *next; (next = choose_next(dial));) {
        if (begin(dial, next)) {
            uv_timer_start(&dial->delay, on_delay, ATTEMPT_DELAY_MS, 0);
            return;
        }
    }
    if (!has_hope(dial))
        link_give_up(dial->link, dial->failure.status, dial->failure.message);
}

static void on_delay(uv_timer_t *delay)
{
    advance(delay->data);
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

void dial_start(struct dial *dial)
{
    if (dial->started)
        return;
    dial->started = true;
    struct sockaddr_storage known[ENDPOINT_SOCKETS_MAX];
    size_t count = 0;
    /* As a place to dial, "every interface" is this machine, whichever family its node listens in. */
    struct endpoint here = {"localhost", dial->endpoint.port};
    const struct endpoint *endpoint = strcmp(dial->endpoint.host, "::") == 0 ? &here : &dial->endpoint;
    if (endpoint_to_sockets(known, &count, endpoint, &dial->failure) == ALDER_END) {
        /* A query for each family, since many networks drop those for IPv6. */
        uv_loop_t *loop = dial->link->net->loop;
        dial->ipv6 = resolution_start(loop, endpoint->host, AF_INET6, on_resolved, dial);
        dial->ipv4 = resolution_start(loop, endpoint->host, AF_INET, on_resolved, dial);
        error_no_memory(&dial->failure); /* Unless one of them has started. */
    }
    for (size_t i = 0; i < count; i++)
        add_target(dial, known[i]);
    advance(dial);
}

struct link *dial_take_winner(struct link *winner)
{
    struct dial *dial = winner->races_for;
    struct link *link = dial->link;
    link->socket = winner->socket;
    link->socket->data = link;
    link->channel = winner->channel;
    link->writing = winner->writing;
    link->peer.address = winner->peer.address;
    link->stage = LINK_SHAKING;
    net_set_deadline(link, true);
    winner->socket = NULL;
    winner->stage = LINK_DIALLING;
    sodium_memzero(&winner->channel, sizeof winner->channel);
    for (struct attempt *each = dial->attempts; each < dial->attempts + dial->attempt_count; each++) {
        if (each->link && each->link != winner)
            each->tried = false; /* It runs again if the winner turns out to be no node. */
        withdraw(each);
    }
    return link;
}

void dial_attempt_failed(struct link *failed, enum alder_status status, const char *cause)
{
    struct dial *dial = failed->races_for ? failed->races_for : failed->dial;
    if (status == ALDER_REJECTED) { /* A node has answered, and its other addresses would say the same. */
        link_give_up(dial->link, status, cause);
        return;
    }
    note_failure(dial, status, cause, failed->stage == LINK_SHAKING);
    for (size_t i = 0; i < dial->attempt_count; i++)
        if (dial->attempts[i].link == failed)
            withdraw(&dial->attempts[i]);
    if (failed == dial->link) {
        link_disconnect(failed);
        net_set_deadline(failed, false);
    }
    uv_timer_stop(&dial->delay);
    advance(dial);
}

const char *dial_name(const struct dial *dial)
{
    return dial->name;
}

static void on_closed(uv_handle_t *delay)
{
    free(delay->data);
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    resolution_abandon(dial->ipv6);
    resolution_abandon(dial->ipv4);
    for (size_t i = 0; i < dial->attempt_count; i++)
        withdraw(&dial->attempts[i]);
    uv_close((uv_handle_t *)&dial->delay, on_closed);
}
