#include "node/client/uplink/handle.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "platform/wait.h"

struct alder_handle {
    struct handles *handles;
    struct alder_handle *next;
    atomic_uint woken, sleepers;
    atomic_int fd;
    atomic_uint signallers; /* Threads that may be about to write to fd. */
    atomic_bool interrupted;
    _Atomic(void *) tag;
    atomic_bool is_ready; /* It is in one of the two lists of ready handles, even if it has been closed since. */
    struct alder_handle *next_ready;

    /* Under the mutex. */
    struct alder_handle *next_unused;
    struct timer timer;
};

enum alder_status handles_init(struct handles *handles, const struct folder_clock *clock, struct alder_error *err)
{
    *handles = (struct handles){.clock = clock, .ready_fd = -1};
    pthread_mutex_init(&handles->mutex, NULL);
    handles->nudge_fd = wake_open();
    return handles->nudge_fd >= 0 ? ALDER_OK : error_system(err, errno, "cannot open the node");
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static void signal_if_open(int fd)
{
    if (fd >= 0)
        wake_signal(fd);
}

void handles_free(struct handles *handles)
{
    for (struct alder_handle *handle; (handle = handles->all); free(handle))
        handles->all = handle->next;
    timers_free(&handles->timers);
    close_if_open(handles->ready_fd);
    close_if_open(handles->nudge_fd);
    pthread_mutex_destroy(&handles->mutex);
}

uint64_t handles_now_ms(const struct handles *handles)
{
    return folder_clock_now(handles->clock).steady_ms;
}

uint64_t handles_deadline_ms(const struct handles *handles, int timeout_ms)
{
    if (timeout_ms <= 0)
        return timeout_ms == 0 ? 0 : MOMENT_NEVER;
    return handles_now_ms(handles) + (uint64_t)timeout_ms;
}

enum alder_status handle_open(struct alder_handle **out, struct handles *handles, struct alder_error *err)
{
    SCOPED_LOCK(&handles->mutex);
    struct alder_handle *handle = handles->unused;
    if (handle) {
        handles->unused = handle->next_unused;
        handle->interrupted = false;
    } else if ((handle = calloc(1, sizeof *handle)) && timers_add(&handles->timers, &handle->timer, handle)) {
        *handle = (struct alder_handle){.handles = handles, .next = handles->all, .fd = -1, .timer = handle->timer};
        handles->all = handle;
    } else {
        free(handle);
        return error_no_memory(err);
    }
    *out = handle;
    return ALDER_OK;
}

void handle_close(struct alder_handle *handle)
{
    if (!handle)
        return;
    int fd = atomic_exchange(&handle->fd, -1);
    while (fd >= 0 && handle->signallers > 0) /* Or they could write to whatever gets the number next. */
        sched_yield();
    close_if_open(fd);
    struct handles *handles = handle->handles;
    SCOPED_LOCK(&handles->mutex);
    handle->tag = NULL;
    timers_set(&handles->timers, &handle->timer, MOMENT_NEVER);
    handle->next_unused = handles->unused;
    handles->unused = handle;
}

/* ---- Waking ---- */

static void list_as_ready(struct alder_handle *handle)
{
    struct handles *handles = handle->handles;
    struct alder_handle *latest = handles->newly_ready;
    do
        handle->next_ready = latest;
    while (!atomic_compare_exchange_weak(&handles->newly_ready, &latest, handle));
    if (!latest)
        signal_if_open(handles->ready_fd);
}

void handle_wake(struct alder_handle *handle)
{
    if (!atomic_exchange(&handle->woken, 1)) {
        if (handle->sleepers > 0)
            word_wake(&handle->woken);
        handle->signallers++;
        signal_if_open(handle->fd);
        handle->signallers--;
    }
    if (handle->tag && !atomic_exchange(&handle->is_ready, true))
        list_as_ready(handle);
}

void alder_handle_watch(struct alder_handle *handle, void *tag)
{
    handle->tag = tag;
    if (tag)
        handle_wake(handle);
}

void alder_handle_interrupt(struct alder_handle *handle)
{
    int saved = errno;
    handle->interrupted = true;
    handle_wake(handle);
    errno = saved;
}

void handles_wake_all(struct handles *handles)
{
    for (struct alder_handle *handle = handles->all; handle; handle = handle->next)
        handle_wake(handle);
}

void handles_interrupt(struct handles *handles)
{
    int saved = errno;
    handles->interrupted = true;
    handles_wake_all(handles);
    signal_if_open(handles->ready_fd);
    handles_nudge(handles);
    errno = saved;
}

/* ---- Timers ---- */

void handles_nudge(struct handles *handles)
{
    signal_if_open(handles->nudge_fd);
}

void handle_wake_at(struct alder_handle *handle, uint64_t steady_ms)
{
    struct handles *handles = handle->handles;
    SCOPED_LOCK(&handles->mutex);
    timers_set(&handles->timers, &handle->timer, steady_ms);
    if (steady_ms < handles->sleeps_until_ms)
        handles_nudge(handles);
    handles->sleeps_until_ms = min_u64(handles->sleeps_until_ms, steady_ms);
}

/* Returns when to look at them again. That is never put off, or each short timer that is set and stopped again would
 * cost the thread a nudge. */
static uint64_t run_timers(struct handles *handles, uint64_t now_ms)
{
    SCOPED_LOCK(&handles->mutex);
    for (struct alder_handle *handle; (handle = timers_take(&handles->timers, now_ms));)
        handle_wake(handle);
    if (handles->sleeps_until_ms <= now_ms)
        handles->sleeps_until_ms = timers_deadline_ms(&handles->timers);
    return handles->sleeps_until_ms;
}

void handles_poll(struct handles *handles, struct pollfd *watched, uint64_t deadline_ms)
{
    uint64_t now_ms = handles_now_ms(handles);
    uint64_t delay_ms = max_u64(min_u64(deadline_ms, run_timers(handles, now_ms)), now_ms) - now_ms;
    struct pollfd both[] = {{watched->fd, watched->events, 0}, {handles->nudge_fd, POLLIN, 0}};
    poll(both, 2, delay_ms > INT_MAX ? -1 : (int)delay_ms);
    watched->revents = both[0].revents;
    if (both[1].revents)
        wake_clear(handles->nudge_fd);
}

/* ---- Waiting ---- */

int handle_fd(struct alder_handle *handle)
{
    if (handle->fd >= 0)
        return handle->fd;
    SCOPED_LOCK(&handle->handles->mutex);
    if (handle->fd < 0)
        handle->fd = wake_open();
    if (handle->woken || handle_check_interrupt(handle, NULL) != ALDER_OK)
        signal_if_open(handle->fd);
    return handle->fd;
}

int handles_fd(struct handles *handles)
{
    SCOPED_LOCK(&handles->mutex);
    if (handles->ready_fd < 0)
        handles->ready_fd = wake_open();
    if (handles->ready || handles->newly_ready || handles->interrupted)
        signal_if_open(handles->ready_fd);
    return handles->ready_fd;
}

/* Under the mutex. Whoever lists the next handle signals the descriptor again. */
static struct alder_handle *oldest_ready(struct handles *handles)
{
    if (handles->ready)
        return handles->ready;
    int fd = handles->ready_fd;
    if (!handles->newly_ready && fd >= 0) {
        wake_clear(fd);
        if (handles->newly_ready || handles->interrupted)
            wake_signal(fd);
        return NULL;
    }
    for (struct alder_handle *handle = atomic_exchange(&handles->newly_ready, NULL), *older; handle; handle = older) {
        older = handle->next_ready;
        handle->next_ready = handles->ready;
        handles->ready = handle;
    }
    return handles->ready;
}

void *handles_take_ready(struct handles *handles)
{
    void *tag = NULL;
    SCOPED_LOCK(&handles->mutex);
    for (struct alder_handle *handle; !tag && (handle = oldest_ready(handles));) {
        handles->ready = handle->next_ready;
        handle->is_ready = false;
        tag = handle->tag;
    }
    return tag;
}

enum alder_status handle_check_interrupt(const struct alder_handle *handle, struct alder_error *err)
{
    bool interrupted = handle->interrupted || handle->handles->interrupted;
    return interrupted ? error_set(err, ALDER_INTERRUPTED, "interrupted") : ALDER_OK;
}

bool handle_sleep(struct alder_handle *handle, uint64_t deadline_ms)
{
    for (;;) {
        if (handle->fd >= 0)
            wake_clear(handle->fd);
        bool woken = atomic_exchange(&handle->woken, 0);
        if (handle_check_interrupt(handle, NULL) != ALDER_OK) /* Then the descriptor stays readable for good. */
            signal_if_open(handle->fd);
        uint64_t now_ms = woken || deadline_ms == 0 ? MOMENT_NEVER : handles_now_ms(handle->handles);
        if (now_ms >= deadline_ms)
            return woken;
        handle->sleepers++;
        word_sleep(&handle->woken, deadline_ms - now_ms);
        handle->sleepers--;
    }
}

enum alder_status handle_wait(struct alder_handle *handle, uint64_t deadline_ms, struct alder_error *err)
{
    TRY(handle_check_interrupt(handle, err));
    bool woken = handle_sleep(handle, deadline_ms);
    if (handle_check_interrupt(handle, err) == ALDER_OK)
        return woken ? ALDER_OK : error_set(err, ALDER_TIMEOUT, "timed out");
    if (handle->sleepers > 0) /* This thread may have taken the wake-up that was for them too. */
        handle_wake(handle);
    return ALDER_INTERRUPTED;
}
