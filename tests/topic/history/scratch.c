#include "tests/topic/history/scratch.h"

struct memory_store *memory;
struct overlay *overlay;
struct random chance;

int scratch_set_up(void **state)
{
    random_init_number(&chance, 1);
    memory = memory_store_new(NULL, &chance);
    overlay = overlay_new(memory_store_view(memory), *(const size_t *)*state);
    return 0;
}

int scratch_tear_down(void **state)
{
    (void)state;
    overlay_free(overlay);
    memory_store_free(memory);
    return 0;
}
