#include "platform/owner.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GROUP_NOBODY = 65534 };

/* Root's own, while this thread is an owner. */
static _Thread_local gid_t *own_groups;
static _Thread_local int own_group_count;

/* The directory's group is not evidence: `chown USER` leaves it root's. */
static void find_groups(struct owner *owner, gid_t of_directory)
{
    struct passwd entry, *user = NULL;
    char texts[4096];
    getpwuid_r(owner->uid, &entry, texts, sizeof texts, &user);
    owner->gid = user ? user->pw_gid : of_directory != 0 ? of_directory : GROUP_NOBODY;
    int count = user ? OWNER_GROUPS_MAX : 0;
    if (user)
        getgrouplist(user->pw_name, owner->gid, owner->groups, &count);
    owner->group_count = count < OWNER_GROUPS_MAX ? count : OWNER_GROUPS_MAX;
}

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
    struct owner owner = {.uid = found.st_uid};
    find_groups(&owner, found.st_gid);
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%s", path);
    while (above[0] == '/' && above[1] && !owner.fenced_off)
        owner.fenced_off = bars(dirname(above), &owner);
    return owner;
}

/* Takes back the least of root's rights that opens the way. */
static void pass_fences(void)
{
    /* From capget(2). The C library declares none of this, and musl comes without the kernel's headers. */
    enum { VERSION_3 = 0x20080522, DAC_OVERRIDE = 1 << 1, DAC_READ_SEARCH = 1 << 2 };
    struct {
        uint32_t version, pid;
    } header = {.version = VERSION_3};
    struct {
        uint32_t effective, permitted, inheritable;
    } rights[2] = {{0}};
    if (syscall(SYS_capget, &header, rights) != 0)
        return;
    rights[0].effective |= rights[0].permitted & DAC_READ_SEARCH ? DAC_READ_SEARCH : DAC_OVERRIDE;
    syscall(SYS_capset, &header, rights);
}

/* The C library's setgroups would change every thread. */
static void set_thread_groups(int count, const gid_t *groups)
{
#ifdef SYS_setgroups32
    syscall(SYS_setgroups32, count, groups);
#else
    syscall(SYS_setgroups, count, groups);
#endif
}

bool owner_enter(const struct owner *owner)
{
    if (owner->uid == 0 || setfsuid(owner->uid) != 0)
        return false;
    int code = errno;
    int count = getgroups(0, NULL);
    own_groups = count > 0 ? calloc((size_t)count, sizeof *own_groups) : NULL;
    own_group_count = own_groups ? getgroups(count, own_groups) : 0;
    set_thread_groups(owner->group_count, owner->groups);
    setfsgid(owner->gid);
    errno = code;
    return true;
}

bool owner_enter_by_path(const struct owner *owner)
{
    bool entered = owner_enter(owner);
    int code = errno;
    if (owner->fenced_off)
        pass_fences();
    errno = code;
    return entered;
}

void owner_leave(bool entered)
{
    if (!entered)
        return;
    int code = errno;
    setfsuid(0);
    setfsgid(getegid());
    set_thread_groups(own_group_count, own_groups);
    free(own_groups);
    errno = code;
}
