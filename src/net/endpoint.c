#include "net/endpoint.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char spaces[] = " \t\r\n";

static bool parse_port(uint16_t *out, const char *text)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long port = strtoul(text, NULL, 10);
    *out = (uint16_t)port;
    return digits > 0 && text[digits] == '\0' && port <= UINT16_MAX;
}

/* Reads the first len bytes, or up to a zone, as an IPv6 address. */
static bool parse_ipv6(struct in6_addr *out, const char *text, size_t len)
{
    char ip[INET6_ADDRSTRLEN];
    len = len < strcspn(text, "%") ? len : strcspn(text, "%");
    return snprintf(ip, sizeof ip, "%.*s", (int)len, text) < (int)sizeof ip && inet_pton(AF_INET6, ip, out) == 1;
}

/* Text with several colons and no brackets: an IPv6 address alone, unless its end could as well be a port. */
static enum alder_status check_bare_ipv6(const char *text, struct alder_error *err)
{
    struct in6_addr ip;
    uint16_t port;
    const char *last = strrchr(text, ':');
    int len = (int)(last - text);
    if (parse_ipv6(&ip, text, (size_t)len) && parse_port(&port, last + 1)) {
        if (!strchr(text, '%') && parse_ipv6(&ip, text, strlen(text)))
            return error_set(err, ALDER_INVALID, "write it as [IPv6]:PORT: [%.*s]:%u, or with no port [%s]", len, text,
                             port, text);
        return error_set(err, ALDER_INVALID, "write it as [IPv6]:PORT: [%.*s]:%u", len, text, port);
    }
    return parse_ipv6(&ip, text, strlen(text)) ? ALDER_OK
                                               : error_set(err, ALDER_INVALID, "write HOST:PORT or [IPv6]:PORT");
}

/* Cuts text in two. *port is NULL if there is none. */
static enum alder_status split(char *text, char **host, char **port, struct alder_error *err)
{
    *host = text;
    *port = strchr(text, ':');
    if (text[0] == '[') {
        char *end = strchr(++*host, ']');
        if (!end || (end[1] != ':' && end[1] != '\0'))
            return error_set(err, ALDER_INVALID, "write HOST:PORT or [IPv6]:PORT");
        *end = '\0';
        *port = end[1] ? end + 1 : NULL;
    } else if (*port != strrchr(text, ':')) {
        *port = NULL;
        return check_bare_ipv6(text, err);
    }
    if (*port)
        *(*port)++ = '\0';
    return ALDER_OK;
}

/* What people paste that has an address somewhere in it. */
static enum alder_status check_is_one_address(const char *text, struct alder_error *err)
{
    const char *scheme_end = strstr(text, "://");
    if (strncmp(text, "alder://", strlen("alder://")) == 0 && strstr(text, "/@"))
        return error_set(err, ALDER_INVALID, "it is an invite link; give that in place of the topic");
    if (scheme_end)
        return error_set(err, ALDER_INVALID, "it is not HOST:PORT but a URL; write %.*s",
                         (int)strcspn(scheme_end + 3, "/?#"), scheme_end + 3);
    if (strchr(text, '/'))
        return error_set(err, ALDER_INVALID, "it is not HOST:PORT, which has no slash");
    if (strchr(text, ','))
        return error_set(err, ALDER_INVALID, "it is a list; give one HOST:PORT at a time");
    if (strchr(text, '@'))
        return error_set(err, ALDER_INVALID, "a node has no user name; write %s", strrchr(text, '@') + 1);
    return ALDER_OK;
}

static enum alder_status check_host(const struct endpoint *endpoint, struct alder_error *err)
{
    const char *host = endpoint->host, *zone = strchr(host, '%');
    struct in6_addr ip;
    struct address address;
    if (parse_ipv6(&ip, host, strlen(host))) {
        if (IN6_IS_ADDR_LINKLOCAL(&ip) && !(zone && zone[1] && !strpbrk(zone, spaces)))
            return error_set(err, ALDER_INVALID, "a link-local address needs its interface, as in [%.*s%%eth0]:%u",
                             (int)strcspn(host, "%"), host, endpoint->port);
        if (zone && !IN6_IS_ADDR_LINKLOCAL(&ip))
            return error_set(err, ALDER_INVALID, "only a link-local address takes an interface; leave out %s", zone);
        return ALDER_OK;
    }
    const char *odd = host + strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_");
    bool numeric = host[strspn(host, "0123456789.")] == '\0';
    if (endpoint_to_address(&address, endpoint) || (*odd == '\0' && !numeric))
        return ALDER_OK;
    if ((unsigned char)*odd >= 0x80)
        return error_set(err, ALDER_INVALID, "a host name is ASCII; write an international one in its xn-- form");
    if (strcmp(host, "*") == 0)
        return error_set(err, ALDER_INVALID, "for every interface, write :%u", endpoint->port);
    if (numeric && !strchr(host, '.'))
        return error_set(err, ALDER_INVALID, "it has no host name or IP address; write HOST:PORT, such as localhost:%s",
                         host);
    return error_set(err, ALDER_INVALID, "it has no host name or IP address; write HOST:PORT");
}

/* Changes the text. */
static enum alder_status parse_trimmed(struct endpoint *out, char *text, struct alder_error *err)
{
    for (char *at = text; *at && *at != '%'; at++)
        *at = *at >= 'A' && *at <= 'Z' ? (char)(*at - 'A' + 'a') : *at;
    char *host, *port;
    struct endpoint endpoint = {.port = ENDPOINT_PORT_DEFAULT};
    TRY(check_is_one_address(text, err));
    TRY(split(text, &host, &port, err));
    if (port && !parse_port(&endpoint.port, port))
        return error_set(err, ALDER_INVALID, "the port is not a number from 0 to 65535");
    if (snprintf(endpoint.host, sizeof endpoint.host, "%s", *host ? host : "::") >= ENDPOINT_HOST_SIZE)
        return error_set(err, ALDER_INVALID, "a host name has at most %d characters", ENDPOINT_HOST_SIZE - 1);
    TRY(check_host(&endpoint, err));
    *out = endpoint;
    return ALDER_OK;
}

