/* Variables that release what they hold when their scope ends, so that a command can return at its first failure.
 * Each must be initialised where it is declared, if only to NULL or {0}. */
#ifndef ALDER_CLI_SCOPE_H
#define ALDER_CLI_SCOPE_H

#include <stdlib.h>
#include <unistd.h>

#include "alder.h"

/* Calls release(&variable). */
#define SCOPED(release) __attribute__((cleanup(release)))
/* For a result of the library, memory from malloc, a reader, and a descriptor or -1. */
#define SCOPED_RESULT SCOPED(scope_free_result)
#define SCOPED_MEMORY SCOPED(scope_free_memory)
#define SCOPED_READER SCOPED(scope_close_reader)
#define SCOPED_FD SCOPED(scope_close_fd)

static inline void scope_free_result(void *variable)
{
    alder_free(*(void **)variable);
}

static inline void scope_free_memory(void *variable)
{
    free(*(void **)variable);
}

static inline void scope_close_reader(struct alder_reader **variable)
{
    alder_reader_close(*variable);
}

static inline void scope_close_fd(const int *variable)
{
    if (*variable >= 0)
        close(*variable);
}

#endif
