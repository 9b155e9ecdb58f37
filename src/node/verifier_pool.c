#include "node/verifier_pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "platform/thread.h"

enum { HELPERS_MAX = 3, SHARED_COUNT_MIN = 4 };

struct job {
    struct signature_check *checks;
    size_t count;
};

struct verifier_pool {
    struct verifier verifier;
    pthread_t helpers[HELPERS_MAX];
    size_t helper_count;
    bool started;

    pthread_mutex_t mutex;
    pthread_cond_t has_work, all_idle;
    struct job job;
    atomic_size_t next; /* Checks are taken one by one, so a helper that gets no core holds up at most one. */
    size_t working;
    bool closing;
};

static void answer(struct signature_check *check)
{
    check->holds = signature_holds(check);
    atomic_store(&check->answered, true);
}

/* False if every check has been taken. */
static bool answer_next(struct verifier_pool *pool, struct job job)
{
    size_t index = atomic_fetch_add(&pool->next, 1);
    if (index < job.count)
        answer(&job.checks[index]);
    return index < job.count;
}

static void *help(void *argument)
{
    struct verifier_pool *pool = argument;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->closing) {
        if (atomic_load(&pool->next) >= pool->job.count) {
            pthread_cond_wait(&pool->has_work, &pool->mutex);
            continue;
        }
        struct job job = pool->job;
        pool->working++;
        pthread_mutex_unlock(&pool->mutex);
        while (answer_next(pool, job))
            continue;
        pthread_mutex_lock(&pool->mutex);
        if (--pool->working == 0)
            pthread_cond_signal(&pool->all_idle);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

/* A helper that cannot be started only leaves more for the others. */
static void start_helpers(struct verifier_pool *pool)
{
    size_t others = uv_available_parallelism() - 1;
    pool->started = true;
    while (pool->helper_count < others && pool->helper_count < HELPERS_MAX &&
           thread_start(&pool->helpers[pool->helper_count], "alder-verify", help, pool, NULL) == ALDER_OK)
        pool->helper_count++;
}

static void finish_job(struct verifier_pool *pool)
{
    while (answer_next(pool, pool->job))
        continue;
    pthread_mutex_lock(&pool->mutex);
    while (pool->working > 0)
        pthread_cond_wait(&pool->all_idle, &pool->mutex);
    pool->job.count = 0;
    pthread_mutex_unlock(&pool->mutex);
}

static void verify_many(void *context, struct signature_check *checks, size_t count)
{
    struct verifier_pool *pool = context;
    if (count < SHARED_COUNT_MIN) {
        for (size_t i = 0; i < count; i++)
            answer(&checks[i]);
        return;
    }
    if (!pool->started)
        start_helpers(pool);
    finish_job(pool);
    for (size_t i = 0; i < count; i++)
        atomic_store(&checks[i].answered, false);
    pthread_mutex_lock(&pool->mutex);
    pool->job = (struct job){checks, count};
    atomic_store(&pool->next, 0);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&pool->has_work);
}

/* The caller works on later checks rather than sleep. */
static void await(void *context, const struct signature_check *check)
{
    struct verifier_pool *pool = context;
    while (!atomic_load(&check->answered))
        if (!answer_next(pool, pool->job))
            finish_job(pool);
}

struct verifier_pool *verifier_pool_new(void)
{
    struct verifier_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->verifier = (struct verifier){verify_many, pool, await};
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->all_idle, NULL);
    return pool;
}

void verifier_pool_free(struct verifier_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->helper_count; i++)
        pthread_join(pool->helpers[i], NULL);
    pthread_cond_destroy(&pool->has_work);
    pthread_cond_destroy(&pool->all_idle);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

const struct verifier *verifier_pool_verifier(const struct verifier_pool *pool)
{
    return &pool->verifier;
}
