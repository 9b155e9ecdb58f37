#include "sim/virtual/machine.h"

#include <assert.h>

enum {
    TURN_US = 20, /* What a tick costs when it asks for another at once. */
    IDLE_TICKS_MAX = 100000,
    STEADY_START_MS = 1000,
};

static const int64_t wall_start_us = INT64_C(1800000000000000);

struct moment machine_moment(const struct machine *machine)
{
    uint64_t now_us = machine->world->now_us;
    int64_t wall_us = wall_start_us + (int64_t)now_us + machine->traits.clock_offset_us;
    return (struct moment){.steady_ms = STEADY_START_MS + now_us / 1000,
                           .wall_us = wall_us > 0 ? (uint64_t)wall_us : 0};
}

static void tick(void *context, uint64_t due_us);

void machine_tick_at(struct machine *machine, uint64_t due_us)
{
    if (due_us >= machine->tick_us)
        return;
    machine->tick_us = due_us;
    world_after(machine->world, due_us - machine->world->now_us, tick, machine, due_us);
}

static void tick_at_deadline(struct machine *machine, uint64_t earliest_us)
{
    uint64_t deadline_ms = core_deadline_ms(machine->core);
    if (deadline_ms <= machine_moment(machine).steady_ms) {
        machine_tick_at(machine, earliest_us);
        return;
    }
    machine->idle_ticks = 0;
    if (deadline_ms < UINT64_MAX / 1000)
        machine_tick_at(machine, 1000 * (deadline_ms - STEADY_START_MS));
}

static void tick(void *context, uint64_t due_us)
{
    struct machine *machine = context;
    if (machine->core == NULL || due_us != machine->tick_us)
        return;
    machine->tick_us = MOMENT_NEVER;
    struct moment now = machine_moment(machine);
    if (core_deadline_ms(machine->core) <= now.steady_ms)
        core_tick(machine->core, now);
    if (++machine->idle_ticks > IDLE_TICKS_MAX) {
        struct alder_error cause;
        error_set(&cause, ALDER_LIMIT, "node %zu spins: its deadline stays due however often it ticks", machine->index);
        world_abort(machine->world, &cause);
    }
    tick_at_deadline(machine, due_us + TURN_US);
}

void machine_wake(struct machine *machine)
{
    machine->idle_ticks = 0;
    tick_at_deadline(machine, machine->world->now_us);
}

static enum alder_status write_disk(struct machine *machine, struct alder_error *err)
{
    if (machine->traits.disk_full)
        return error_set(err, ALDER_IO, "cannot write the store: the disk is full");
    if (machine->world->options.writing != NULL)
        machine->world->options.writing((struct cluster_node *)machine, machine->committing);
    enum alder_status status = memory_store_commit(machine->disk, machine->committing, err);
    if (status != ALDER_OK)
        world_out_of_memory(machine->world);
    return status;
}

static void end_commit(void *context, uint64_t start)
{
    struct machine *machine = context;
    if (start != machine->starts || machine->committing == NULL)
        return;
    struct alder_error cause;
    enum alder_status status = write_disk(machine, &cause);
    machine->committing = NULL;
    if (status == ALDER_OK)
        core_committed(machine->core, machine_moment(machine));
    else
        core_commit_failed(machine->core, &cause, machine_moment(machine));
    machine_wake(machine);
}

void machine_commit(void *context, const struct store_batch *batch)
{
    struct machine *machine = context;
    assert(machine->committing == NULL);
    machine->committing = batch;
    uint64_t mean_us = 1000 * machine->world->options.commit_ms;
    uint64_t delay_us = mean_us / 2 + random_below(&machine->world->random, mean_us + 1);
    world_after(machine->world, delay_us, end_commit, machine, machine->starts);
}

enum alder_status machine_start(struct machine *machine, const struct core_options *options, struct alder_error *err)
{
    assert(machine->core == NULL);
    machine->starts++;
    machine->dying = false;
    machine->tick_us = MOMENT_NEVER;
    TRY(core_open(&machine->core, options, machine_moment(machine), err));
    machine_wake(machine);
    return ALDER_OK;
}

static void commit_all(struct machine *machine)
{
    do {
        end_commit(machine, machine->starts);
        core_tick(machine->core, machine_moment(machine));
    } while (machine->committing != NULL && !machine->traits.disk_full);
    end_commit(machine, machine->starts);
}

static void crash(struct machine *machine)
{
    machine->dying = true;
    if (machine->committing == NULL)
        return;
    if (random_below(&machine->world->random, 2) == 0)
        write_disk(machine, NULL);
    machine->committing = NULL;
    struct alder_error cause;
    error_set(&cause, ALDER_INTERRUPTED, "the node crashed");
    core_commit_failed(machine->core, &cause, machine_moment(machine));
}

void machine_stop(struct machine *machine, bool orderly)
{
    if (orderly)
        commit_all(machine);
    else
        crash(machine);
    core_close(machine->core);
    machine->core = NULL;
    machine->committing = NULL;
}
