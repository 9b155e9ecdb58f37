/* As in base/scope.h, for a result of the library and for a reader. */
#ifndef ALDER_CLI_SCOPE_H
#define ALDER_CLI_SCOPE_H

#include "alder.h"
#include "base/scope.h"
#include "platform/file.h"

#define SCOPED_RESULT SCOPED(scope_free_result)
#define SCOPED_READER SCOPED(scope_close_reader)

static inline void scope_free_result(void *variable)
{
    alder_free(*(void **)variable);
}

static inline void scope_close_reader(struct alder_reader **variable)
{
    alder_reader_close(*variable);
}

#endif
