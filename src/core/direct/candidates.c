#include "core/direct/candidates.h"

#include <string.h>

#include "dht/message.h"

enum {
    OWN_PER_SCOPE_MAX = CANDIDATES_OWN_MAX / 2,
    PORT_MIN = 1024, /* No system gives a connection a lower port, and most services listen on one. */
};

struct standpoint standpoint_of(const struct address *relay, const struct address *seen, struct punch_place place)
{
    struct standpoint standpoint = {.port = place.port, .relay_is_private = address_scope(relay) != ADDRESS_PUBLIC};
    if (address_scope(seen) >= (standpoint.relay_is_private ? ADDRESS_PRIVATE : ADDRESS_PUBLIC)) {
        standpoint.seen = *seen;
        if (!place.is_shared)
            standpoint.seen.port = place.port; /* Right without NAT, and with one that keeps ports. */
    }
    return standpoint;
}

/* Whether a private address can mean the same to both nodes. */
static bool are_near(const struct standpoint *standpoint, const struct candidates *theirs)
{
    if (standpoint->relay_is_private && address_scope(&theirs->seen) == ADDRESS_PRIVATE)
        return true;
    return standpoint->seen.port != 0 && memcmp(standpoint->seen.ip, theirs->seen.ip, ADDRESS_IP_SIZE) == 0;
}

static bool is_in_scope(const struct address *address, enum address_scope scope)
{
    struct address link_local = address_from_ipv4((const uint8_t[]){169, 254, 0, 0}, 0);
    return address_scope(address) == scope && address->port >= PORT_MIN &&
           memcmp(address->ip, link_local.ip, ADDRESS_IP_SIZE - 2) != 0;
}

static void tell_own(struct candidates *out, const struct driver *driver, uint16_t port, enum address_scope scope)
{
    size_t end = out->own_count + OWN_PER_SCOPE_MAX;
    for (size_t i = 0; i < driver->address_count && out->own_count < end; i++) {
        struct address address = driver->addresses[i];
        address.port = port;
        if (is_in_scope(&address, scope))
            out->own[out->own_count++] = address;
    }
}

struct candidates candidates_to_tell(const struct driver *driver, const struct standpoint *standpoint,
                                     const struct candidates *theirs)
{
    struct candidates ours = {.seen = standpoint->seen};
    tell_own(&ours, driver, standpoint->port, ADDRESS_PUBLIC);
    if (theirs && are_near(standpoint, theirs))
        tell_own(&ours, driver, standpoint->port, ADDRESS_PRIVATE);
    return ours;
}

static size_t add_targets(struct address *targets, size_t count, const struct candidates *theirs,
                          enum address_scope scope)
{
    for (size_t i = 0; i <= theirs->own_count; i++) {
        const struct address *address = i < theirs->own_count ? &theirs->own[i] : &theirs->seen;
        bool is_new = true;
        for (size_t j = 0; j < count; j++)
            is_new &= !address_equal(&targets[j], address);
        if (is_new && is_in_scope(address, scope))
            targets[count++] = *address;
    }
    return count;
}

size_t candidates_to_dial(struct address out[CANDIDATES_TARGETS_MAX], const struct standpoint *standpoint,
                          const struct candidates *theirs)
{
    size_t count = are_near(standpoint, theirs) ? add_targets(out, 0, theirs, ADDRESS_PRIVATE) : 0;
    return add_targets(out, count, theirs, ADDRESS_PUBLIC);
}

void candidates_write(struct buffer *out, const struct candidates *candidates)
{
    dht_write_address(out, &candidates->seen);
    dag_write_array(out, candidates->own_count);
    for (size_t i = 0; i < candidates->own_count; i++)
        dht_write_address(out, &candidates->own[i]);
}

enum alder_status candidates_read(struct candidates *out, struct dag_reader *reader)
{
    out->seen = dht_read_address(reader);
    out->own_count = dag_read_array(reader);
    if (out->own_count > CANDIDATES_OWN_MAX)
        return ALDER_MALFORMED;
    for (size_t i = 0; i < out->own_count; i++)
        out->own[i] = dht_read_address(reader);
    return reader->status;
}
