#include "sim/run/faults.h"

#include <stdlib.h>

enum { DOWN_MAX_US = 10000000, HALVES = 2 };

static bool can_leave(const struct actor *actor)
{
    return actor_is_running(actor) && !actor->stays;
}

/* A stopped actor in the same topics. If its node is a copy of the model's, so is what it has read. */
static struct actor *add_lookalike(struct faults *faults, struct actor *model, struct cluster_node *node, bool copied)
{
    struct actor *actor = cast_add_actor(faults->cast, node);
    if (actor == NULL)
        return NULL;
    actor->lies = model->lies;
    actor->keeper = model->keeper;
    for (size_t i = 0; i < model->memberships.count; i++) {
        struct member *original = model->memberships.items[i],
                      *member = cast_add_member(faults->cast, actor, original->topic);
        if (member == NULL)
            return NULL;
        member->removed = original->removed;
        if (copied) {
            folder_copy(faults->stage, &member->folder, &original->folder, member->topic);
            memcpy(member->ever_had, original->ever_had, member->topic->events.count * sizeof *member->ever_had);
        }
    }
    return actor;
}

/* The actor stays stopped until a restart has matched each of these calls. */
static void stop(struct faults *faults, struct actor *actor, enum cluster_ending ending)
{
    actor->downs++;
    cast_stop(faults->cast, actor, ending);
    workload_abandon(faults->workload, actor);
}

static void start(struct faults *faults, struct actor *actor)
{
    cast_start(faults->cast, actor);
    /* A commit can outlive the crash that kept anyone from hearing of it. */
    for (size_t i = 0; i < actor->memberships.count; i++)
        promises_read(faults->promises, actor->memberships.items[i]->index);
    /* A node can crash before it has committed its topics, so its command line names them each time. */
    cast_join_topics(faults->cast, actor);
}

static void restart(void *context, uint64_t index)
{
    struct faults *faults = context;
    struct actor *actor = faults->cast->actors.items[index];
    if (--actor->downs == 0)
        start(faults, actor);
}

static bool is_running_member(const struct actor *actor)
{
    return actor_is_running(actor) && !actor->keeps;
}

static bool is_fixture(const struct actor *actor)
{
    return actor->stays && !actor->node->machine.traits.undiallable;
}

/* One of a newcomer's peers never leaves. A node whose every peer left before it could reach them has no way in. */
static void arrive(struct faults *faults, struct actor *actor)
{
    if (actor == NULL)
        return;
    for (size_t i = 0; i < ACTOR_PEERS_MAX; i++)
        actor->peers[i] = cast_pick(faults->cast, i == 0 ? is_fixture : actor_is_reachable);
    start(faults, actor);
}

/* Where the rules list the members, a newcomer is the same user with an empty folder. */
static struct cluster_node *add_successor(struct faults *faults, const struct actor *leaver)
{
    struct cluster_node *node = cluster_add(faults->stage->cluster, leaver->node->machine.traits);
    if (node == NULL || !cast_lists_members(faults->cast))
        return node;
    node->identity = leaver->node->identity;
    keyring_free(&node->keyring);
    return keyring_add(&node->keyring, &node->identity, NULL) == ALDER_OK ? node : NULL;
}

static void replace_node(void *context, uint64_t number)
{
    struct faults *faults = context;
    struct actor *leaver = cast_pick(faults->cast, can_leave);
    if (leaver == NULL)
        return;
    stop(faults, leaver, number % 2 == 0 ? CLUSTER_VANISH : CLUSTER_QUIT);
    cast_retire(leaver);
    arrive(faults, add_lookalike(faults, leaver, add_successor(faults, leaver), false));
}

static void clone_node(void *context, uint64_t unused)
{
    (void)unused;
    struct faults *faults = context;
    struct actor *original = cast_pick(faults->cast, is_running_member);
    struct actor *clone =
        original == NULL ? NULL : add_lookalike(faults, original, cluster_add_copy(original->node), true);
    arrive(faults, clone);
    if (clone != NULL)
        clone->stays = original->stays;
}

static void crash_node(void *context, uint64_t number)
{
    struct faults *faults = context;
    struct actor *actor = cast_pick(faults->cast, actor_is_running);
    if (actor == NULL)
        return;
    stop(faults, actor, number % 2 == 0 ? CLUSTER_KILL : CLUSTER_VANISH);
    world_after(faults->stage->world, random_below(faults->stage->random, DOWN_MAX_US), restart, faults,
                actor->node->machine.index);
}

