/* Makes the steady clocks show the time in the file HELD_CLOCK, which the test sets, and makes waits end by that time.
 * The file holds two 64-bit numbers: the milliseconds, and a count of the moments at which a wait found nothing to do.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { SLICE_MS = 4 };

static struct {
    _Atomic uint64_t now_ms, idle_count;
} * held;

__attribute__((constructor)) static void map_clock(void)
{
    const char *path = getenv("HELD_CLOCK");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    held = mmap(NULL, sizeof *held, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (held == MAP_FAILED)
        abort();
    close(fd);
}

int clock_gettime(clockid_t which, struct timespec *time)
{
    if (!held || (which != CLOCK_MONOTONIC && which != CLOCK_MONOTONIC_COARSE && which != CLOCK_BOOTTIME))
        return (int)syscall(SYS_clock_gettime, which, time);
    uint64_t now_ms = held->now_ms;
    *time = (struct timespec){(time_t)(now_ms / 1000), (long)(now_ms % 1000 * 1000000)};
    return 0;
}

/* The clock can move between a caller's reading of it and its wait, so a wait ends as soon as the clock has moved from
 * where the thread last waited. Callers then look at the time again. */
static int waits_on(int ready, int timeout_ms)
{
    static _Thread_local uint64_t seen_ms;
    uint64_t before_ms = seen_ms;
    if (ready != 0 || timeout_ms == 0)
        return 0;
    seen_ms = held->now_ms;
    held->idle_count += seen_ms == before_ms;
    return timeout_ms < 0 || seen_ms == before_ms;
}

int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int (*real)(struct pollfd *, nfds_t, int);
    *(void **)&real = dlsym(RTLD_NEXT, "poll");
    int ready;
    do
        ready = real(fds, count, timeout_ms > 0 ? SLICE_MS : timeout_ms);
    while (waits_on(ready, timeout_ms));
    return ready;
}

/* What _FORTIFY_SOURCE calls in its place. */
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout_ms, size_t size);
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout_ms, size_t size)
{
    (void)size;
    return poll(fds, count, timeout_ms);
}

int epoll_wait(int poller, struct epoll_event *events, int count, int timeout_ms)
{
    return epoll_pwait(poller, events, count, timeout_ms, NULL);
}

int epoll_pwait(int poller, struct epoll_event *events, int count, int timeout_ms, const sigset_t *mask)
{
    int (*real)(int, struct epoll_event *, int, int, const sigset_t *);
    *(void **)&real = dlsym(RTLD_NEXT, "epoll_pwait");
    int ready;
    do
        ready = real(poller, events, count, timeout_ms > 0 ? SLICE_MS : timeout_ms, mask);
    while (waits_on(ready, timeout_ms));
    return ready;
}

/* A timer fires early, and its owner sets it again until the time has come. */
int timerfd_settime(int fd, int flags, const struct itimerspec *time, struct itimerspec *old)
{
    static const struct itimerspec soon = {.it_value.tv_nsec = SLICE_MS * 1000000L};
    (void)flags;
    return (int)syscall(SYS_timerfd_settime, fd, 0, time->it_value.tv_sec || time->it_value.tv_nsec ? &soon : time,
                        old);
}
