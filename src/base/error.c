#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct alder_error *err, const char *text)
{
    strncat(err->message, text, sizeof err->message - 1 - strlen(err->message));
}

/* cause may be NULL, and may be err's own message. */
__attribute__((format(printf, 4, 0))) static enum alder_status
compose(struct alder_error *err, enum alder_status status, const char *cause, const char *format, va_list arguments)
{
    if (!err)
        return status;
    struct alder_error next = {.status = status};
    (void)vsnprintf(next.message, sizeof next.message, format, arguments);
    if (cause) {
        append(&next, ": ");
        append(&next, cause);
    }
    *err = next;
    return status;
}

enum alder_status error_set(struct alder_error *err, enum alder_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, status, NULL, format, arguments);
    va_end(arguments);
    return status;
}

enum alder_status error_wrap(struct alder_error *err, enum alder_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, status, err ? err->message : NULL, format, arguments);
    va_end(arguments);
    return status;
}

enum alder_status error_system(struct alder_error *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    enum alder_status status = code == ENOMEM ? ALDER_NO_MEMORY : code == EINTR ? ALDER_INTERRUPTED : ALDER_IO;
    compose(err, status, strerror(code), format, arguments); /* glibc and musl make it safe for threads. */
    va_end(arguments);
    return status;
}

enum alder_status error_no_memory(struct alder_error *err)
{
    return error_set(err, ALDER_NO_MEMORY, "out of memory");
}
