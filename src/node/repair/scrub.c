#include "node/repair/scrub.h"

#include <fnmatch.h>

static enum alder_status remove_copies(const struct folder *folder, struct alder_error *err)
{
    static const char *const patterns[] = {"damaged-[1-9].db", "damaged-[1-9].db-wal", "damaged-[1-9].db-shm",
                                           "salvaged.db*"};
    SCOPED(text_list_free) struct text_list names = {0};
    TRY(folder_list(folder, ".", "", &names, err));
    for (size_t i = 0; i < names.count; i++)
        for (size_t p = 0; p < sizeof patterns / sizeof patterns[0]; p++)
            if (fnmatch(patterns[p], names.items[i], 0) == 0)
                TRY(folder_remove(folder, names.items[i], err));
    return ALDER_OK;
}

enum alder_status scrub_folder(const struct folder *folder, struct database *database, struct alder_error *err)
{
    if (database_residue(database) == RESIDUE_NONE)
        return ALDER_OK;
    TRY(remove_copies(folder, err));
    return database_scrub(database, err);
}
