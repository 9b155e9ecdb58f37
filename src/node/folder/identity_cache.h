/* The folder's identities in memory, by name and as a keyring. */
#ifndef ALDER_NODE_FOLDER_IDENTITY_CACHE_H
#define ALDER_NODE_FOLDER_IDENTITY_CACHE_H

#include "node/folder/names.h"

struct known_identity {
    char name[LOCAL_NAME_SIZE_MAX + 1];
    const struct identity *identity;
};

/* The identities that have been read so far. A name keeps its peer id. One thread at a time. */
struct identity_cache {
    const struct folder *folder;
    ARRAY_OF(struct known_identity) known; /* In order of name. */
    struct keyring keyring;
};

/* *out is lent until identity_cache_free. It fails as identity_read does. */
enum alder_status identity_cache_get(struct identity_cache *cache, const char *name, const struct identity **out,
                                     struct alder_error *err);
/* Reads those that it lacks. One bad file does not keep out the rest; err describes the last. */
enum alder_status identity_cache_refresh(struct identity_cache *cache, struct alder_error *err);
/* Also reads again those that it has, of which one may have changed between root and device. */
enum alder_status identity_cache_reload(struct identity_cache *cache, struct alder_error *err);
void identity_cache_free(struct identity_cache *cache);

#endif
