/* Descriptors to wait on: a wake-up, a timer, and a set of descriptors that is itself one.
 * Each _open returns a descriptor that does not block and is closed on exec, or -1 with errno set. close() frees it. */
#ifndef ALDER_PLATFORM_WAIT_H
#define ALDER_PLATFORM_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Readable from wake_signal until wake_clear. Any thread, and a signal handler, may signal. */
int wake_open(void);
void wake_signal(int wake);
void wake_clear(int wake);

/* A wake-up with no descriptor. word_sleep returns at once unless *word is 0, and else at word_wake, after the delay,
 * or for no reason. A signal handler may wake. */
void word_sleep(atomic_uint *word, uint64_t delay_ms);
void word_wake(atomic_uint *word);

/* Readable from the end of the delay until it is set again. The delay counts time in which the machine is suspended.
 * UINT64_MAX, which is MOMENT_NEVER, stops the timer. */
int timer_open(void);
void timer_set(int timer, uint64_t delay_ms);

/* An error on a descriptor, or a hang-up in both directions, counts as ready whatever is asked for. */
enum poll_for { POLL_FOR_INPUT = 1, POLL_FOR_OUTPUT = 2, POLL_FOR_HANG_UP = 4 };
enum { POLL_SET_READY_MAX = 256 };

/* Readable while a member is ready. */
int poll_set_open(void);
/* Adds fd, or changes what it is watched for: an OR of enum poll_for. False with errno set. */
bool poll_set_watch(int set, int fd, unsigned wanted, void *tag);
void poll_set_remove(int set, int fd);
/* Gives the tags of members that are ready, and returns their number. Does not wait. */
size_t poll_set_ready(int set, void *tags[POLL_SET_READY_MAX]);

#endif
