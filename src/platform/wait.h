/* Ways for one thread to wake another. */
#ifndef ALDER_PLATFORM_WAIT_H
#define ALDER_PLATFORM_WAIT_H

#include <stdatomic.h>
#include <stdint.h>

/* A descriptor that is readable from wake_signal until wake_clear, or -1 with errno set. It does not block, is closed
 * on exec, and close() frees it. Any thread, and a signal handler, may signal. */
int wake_open(void);
void wake_signal(int wake);
void wake_clear(int wake);

/* A wake-up with no descriptor. word_sleep returns at once unless *word is 0, and else at word_wake, after the delay,
 * or for no reason. A signal handler may wake. */
void word_sleep(atomic_uint *word, uint64_t delay_ms);
void word_wake(atomic_uint *word);

#endif
