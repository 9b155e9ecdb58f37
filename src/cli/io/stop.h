/* Stopping cleanly on SIGINT, SIGTERM or SIGHUP, or when --timeout runs out. A stop interrupts the node's waits and
 * blocking system calls, and ends a running child with all that it has started. A second signal of the same kind ends
 * the process at once. */
#ifndef ALDER_CLI_IO_STOP_H
#define ALDER_CLI_IO_STOP_H

#include <poll.h>
#include <sys/types.h>

#include "alder.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_REFUSED, EXIT_TIMED_OUT, EXIT_UNKNOWN };

enum alder_status stop_install(struct alder_error *err);
/* Sets or moves the time of a stop, unless one has come; UINT64_MAX for never. If the process is still there
 * 1.5 seconds after such a stop, it exits from wherever it is stuck, which the store bears as it does a crash. */
void stop_after(uint64_t timeout_ms);
/* For a command that applies a time-out itself: a stop a second later, in case the command is stuck. */
void stop_soon_after(uint64_t timeout_ms);
/* Gives an orderly end this much longer. */
void stop_allow(unsigned extra_ms);
/* The command has said all that it had to: should closing the node get stuck, the process exits with this code. */
void stop_settle(int exit_code);
/* What a stop acts on; NULL or 0 for nothing. The child is a warden. */
void stop_watch_node(struct alder_node *node);
void stop_watch_child(pid_t child);

/* ALDER_INTERRUPTED once a stop has come. */
enum alder_status stop_check(struct alder_error *err);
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
