#include "platform/wait.h"

#include <limits.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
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
