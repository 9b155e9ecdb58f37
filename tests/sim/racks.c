#include "tests/sim/racks.h"

#include <assert.h>
#include <stdlib.h>

enum { DISTINCT_LEAVES = 31, JOB_US = 400 };

struct racked_file {
    const struct sample_file *file;
    uint8_t *marks[FILE_LEVEL_MAX + 1];
};

struct pending_job {
    struct block_job job;
    uint64_t start;
    bool is_genuine;
};

static void *must(void *memory)
{
    assert(memory != NULL);
    return memory;
}

/* ---- Files ---- */

struct slice sample_file_block(const struct sample_file *file, struct file_block block)
{
    if (block.level > 0)
        return buffer_view(&file->inner[block.level][block.index]);
    return (struct slice){file->noise + block.index % DISTINCT_LEAVES, file_block_len(&file->ref, block)};
}

static void write_inner(struct sample_file *file, struct file_block block)
{
    uint64_t size = file->ref.size;
    struct cid children[FILE_FANOUT];
    uint32_t count = file_block_children(size, block);
    for (uint32_t i = 0; i < count; i++) {
        struct slice child =
            sample_file_block(file, (struct file_block){block.level - 1, block.index * FILE_FANOUT + i});
        bool repeats = block.level == 1 && i >= DISTINCT_LEAVES && i + 1 < count;
        children[i] = repeats ? children[i - DISTINCT_LEAVES] : cid_of(child);
    }
    file_inner_write(&file->inner[block.level][block.index], block.level, file_block_span(size, block), children,
                     count);
}

struct sample_file *racks_make_file(struct racks *racks, struct cluster_node *node, const struct cid *topic,
                                    uint64_t size, bool encrypted)
{
    struct random *random = &cluster_of(node)->caller_random;
    struct sample_file *file = must(malloc(sizeof *file));
    *file = (struct sample_file){racks->files, .ref = {.size = size, .encrypted = encrypted}};
    racks->files = file;
    file->noise = must(malloc(FILE_BLOCK_SIZE_MAX + DISTINCT_LEAVES));
    random_fill(random, file->noise, FILE_BLOCK_SIZE_MAX + DISTINCT_LEAVES);
    struct file_block root = file_root_block(size);
    for (uint32_t level = 1; level <= root.level; level++) {
        file->inner[level] = must(calloc(file_level_width(size, level), sizeof(struct buffer)));
        for (uint32_t i = 0; i < file_level_width(size, level); i++)
            write_inner(file, (struct file_block){level, i});
    }
    struct file_description description = {.root = cid_of(sample_file_block(file, root)), .size = size};
    description.key = (struct slice){file->noise, encrypted ? FILE_KEY_SIZE : 0};
    random_fill(random, description.salt, sizeof description.salt);
    file_description_write(&file->description, &description);
    file->ref = file_ref_make(&description, topic, &node->identity.id);
    for (uint32_t level = 0; level <= root.level; level++)
        memset(rack_mark(racks_of(racks, node), file, (struct file_block){level, 0}), MARK_DURABLE,
               file_level_width(size, level));
    return file;
}

/* ---- Racks ---- */

struct rack *racks_of(struct racks *racks, struct cluster_node *node)
{
    struct rack *rack = node->machine.traits.context;
    if (rack == NULL || rack->node != node) {
        rack = node->machine.traits.context = must(malloc(sizeof *rack));
        *rack = (struct rack){racks->racks, racks, node, node->machine.starts, .job_us = JOB_US};
        racks->racks = rack;
    }
    return rack;
}

void racks_free(struct racks *racks)
{
    for (struct rack *rack; (rack = racks->racks) != NULL; free(rack)) {
        racks->racks = rack->next;
        for (size_t i = 0; i < rack->holdings.count; i++)
            for (uint32_t level = 0; level <= FILE_LEVEL_MAX; level++)
                free(rack->holdings.items[i].marks[level]);
        free(rack->holdings.items);
        free(rack->jobs.items);
    }
    for (struct sample_file *file; (file = racks->files) != NULL; free(file)) {
        racks->files = file->next;
        for (uint32_t level = 1; level <= FILE_LEVEL_MAX; level++) {
            for (uint32_t i = 0; i < file_level_width(file->ref.size, level); i++)
                buffer_free(&file->inner[level][i]);
            free(file->inner[level]);
        }
        buffer_free(&file->description);
        free(file->noise);
    }
}

uint8_t *rack_mark(struct rack *rack, const struct sample_file *file, struct file_block block)
{
    for (size_t i = 0; i < rack->holdings.count; i++)
        if (rack->holdings.items[i].file == file)
            return &rack->holdings.items[i].marks[block.level][block.index];
    struct racked_file *holding = must(ARRAY_PUSH(&rack->holdings));
    holding->file = file;
    for (uint32_t level = 0; level <= FILE_LEVEL_MAX; level++)
        holding->marks[level] = must(calloc(file_level_width(file->ref.size, level) + 1, 1));
    return &holding->marks[block.level][block.index];
}

uint32_t rack_count_leaves(struct rack *rack, const struct sample_file *file, enum block_mark mark)
{
    const uint8_t *marks = rack_mark(rack, file, (struct file_block){0, 0});
    uint32_t count = 0;
    for (uint32_t i = 0; i < file_leaf_count(file->ref.size); i++)
        count += marks[i] == mark;
    return count;
}

