#include "platform/wait.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* FUTEX_WAIT_PRIVATE and FUTEX_WAKE_PRIVATE, which need the kernel's headers. */
enum { WORD_SLEEP = 128, WORD_WAKE = 129 };

int wake_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void wake_signal(int wake)
{
    eventfd_write(wake, 1);
}

void wake_clear(int wake)
{
    eventfd_read(wake, &(eventfd_t){0});
}

void word_sleep(atomic_uint *word, uint64_t delay_ms)
{
    /* The call takes two longs, whatever size the C library's time_t has. */
    const long delay[] = {(long)(delay_ms / 1000), (long)(delay_ms % 1000) * 1000000};
    syscall(SYS_futex, word, WORD_SLEEP, 0, delay_ms > INT_MAX ? NULL : delay);
}

void word_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, WORD_WAKE, INT_MAX);
}

int timer_open(void)
{
    return timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
}

void timer_set(int timer, uint64_t delay_ms)
{
    /* A delay of zero would stop the timer, hence the nanosecond. */
    struct timespec delay = {.tv_sec = (time_t)(delay_ms / 1000), .tv_nsec = (long)(delay_ms % 1000) * 1000000 + 1};
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = delay_ms == UINT64_MAX ? (struct timespec){0} : delay},
                    NULL);
}

int poll_set_open(void)
{
    return epoll_create1(EPOLL_CLOEXEC);
}

bool poll_set_watch(int set, int fd, unsigned wanted, void *tag)
{
    struct epoll_event event = {.data.ptr = tag};
    event.events = (wanted & POLL_FOR_INPUT ? EPOLLIN : 0U) | (wanted & POLL_FOR_OUTPUT ? EPOLLOUT : 0U) |
                   (wanted & POLL_FOR_HANG_UP ? EPOLLRDHUP : 0U);
    return epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0 ||
           (errno == EEXIST && epoll_ctl(set, EPOLL_CTL_MOD, fd, &event) == 0);
}

void poll_set_remove(int set, int fd)
{
    epoll_ctl(set, EPOLL_CTL_DEL, fd, NULL);
}

size_t poll_set_ready(int set, void *tags[POLL_SET_READY_MAX])
{
    struct epoll_event events[POLL_SET_READY_MAX];
    int count = epoll_wait(set, events, POLL_SET_READY_MAX, 0);
    for (int i = 0; i < count; i++)
        tags[i] = events[i].data.ptr;
    return count < 0 ? 0 : (size_t)count;
}
