/* Runs a shell under a warden: a small process in between, which adopts all that the shell starts, and kills it if this
 * process dies, however that happens. The shell stays in this process's group, and so keeps the terminal. */
#ifndef ALDER_PLATFORM_WARDEN_H
#define ALDER_PLATFORM_WARDEN_H

#include <spawn.h>
#include <sys/types.h>

struct warden_order {
    char *const *arguments, *const *environment; /* For /bin/sh. */
    const posix_spawn_file_actions_t *actions;
    int kept_fd; /* Or -1. The warden has it open for as long as it has anything left to kill. */
};

struct warden {
    pid_t pid, shell;
    int end_fd; /* Polls as hung up once the warden has ended. */
};

/* Gives an errno value. The calling thread must stay until warden_reap. */
int warden_start(struct warden *out, const struct warden_order *order);
/* Has SIGTERM sent to the shell and all below it. Whatever outlasts the shell by five seconds is killed. Safe in a
 * signal handler. */
void warden_stop(pid_t warden);
void warden_kill(pid_t warden);
/* Waits for the end, and gives the shell's exit code, or 128 and the number of the signal that ended it. Unless it was
 * stopped or killed, what the shell has left in the background runs on. -1, with errno ECHILD, if the warden itself was
 * killed. The warden's id stays valid until warden_reap. */
int warden_wait(const struct warden *warden);
void warden_reap(struct warden *warden);

#endif
