#include "net/endpoint.h"

#include <arpa/inet.h>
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

/* Cuts text in two. *port is NULL if there is none. */
static bool split(char *text, char **host, char **port)
{
    *host = text;
    *port = strchr(text, ':');
    if (text[0] == '[') {
        char *end = strchr(++*host, ']');
        if (!end || (end[1] != ':' && end[1] != '\0'))
            return false;
        *end = '\0';
        *port = end[1] ? end + 1 : NULL;
    } else if (*port != strrchr(text, ':')) {
        return false;
    }
    if (*port)
        *(*port)++ = '\0';
    return true;
}

static bool host_is_plausible(const struct endpoint *endpoint)
{
    struct address address;
    size_t plain = strspn(endpoint->host, "abcdefghijklmnopqrstuvwxyz0123456789.-_");
    bool numeric = endpoint->host[strspn(endpoint->host, "0123456789.")] == '\0';
    return endpoint_to_address(&address, endpoint) || (endpoint->host[plain] == '\0' && !numeric);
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
    for (size_t i = 0; i < len; i++)
        copy[i] = text[i] >= 'A' && text[i] <= 'Z' ? (char)(text[i] - 'A' + 'a') : text[i];
    copy[len] = '\0';

    char *host, *port;
    struct endpoint endpoint = {.port = ENDPOINT_PORT_DEFAULT};
    if (strchr(copy, '/') || !split(copy, &host, &port))
        return error_set(err, ALDER_INVALID, "'%s' is not HOST:PORT or [IPv6]:PORT", text);
    if (port && !parse_port(&endpoint.port, port))
        return error_set(err, ALDER_INVALID, "the port in '%s' is not a number from 0 to 65535", text);
    int host_len = snprintf(endpoint.host, sizeof endpoint.host, "%s", *host ? host : "::");
    if (host_len >= ENDPOINT_HOST_SIZE || !host_is_plausible(&endpoint))
        return error_set(err, ALDER_INVALID, "'%s' has no host name or IP address; write HOST:PORT", text);
    *out = endpoint;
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
