#include "sim/story/play.h"

#include <stdlib.h>

#include "core/links/wire.h"
#include "sim/run/promises.h"
#include "sim/story/ending.h"
#include "sim/story/secrecy.h"

enum { SLICE_MS = 100, CHECK_MS = 2000, MISDEEDS_PER_EVENT = 2, AFTERMATH_MS = 20000 };

void play_pass(struct play *play, uint64_t duration_ms)
{
    struct stage *stage = &play->stage;
    for (uint64_t slice_ms; duration_ms > 0; duration_ms -= slice_ms) {
        slice_ms = min_u64(duration_ms, SLICE_MS);
        if (play->progress != NULL && !play->progress("playing", stage->world->now_us / 1000))
            stage_check(stage, error_set(&stage->err, ALDER_INTERRUPTED, "the simulation was stopped"));
        if (world_run(stage->world, slice_ms, &stage->err) != ALDER_OK)
            return;
        diary_follow(&play->diary);
    }
}

static struct player *draw_player(struct play *play)
{
    return &play->troupe.players[random_below(play->stage.random, ROLE_COUNT)];
}

static void say_something(void *context, uint64_t number)
{
    enum { DRAWS = 100 };
    (void)number;
    struct play *play = context;
    for (size_t i = 0; i < DRAWS; i++) {
        const struct player *player = draw_player(play);
        if (troupe_has_member(&play->troupe, player) && player->role != ROLE_DAVE) {
            diary_say(&play->diary, player);
            return;
        }
    }
}

static void break_link(void *context, uint64_t number)
{
    (void)number;
    cluster_break_link(draw_player(context)->node);
}

void play_begin(struct play *play)
{
    const struct sim_plan *plan = play->stage.plan;
    play->began_us = play->stage.world->now_us;
    stage_scatter(&play->stage, plan->events, say_something, play);
    stage_scatter(&play->stage, plan->events * MISDEEDS_PER_EVENT, thief_act, &play->thief);
    stage_scatter(&play->stage, ROLE_COUNT * plan->broken_links * plan->duration_ms / 100 / 60000, break_link, play);
}

void play_until(struct play *play, uint64_t from_percent, uint64_t to_percent)
{
    uint64_t duration_ms = play->stage.plan->duration_ms,
             passed_ms = (play->stage.world->now_us - play->began_us) / 1000;
    uint64_t due_ms = duration_ms * from_percent / 100 +
                      random_below(play->stage.random, duration_ms * (to_percent - from_percent) / 100 + 1);
    play_pass(play, due_ms > passed_ms ? due_ms - passed_ms : 0);
}

/* What the thief did last may still be on its way, so a good ending counts only after a while. */
void play_settle(struct play *play)
{
    play_until(play, 100, 100);
    play_pass(play, AFTERMATH_MS);
    for (uint64_t waited_ms = 0; waited_ms < play->stage.plan->patience_ms && !ending_is_reached(&play->diary);) {
        uint64_t step_ms = CHECK_MS + waited_ms / 10;
        play_pass(play, step_ms);
        waited_ms += step_ms;
        play->settling_ms += step_ms;
    }
    ending_check(&play->diary);
    play_pass(play, play->stage.plan->story == SIM_WORKERS ? AFTERMATH_MS : 0);
    workshop_check(&play->workshop);
}

/* ---- The cluster's calls ---- */

static struct play *play_of(const struct cluster_node *node)
{
    return node->machine.traits.context;
}

static struct player *player_of(const struct cluster_node *node)
{
    return &play_of(node)->troupe.players[node->machine.index];
}

static void on_result(void *node, const struct cid *topic, const struct replica_result *result)
{
    (void)topic;
    diary_result(&play_of(node)->diary, result);
}

static void on_stored(void *node, const struct cid *topic)
{
    (void)topic;
    player_of(node)->has_news = true;
}

static void on_worker_news(void *node, const struct cid *topic, uint64_t ticket, const struct worker_news *news)
{
    (void)topic;
    struct sim_worker *worker = &play_of(node)->workshop.workers[player_of(node)->role];
    if (ticket == sim_worker_ticket(worker))
        sim_worker_hear(worker, news);
}

static void on_writing(struct cluster_node *node, const struct store_batch *batch)
{
    diary_note_batch(&play_of(node)->diary, batch);
}

