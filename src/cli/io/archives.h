/* The archives in a folder, such as `export --all` writes. */
#ifndef ALDER_CLI_IO_ARCHIVES_H
#define ALDER_CLI_IO_ARCHIVES_H

#include <dirent.h>

#include "base/error.h"

struct archives {
    struct dirent **entries; /* By name. */
    size_t count;
};

enum alder_status archives_list(struct archives *out, const char *directory, struct alder_error *err);
void archives_free(struct archives *archives);

#endif
