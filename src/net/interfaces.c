#include "net/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/endpoint.h"
#include "platform/address_watch.h"

enum {
    SETTLE_MS = 100, /* One change is several reports, and its routes come last. */
    RESCAN_MS = 1000 /* After a scan that failed, and always where the kernel reports nothing. */
};

struct interfaces {
    uv_timer_t scan;
    uv_poll_t reports;
    int reports_fd; /* -1 if there are none. */
    int handles_open;
    interfaces_changed *changed;
    void *context;
    interface_addresses list;
};

static bool is_usable(const struct ifaddrs *entry)
{
    unsigned wanted = IFF_UP | IFF_RUNNING;
    return entry->ifa_addr && (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6) &&
           (entry->ifa_flags & wanted) == wanted;
}

static bool read_list(interface_addresses *out)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return false;
    bool whole = true;
    for (const struct ifaddrs *each = all; each && whole; each = each->ifa_next) {
        if (!is_usable(each))
            continue;
        struct interface_address entry = {address_from_socket(each->ifa_addr), if_nametoindex(each->ifa_name),
                                          (each->ifa_flags & (IFF_MULTICAST | IFF_LOOPBACK)) != 0};
        whole = entry.index != 0 && ARRAY_APPEND(out, entry, NULL) == ALDER_OK;
    }
    freeifaddrs(all);
    return whole;
}

static bool lists_equal(const interface_addresses *a, const interface_addresses *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = a->items[i].index == b->items[i].index && address_equal(&a->items[i].address, &b->items[i].address);
    return equal;
}

static void on_scan(uv_timer_t *timer);

/* Leaves the former list in *before. False if it is still the same. */
static bool scan(struct interfaces *interfaces, interface_addresses *before)
{
    bool whole = read_list(before);
    if (!whole || interfaces->reports_fd < 0)
        uv_timer_start(&interfaces->scan, on_scan, RESCAN_MS, 0);
    if (!whole || lists_equal(before, &interfaces->list))
        return false;
    interface_addresses fresh = *before;
    *before = interfaces->list;
    interfaces->list = fresh;
    return true;
}

static void on_scan(uv_timer_t *timer)
{
    struct interfaces *interfaces = timer->data;
    SCOPED_ARRAY interface_addresses before = {0};
    if (scan(interfaces, &before) && interfaces->changed)
        interfaces->changed(interfaces->context, &before);
}

static void on_report(uv_poll_t *reports, int result, int events)
{
    (void)events;
    struct interfaces *interfaces = reports->data;
    address_watch_drain(interfaces->reports_fd);
    if (result < 0) /* Reports overflowed, which libuv takes for the end of the descriptor. */
        uv_poll_start(reports, UV_READABLE, on_report);
    if (!uv_is_active((uv_handle_t *)&interfaces->scan))
        uv_timer_start(&interfaces->scan, on_scan, SETTLE_MS, 0);
}

struct interfaces *interfaces_open(uv_loop_t *loop, interfaces_changed *changed, void *context)
{
    struct interfaces *interfaces = malloc(sizeof *interfaces);
    if (!interfaces)
        return NULL;
    int fd = address_watch_open();
    *interfaces = (struct interfaces){.reports_fd = -1, .handles_open = 1, .changed = changed, .context = context};
    uv_timer_init(loop, &interfaces->scan);
    if (fd >= 0 && uv_poll_init(loop, &interfaces->reports, fd) == 0) {
        interfaces->reports_fd = fd;
        interfaces->handles_open++;
        uv_poll_start(&interfaces->reports, UV_READABLE, on_report);
    } else if (fd >= 0) {
        close(fd);
    }
    interfaces->scan.data = interfaces->reports.data = interfaces;
    SCOPED_ARRAY interface_addresses before = {0};
    scan(interfaces, &before);
    return interfaces;
}

static void on_closed(uv_handle_t *handle)
{
    struct interfaces *interfaces = handle->data;
    if (--interfaces->handles_open > 0)
        return;
    free(interfaces->list.items);
    free(interfaces);
}

void interfaces_close(struct interfaces *interfaces)
{
    if (!interfaces)
        return;
    uv_close((uv_handle_t *)&interfaces->scan, on_closed);
    if (interfaces->reports_fd >= 0) {
        uv_close((uv_handle_t *)&interfaces->reports, on_closed);
        close(interfaces->reports_fd);
    }
}

const interface_addresses *interfaces_list(const struct interfaces *interfaces)
{
    return &interfaces->list;
}

bool interface_addresses_have(const interface_addresses *list, const struct address *address)
{
    for (size_t i = 0; i < list->count; i++)
        if (memcmp(list->items[i].address.ip, address->ip, ADDRESS_IP_SIZE) == 0)
            return true;
    return false;
}
