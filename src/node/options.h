/* The option structs of alder.h can grow, so a caller's may be shorter than ours. */
#ifndef ALDER_NODE_OPTIONS_H
#define ALDER_NODE_OPTIONS_H

#include "base/error.h"

#include <stddef.h>

/* Copies the caller's struct, which may be NULL, and zeroes what it lacks. ALDER_INVALID if its `size` is not set;
 * ALDER_UNSUPPORTED if it sets a member that this release does not have. */
#define OPTIONS_READ(out, given, err) options_read((out), sizeof *(out), (given), (err))

/* A caller's `size` covers its padding, which can hold anything, so a later member there would be read as set. Each
 * struct therefore ends in a member of 64 bits, after which no platform pads. A new member goes after that one, and
 * leaves the struct ending in such a member again. */
#define OPTIONS_END_IN(type, member)                                                                                   \
    _Static_assert(offsetof(struct type, member) + sizeof(uint64_t) == sizeof(struct type) &&                          \
                       _Generic(((struct type *)0)->member, uint64_t : 1, default : 0),                                \
                   #type " must end in a uint64_t, named here")

enum alder_status options_read(void *out, size_t size, const void *given, struct alder_error *err);

#endif
