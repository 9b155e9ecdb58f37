/* Dialling: from a name to its addresses, and from each in turn to a connected socket. */
#include <stdlib.h>

#include "net/link.h"

enum { DIAL_ADDRESSES_MAX = 8 };

struct dial {
    char name[ENDPOINT_TEXT_SIZE];
    struct endpoint endpoint;
    uv_getaddrinfo_t *resolving; /* Its `data` is the link, and NULL once the link lets go of it. */
    struct address addresses[DIAL_ADDRESSES_MAX];
    size_t address_count;
    size_t tried_count;
};

static struct link *dial_new(struct net *net)
{
    struct dial *dial = calloc(1, sizeof *dial);
    struct link *link = dial ? link_new(net, true) : NULL;
    if (!link) {
        free(dial);
        return NULL;
    }
    link->dial = dial;
    link_make_due(link); /* Even a failure that is plain at once must not call back from inside net_dial. */
    return link;
}

struct link *net_dial(struct net *net, const struct address *address)
{
    struct link *link = dial_new(net);
    if (link) {
        address_to_text(link->dial->name, address);
        link->dial->addresses[link->dial->address_count++] = *address;
    }
    return link;
}

struct link *net_dial_endpoint(struct net *net, const struct endpoint *endpoint)
{
    struct address address;
    if (endpoint_to_address(&address, endpoint))
        return net_dial(net, &address);
    struct link *link = dial_new(net);
    if (link) {
        endpoint_to_text(link->dial->name, endpoint);
        link->dial->endpoint = *endpoint;
    }
    return link;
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

static int connect_next(struct link *link)
{
    link->peer.address = link->dial->addresses[link->dial->tried_count++];
    struct sockaddr_storage target = address_to_socket(&link->peer.address);
    link->socket = net_socket_new(link->net, link);
    uv_connect_t *request = link->socket ? malloc(sizeof *request) : NULL;
    int result = request ? uv_tcp_connect(request, link->socket, (struct sockaddr *)&target, on_connected) : UV_ENOMEM;
    if (result < 0)
        free(request);
    return result;
}

static void on_resolved(uv_getaddrinfo_t *request, int result, struct addrinfo *found)
{
    struct link *link = request->data;
    free(request);
    if (link) {
        struct dial *dial = link->dial;
        dial->resolving = NULL;
        for (struct addrinfo *each = found; each && dial->address_count < DIAL_ADDRESSES_MAX; each = each->ai_next) {
            dial->addresses[dial->address_count] = address_from_socket(each->ai_addr);
            dial->addresses[dial->address_count++].port = dial->endpoint.port;
        }
        if (!dial_try_next(link))
            link_fail(link, ALDER_IO, result == UV_EAI_NONAME ? "no host has that name" : uv_strerror(result));
    }
    uv_freeaddrinfo(found);
}

static int resolve(struct link *link)
{
    uv_getaddrinfo_t *request = malloc(sizeof *request);
    if (!request)
        return UV_ENOMEM;
    request->data = link;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int result = uv_getaddrinfo(link->net->loop, request, on_resolved, link->dial->endpoint.host, NULL, &hints);
    if (result < 0)
        free(request);
    else
        link->dial->resolving = request;
    return result;
}

void dial_start(struct link *link)
{
    net_set_deadline(link, true);
    int result = link->dial->address_count ? connect_next(link) : resolve(link);
    if (result < 0)
        link_fail(link, ALDER_IO, uv_strerror(result));
}

bool dial_try_next(struct link *link)
{
    if (link->dial->tried_count == link->dial->address_count)
        return false;
    link_disconnect(link);
    net_set_deadline(link, false);
    link_make_due(link);
    return true;
}

const char *dial_name(const struct dial *dial)
{
    return dial->name;
}

void dial_free(struct dial *dial)
{
    if (dial && dial->resolving) {
        dial->resolving->data = NULL;
        uv_cancel((uv_req_t *)dial->resolving);
    }
    free(dial);
}
