/* Threads for calls that can wait, started as they are needed. libuv's pool does not fit: a process has one, so calls
 * that wait for the network would hold up all others. Made large enough, it maps gigabytes of stacks at once, and
 * aborts if it cannot. */
#ifndef ALDER_GATEWAY_SHARED_WORKERS_H
#define ALDER_GATEWAY_SHARED_WORKERS_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#include "base/error.h"

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

enum { WORKERS_MAX = 256 };

struct job {
    STAILQ_ENTRY(job) next;
    void (*run)(struct job *job);  /* On a worker. */
    void (*done)(struct job *job); /* Then on the loop. */
};

STAILQ_HEAD(job_list, job);

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct job_list waiting, finished;
    bool ending;
    /* The loop's alone. */
    uv_async_t wake;
    pthread_t threads[WORKERS_MAX];
    size_t thread_count, threads_max;
    size_t jobs; /* Submitted and not yet done. */
};

/* Starts one thread, and later more as jobs overlap. Close it even if this fails. */
enum alder_status workers_open(struct workers *workers, uv_loop_t *loop, size_t threads_max, struct alder_error *err);
void workers_submit(struct workers *workers, struct job *job);
/* Once it has no jobs. Accepts a zeroed struct. */
void workers_close(struct workers *workers);

#endif
