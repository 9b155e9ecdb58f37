#include "gateway/shared/workers.h"

#include "platform/thread.h"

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

static enum alder_status add_thread(struct workers *workers, struct alder_error *err)
{
    TRY(thread_start(&workers->threads[workers->thread_count], "alder-worker", work, workers, err));
    workers->thread_count++;
    return ALDER_OK;
}

enum alder_status workers_open(struct workers *workers, uv_loop_t *loop, size_t threads_max, struct alder_error *err)
{
    *workers = (struct workers){.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&workers->waiting);
    STAILQ_INIT(&workers->finished);
    int code = -uv_async_init(loop, &workers->wake, on_wake);
    if (code != 0)
        return error_system(err, code, "cannot start a thread");
    workers->threads_max = threads_max;
    return add_thread(workers, err);
}

void workers_submit(struct workers *workers, struct job *job)
{
    if (++workers->jobs > workers->thread_count && workers->thread_count < workers->threads_max)
        add_thread(workers, NULL); /* Without it, the job waits for one of the others. */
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
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    uv_close((uv_handle_t *)&workers->wake, NULL);
}
