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

static const char *text_or_null(struct result *result, const char *text)
{
    return text ? result_text(result, slice_from_text(text)) : NULL;
}

const struct alder_event *result_event(struct result *result, const struct alder_event *event)
{
    if (!event)
        return NULL;
    struct alder_event copy = *event;
    struct alder_header *headers = result_place(result, event->header_count * sizeof *headers);
    for (size_t i = 0; i < event->header_count; i++) {
        struct alder_header header = {.name = text_or_null(result, event->headers[i].name)};
        header.value = text_or_null(result, event->headers[i].value);
        if (headers)
            headers[i] = header;
    }
    copy.headers = headers;
    copy.topic = text_or_null(result, event->topic);
    copy.created = text_or_null(result, event->created);
    copy.subject = text_or_null(result, event->subject);
    copy.payload.data = result_text(result, (struct slice){event->payload.data, event->payload.len});
    if (event->parent)
        copy.parent = result_copy(result, event->parent, sizeof *event->parent);
    return result_copy(result, &copy, sizeof copy);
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
