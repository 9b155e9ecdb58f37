#include "gateway/workers.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum { STACK_SIZE = 1 << 20 };

int workers_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    int code = pthread_attr_init(&attributes);
    if (code != 0)
        return code;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    code = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return code;
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->ending) {
        struct job *job = STAILQ_FIRST(&workers->waiting);
        if (!job) {
            pthread_cond_wait(&workers->has_work, &workers->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&workers->waiting, next);
        pthread_mutex_unlock(&workers->lock);
        job->run(job);
        pthread_mutex_lock(&workers->lock);
        STAILQ_INSERT_TAIL(&workers->finished, job, next);
        uv_async_send(&workers->wake);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void on_wake(uv_async_t *wake)
{
    struct workers *workers = CONTAINER_OF(wake, struct workers, wake);
    struct job_list finished = STAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&workers->lock);
    STAILQ_CONCAT(&finished, &workers->finished);
    pthread_mutex_unlock(&workers->lock);
    for (struct job *job; (job = STAILQ_FIRST(&finished));) {
        STAILQ_REMOVE_HEAD(&finished, next);
        workers->jobs--;
        job->done(job);
    }
}

static int add_thread(struct workers *workers)
{
    pthread_t *thread = ARRAY_PUSH(&workers->threads);
    if (!thread)
        return ENOMEM;
    int code = workers_start_thread(thread, work, workers);
    if (code != 0)
        workers->threads.count--;
    return code;
}

enum alder_status workers_open(struct workers *workers, uv_loop_t *loop, size_t threads_max, struct alder_error *err)
{
    *workers = (struct workers){.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&workers->waiting);
    STAILQ_INIT(&workers->finished);
    int code = -uv_async_init(loop, &workers->wake, on_wake);
    if (code == 0) {
        workers->threads_max = threads_max;
        code = add_thread(workers);
    }
    return code == 0 ? ALDER_OK : error_system(err, code, "cannot start a thread");
}

void workers_submit(struct workers *workers, struct job *job)
{
    if (++workers->jobs > workers->threads.count && workers->threads.count < workers->threads_max)
        add_thread(workers); /* Without it, the job waits for one of the others. */
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->waiting, job, next);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->has_work);
}

void workers_close(struct workers *workers)
{
    if (workers->threads_max == 0)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->ending = true;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->threads.count; i++)
        pthread_join(workers->threads.items[i], NULL);
    free(workers->threads.items);
    uv_close((uv_handle_t *)&workers->wake, NULL);
}
