#include "base/array.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

void *array_insert(void *items, size_t *count, size_t *capacity, size_t item_size, size_t index)
{
    assert(index <= *count);
    char *first = NULL;
    memcpy(&first, items, sizeof first);
    if (*count == *capacity) {
        size_t larger = *capacity + *capacity / 2 + 2;
        first = reallocarray(first, larger, item_size);
        if (!first)
            return NULL;
        memcpy(items, &first, sizeof first);
        *capacity = larger;
    }
    char *item = first + index * item_size;
    memmove(item + item_size, item, (*count - index) * item_size);
    ++*count;
    return memset(item, 0, item_size);
}

void array_remove(void *items, size_t *count, size_t item_size, size_t index, size_t number)
{
    assert(number <= *count && index <= *count - number);
    if (number == 0)
        return;
    char *item = (char *)items + index * item_size;
    *count -= number;
    memmove(item, item + number * item_size, (*count - index) * item_size);
}
