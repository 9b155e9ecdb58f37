/* Ends a process's work at its CUT_AT-th fsync or renameat: with CUT_BY=kill by SIGKILL, else by an I/O error. */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_cut(void)
{
    static long steps;
    const char *at = getenv("CUT_AT"), *by = getenv("CUT_BY");
    if (!at || ++steps != strtol(at, NULL, 10))
        return false;
    if (by && strcmp(by, "kill") == 0)
        raise(SIGKILL);
    errno = EIO;
    return true;
}

int fsync(int fd)
{
    return is_cut() ? -1 : (int)syscall(SYS_fsync, fd);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return is_cut() ? -1 : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}
