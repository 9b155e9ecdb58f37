/* Building an alder_error. Each call returns the status it is given, and accepts a NULL err. */
#ifndef ALDER_BASE_ERROR_H
#define ALDER_BASE_ERROR_H

#include "alder_error.h"

#define ERROR_FORMAT(index) __attribute__((format(printf, index, (index) + 1)))

enum alder_status error_set(struct alder_error *err, enum alder_status status, const char *format, ...) ERROR_FORMAT(3);

/* Puts "context: " before the message that err already holds. */
enum alder_status error_wrap(struct alder_error *err, enum alder_status status, const char *format, ...)
    ERROR_FORMAT(3);

/* ALDER_IO (ALDER_NO_MEMORY for ENOMEM), with the system's words for the errno value `code` after the context. */
enum alder_status error_system(struct alder_error *err, int code, const char *format, ...) ERROR_FORMAT(3);

enum alder_status error_no_memory(struct alder_error *err);

/* For a loop or a look-up that ends on ALDER_END. */
static inline enum alder_status end_is_ok(enum alder_status status)
{
    return status == ALDER_END ? ALDER_OK : status;
}

/* Returns from the calling function unless the call gives ALDER_OK. For functions with nothing to clean up. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        enum alder_status try_status = (call);                                                                         \
        if (try_status != ALDER_OK)                                                                                    \
            return try_status;                                                                                         \
    } while (0)

/* What every ALDER_UNKNOWN says before its cause. */
#define ERROR_UNKNOWN_OUTCOME "it is unknown whether this was stored"

#endif
