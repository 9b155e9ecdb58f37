#include "gateway/http/guard.h"

#include <arpa/inet.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>

/* Without its port, brackets or final dot. */
static struct slice host_name(const char *host)
{
    bool bracketed = host[0] == '[';
    size_t len = strcspn(host + bracketed, bracketed ? "]" : ":");
    return (struct slice){(const uint8_t *)host + bracketed, len - (len > 0 && host[bracketed + len - 1] == '.')};
}

static bool is_named(struct slice name, const char *host)
{
    struct slice other = host_name(host);
    return name.len == other.len && strncasecmp((const char *)name.data, (const char *)other.data, name.len) == 0;
}

/* Another site can point a name of its own at this machine, but it cannot make an address its own. */
static bool is_address(struct slice name)
{
    char text[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (name.len < sizeof text)
        memcpy(text, name.data, name.len);
    return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

static bool is_our_host(const struct gateway_options *options, const char *host)
{
    struct slice name = host_name(host);
    bool ours = is_address(name) || is_named(name, "localhost") || is_named(name, options->http);
    for (size_t i = 0; !ours && i < options->hosts.count; i++)
        ours = is_named(name, options->hosts.items[i]);
    return ours;
}

static bool is_listed_origin(const struct gateway_options *options, const char *origin)
{
    size_t len = strlen(origin);
    for (size_t i = 0; i < options->origins.count; i++) {
        const char *listed = options->origins.items[i];
        if (strncasecmp(listed, origin, len) == 0 && (!listed[len] || strcmp(listed + len, "/") == 0))
            return true;
    }
    return false;
}

static bool is_same_origin(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    return host && authority && strcasecmp(authority + 3, host) == 0;
}

bool guard_site(struct request *request)
{
    const struct gateway_options *options = &request->hub->options;
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    if (host && !is_our_host(options, host)) {
        request_refuse(request, MHD_HTTP_FORBIDDEN,
                       "the Host '%.100s' is not this gateway's; add it as 'host' under [gateway] in alder.ini", host);
        return false;
    }
    if (!origin || is_same_origin(origin, host))
        return true;
    if (is_listed_origin(options, origin)) {
        request->origin = origin;
        return true;
    }
    request_refuse(request, MHD_HTTP_FORBIDDEN,
                   "the Origin '%.100s' is not allowed; add it as 'origin' under [gateway] in alder.ini", origin);
    return false;
}

/* An image or a link on another site makes a GET with no Origin, and even a GET can consume a message. */
static bool is_from_another_site(const struct request *request)
{
    const char *site = request_header(request, "Sec-Fetch-Site");
    return site && !request->origin && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
}

struct ticket guard_ticket(const char *session_key, const char *argument)
{
    struct ticket ticket;
    uint8_t tag[sizeof ticket.text / 2];
    crypto_generichash(tag, sizeof tag, (const uint8_t *)argument, strlen(argument), (const uint8_t *)session_key,
                       strlen(session_key));
    sodium_bin2hex(ticket.text, sizeof ticket.text, tag, sizeof tag);
    return ticket;
}

static bool is_secret(const char *shown, const char *secret)
{
    return strlen(shown) == strlen(secret) && sodium_memcmp(shown, secret, strlen(secret)) == 0;
}

static enum alder_status identify(struct request *request, const char *session_key, struct alder_error *err)
{
    struct hub *hub = request->hub;
    const char *key = request->route->audience == FOR_CLIENTS ? NULL : request_header(request, "Alder-Session");
    const char *ticket = request->route->takes_ticket ? request_query(request, "ticket") : NULL;
    if (key || ticket) {
        if (key ? !is_secret(key, session_key) : !is_secret(ticket, guard_ticket(session_key, request->argument).text))
            return error_set(err, ALDER_REJECTED, "the sign-in link is stale; open the one that 'alder web' prints");
        request->caller.kind = CALLER_OWNER;
        memcpy(request->caller.peer, hub->admission.own_peer, sizeof request->caller.peer);
        return ALDER_OK;
    }
    const char *token = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!token || strncasecmp(token, "Bearer ", 7) != 0) /* Another scheme is a proxy's business. */
        token = request_query(request, "access_token");
    TRY(admit_caller(&hub->admission, token, &request->caller, err));
    if (request->caller.kind == CALLER_NOBODY && !request->route->token_may_follow)
        return error_set(err, ALDER_REJECTED, "a token is needed: send 'Authorization: Bearer TOKEN'");
    return ALDER_OK;
}

static bool is_in_audience(const struct request *request)
{
    const struct caller *caller = &request->caller;
    if (request->route->audience == FOR_MONITORS)
        return caller->kind == CALLER_ANONYMOUS || caller_has_scope(caller, "metrics") ||
               caller_has_scope(caller, "admin");
    return request->route->audience != FOR_ADMINS || caller_has_scope(caller, "admin");
}

bool guard_caller(struct request *request, const char *session_key)
{
    if (request->route->audience == FOR_ANYONE)
        return true;
    struct alder_error err;
    enum alder_status status;
    if (is_from_another_site(request))
        request_refuse(request, MHD_HTTP_FORBIDDEN, "requests from another site are not allowed");
    else if ((status = identify(request, session_key, &err)) != ALDER_OK)
        request_refuse(request, status == ALDER_REJECTED ? MHD_HTTP_UNAUTHORIZED : MHD_HTTP_INTERNAL_SERVER_ERROR, "%s",
                       err.message);
    else if (!is_in_audience(request))
        request_refuse(request, MHD_HTTP_FORBIDDEN, "this needs the sign-in link, or a token with the scope '%s'",
                       request->route->audience == FOR_ADMINS ? "admin" : "metrics");
    else
        return true;
    return false;
}
