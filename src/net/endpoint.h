/* HOST:PORT as users write it, and the conversions between addresses and the system's socket addresses. */
#ifndef ALDER_NET_ENDPOINT_H
#define ALDER_NET_ENDPOINT_H

#include <sys/socket.h>

#include "dht/address.h"
#include "event/error.h"

enum { ENDPOINT_PORT_DEFAULT = 4817, ENDPOINT_HOST_SIZE = 254, ENDPOINT_TEXT_SIZE = ENDPOINT_HOST_SIZE + 8 };

struct endpoint {
    char host[ENDPOINT_HOST_SIZE]; /* A name or a numeric address, in lower case and without brackets. */
    uint16_t port;
};

/* Takes "host:port" and "[IPv6]:port", with space around. Without a port it is the default; ":port" is every
 * interface. ALDER_INVALID otherwise. */
enum alder_status endpoint_parse(struct endpoint *out, const char *text, struct alder_error *err);
/* Writes what endpoint_parse reads, and returns text. */
const char *endpoint_to_text(char text[ENDPOINT_TEXT_SIZE], const struct endpoint *endpoint);
/* False if the host is a name. */
bool endpoint_to_address(struct address *out, const struct endpoint *endpoint);

/* socket is AF_INET or AF_INET6. */
struct address address_from_socket(const struct sockaddr *socket);
struct sockaddr_storage address_to_socket(const struct address *address);

#endif
