/* Where a data folder lies, and whose it is. */
#ifndef ALDER_NODE_FOLDER_PLACE_H
#define ALDER_NODE_FOLDER_PLACE_H

#include <limits.h>

#include "base/error.h"
#include "platform/owner.h"

/* NULL stands for $ALDER_DATA, else $XDG_DATA_HOME/alder, else ~/.local/share/alder. */
enum alder_status place_choose(char out[PATH_MAX], const char *path, struct alder_error *err);
/* Whether it is where a user's commands look when they are given no folder. */
bool place_is_standard(const char *path);

/* The owner of the directory or, if there is none yet, of the nearest above it. Root is refused a path on which one
 * user's symbolic link leads to what is another's. */
enum alder_status place_owner(struct owner *out, const char *path, struct alder_error *err);
/* Makes the directory (0700) and its parents if need be. */
enum alder_status place_make(const char *path, const struct owner *maker, struct alder_error *err);

#endif
