/* Variables that release what they hold when their scope ends, so that a function can return at its first failure.
 * Each must be initialised where it is declared, if only to NULL or {0}, and no goto may jump past it. */
#ifndef ALDER_BASE_SCOPE_H
#define ALDER_BASE_SCOPE_H

#include <stdlib.h>

/* Calls release(&variable). */
#define SCOPED(release) __attribute__((cleanup(release)))
/* For memory from malloc. */
#define SCOPED_MEMORY SCOPED(scope_free_memory)

static inline void scope_free_memory(void *variable)
{
    free(*(void **)variable);
}

#endif
