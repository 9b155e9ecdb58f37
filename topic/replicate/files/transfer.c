#include "topic/replicate/files/transfer.h"

#include <stdlib.h>

uint32_t transfer_first_segment(const struct transfer *transfer)
{
    return (uint32_t)min_u64(transfer->first_leaf / FILE_FANOUT, file_level_width(transfer->file.size, 1) - 1);
}

void transfer_init(struct transfer *transfer, const struct file_ref *file, const struct file_want *want)
{
    uint32_t end = (uint32_t)min_u64(want->end_leaf, file_leaf_count(file->size));
    *transfer =
        (struct transfer){*file, want->ticket, (uint32_t)min_u64(want->first_leaf, end), end, .gap_segment = NO_GAP};
    transfer->next_segment = transfer_first_segment(transfer);
    /* Even an empty file has a root to fetch. */
    transfer->end_segment = (uint32_t)max_u64((end + FILE_FANOUT - 1) / FILE_FANOUT, transfer->next_segment + 1);
}

static void close_parts(struct transfer *transfer, struct parts *parts)
{
    while (transfer->open_count > 0)
        parts_close(parts, transfer->open[--transfer->open_count]);
}

void transfer_stop(struct transfer *transfer, struct parts *parts)
{
    close_parts(transfer, parts);
    free(transfer->sources.items);
    memset(&transfer->sources, 0, sizeof transfer->sources);
}

/* ---- How far it has got ---- */

bool transfer_takes_all(const struct transfer *transfer)
{
    return transfer->first_leaf == 0 && transfer->end_leaf == file_leaf_count(transfer->file.size);
}

bool transfer_is_complete(const struct transfer *transfer)
{
    return transfer->open_count == 0 && transfer->next_segment == transfer->end_segment &&
           transfer->gap_segment == NO_GAP;
}

bool transfer_is_surveyed(const struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->open_count; i++)
        if (!part_is_surveyed(transfer->open[i]))
            return false;
    return true;
}

static struct slots wanted_of(const struct transfer *transfer, const struct part *part)
{
    return slots_of_range(transfer->file.size, part->segment, transfer->first_leaf, transfer->end_leaf);
}

struct slots transfer_lacks(const struct transfer *transfer, const struct part *part)
{
    struct slots lacking = wanted_of(transfer, part);
    slots_remove(&lacking, &part->held);
    return lacking;
}

static uint32_t count_held(const struct transfer *transfer, const struct part *part)
{
    struct slots held = wanted_of(transfer, part);
    slots_keep(&held, &part->held);
    return (uint32_t)slots_count_leaves(&held);
}

static uint32_t within_range(const struct transfer *transfer, uint64_t leaf)
{
    return (uint32_t)min_u64(max_u64(leaf, transfer->first_leaf), transfer->end_leaf);
}

void transfer_measure(const struct transfer *transfer, struct file_progress *out)
{
    uint64_t ready = min_u64(transfer->gap_segment, transfer->next_segment) * FILE_FANOUT;
    out->leaves = transfer->closed_leaves;
    for (size_t i = 0; i < transfer->open_count; i++) {
        const struct part *part = transfer->open[i];
        struct slots lacking = transfer_lacks(transfer, part);
        size_t leaf = part_is_surveyed(part) ? slots_next_leaf(&lacking, 0) : 0;
        ready = min_u64(ready, (uint64_t)part->segment * FILE_FANOUT + leaf);
        out->leaves += count_held(transfer, part);
    }
    out->ready_leaf = within_range(transfer, ready);
    out->sources = transfer->sources.count;
}

/* ---- Moving on ---- */

static void close_part(struct transfer *transfer, struct parts *parts, size_t index)
{
    transfer->closed_leaves += count_held(transfer, transfer->open[index]);
    parts_close(parts, transfer->open[index]);
    for (transfer->open_count--; index < transfer->open_count; index++)
        transfer->open[index] = transfer->open[index + 1];
}

void transfer_advance(struct transfer *transfer, struct parts *parts)
{
    enum { NO_MEMORY_MS = 1000 };
    for (size_t i = transfer->open_count; i-- > 0;) {
        struct slots lacking = transfer_lacks(transfer, transfer->open[i]);
        if (part_is_surveyed(transfer->open[i]) && !slots_any(&lacking))
            close_part(transfer, parts, i);
    }
    while (transfer->open_count < TRANSFER_PARTS_MAX && transfer->next_segment < transfer->end_segment) {
        struct part *part = parts_open(parts, &transfer->file, transfer->next_segment);
        if (part == NULL) {
            env_wake(parts->env, parts->env->now.steady_ms + NO_MEMORY_MS);
            return;
        }
        transfer->open[transfer->open_count++] = part;
        transfer->next_segment++;
    }
}

void transfer_skip(struct transfer *transfer, struct parts *parts, size_t index)
{
    transfer->gap_segment = (uint32_t)min_u64(transfer->gap_segment, transfer->open[index]->segment);
    close_part(transfer, parts, index);
    env_wake(parts->env, 0);
}

void transfer_rewind(struct transfer *transfer, struct parts *parts, uint32_t segment)
{
    for (size_t i = 0; i < transfer->open_count; i++)
        transfer->open[i]->offers.count = 0;
    close_parts(transfer, parts);
    transfer->next_segment = segment;
    transfer->gap_segment = NO_GAP;
    transfer->closed_leaves = within_range(transfer, (uint64_t)segment * FILE_FANOUT) - transfer->first_leaf;
    env_wake(parts->env, 0);
}

/* ---- Sources ---- */

/* Where there are too many, one that is of no use gives way, or else one that offers less. */
static struct source *make_room(struct transfer *transfer, enum stance stance)
{
    if (transfer->sources.count < SOURCES_MAX)
        return ARRAY_PUSH(&transfer->sources);
    struct source *least = transfer->sources.items;
    for (struct source *source = least; source < transfer->sources.items + SOURCES_MAX; source++) {
        if (source->trader->is_shunned)
            return source;
        if (source->stance < least->stance ||
            (source->stance == least->stance && source->trader->used_ms < least->trader->used_ms))
            least = source;
    }
    return least->stance <= stance ? least : NULL;
}

void transfer_note_source(struct transfer *transfer, struct trader *trader, enum stance stance)
{
    size_t index = 0;
    while (index < transfer->sources.count && transfer->sources.items[index].trader != trader)
        index++;
    bool is_known = index < transfer->sources.count;
    if (stance < STANCE_SOME) {
        if (is_known)
            ARRAY_REMOVE(&transfer->sources, index, 1);
        return;
    }
    struct source *source = is_known ? &transfer->sources.items[index] : make_room(transfer, stance);
    if (source != NULL)
        *source = (struct source){trader, stance};
}

size_t transfer_count_sources(const struct transfer *transfer, enum stance stance)
{
    size_t count = 0;
    for (size_t i = 0; i < transfer->sources.count; i++)
        count += transfer->sources.items[i].stance == stance && !transfer->sources.items[i].trader->is_shunned;
    return count;
}