static void break_link(void *context, uint64_t unused)
{
    (void)unused;
    struct faults *faults = context;
    struct actor *actor = cast_pick(faults->cast, actor_is_running);
    if (actor != NULL)
        cluster_break_link(actor->node);
}

static bool can_move(const struct actor *actor)
{
    return actor_is_running(actor) && actor->node->machine.traits.undiallable;
}

/* Every other time only the router's address changes, which the node is not told of. */
static void move_node(void *context, uint64_t number)
{
    struct faults *faults = context;
    struct actor *actor = cast_pick(faults->cast, can_move);
    if (actor != NULL)
        cluster_move(actor->node, number % 2 == 0);
}

static void vanish(void *context, uint64_t count)
{
    struct faults *faults = context;
    for (struct actor *actor; count > 0 && (actor = cast_pick(faults->cast, can_leave)) != NULL; count--) {
        stop(faults, actor, CLUSTER_VANISH);
        cast_retire(actor);
    }
}

static void place(struct actor *actor)
{
    cluster_set_side(actor->node, actor->cut_off ? HALVES + (unsigned)actor_number(actor) : actor->half);
}

/* The first two nodes always part, so that a split of a small network is one. */
static void set_sides(void *context, uint64_t sides)
{
    struct faults *faults = context;
    for (size_t i = 0; i < faults->cast->actors.count; i++) {
        struct actor *actor = faults->cast->actors.items[i];
        actor->half = (unsigned)(i < 2 ? i % sides : random_below(faults->stage->random, sides));
        place(actor);
    }
}

/* ---- Absences ---- */

static bool can_go_away(const struct actor *actor)
{
    return is_running_member(actor) && !actor->cut_off;
}

static void reconnect(void *context, uint64_t index)
{
    struct actor *actor = ((struct faults *)context)->cast->actors.items[index];
    actor->cut_off = false;
    place(actor);
}

/* Two in three go on running and publishing, out of everyone's reach. */
static void go_away(void *context, uint64_t number)
{
    struct faults *faults = context;
    struct stage *stage = faults->stage;
    struct actor *actor = cast_pick(faults->cast, can_go_away);
    if (actor == NULL)
        return;
    uint64_t away_us = 1000 * min_u64(stage->plan->absence_ms, stage->plan->duration_ms);
    actor->back_us = stage->world->now_us + away_us;
    actor->cut_off = number % 3 != 2;
    if (actor->cut_off)
        place(actor);
    else
        stop(faults, actor, CLUSTER_QUIT);
    world_after(stage->world, away_us, actor->cut_off ? reconnect : restart, faults, actor_number(actor));
}

/* Turns go on after the measured time, so that all has to pass through the keepers. */
static void take_turn(void *context, uint64_t turn)
{
    struct faults *faults = context;
    const struct sim_plan *plan = faults->stage->plan;
    for (size_t i = 0; i < plan->nodes; i++)
        if (turn == 0 || i == (turn - 1) % plan->nodes)
            stop(faults, faults->cast->actors.items[i], CLUSTER_QUIT);
    restart(faults, turn % plan->nodes);
    world_after(faults->stage->world, 1000 * plan->turn_ms, take_turn, faults, turn + 1);
}

/* ---- Clocks and backups ---- */

static bool is_present(const struct actor *actor)
{
    return !actor->gone;
}

static void jump_clock(void *context, uint64_t number)
{
    const int64_t hour_us = INT64_C(3600000000), year_us = hour_us * 24 * 365;
    const int64_t offsets_us[] = {12 * year_us, -60 * year_us, -hour_us, 0};
    struct faults *faults = context;
    struct actor *actor = cast_pick(faults->cast, is_present);
    actor->node->machine.traits.clock_offset_us = offsets_us[number % (sizeof offsets_us / sizeof *offsets_us)];
}

