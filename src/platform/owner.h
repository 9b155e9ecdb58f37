/* Root in a user's data folder works there as that user. What it makes is then the user's from the first moment, and a
 * symbolic link leads it nowhere that the user could not go. Only the calling thread's file access changes. */
#ifndef ALDER_PLATFORM_OWNER_H
#define ALDER_PLATFORM_OWNER_H

#include <stdbool.h>
#include <sys/stat.h>

enum { OWNER_GROUPS_MAX = 64 };

/* Zeroed stands for the process itself. */
struct owner {
    uid_t uid;
    gid_t gid, groups[OWNER_GROUPS_MAX];
    int group_count;
    bool fenced_off; /* Someone else's directory bars its way to the folder, as with a container's volume. */
};

/* Whom to be in the directory at that real path: zeroed unless this process is root and the directory a user's. */
struct owner owner_of(const char *path);

/* Until owner_leave, which is given what this returns. They nest, and leave errno alone.
 * A thread that is started in between stays the owner. */
bool owner_enter(const struct owner *owner);
/* For code that cannot start from the folder's descriptor, such as SQLite. Where the owner is fenced off, the thread
 * keeps root's right to pass directories, and with it the right to read any file. */
bool owner_enter_by_path(const struct owner *owner);
void owner_leave(bool entered);

#endif
