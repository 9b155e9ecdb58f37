#include "tests/fuzz/snapshot.h"

#include "base/array.h"
#include "base/map.h"
#include "tests/fuzz/fuzz.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t size);
void *__real_realloc(void *start, size_t size);
void __real_free(void *start);

struct block {
    uint8_t *start;
    size_t size;
    bool freed; /* A block that is in a snapshot is only poisoned. */
};

struct snapshot {
    ARRAY_OF(struct block) blocks;
    struct buffer contents;
    const struct snapshot *earlier;
};

static volatile bool tracking;  /* The compiler takes it that the allocator reads none of our variables. */
static struct map fresh, saved; /* By start: the blocks that are in no snapshot, and the others. */
static const struct snapshot *newest, *in_place;

void snapshot_track(bool on)
{
    if (fresh.key_size == 0) {
        struct random random;
        random_init_number(&random, 1);
        map_init(&fresh, sizeof(void *), sizeof(struct block), &random);
        map_init(&saved, sizeof(void *), sizeof(struct block), &random);
    }
    tracking = on;
}

static void put(struct map *map, struct block block)
{
    tracking = false;
    *(struct block *)map_put(map, &block.start) = block;
    tracking = true;
}

void *__wrap_malloc(size_t size)
{
    void *start = __real_malloc(size);
    if (tracking && start)
        put(&fresh, (struct block){.start = start, .size = size});
    return start;
}

void *__wrap_calloc(size_t count, size_t size)
{
    void *start = __builtin_mul_overflow(count, size, &size) ? NULL : __wrap_malloc(size);
    return start ? memset(start, 0, size) : NULL;
}

void __wrap_free(void *start)
{
    struct block *block = tracking && start && !map_remove(&fresh, &start) ? map_get(&saved, &start) : NULL;
    if (!block) {
        __real_free(start);
        return;
    }
    (void)*(volatile uint8_t *)start; /* So that a sanitizer reports a second free. */
    block->freed = true;
    ASAN_POISON_MEMORY_REGION(start, block->size);
}

void *__wrap_realloc(void *start, size_t size)
{
    if (!tracking)
        return __real_realloc(start, size);
    if (!start)
        return __wrap_malloc(size);
    const struct block *block = map_get(&fresh, &start);
    size_t old_size = (block ? block : (struct block *)map_get(&saved, &start))->size;
    void *moved = __wrap_malloc(size);
    if (moved) {
        memcpy(moved, start, old_size < size ? old_size : size);
        __wrap_free(start);
    }
    return moved;
}

void *__wrap_reallocarray(void *start, size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : __wrap_realloc(start, size);
}

char *__wrap_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = __wrap_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

const struct snapshot *snapshot_take(void)
{
    for (size_t i = 0; i < fresh.count; i++)
        put(&saved, *(struct block *)map_value_at(&fresh, i));
    tracking = false;
    map_free(&fresh);
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    for (size_t i = 0; i < saved.count; i++) {
        const struct block *block = map_value_at(&saved, i);
        if (block->freed)
            continue;
        *ARRAY_PUSH(&snapshot->blocks) = *block;
        buffer_append(&snapshot->contents, block->start, block->size);
    }
    MUST(buffer_status(&snapshot->contents, NULL));
    tracking = true;
    snapshot->earlier = newest;
    return in_place = newest = snapshot;
}

void snapshot_restore(const struct snapshot *snapshot)
{
    tracking = false;
    for (size_t i = 0; i < fresh.count; i++)
        free(((struct block *)map_value_at(&fresh, i))->start);
    map_free(&fresh);
    for (size_t i = 0; i < in_place->blocks.count; i++)
        ASAN_POISON_MEMORY_REGION(in_place->blocks.items[i].start, in_place->blocks.items[i].size);
    const uint8_t *content = snapshot->contents.data;
    for (size_t i = 0; i < snapshot->blocks.count; i++) {
        struct block block = snapshot->blocks.items[i];
        ASAN_UNPOISON_MEMORY_REGION(block.start, block.size);
        memcpy(block.start, content, block.size);
        content += block.size;
    }
    in_place = snapshot;
    tracking = true;
}