size_t faults_back_up(struct faults *faults, struct actor *actor)
{
    struct stage *stage = faults->stage;
    struct backup *backup = ARRAY_PUSH(&faults->backups);
    if (!stage_has(stage, backup))
        return 0;
    *backup = (struct backup){actor, stage->world->now_us, memory_store_clone(actor->node->machine.disk),
                              stage_allocate(stage, actor->memberships.count * sizeof *backup->folders)};
    for (size_t i = 0; stage_has(stage, backup->disk) && backup->folders != NULL && i < actor->memberships.count; i++) {
        const struct member *member = actor->memberships.items[i];
        folder_copy(stage, &backup->folders[i], &member->folder, member->topic);
    }
    return faults->backups.count - 1;
}

void faults_restore(void *context, uint64_t number)
{
    struct faults *faults = context;
    struct backup *backup = &faults->backups.items[number];
    struct actor *actor = backup->actor;
    if (actor->gone)
        return;
    stop(faults, actor, CLUSTER_KILL);
    memory_store_free(actor->node->machine.disk);
    actor->node->machine.disk = backup->disk;
    backup->disk = NULL;
    for (size_t i = 0; i < actor->memberships.count; i++) {
        struct member *member = actor->memberships.items[i];
        folder_copy(faults->stage, &member->folder, &backup->folders[i], member->topic);
    }
    workload_rewind(faults->workload, actor, backup->made_us);
    world_after(faults->stage->world, random_below(faults->stage->random, DOWN_MAX_US), restart, faults,
                actor_number(actor));
}

/* The restore comes at some time in the rest of the measured time. */
static void back_up(void *context, uint64_t left_us)
{
    struct faults *faults = context;
    world_after(faults->stage->world, random_below(faults->stage->random, left_us), faults_restore, faults,
                faults_back_up(faults, cast_pick(faults->cast, is_present)));
}

void faults_free(struct faults *faults)
{
    for (const struct backup *backup = faults->backups.items; backup < faults->backups.items + faults->backups.count;
         backup++) {
        memory_store_free(backup->disk);
        for (size_t i = 0; backup->folders != NULL && i < backup->actor->memberships.count; i++)
            free(backup->folders[i].seal_marks.items);
    }
    free(faults->backups.items);
}

/* How often something that befalls a percentage of the nodes each minute happens in the measured time. */
static uint64_t occurrences(const struct sim_plan *plan, uint64_t percent)
{
    const uint64_t whole = UINT64_C(100) * 60000;
    return (plan->nodes * percent * plan->duration_ms + whole - 1) / whole;
}

void faults_start(struct faults *faults)
{
    const struct sim_plan *plan = faults->stage->plan;
    stage_scatter(faults->stage, occurrences(plan, plan->churn), replace_node, faults);
    stage_scatter(faults->stage, occurrences(plan, plan->crashes), crash_node, faults);
    stage_scatter(faults->stage, occurrences(plan, plan->broken_links), break_link, faults);
    stage_scatter(faults->stage, occurrences(plan, plan->moves), move_node, faults);
    stage_scatter(faults->stage, plan->clones, clone_node, faults);
    world_after(faults->stage->world, 500 * plan->duration_ms, vanish, faults, plan->nodes * plan->vanish / 100);
    stage_scatter(faults->stage, plan->clock_jumps, jump_clock, faults);
    uint64_t duration_us = 1000 * plan->duration_ms, away_us = min_u64(1000 * plan->absence_ms, duration_us);
    for (uint64_t i = 0; i < plan->absences; i++)
        world_after(faults->stage->world, random_below(faults->stage->random, duration_us - away_us + 1), go_away,
                    faults, i);
    for (uint64_t i = 0; i < plan->restores; i++) {
        uint64_t at_us = random_below(faults->stage->random, duration_us);
        world_after(faults->stage->world, at_us, back_up, faults, duration_us - at_us);
    }
    if (plan->turn_ms > 0)
        take_turn(faults, 0);
    /* Each split lies in the middle of its own share of the time. */
    for (uint64_t i = 0; i < plan->splits; i++) {
        uint64_t share_ms = plan->duration_ms / plan->splits;
        uint64_t split_ms = min_u64(plan->split_ms, share_ms);
        uint64_t start_ms = i * share_ms + (share_ms - split_ms) / 2;
        world_after(faults->stage->world, 1000 * start_ms, set_sides, faults, HALVES);
        world_after(faults->stage->world, 1000 * (start_ms + split_ms), set_sides, faults, 1);
    }
}