enum alder_status endpoint_parse(struct endpoint *out, const char *text, struct alder_error *err)
{
    char copy[ENDPOINT_TEXT_SIZE];
    text += strspn(text, spaces);
    size_t len = strlen(text);
    while (len > 0 && strchr(spaces, text[len - 1]))
        len--;
    if (len == 0 || len >= sizeof copy)
        return error_set(err, ALDER_INVALID, "an address is HOST:PORT, of 1 to %zu characters", sizeof copy - 1);
    memcpy(copy, text, len);
    copy[len] = '\0';
    if (parse_trimmed(out, copy, err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "the address '%.*s'", len < 100 ? (int)len : 100, text);
    return ALDER_OK;
}

const char *endpoint_to_text(char text[ENDPOINT_TEXT_SIZE], const struct endpoint *endpoint)
{
    snprintf(text, ENDPOINT_TEXT_SIZE, strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u", endpoint->host,
             endpoint->port);
    return text;
}

bool endpoint_to_address(struct address *out, const struct endpoint *endpoint)
{
    uint8_t ipv4[4];
    if (inet_pton(AF_INET, endpoint->host, ipv4) == 1) {
        *out = address_from_ipv4(ipv4, endpoint->port);
        return true;
    }
    out->port = endpoint->port;
    return inet_pton(AF_INET6, endpoint->host, out->ip) == 1;
}

struct endpoint endpoint_of_address(const struct address *address)
{
    struct endpoint endpoint = {.port = address->port};
    bool ipv4 = address_is_ipv4(address);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->ip + (ipv4 ? ADDRESS_IP_SIZE - sizeof(struct in_addr) : 0),
              endpoint.host, sizeof endpoint.host);
    return endpoint;
}

static enum alder_status zoned_socket(struct sockaddr_storage *out, const struct endpoint *endpoint,
                                      struct alder_error *err)
{
    const char *zone = strchr(endpoint->host, '%') + 1;
    bool numbered = zone[strspn(zone, "0123456789")] == '\0';
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6,
                                .sin6_port = htons(endpoint->port),
                                .sin6_scope_id = numbered ? (uint32_t)strtoul(zone, NULL, 10) : if_nametoindex(zone)};
    if (ipv6.sin6_scope_id == 0 || !parse_ipv6(&ipv6.sin6_addr, endpoint->host, strlen(endpoint->host)))
        return error_set(err, ALDER_IO, "this machine has no interface named '%s'", zone);
    *out = (struct sockaddr_storage){0};
    memcpy(out, &ipv6, sizeof ipv6);
    return ALDER_OK;
}

enum alder_status endpoint_to_sockets(struct sockaddr_storage out[ENDPOINT_SOCKETS_MAX], size_t *count,
                                      const struct endpoint *endpoint, struct alder_error *err)
{
    struct address address;
    if (strchr(endpoint->host, '%')) {
        TRY(zoned_socket(out, endpoint, err));
        *count = 1;
    } else if (endpoint_to_address(&address, endpoint)) {
        out[0] = address_to_socket(&address);
        *count = 1;
    } else if (strcmp(endpoint->host, "localhost") == 0 || strcmp(endpoint->host, "localhost.") == 0) {
        address = address_from_ipv4((const uint8_t[]){127, 0, 0, 1}, endpoint->port);
        out[0] = address_to_socket(&address);
        out[1] = address_to_socket(&(struct address){{[ADDRESS_IP_SIZE - 1] = 1}, endpoint->port});
        *count = 2;
    } else {
        return ALDER_END;
    }
    return ALDER_OK;
}

struct sockaddr_storage socket_with_port(const struct addrinfo *found, uint16_t port)
{
    struct sockaddr_storage socket = {0};
    memcpy(&socket, found->ai_addr, found->ai_addrlen);
    /* Both families keep the port in the same place. */
    memcpy((char *)&socket + offsetof(struct sockaddr_in, sin_port), &(uint16_t){htons(port)}, sizeof port);
    return socket;
}

struct address address_from_socket(const struct sockaddr *socket)
{
    if (socket->sa_family == AF_INET) {
        struct sockaddr_in ipv4;
        memcpy(&ipv4, socket, sizeof ipv4);
        return address_from_ipv4((const uint8_t *)&ipv4.sin_addr, ntohs(ipv4.sin_port));
    }
    struct sockaddr_in6 ipv6;
    memcpy(&ipv6, socket, sizeof ipv6);
    struct address address = {.port = ntohs(ipv6.sin6_port)};
    memcpy(address.ip, &ipv6.sin6_addr, sizeof address.ip);
    return address;
}

struct sockaddr_storage address_to_socket(const struct address *address)
{
    struct sockaddr_storage socket = {0};
    if (address_is_ipv4(address)) {
        struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(address->port)};
        memcpy(&ipv4.sin_addr, address->ip + ADDRESS_IP_SIZE - sizeof ipv4.sin_addr, sizeof ipv4.sin_addr);
        memcpy(&socket, &ipv4, sizeof ipv4);
    } else {
        struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(address->port)};
        memcpy(&ipv6.sin6_addr, address->ip, sizeof address->ip);
        memcpy(&socket, &ipv6, sizeof ipv6);
    }
    return socket;
}
