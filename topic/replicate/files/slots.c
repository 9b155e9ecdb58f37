#include "topic/replicate/files/slots.h"

enum { LEAF_BYTES = FILE_FANOUT / 8 };

void slots_add_bytes(struct slots *slots, struct slice bytes)
{
    for (size_t i = 0; i < min_size(bytes.len, sizeof slots->bits); i++)
        slots->bits[i] |= bytes.data[i];
}

struct slice slots_view(const struct slots *slots)
{
    size_t len = sizeof slots->bits;
    while (len > 0 && slots->bits[len - 1] == 0)
        len--;
    return (struct slice){slots->bits, len};
}

void slots_keep(struct slots *slots, const struct slots *kept)
{
    for (size_t i = 0; i < sizeof slots->bits; i++)
        slots->bits[i] &= kept->bits[i];
}

void slots_remove(struct slots *slots, const struct slots *removed)
{
    for (size_t i = 0; i < sizeof slots->bits; i++)
        slots->bits[i] &= (uint8_t)~removed->bits[i];
}

bool slots_any(const struct slots *slots)
{
    static const struct slots none;
    return memcmp(slots, &none, sizeof none) != 0;
}

size_t slots_count_leaves(const struct slots *slots)
{
    size_t count = 0;
    for (size_t i = 0; i < LEAF_BYTES; i += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, slots->bits + i, sizeof word);
        count += (size_t)__builtin_popcountll(word);
    }
    return count;
}

size_t slots_next_leaf(const struct slots *slots, size_t from)
{
    for (size_t step = 0; step <= LEAF_BYTES; step++) {
        size_t i = (from / 8 + step) % LEAF_BYTES;
        unsigned bits = slots->bits[i] & (step == 0 ? 0xffU << from % 8 : 0xffU);
        if (bits != 0)
            return 8 * i + (size_t)__builtin_ctz(bits);
    }
    return FILE_FANOUT;
}

struct slots slots_of_range(uint64_t size, uint32_t segment, uint32_t first, uint32_t end)
{
    struct slots slots = {{0}};
    uint64_t start = (uint64_t)segment * FILE_FANOUT;
    size_t slot = max_u64(first, start) - start;
    size_t end_slot = min_u64(max_u64(end, start) - start, FILE_FANOUT);
    for (; slot < end_slot && slot % 8 != 0; slot++)
        slots_set(&slots, slot, true);
    for (; end_slot > slot && end_slot % 8 != 0; end_slot--)
        slots_set(&slots, end_slot - 1, true);
    if (slot < end_slot)
        memset(slots.bits + slot / 8, 0xff, (end_slot - slot) / 8);
    for (slot = slot_of_block(file_root_block(size)); slot >= FILE_FANOUT; slot--)
        slots_set(&slots, slot, true);
    return slots;
}

bool slot_locate(struct file_block *out, uint64_t size, uint64_t segment, uint64_t slot)
{
    if (segment >= file_level_width(size, 1) || slot >= SLOT_COUNT)
        return false;
    *out = slot_block((uint32_t)segment, slot);
    return file_has_block(size, *out);
}
