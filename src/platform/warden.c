#include "platform/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "platform/file.h"
#include "platform/process.h"
#include "platform/retry.h"

enum { TICK_MS = 100, STRAGGLER_TICKS = 5000 / TICK_MS };
enum { DESCRIPTORS_SEARCHED_MAX = 1 << 20 };
/* The kernel sends the first when the parent dies. It also resumes a warden that Ctrl-Z has suspended. */
enum { SIGNAL_ORPHANED = SIGCONT, SIGNAL_KILL_ALL = SIGUSR1 };

struct report {
    int error;
    pid_t shell;
};

/* Down to warden_start, this runs in the child of a threaded process: it takes no lock, and does not allocate. */

static void close_between(unsigned first, unsigned end)
{
#ifdef SYS_close_range
    if (first >= end || syscall(SYS_close_range, first, end - 1, 0) == 0)
        return;
#endif
    uint64_t limit = process_files_max();
    for (unsigned fd = first; fd < end && fd < limit && fd < DESCRIPTORS_SEARCHED_MAX; fd++)
        close((int)fd);
}

/* A copy of a socket here would keep it open after the parent had closed it. */
static void close_all_but(int one, int other)
{
    unsigned low = (unsigned)(other >= 0 && other < one ? other : one), high = (unsigned)(other > one ? other : one);
    close_between(0, low);
    close_between(low + 1, high);
    close_between(high + 1, ~0U);
}

/* Or whoever kills the parent by its name or command line would kill the warden with it. */
static void take_own_name(void)
{
    static const char name[] = "warden";
    prctl(PR_SET_NAME, name);
    char line[4096] = "";
    SCOPED_FD int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t len = read(fd, line, sizeof line - 1);
    if (len < (ssize_t)sizeof name || strcmp(line, program_invocation_name) != 0)
        return;
    memset(program_invocation_name, 0, (size_t)len);
    memcpy(program_invocation_name, name, sizeof name);
}

static int spawn_shell(pid_t *shell, const struct warden_order *order)
{
    sigset_t none, ignored_by_parent;
    sigemptyset(&none);
    sigemptyset(&ignored_by_parent);
    sigaddset(&ignored_by_parent, SIGPIPE);
    sigaddset(&ignored_by_parent, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_parent);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int code = posix_spawn(shell, "/bin/sh", order->actions, &attributes, order->arguments, order->environment);
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* Sets *exit_code if the shell is among those that have ended. False if no child is left. */
static bool reap_children(pid_t shell, int *exit_code)
{
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
        if (ended == shell && *exit_code < 0)
            *exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return ended == 0;
}

static void signal_all(pid_t shell, bool shell_runs, int number)
{
    if (!process_signal_children(getpid(), number) && shell_runs)
        kill(shell, number);
}

static int keep_watch(pid_t parent, pid_t shell)
{
    static const int awaited_signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGNAL_ORPHANED, SIGNAL_KILL_ALL};
    static const struct timespec tick = {.tv_nsec = TICK_MS * 1000000L};
    sigset_t awaited;
    sigemptyset(&awaited);
    for (size_t i = 0; i < sizeof awaited_signals / sizeof awaited_signals[0]; i++)
        sigaddset(&awaited, awaited_signals[i]);
    bool stopping = false, killing = false;
    for (int exit_code = -1, ticks = 0;;) {
        killing |= getppid() != parent || ticks >= STRAGGLER_TICKS;
        if (killing)
            signal_all(shell, exit_code < 0, SIGKILL);
        int number = sigtimedwait(&awaited, NULL, stopping || killing ? &tick : NULL);
        if (number == SIGTERM)
            signal_all(shell, exit_code < 0, SIGTERM);
        /* Ctrl-C can end the shell before the parent has asked for the stop. */
        stopping |= number == SIGTERM || number == SIGINT;
        killing |= number == SIGNAL_KILL_ALL || getppid() != parent;
        ticks += number < 0 && exit_code >= 0;
        if (!reap_children(shell, &exit_code) || (exit_code >= 0 && !stopping && !killing))
            return exit_code;
    }
}

static int be_warden(pid_t parent, const struct warden_order *order, int report_fd)
{
    prctl(PR_SET_PDEATHSIG, SIGNAL_ORPHANED);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct report report = {0};
    report.error = spawn_shell(&report.shell, order);
    close_all_but(report_fd, order->kept_fd);
    take_own_name();
    (void)!write(report_fd, &report, sizeof report);
    return report.error == 0 ? keep_watch(parent, report.shell) : 0;
}

int warden_start(struct warden *out, const struct warden_order *order)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        _exit(be_warden(parent, order, ends[1]));
    struct report report = {.error = pid < 0 ? errno : ECHILD};
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    (void)!RETRIED(read(ends[0], &report, sizeof report));
    *out = (struct warden){pid, report.shell, ends[0]};
    if (report.error != 0)
        warden_reap(out);
    return report.error;
}

void warden_stop(pid_t warden)
{
    kill(warden, SIGTERM);
    kill(warden, SIGCONT);
}

void warden_kill(pid_t warden)
{
    kill(warden, SIGNAL_KILL_ALL);
}

int warden_wait(const struct warden *warden)
{
    siginfo_t end = {0};
    if (RETRIED(waitid(P_PID, (id_t)warden->pid, &end, WEXITED | WNOWAIT)) < 0)
        return -1;
    if (end.si_code == CLD_EXITED)
        return end.si_status;
    process_signal_tree(warden->shell, SIGKILL);
    errno = ECHILD;
    return -1;
}

void warden_reap(struct warden *warden)
{
    if (warden->pid > 0)
        (void)!RETRIED(waitpid(warden->pid, NULL, 0));
    close(warden->end_fd);
    *warden = (struct warden){.end_fd = -1};
}
