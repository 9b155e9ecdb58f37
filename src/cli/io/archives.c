#include "cli/io/archives.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

/* Hidden ones are passed over: macOS leaves a "._NAME.car" beside each file on a stick. */
static int is_archive(const struct dirent *entry)
{
    return fnmatch("*.car", entry->d_name, FNM_CASEFOLD | FNM_PERIOD) == 0;
}

enum alder_status archives_list(struct archives *out, const char *directory, struct alder_error *err)
{
    int count = scandir(directory, &out->entries, is_archive, alphasort);
    if (count < 0)
        return error_system(err, errno, "cannot read %s", directory);
    out->count = (size_t)count;
    return ALDER_OK;
}

void archives_free(struct archives *archives)
{
    for (size_t i = 0; i < archives->count; i++)
        free(archives->entries[i]);
    free(archives->entries);
}
