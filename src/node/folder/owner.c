#include "node/folder/owner.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool bars(const char *directory, const struct owner *owner)
{
    struct stat found;
    return stat(directory, &found) == 0 && found.st_uid != owner->uid &&
           !(found.st_mode & (found.st_gid == owner->gid ? S_IXGRP : S_IXOTH));
}

struct owner owner_of(const char *path)
{
    struct stat found;
    /* A sticky directory, such as /tmp, is everyone's. */
    if (geteuid() != 0 || stat(path, &found) != 0 || found.st_uid == 0 || found.st_mode & S_ISVTX)
        return (struct owner){0};
    struct owner owner = {.uid = found.st_uid, .gid = found.st_gid};
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%s", path);
    while (above[0] == '/' && above[1] && !owner.fenced_off)
        owner.fenced_off = bars(dirname(above), &owner);
    return owner;
}

/* SQLite finds its files by path, so the thread takes back the least of root's rights that opens the way. */
static void pass_fences(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capget, &header, rights) != 0)
        return;
    __u32 search = rights[0].permitted & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    rights[0].effective |= search ? search : CAP_TO_MASK(CAP_DAC_OVERRIDE);
    syscall(SYS_capset, &header, rights);
}

bool owner_enter(const struct owner *owner)
{
    if (owner->uid == 0)
        return false;
    int code = errno;
    setfsgid(owner->gid);
    bool was_root = setfsuid(owner->uid) == 0;
    if (owner->fenced_off)
        pass_fences();
    errno = code;
    return was_root;
}

void owner_leave(bool entered)
{
    if (!entered)
        return;
    int code = errno;
    setfsuid(0);
    setfsgid(getegid());
    errno = code;
}
