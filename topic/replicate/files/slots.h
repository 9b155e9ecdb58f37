/* Reckoning with sets of a segment's slots. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_SLOTS_H
#define ALDER_TOPIC_REPLICATE_FILES_SLOTS_H

#include "topic/replicate/common/blocks.h"

/* Adds the slots that travel as those bytes. Those past the last are ignored. */
void slots_add_bytes(struct slots *slots, struct slice bytes);
/* The bytes, without the zeros at their end. */
struct slice slots_view(const struct slots *slots);
void slots_keep(struct slots *slots, const struct slots *kept);
void slots_remove(struct slots *slots, const struct slots *removed);
bool slots_any(const struct slots *slots);
size_t slots_count_leaves(const struct slots *slots);
/* The first leaf from that one on, going round; FILE_FANOUT if there is none. */
size_t slots_next_leaf(const struct slots *slots, size_t from);
/* What a segment needs for the file's leaves from `first` up to `end`: those in it, and the blocks above them. */
struct slots slots_of_range(uint64_t size, uint32_t segment, uint32_t first, uint32_t end);
/* False unless the file has that segment, and the segment that slot. */
bool slot_locate(struct file_block *out, uint64_t size, uint64_t segment, uint64_t slot);

#endif
