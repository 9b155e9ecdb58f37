/* A file that is written whole or not at all. It is written beside its place and then renamed, so a failure leaves an
 * earlier file as it was, also behind a link. Where the file system allows, it has no name until it is whole, so a kill
 * leaves nothing either. A device, a pipe or a descriptor is written directly. */
#ifndef ALDER_PLATFORM_DESTINATION_H
#define ALDER_PLATFORM_DESTINATION_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

struct destination {
    int fd;
    const char *typed;           /* Borrowed, for messages. */
    char path[PATH_MAX];         /* With links resolved. */
    char partial[PATH_MAX + 32]; /* Empty if it is written directly. */
    bool is_unnamed;             /* It gets the name `partial` only at the end. */
};

/* Whether the path stands for stdout. */
bool destination_is_stdout(const char *typed);
/* Whether writing there would make or replace a file under the folder. */
bool destination_is_in(const char *typed, const char *folder);
/* Whether it would replace one, other than one whose path matches `except`. */
bool destination_replaces_in(const char *typed, const char *folder, const char *except);

enum alder_status destination_open(struct destination *out, const char *typed, struct alder_error *err);
/* Closes it, and passes on the outcome of the writing. With ALDER_OK the file is synced and put in its place, since a
 * stick may be pulled as soon as the command returns; with any other status it is discarded. */
enum alder_status destination_finish(struct destination *destination, enum alder_status outcome,
                                     struct alder_error *err);

#endif
