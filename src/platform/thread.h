/* The library's own threads, and their locks. */
#ifndef ALDER_PLATFORM_THREAD_H
#define ALDER_PLATFORM_THREAD_H

#include <pthread.h>

#include "base/error.h"
#include "base/scope.h"

/* The thread blocks every signal, so that the application's handlers run on the application's threads. */
enum alder_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                               struct alder_error *err);

/* Holds the mutex until the end of the scope. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration.
#define SCOPED_LOCK(mutex) __attribute__((unused)) SCOPED(scope_unlock) pthread_mutex_t *scope_mutex = scope_lock(mutex)

static inline pthread_mutex_t *scope_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void scope_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#endif
