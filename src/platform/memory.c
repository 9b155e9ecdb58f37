#include "platform/memory.h"

#include <malloc.h>

void memory_map_blocks_from(int bytes)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, bytes);
    mallopt(M_TRIM_THRESHOLD, 2 * bytes);
#else
    (void)bytes;
#endif
}

size_t memory_block_size(void *block)
{
    return malloc_usable_size(block);
}
