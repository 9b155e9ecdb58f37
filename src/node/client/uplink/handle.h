/* What all handles have in common: a way to be woken, interrupted and waited on, which costs no descriptor unless the
 * program asks for one. Any thread may make these calls. */
#ifndef ALDER_NODE_CLIENT_UPLINK_HANDLE_H
#define ALDER_NODE_CLIENT_UPLINK_HANDLE_H

#include <poll.h>
#include <stdatomic.h>

#include "alder.h"
#include "base/timers.h"
#include "node/folder/clock.h"
#include "platform/thread.h"

/* One node's handles. A signal handler may wake them, so waking takes no lock, and the memory of a closed handle is
 * kept for the next one until the node closes. */
struct handles {
    const struct folder_clock *clock;
    _Atomic(struct alder_handle *) all;
    _Atomic(struct alder_handle *) newly_ready; /* The latest first. */
    atomic_int ready_fd;                        /* -1 until alder_fd. */
    atomic_bool interrupted;
    int nudge_fd;

    pthread_mutex_t mutex;
    struct alder_handle *unused;
    struct alder_handle *ready; /* The oldest first. All are older than those in newly_ready. */
    struct timers timers;
    uint64_t sleeps_until_ms; /* The node's thread looks at the timers again by then. */
};

/* Call handles_free whatever it returns. */
enum alder_status handles_init(struct handles *handles, const struct folder_clock *clock, struct alder_error *err);
void handles_free(struct handles *handles);
uint64_t handles_now_ms(const struct handles *handles);
/* The steady_ms by which a timeout_ms of the public API runs out; MOMENT_NEVER for ALDER_FOREVER. */
uint64_t handles_deadline_ms(const struct handles *handles, int timeout_ms);
void handles_wake_all(struct handles *handles);
/* alder_interrupt, alder_fd and alder_ready. */
void handles_interrupt(struct handles *handles);
int handles_fd(struct handles *handles);
void *handles_take_ready(struct handles *handles);

/* The only way in which the node's own thread sleeps, since it runs the handles' timers. It returns by the deadline,
 * when the descriptor (which can be -1) is ready, and after handles_nudge or an interrupt. */
void handles_poll(struct handles *handles, struct pollfd *watched, uint64_t deadline_ms);
void handles_nudge(struct handles *handles);

enum alder_status handle_open(struct alder_handle **out, struct handles *handles, struct alder_error *err);
/* Accepts NULL. A late handle_wake does no harm. */
void handle_close(struct alder_handle *handle);
/* Made at the first call. -1 with errno set if that fails. */
int handle_fd(struct alder_handle *handle);

/* Says that the handle may have more: ends its wait, and shows on its descriptor and in alder_ready. */
void handle_wake(struct alder_handle *handle);
/* Sets the handle's one timer, which needs a started node. MOMENT_NEVER stops it. */
void handle_wake_at(struct alder_handle *handle, uint64_t steady_ms);
/* ALDER_INTERRUPTED once the handle or its node has been. Cheap enough for every turn of a long loop. */
enum alder_status handle_check_interrupt(const struct alder_handle *handle, struct alder_error *err);
/* ALDER_OK once the handle has been woken since the last wait, so that the caller looks for work again; else
 * ALDER_TIMEOUT or ALDER_INTERRUPTED. Nothing else takes a wake-up back, so call it even when the deadline has passed.
 */
enum alder_status handle_wait(struct alder_handle *handle, uint64_t deadline_ms, struct alder_error *err);
/* The same, for a wait that outlasts an interrupt. False at the deadline. */
bool handle_sleep(struct alder_handle *handle, uint64_t deadline_ms);

#endif
