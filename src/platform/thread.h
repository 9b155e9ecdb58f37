/* The library's own threads. */
#ifndef ALDER_PLATFORM_THREAD_H
#define ALDER_PLATFORM_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* The thread blocks every signal, so that the application's handlers run on the application's threads. */
enum alder_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                               struct alder_error *err);

#endif
