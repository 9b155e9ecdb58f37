/* Kills the process as soon as its KILL_AT_SYNC-th fdatasync, which is how SQLite ends a commit, has returned. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int fd)
{
    static atomic_long count;
    int result = (int)syscall(SYS_fdatasync, fd);
    const char *fatal = getenv("KILL_AT_SYNC");
    if (fatal && ++count == strtol(fatal, NULL, 10))
        kill(getpid(), SIGKILL);
    return result;
}
