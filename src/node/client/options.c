#include "node/client/options.h"

#include <sodium.h>
#include <string.h>

#include "alder.h"

enum { OPTIONS_SIZE_MAX = 4096 };

/* A caller's `size` covers its padding, which can hold anything, so a later member there would be read as set. Each
 * struct therefore ends in a member of 64 bits, after which no platform pads. A new member goes after that one, and
 * leaves the struct ending in such a member again. */
#define ENDS_IN(type, member)                                                                                          \
    _Static_assert(offsetof(struct type, member) + sizeof(uint64_t) == sizeof(struct type) &&                          \
                       _Generic(((struct type *)0)->member, uint64_t : 1, default : 0),                                \
                   #type " must end in a uint64_t, named here")
ENDS_IN(alder_options, if_hosting);
ENDS_IN(alder_rules, reserved);
ENDS_IN(alder_join_options, retain.seconds);
ENDS_IN(alder_message, reserved);
ENDS_IN(alder_publisher_options, stops_at_conflict);
ENDS_IN(alder_read_options, reserved);
ENDS_IN(alder_bus_send, reserved);
ENDS_IN(alder_chat_options, reserved);

enum alder_status options_read(void *out, size_t size, const void *given, struct alder_error *err)
{
    memset(out, 0, size);
    if (!given)
        return ALDER_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > OPTIONS_SIZE_MAX)
        return error_set(err, ALDER_INVALID, "the struct's size is not set: make it with ALDER_OPTIONS");
    if (given_size > size && !sodium_is_zero((const uint8_t *)given + size, given_size - size))
        return error_set(err, ALDER_UNSUPPORTED, "an option is set that needs a newer libalder");
    memcpy(out, given, given_size < size ? given_size : size);
    return ALDER_OK;
}
