#include "node/client/result.h"

#include <malloc.h>
#include <sodium.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

bool result_next_pass(struct result *result)
{
    if (++result->passes == 2)
        result->base = calloc(1, result->used + 1);
    result->used = result->root_size;
    return result->passes == 1 || (result->passes == 2 && result->base);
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

void *result_list(struct result *result, size_t count)
{
    return result_place(result, count * sizeof(void *));
}

void result_set(void *list, size_t index, const void *item)
{
    if (list)
        memcpy((uint8_t *)list + index * sizeof item, &item, sizeof item);
}

const char *result_string(struct result *result, const char *text)
{
    return text ? result_text(result, slice_from_text(text)) : NULL;
}

struct alder_strings result_strings(struct result *result, const struct text_list *list)
{
    void *items = result_list(result, list->count);
    for (size_t i = 0; i < list->count; i++)
        result_set(items, i, result_string(result, list->items[i]));
    return (struct alder_strings){items, list->count};
}

const struct alder_event *result_event(struct result *result, const struct alder_event *event)
{
    if (!event)
        return NULL;
    struct alder_event copy = *event;
    struct alder_header *headers = result_place(result, event->header_count * sizeof *headers);
    for (size_t i = 0; i < event->header_count; i++) {
        struct alder_header header = {.name = result_string(result, event->headers[i].name)};
        header.value = result_string(result, event->headers[i].value);
        if (headers)
            headers[i] = header;
    }
    copy.headers = headers;
    copy.topic = result_string(result, event->topic);
    copy.created = result_string(result, event->created);
    copy.subject = result_string(result, event->subject);
    copy.payload.data = result_text(result, (struct slice){event->payload.data, event->payload.len});
    if (event->parent)
        copy.parent = result_copy(result, event->parent, sizeof *event->parent);
    if (event->device)
        copy.device = result_copy(result, event->device, sizeof *event->device);
    if (event->file) {
        struct alder_file file = {event->file->size, .name = result_string(result, event->file->name)};
        file.type = result_string(result, event->file->type);
        copy.file = result_copy(result, &file, sizeof file);
    }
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
