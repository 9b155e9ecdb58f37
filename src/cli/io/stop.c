#include "cli/io/stop.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <unistd.h>
#include <uv.h>

#include "base/error.h"
#include "base/number.h"
#include "platform/wait.h"
#include "platform/warden.h"

enum { TICK_MS = 250, CLOSING_MS = 1500, OWN_TIME_OUT_GRACE_MS = 1000 };

static atomic_int cause;
static atomic_int ticks_left = CLOSING_MS / TICK_MS;
static atomic_int settled_code = -1;
static _Atomic(struct alder_node *) watched_node;
static _Atomic pid_t watched_child;
static int wake_fd = -1;

static void on_signal(int number)
{
    int saved_errno = errno;
    atomic_compare_exchange_strong(&cause, &(int){0}, number);
    struct alder_node *node = watched_node;
    if (node)
        alder_interrupt(node);
    pid_t child = watched_child;
    if (child > 0)
        warden_stop(child);
    wake_signal(wake_fd);
    errno = saved_errno;
}

static void exit_from_signal(void)
{
    static const char note[] = "alder: timed out; a longer --timeout may help\n";
    if (settled_code < 0 && poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1)
        (void)!write(STDERR_FILENO, note, sizeof note - 1);
    _exit(settled_code < 0 ? EXIT_TIMED_OUT : settled_code);
}

/* The alarm repeats, so that it also ends a system call that was begun after the first one. */
static void on_alarm(int number)
{
    if (ticks_left-- == 0)
        exit_from_signal();
    if (!cause)
        on_signal(number);
}

enum alder_status stop_install(struct alder_error *err)
{
    wake_fd = wake_open();
    if (wake_fd < 0)
        return error_system(err, errno, "cannot set up signal handling");
    /* Without SA_RESTART, so that a write to a full pipe returns. */
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    struct sigaction inherited;
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) /* Respects nohup. */
        sigaction(SIGHUP, &action, NULL);
    /* The parent's mask is inherited, and with SIGALRM in it no time-out would ever come. */
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    /* Failed writes are reported where they happen. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL); /* Inherited as ignored, it would hide the exit codes of children. */
    return ALDER_OK;
}

void stop_after(uint64_t timeout_ms)
{
    if (cause)
        return;
    struct itimerval timer = {.it_interval.tv_usec = (suseconds_t)TICK_MS * 1000,
                              .it_value = {.tv_sec = (time_t)min_u64(timeout_ms / 1000, INT_MAX),
                                           .tv_usec = (suseconds_t)(timeout_ms % 1000 * 1000 + 1)}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

void stop_soon_after(uint64_t timeout_ms)
{
    stop_after(timeout_ms > UINT64_MAX - OWN_TIME_OUT_GRACE_MS ? UINT64_MAX : timeout_ms + OWN_TIME_OUT_GRACE_MS);
}

void stop_allow(unsigned extra_ms)
{
    ticks_left += (int)(extra_ms / TICK_MS);
}

void stop_settle(int exit_code)
{
    settled_code = exit_code;
}

void stop_watch_node(struct alder_node *node)
{
    watched_node = node;
    if (node && cause)
        alder_interrupt(node);
}

void stop_watch_child(pid_t child)
{
    watched_child = child;
    if (child > 0 && cause)
        warden_stop(child);
}

enum alder_status stop_check(struct alder_error *err)
{
    return cause ? error_set(err, ALDER_INTERRUPTED, "interrupted") : ALDER_OK;
}

bool stop_requested(void)
{
    return cause != 0;
}

bool stop_timed_out(void)
{
    return cause == SIGALRM;
}

void stop_die(void)
{
    (void)raise(cause); /* Its handler was reset when it came. */
}

enum alder_status stop_poll(struct pollfd *fds, size_t count, int timeout_ms, struct alder_error *err)
{
    assert(count <= STOP_POLL_MAX);
    struct pollfd all[STOP_POLL_MAX + 1] = {{.fd = wake_fd, .events = POLLIN}};
    for (size_t i = 0; i < count; i++)
        all[i + 1] = (struct pollfd){.fd = fds[i].fd, .events = fds[i].events};
    if (poll(all, count + 1, timeout_ms) < 0 && errno != EINTR)
        return error_system(err, errno, "cannot wait for input");
    for (size_t i = 0; i < count; i++)
        fds[i].revents = all[i + 1].revents;
    return stop_check(err);
}

uint64_t stop_now_ms(void)
{
    return uv_hrtime() / 1000000;
}

int stop_ms_until(uint64_t deadline_ms)
{
    uint64_t now_ms = stop_now_ms();
    return deadline_ms <= now_ms ? 0 : (int)min_u64(deadline_ms - now_ms, INT_MAX);
}