static void stall_keeper(void *context, uint64_t number)
{
    (void)number;
    struct play *play = context;
    cluster_set_side(play->troupe.players[ROLE_KEEPER].node, SIDE_STALLED);
}

static bool on_sending(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane,
                       struct buffer *message)
{
    (void)lane;
    struct play *play = play_of(from);
    const struct player *sender = player_of(from), *receiver = player_of(to);
    struct envelope envelope;
    if (receiver->role == ROLE_STRANGER && !sender->dishonest && play->stage.plan->is_private)
        secrecy_check_message(&play->diary, sender, buffer_view(message));
    if (play->stall_after > 0 && sender->role == ROLE_KEEPER && receiver->role == ROLE_CAROL &&
        wire_unwrap(&envelope, buffer_view(message)) == ALDER_OK && envelope.type == WIRE_TOPIC &&
        --play->stall_after == 0)
        world_after(play->stage.world, 0, stall_keeper, play, 0);
    return thief_pass(&play->thief, sender, receiver, message);
}

/* ---- Beginning and end ---- */

enum alder_status play_open(struct play *play, const struct sim_plan *plan, sim_progress *progress,
                            struct sim_outcome *out, struct alder_error *err)
{
    static const struct core_port application = {
        .result = on_result, .stored = on_stored, .worker_news = on_worker_news};
    struct stage *stage = &play->stage;
    *play = (struct play){.stage = {.plan = plan, .outcome = out},
                          .thief = {.stage = stage, .troupe = &play->troupe, .diary = &play->diary},
                          .progress = progress};
    *out = (struct sim_outcome){.plan = *plan};
    promises_init(out);
    TRY(stage_open(
        stage, (struct cluster_options){.application = &application, .tap = on_sending, .writing = on_writing}, err));
    if (!troupe_open(&play->troupe, stage, play))
        return error_no_memory(err);
    diary_init(&play->diary, &play->troupe);
    workshop_init(&play->workshop, &play->diary);
    return ALDER_OK;
}

static void add_figures(struct play *play)
{
    uint64_t said = 0, kept = 0, late = 0;
    for (size_t i = 0; i < play->diary.sayings.count; i++) {
        const struct saying *saying = play->diary.sayings.items[i];
        said += saying->acknowledged_us != 0;
        kept += saying->destiny == DESTINY_STAYS && play->troupe.players[saying->sender].dishonest;
        late += saying->destiny == DESTINY_FALLS;
    }
    const struct thief *thief = &play->thief;
    const struct sim_figure figures[] = {
        {"Story", "events_published", "events published", SIM_COUNT, (double)said},
        {"Story", "story_settling_ms", "further wait for the promised ending", SIM_MS, (double)play->settling_ms},
        {"Thief", "events_before_cut", "stolen devices' events that must stay", SIM_COUNT, (double)kept},
        {"Thief", "events_after_cut", "their events after the cut", SIM_COUNT, (double)late},
        {"Thief", "versions_after_cut", "versions of the rules", SIM_COUNT, (double)thief->versions},
        {"Thief", "deletions_after_cut", "deletions", SIM_COUNT, (double)thief->deletions},
        {"Thief", "forks", "forks from an old folder", SIM_COUNT, (double)thief->forks},
        {"Thief", "false_wishes", "wishes for keys that are not theirs", SIM_COUNT, (double)thief->wishes},
        {"Thief", "proofs_replayed", "proofs replayed by the stranger", SIM_COUNT, (double)thief->replays},
    };
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        STAGE_APPEND(&play->stage, &play->stage.outcome->figures, figures[i]);
}

enum alder_status play_finish(struct play *play, struct alder_error *err)
{
    if (play->stage.plan->is_private)
        secrecy_check_keys(&play->diary);
    add_figures(play);
    return world_run(play->stage.world, 0, err);
}

void play_close(struct play *play)
{
    /* The copied disks share the cluster's pool. */
    memory_store_free(play->backup);
    memory_store_free(play->thief.old_disk);
    cluster_free(play->stage.cluster);
    thief_free(&play->thief);
    workshop_free(&play->workshop);
    diary_free(&play->diary);
    for (size_t i = 0; i < play->stage.allocations.count; i++)
        free(play->stage.allocations.items[i]);
    free(play->stage.allocations.items);
}
