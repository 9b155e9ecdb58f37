/* Growable arrays of any type: a pointer, a count and a capacity, all zero when empty. free() releases one. */
#ifndef ALDER_BASE_ARRAY_H
#define ALDER_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/scope.h"

#define ARRAY_OF(type)                                                                                                 \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count;                                                                                                  \
        size_t capacity;                                                                                               \
    }

/* For an array variable that frees its items, which are its first member. */
#define SCOPED_ARRAY SCOPED_MEMORY

/* Appends a zeroed item and returns it, or NULL when memory runs out. Earlier items may move. */
#define ARRAY_PUSH(array)                                                                                              \
    ((__typeof__((array)->items))array_insert(&(array)->items, &(array)->count, &(array)->capacity,                    \
                                              sizeof(__typeof__(*(array)->items)), (array)->count))
/* The same, before the item at index. */
#define ARRAY_INSERT(array, index)                                                                                     \
    ((__typeof__((array)->items))array_insert(&(array)->items, &(array)->count, &(array)->capacity,                    \
                                              sizeof(__typeof__(*(array)->items)), (index)))
/* Appends a value, and gives ALDER_OK or ALDER_NO_MEMORY. */
#define ARRAY_APPEND(array, value, err)                                                                                \
    (ARRAY_PUSH(array) ? ((array)->items[(array)->count - 1] = (value), (enum alder_status)ALDER_OK)                   \
                       : error_no_memory(err))
/* Removes `number` items from index on, keeping the order of the rest. */
#define ARRAY_REMOVE(array, index, number)                                                                             \
    array_remove((array)->items, &(array)->count, sizeof(__typeof__(*(array)->items)), (index), (number))

/* items is the address of the array's pointer. */
void *array_insert(void *items, size_t *count, size_t *capacity, size_t item_size, size_t index);
void array_remove(void *items, size_t *count, size_t item_size, size_t index, size_t number);

#endif
