#include "node/client/result.h"

#include <malloc.h>
#include <sodium.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum alder_status result_allocate(struct result *result, struct alder_error *err)
{
    *result = (struct result){.base = calloc(1, result->used + 1)};
    return result->base ? ALDER_OK : error_no_memory(err);
}

void *result_place(struct result *result, size_t size)
{
    size_t start = (result->used + alignof(uint64_t) - 1) / alignof(uint64_t) * alignof(uint64_t);
    result->used = start + size;
    return result->base ? result->base + start : NULL;
}

void *result_copy(struct result *result, const void *data, size_t size)
{
    void *copy = result_place(result, size);
    return copy && size ? memcpy(copy, data, size) : copy;
}

const char *result_text(struct result *result, struct slice text)
{
    char *copy = result_place(result, text.len + 1);
    return copy && text.len ? memcpy(copy, text.data, text.len) : copy;
}

struct alder_strings result_strings(struct result *result, const struct text_list *list)
{
    const char **items = result_place(result, list->count * sizeof *items);
    for (size_t i = 0; i < list->count; i++) {
        const char *text = result_text(result, slice_from_text(list->items[i]));
        if (items)
            items[i] = text;
    }
    return (struct alder_strings){items, list->count};
}

enum alder_status result_give_text(char **out, const char *text, struct alder_error *err)
{
    char *copy = strdup(text);
    if (!copy)
        return error_no_memory(err);
    *out = copy;
    return ALDER_OK;
}

/* A result may be a secret key, or a private event. */
void alder_free(void *result)
{
    if (result)
        sodium_memzero(result, malloc_usable_size(result));
    free(result);
}
