#include "net/lan.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "net/beacon.h"
#include "platform/socket.h"

#define LAN_GROUP 0xefff3011 /* 239.255.48.17 */

enum {
    LAN_PORT = 4817,
    TICK_MS = 250,
    BEACON_TICKS = 8,
    ASKS = 4,           /* On as many ticks after an interface appears, since the first few are often lost. */
    FOUND_PER_TICK = 64 /* Each can cost a dial. */
};

/* One socket each: the kernel caps a socket's memberships, and closing one leaves no stale membership behind. */
struct interface {
    struct lan *lan;
    unsigned index;
    struct in_addr address;
    uv_udp_t socket;
    unsigned asks_left;
    bool owes_answer;
    bool present;
};

struct lan {
    struct lan_options options;
    uv_timer_t timer;
    ARRAY_OF(struct interface *) interfaces;
    unsigned ticks;
    unsigned found_count;
    char datagram[BEACON_SIZE + 1];
};

static struct sockaddr_in group_address(void)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(LAN_PORT), .sin_addr = {htonl(LAN_GROUP)}};
}

static void send_beacon(struct interface *interface)
{
    const struct lan_options *options = &interface->lan->options;
    struct beacon beacon = {.asking = interface->asks_left > 0, .port = options->port};
    memcpy(beacon.node_key, options->public_key, NET_KEY_SIZE);
    uint8_t nonce[BEACON_NONCE_SIZE], datagram[BEACON_SIZE];
    randombytes_buf(nonce, sizeof nonce);
    beacon_encode(datagram, &beacon, options->network_key, nonce);
    struct sockaddr_in group = group_address();
    uv_buf_t piece = uv_buf_init((char *)datagram, sizeof datagram);
    uv_udp_try_send(&interface->socket, &piece, 1, (struct sockaddr *)&group); /* A lost one is soon repeated. */
    interface->asks_left -= beacon.asking;
    interface->owes_answer = false;
}

static void on_need_space(uv_handle_t *socket, size_t suggested, uv_buf_t *space)
{
    (void)suggested;
    struct lan *lan = ((struct interface *)socket->data)->lan;
    *space = uv_buf_init(lan->datagram, sizeof lan->datagram);
}

static void on_datagram(uv_udp_t *socket, ssize_t len, const uv_buf_t *space, const struct sockaddr *from,
                        unsigned flags)
{
    (void)flags;
    struct interface *interface = socket->data;
    struct lan *lan = interface->lan;
    struct beacon beacon;
    if (len <= 0 || lan->found_count == FOUND_PER_TICK ||
        !beacon_decode(&beacon, (struct slice){(uint8_t *)space->base, (size_t)len}, lan->options.network_key) ||
        memcmp(beacon.node_key, lan->options.public_key, NET_KEY_SIZE) == 0)
        return;
    interface->owes_answer |= beacon.asking;
    lan->found_count++;
    struct address address = address_from_socket(from);
    address.port = beacon.port;
    lan->options.found(lan->options.context, &address, beacon.node_key);
}

/* A socket that hears and speaks to the group on this interface alone, or -1. */
static int open_socket(unsigned index, struct in_addr address)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    struct sockaddr_in group = group_address();
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        socket_join_group(fd, group.sin_addr, index, address) && bind(fd, (struct sockaddr *)&group, sizeof group) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static void on_interface_closed(uv_handle_t *socket)
{
    free(socket->data);
}

static void remove_interface(struct lan *lan, size_t at)
{
    uv_close((uv_handle_t *)&lan->interfaces.items[at]->socket, on_interface_closed);
    ARRAY_REMOVE(&lan->interfaces, at, 1);
}

/* Returns 0 or an errno value. */
static int note_interface(struct lan *lan, unsigned index, struct in_addr address)
{
    for (size_t i = 0; i < lan->interfaces.count; i++) {
        struct interface *known = lan->interfaces.items[i];
        if (known->index == index && known->address.s_addr == address.s_addr) {
            known->present = true;
            return 0;
        }
    }
    int fd = open_socket(index, address);
    if (fd < 0)
        return errno;
    struct interface *interface = malloc(sizeof *interface);
    struct interface **slot = interface ? ARRAY_PUSH(&lan->interfaces) : NULL;
    if (!slot) {
        free(interface);
        close(fd);
        return ENOMEM;
    }
    *interface = (struct interface){.lan = lan, .index = index, .address = address, .asks_left = ASKS, .present = true};
    *slot = interface;
    uv_udp_init(lan->timer.loop, &interface->socket);
    interface->socket.data = interface;
    uv_udp_open(&interface->socket, fd);
    uv_udp_recv_start(&interface->socket, on_need_space, on_datagram);
    return 0;
}

/* Returns 0, or the errno value of a failure. The next scan tries again. */
static int scan_interfaces(struct lan *lan)
{
    int failure = 0;
    for (size_t i = 0; i < lan->interfaces.count; i++)
        lan->interfaces.items[i]->present = false;
    for (size_t i = 0; i < lan->options.addresses->count; i++) {
        const struct interface_address *each = &lan->options.addresses->items[i];
        if (!each->multicasts || !address_is_ipv4(&each->address))
            continue;
        struct in_addr local;
        memcpy(&local, each->address.ip + ADDRESS_IP_SIZE - sizeof local, sizeof local);
        int result = note_interface(lan, each->index, local);
        failure = result ? result : failure;
    }
    for (size_t i = lan->interfaces.count; i-- > 0;)
        if (!lan->interfaces.items[i]->present)
            remove_interface(lan, i);
    return failure;
}

static void on_tick(uv_timer_t *timer)
{
    struct lan *lan = timer->data;
    lan->found_count = 0;
    lan->ticks++;
    scan_interfaces(lan);
    for (size_t i = 0; i < lan->interfaces.count; i++) {
        struct interface *interface = lan->interfaces.items[i];
        if (interface->asks_left > 0 || interface->owes_answer || lan->ticks % BEACON_TICKS == 0)
            send_beacon(interface);
    }
}

enum alder_status lan_open(struct lan **out, uv_loop_t *loop, const struct lan_options *options,
                           struct alder_error *err)
{
    struct lan *lan = calloc(1, sizeof *lan);
    if (!lan)
        return error_no_memory(err);
    lan->options = *options;
    uv_timer_init(loop, &lan->timer);
    lan->timer.data = lan;
    int failure = scan_interfaces(lan);
    if (failure && lan->interfaces.count == 0) {
        lan_close(lan);
        return error_system(err, failure, "cannot look for peers on the local network (UDP port %d)", LAN_PORT);
    }
    uv_timer_start(&lan->timer, on_tick, 0, TICK_MS);
    *out = lan;
    return ALDER_OK;
}

static void on_lan_closed(uv_handle_t *timer)
{
    sodium_memzero(&((struct lan *)timer->data)->options, sizeof(struct lan_options));
    free(timer->data);
}

void lan_close(struct lan *lan)
{
    if (!lan)
        return;
    while (lan->interfaces.count > 0)
        remove_interface(lan, lan->interfaces.count - 1);
    free(lan->interfaces.items);
    uv_close((uv_handle_t *)&lan->timer, on_lan_closed);
}
