/* What the C library's allocator offers beyond POSIX. */
#ifndef ALDER_PLATFORM_MEMORY_H
#define ALDER_PLATFORM_MEMORY_H

#include <stddef.h>

/* Has blocks from this size up mapped by themselves, so that freeing one gives it back to the system at once, and keeps
 * up to twice as much free memory for reuse. For the whole process. Without glibc it does nothing. */
void memory_map_blocks_from(int bytes);
/* At least the size that malloc was asked for. */
size_t memory_block_size(void *block);

#endif
