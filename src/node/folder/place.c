#include "node/folder/place.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char BELOW_HOME[] = "/.local/share/alder";

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

enum alder_status place_choose(char out[PATH_MAX], const char *path, struct alder_error *err)
{
    const char *base = path ? path : environment("ALDER_DATA");
    const char *below = "";
    if (!base && (base = environment("XDG_DATA_HOME")))
        below = "/alder";
    if (!base && (base = environment("HOME")))
        below = BELOW_HOME;
    if (!base)
        return error_set(err, ALDER_INVALID, "no data folder: name one, or set ALDER_DATA or HOME");
    if (!*base)
        return error_set(err, ALDER_INVALID, "the data folder's name is empty");
    if (snprintf(out, PATH_MAX, "%s%s", base, below) >= PATH_MAX)
        return error_set(err, ALDER_INVALID, "the data folder's path is longer than %d bytes", PATH_MAX - 1);
    return ALDER_OK;
}

bool place_is_standard(const char *path)
{
    char standard[PATH_MAX];
    return strstr(path, BELOW_HOME) || (place_choose(standard, NULL, NULL) == ALDER_OK && strcmp(path, standard) == 0);
}

/* Gives "a", then "a/b" and so on. *len starts at 0. */
static bool next_prefix(char out[PATH_MAX], size_t *len, const char *path)
{
    if (!path[*len])
        return false;
    *len += 1 + strcspn(path + *len + 1, "/");
    (void)snprintf(out, PATH_MAX, "%.*s", (int)*len, path);
    return true;
}

enum alder_status place_owner(struct owner *out, const char *path, struct alder_error *err)
{
    *out = (struct owner){0};
    if (geteuid() != 0)
        return ALDER_OK;
    char prefix[PATH_MAX], real[PATH_MAX];
    uid_t linker = 0;
    struct stat found;
    if (path[0] != '/' && realpath(".", real))
        *out = owner_of(real);
    for (size_t len = 0; next_prefix(prefix, &len, path) && lstat(prefix, &found) == 0 && realpath(prefix, real);) {
        *out = owner_of(real);
        if (S_ISLNK(found.st_mode) && linker == 0)
            linker = found.st_uid;
    }
    if (linker != 0 && linker != out->uid)
        return error_set(err, ALDER_IO, "a link of user %u leads out of what that user owns; give the real path of %s",
                         (unsigned)linker, path);
    return ALDER_OK;
}

enum alder_status place_make(const char *path, const struct owner *maker, struct alder_error *err)
{
    char prefix[PATH_MAX];
    int code = 0;
    bool entered = owner_enter_by_path(maker);
    for (size_t len = 0; code == 0 && next_prefix(prefix, &len, path);)
        code = access(prefix, F_OK) == 0 || mkdir(prefix, 0700) == 0 || errno == EEXIST ? 0 : errno;
    owner_leave(entered);
    return code == 0 ? ALDER_OK : error_system(err, code, "cannot make the data folder %s", path);
}
