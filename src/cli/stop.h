/* Stopping cleanly on SIGINT, SIGTERM or SIGHUP, or when --timeout runs out. A stop interrupts the node's waits and
 * blocking system calls, and ends a running child. A second signal of the same kind ends the process at once. */
#ifndef ALDER_CLI_STOP_H
#define ALDER_CLI_STOP_H

#include <poll.h>
#include <sys/types.h>

#include "alder.h"

enum alder_status stop_install(struct alder_error *err);
void stop_after(uint64_t timeout_ms);
/* What a stop acts on; NULL or 0 for nothing. */
void stop_watch_node(struct alder_node *node);
void stop_watch_child(pid_t child);

bool stop_requested(void);
bool stop_timed_out(void);
/* Dies of the signal that asked for the stop, so that the shell learns what ended the command. */
void stop_die(void);

enum { STOP_POLL_MAX = 4 };
/* poll() on at most STOP_POLL_MAX descriptors, which also ends on a stop, with ALDER_INTERRUPTED.
 * When the time runs out it gives ALDER_OK with no revents. */
enum alder_status stop_poll(struct pollfd *fds, size_t count, int timeout_ms, struct alder_error *err);

/* A monotonic clock, and the time left until a moment on it as a timeout_ms. */
uint64_t stop_now_ms(void);
int stop_ms_until(uint64_t deadline_ms);

#endif
