/* The option structs of alder.h can grow, so a caller's may be shorter than ours. */
#ifndef ALDER_NODE_CLIENT_OPTIONS_H
#define ALDER_NODE_CLIENT_OPTIONS_H

#include "base/error.h"

#include <stddef.h>

/* Copies the caller's struct, which may be NULL, and zeroes what it lacks. ALDER_INVALID if its `size` is not set;
 * ALDER_UNSUPPORTED if it sets a member that this release does not have. */
#define OPTIONS_READ(out, given, err) options_read((out), sizeof *(out), (given), (err))

enum alder_status options_read(void *out, size_t size, const void *given, struct alder_error *err);

#endif