/* What is written and not synced gets that mark. Returns whether all of the file is then here. */
static bool settle(struct rack *rack, const struct sample_file *file, enum block_mark mark, uint64_t *held_bytes)
{
    bool whole = true;
    for (uint32_t level = 0; level <= FILE_LEVEL_MAX; level++) {
        uint8_t *marks = rack_mark(rack, file, (struct file_block){level, 0});
        for (uint32_t i = 0; i < file_level_width(file->ref.size, level); i++) {
            marks[i] = marks[i] == MARK_WRITTEN ? (uint8_t)mark : marks[i];
            whole &= marks[i] != MARK_ABSENT;
            if (level == 0 && marks[i] != MARK_ABSENT)
                *held_bytes += file_block_span(file->ref.size, (struct file_block){0, i});
        }
    }
    return whole;
}

/* ---- Jobs ---- */

static const struct sample_file *find_file(const struct rack *rack, const struct file_id *id)
{
    const struct sample_file *file = rack->all->files;
    while (file != NULL && !file_id_equal(&file->ref.id, id))
        file = file->next;
    return file;
}

static enum alder_status do_job(struct rack *rack, const struct pending_job *pending, struct block_outcome *out,
                                struct alder_error *err)
{
    const struct block_job *job = &pending->job;
    const struct sample_file *file = find_file(rack, &job->file.id);
    assert(file_has_block(job->file.size, job->block));
    if (file == NULL)
        return job->kind == BLOCK_READ || job->kind == BLOCK_WRITE ? error_set(err, ALDER_NOT_FOUND, "no such file")
                                                                   : ALDER_OK;
    uint8_t *mark = rack_mark(rack, file, job->block);
    switch (job->kind) {
    case BLOCK_SURVEY:
        for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
            struct file_block block = slot_block(job->block.index, slot);
            slots_set(&out->held, slot,
                      file_has_block(file->ref.size, block) && *rack_mark(rack, file, block) != MARK_ABSENT);
        }
        return ALDER_OK;
    case BLOCK_READ:
        if (*mark == MARK_ABSENT)
            return error_set(err, ALDER_NOT_FOUND, "the block is not here");
        out->bytes = sample_file_block(file, job->block);
        if (*mark != MARK_DAMAGED)
            return ALDER_OK;
        *mark = MARK_ABSENT;
        return error_set(err, ALDER_CORRUPT, "the block is damaged");
    case BLOCK_WRITE:
        if (job->block.level < file_root_block(file->ref.size).level &&
            *rack_mark(rack, file, file_block_parent(job->block)) == MARK_ABSENT)
            return error_set(err, ALDER_NOT_FOUND, "the block's parent is not here");
        if (!pending->is_genuine)
            return error_set(err, ALDER_MALFORMED, "the block fails its hash");
        if (rack->is_full)
            return error_set(err, ALDER_IO, "the disk is full");
        *mark = *mark == MARK_DURABLE ? MARK_DURABLE : MARK_WRITTEN;
        return ALDER_OK;
    default:
        out->whole = settle(rack, file, rack->fails_syncs ? MARK_ABSENT : MARK_DURABLE, &out->held_bytes);
        return rack->fails_syncs ? error_set(err, ALDER_IO, "the sync failed") : ALDER_OK;
    }
}

static void end_job(void *context, uint64_t tag)
{
    struct rack *rack = context;
    struct machine *machine = &rack->node->machine;
    size_t index = 0;
    while (index < rack->jobs.count && rack->jobs.items[index].job.tag != tag)
        index++;
    if (index == rack->jobs.count)
        return;
    struct pending_job pending = rack->jobs.items[index];
    ARRAY_REMOVE(&rack->jobs, index, 1);
    if (machine->core == NULL || pending.start != machine->starts)
        return;
    struct alder_error cause;
    struct block_outcome outcome = {0};
    if (do_job(rack, &pending, &outcome, &cause) != ALDER_OK)
        outcome = (struct block_outcome){.cause = &cause};
    core_block_done(machine->core, &pending.job, &outcome, machine_moment(machine));
    machine_wake(machine);
}

bool rack_block_job(void *node, const struct block_job *job, struct slice bytes)
{
    struct machine *machine = node;
    struct rack *rack = machine->traits.context;
    if (rack == NULL)
        return false;
    if (rack->starts != machine->starts) {
        rack->starts = machine->starts;
        rack->jobs.count = 0;
        for (size_t i = 0; i < rack->holdings.count; i++)
            settle(rack, rack->holdings.items[i].file, MARK_ABSENT, &(uint64_t){0});
    }
    const struct sample_file *file = find_file(rack, &job->file.id);
    bool is_genuine =
        job->kind == BLOCK_WRITE && file != NULL && slice_equal(bytes, sample_file_block(file, job->block));
    *(struct pending_job *)must(ARRAY_PUSH(&rack->jobs)) = (struct pending_job){*job, machine->starts, is_genuine};
    rack->jobs_max = max_size(rack->jobs_max, rack->jobs.count);
    world_after(machine->world, 1 + random_below(&machine->world->random, rack->job_us), end_job, rack, job->tag);
    return true;
}

void rack_file_progress(void *node, const struct cid *topic, uint64_t ticket, const struct file_progress *progress)
{
    (void)topic;
    struct rack *rack = ((struct machine *)node)->traits.context;
    assert(ticket < RACK_TICKETS);
    rack->progress[ticket] = *progress;
    rack->progress[ticket].cause = NULL;
    if (progress->cause != NULL)
        rack->causes[ticket] = *progress->cause;
}
