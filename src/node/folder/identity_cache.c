#include "node/folder/identity_cache.h"

#include <stdio.h>
#include <stdlib.h>

/* Of several names for one peer, one with the root wins. */
static enum alder_status read_identity(struct identity_cache *cache, const char *name, const struct identity **out,
                                       struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity identity = {0};
    TRY(identity_read(cache->folder, name, &identity, &(struct enrolment){0}, err));
    TRY(keyring_add(&cache->keyring, &identity, err));
    *out = keyring_find(&cache->keyring, &identity.id);
    if (identity_is_root(&identity) && !identity_is_root(*out))
        keyring_replace(&cache->keyring, &identity);
    return ALDER_OK;
}

static int compare_with_known(const void *name, const void *known)
{
    return strcmp(name, ((const struct known_identity *)known)->name);
}

enum alder_status identity_cache_get(struct identity_cache *cache, const char *name, const struct identity **out,
                                     struct alder_error *err)
{
    size_t index = cache->known.count;
    struct known_identity *known =
        index > 0 ? bsearch(name, cache->known.items, index, sizeof *known, compare_with_known) : NULL;
    if (known) {
        *out = known->identity;
        return ALDER_OK;
    }
    TRY(read_identity(cache, name, out, err));
    if (strlen(name) > LOCAL_NAME_SIZE_MAX) /* A long decomposed spelling, which is read each time. */
        return ALDER_OK;
    while (index > 0 && strcmp(cache->known.items[index - 1].name, name) > 0)
        index--;
    known = ARRAY_INSERT(&cache->known, index);
    if (!known)
        return error_no_memory(err);
    snprintf(known->name, sizeof known->name, "%s", name);
    known->identity = *out;
    return ALDER_OK;
}

enum alder_status identity_cache_refresh(struct identity_cache *cache, struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list names = {0};
    enum alder_status status = identity_list(cache->folder, &names, err);
    for (size_t i = 0; i < names.count; i++) {
        const struct identity *identity;
        enum alder_status one = identity_cache_get(cache, names.items[i], &identity, err);
        status = one == ALDER_OK ? status : one;
    }
    return status;
}

enum alder_status identity_cache_reload(struct identity_cache *cache, struct alder_error *err)
{
    struct identity_cache fresh = {.folder = cache->folder};
    identity_cache_refresh(&fresh, NULL);
    for (size_t i = 0; i < fresh.keyring.identities.count; i++)
        keyring_replace(&cache->keyring, fresh.keyring.identities.items[i]);
    identity_cache_free(&fresh);
    return identity_cache_refresh(cache, err);
}

void identity_cache_free(struct identity_cache *cache)
{
    free(cache->known.items);
    keyring_free(&cache->keyring);
    *cache = (struct identity_cache){0};
}
