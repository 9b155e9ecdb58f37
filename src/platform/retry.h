/* Repeats a system call that a signal has interrupted. musl lacks glibc's macro for that. */
#ifndef ALDER_PLATFORM_RETRY_H
#define ALDER_PLATFORM_RETRY_H

#include <errno.h>

#define RETRIED(call)                                                                                                  \
    ({                                                                                                                 \
        __typeof__(call) result_;                                                                                      \
        while ((result_ = (call)) == -1 && errno == EINTR)                                                             \
            continue;                                                                                                  \
        result_;                                                                                                       \
    })

#endif
