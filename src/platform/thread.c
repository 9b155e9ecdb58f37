#include "platform/thread.h"

#include <signal.h>

enum { STACK_SIZE = 1 << 20 };

enum alder_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                               struct alder_error *err)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (code != 0)
        return error_system(err, code, "cannot start the thread %s", name);
    pthread_setname_np(*thread, name);
    return ALDER_OK;
}
