/* HOST:PORT as users write it, and the conversions between addresses and the system's socket addresses. */
#ifndef ALDER_NET_ENDPOINT_H
#define ALDER_NET_ENDPOINT_H

#include <netdb.h>
#include <sys/socket.h>

#include "base/error.h"
#include "dht/address.h"

enum { ENDPOINT_PORT_DEFAULT = 4817, ENDPOINT_HOST_SIZE = 254, ENDPOINT_TEXT_SIZE = ENDPOINT_HOST_SIZE + 8 };

struct endpoint {
    char host[ENDPOINT_HOST_SIZE]; /* A name or a numeric address, without brackets, in lower case but for a zone. */
    uint16_t port;
};

/* Takes "host:port", "[IPv6]:port" and "[IPv6%zone]:port", with space around. Without a port it is the default, and
 * IPv6 needs no brackets; ":port" is every interface. Otherwise ALDER_INVALID, which says what to write. */
enum alder_status endpoint_parse(struct endpoint *out, const char *text, struct alder_error *err);
/* Writes what endpoint_parse reads, and returns text. */
const char *endpoint_to_text(char text[ENDPOINT_TEXT_SIZE], const struct endpoint *endpoint);
/* False if the host is a name, or has a zone. */
bool endpoint_to_address(struct address *out, const struct endpoint *endpoint);
struct endpoint endpoint_of_address(const struct address *address);

enum { ENDPOINT_SOCKETS_MAX = 2 };
/* The sockets of a numeric host, or of localhost, which is loopback in both families (RFC 6761). ALDER_END for a name
 * that has to be looked up. */
enum alder_status endpoint_to_sockets(struct sockaddr_storage out[ENDPOINT_SOCKETS_MAX], size_t *count,
                                      const struct endpoint *endpoint, struct alder_error *err);

struct sockaddr_storage socket_with_port(const struct addrinfo *found, uint16_t port);
/* socket is AF_INET or AF_INET6. */
struct address address_from_socket(const struct sockaddr *socket);
struct sockaddr_storage address_to_socket(const struct address *address);

#endif
