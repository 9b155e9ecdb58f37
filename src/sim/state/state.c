#include "sim/state/state.h"

#include "sim/state/liar.h"
#include "sim/state/reckoning.h"
#include "topic/history/history.h"

enum {
    SLICE_MS = 200,
    GATHER_MS = 15000,
    AFTERMATH_MS = 20000,
    CHECK_MS = 2000,
    ACTS = 10, /* The measured time is in so many parts, and the faults change between them. */
    SIDE_FORGERS = 9,
    EVENTS_PER_DELETION = 4,
    FORGED_WRITES = 6,
};

struct state_story {
    struct stage stage;
    struct troupe troupe;
    struct value_register book;
    struct liar liar;
    sim_progress *progress;
    struct memory_store *backup; /* Ben's, or NULL. */
    uint64_t settling_ms;
};

/* Those that run from the start, and write. */
static const enum role writers[] = {ROLE_OWNER, ROLE_ANN, ROLE_BEN, ROLE_CAROL, ROLE_DAVE, ROLE_PHONE};
enum { WRITER_COUNT = sizeof writers / sizeof *writers };

static uint64_t draw(struct state_story *story, uint64_t count)
{
    return random_below(story->stage.random, count);
}

static struct player *player_in(struct state_story *story, enum role role)
{
    return &story->troupe.players[role];
}

static struct player *draw_writer(struct state_story *story)
{
    return player_in(story, writers[draw(story, WRITER_COUNT)]);
}

static void pass(struct state_story *story, uint64_t duration_ms)
{
    struct stage *stage = &story->stage;
    for (uint64_t slice_ms; duration_ms > 0; duration_ms -= slice_ms) {
        slice_ms = min_u64(duration_ms, SLICE_MS);
        if (story->progress != NULL && !story->progress("playing", stage->world->now_us / 1000))
            stage_check(stage, error_set(&stage->err, ALDER_INTERRUPTED, "the simulation was stopped"));
        if (world_run(stage->world, slice_ms, &stage->err) != ALDER_OK)
            return;
        register_observe(&story->book);
    }
}

/* ---- What happens ---- */

/* Most writes go to a few subjects, so that the others' values are left to retention. */
static void write_something(void *context, uint64_t number)
{
    struct state_story *story = context;
    register_write(&story->book, draw_writer(story),
                   (size_t)draw(story, number % 3 == 0 ? REGISTER_SUBJECTS : REGISTER_SUBJECTS / 4));
}

static void delete_something(void *context, uint64_t number)
{
    (void)number;
    struct state_story *story = context;
    register_delete(&story->book, draw_writer(story));
}

static void break_link(void *context, uint64_t number)
{
    (void)number;
    cluster_break_link(draw_writer(context)->node);
}

/* Its own window is one or a few events, more than will ever be written, or the topic's. */
static void start_with_window(struct state_story *story, enum role role)
{
    static const uint64_t windows[] = {1, 4 << 10, 1 << 30, 0};
    struct player *player = player_in(story, role);
    troupe_start(&story->troupe, role);
    struct replica *replica = troupe_replica(&story->troupe, player);
    struct retention window = {.size_bytes = windows[draw(story, sizeof windows / sizeof *windows)]};
    if (replica != NULL &&
        stage_check(&story->stage, history_set_retention(replica_history(replica), window, &story->stage.err)))
        replica_history_written(replica, cluster_moment(player->node));
}

static void gather(struct state_story *story)
{
    struct troupe *troupe = &story->troupe;
    troupe_make_device(troupe, ROLE_PHONE, draw(story, 2) == 0 ? ROLE_OWNER : ROLE_CAROL);
    troupe_copy_key(troupe, ROLE_OLD_PHONE, ROLE_PHONE);
    troupe_copy_key(troupe, ROLE_ROOT_COPY, ROLE_DAVE);
    if (story->stage.plan->keepers > 0)
        troupe_start(troupe, ROLE_KEEPER);
    troupe_start(troupe, ROLE_OWNER);
    troupe_create_topic(troupe, ROLE_OWNER);
    cluster_stop(player_in(story, ROLE_OWNER)->node, CLUSTER_QUIT); /* It starts again once it can be told of others. */
    start_with_window(story, ROLE_INSIDER);
    for (size_t i = WRITER_COUNT; i-- > 0;) {
        start_with_window(story, writers[i]);
        pass(story, SLICE_MS);
    }
    pass(story, GATHER_MS);
    troupe_certify(troupe, player_in(story, ROLE_PHONE)->peer, ROLE_PHONE);
}

/* A copy of the folder writes where nobody hears it, with a clock that beats all, and gives that to the insider. */
static void forge(struct state_story *story, enum role copy, enum role original)
{
    struct player *forger = player_in(story, copy);
    forger->dishonest = true;
    forger->node->machine.traits.clock_offset_us = INT64_C(20) * 365 * 86400 * 1000000;
    cluster_set_side(forger->node, SIDE_FORGERS + (copy == ROLE_OLD_PHONE));
    troupe_restore(&story->troupe, copy, player_in(story, original)->node->machine.disk);
    for (size_t i = 0; i < FORGED_WRITES; i++)
        register_write(&story->book, forger, (size_t)draw(story, REGISTER_SUBJECTS));
    pass(story, GATHER_MS);
    liar_hoard(&story->liar, forger);
    cluster_stop(forger->node, CLUSTER_QUIT);
}

static void remove_dave(struct state_story *story)
{
    enum role by = draw(story, 2) == 0 ? ROLE_OWNER : ROLE_ANN;
    forge(story, ROLE_ROOT_COPY, ROLE_DAVE);
    troupe_start(&story->troupe, by);
    register_trust(&story->book, player_in(story, by), ROLE_DAVE);
    troupe_remove(&story->troupe, by, ROLE_DAVE);
}

static void revoke_phone(struct state_story *story)
{
    enum role root = player_in(story, ROLE_PHONE)->peer;
    forge(story, ROLE_OLD_PHONE, ROLE_PHONE);
    player_in(story, ROLE_PHONE)->dishonest = true;
    troupe_start(&story->troupe, root);
    register_trust(&story->book, player_in(story, root), ROLE_PHONE);
    troupe_revoke(&story->troupe, root, ROLE_PHONE);
}

static void restore_ben(struct state_story *story)
{
    struct memory_store *disk = player_in(story, ROLE_BEN)->node->machine.disk;
    if (story->backup == NULL)
        stage_has(&story->stage, story->backup = memory_store_clone(disk));
    else
        troupe_restore(&story->troupe, ROLE_BEN, story->backup);
}

static void change_faults(struct state_story *story)
{
    const int64_t hour_us = INT64_C(3600000000), year_us = hour_us * 24 * 365;
    const int64_t offsets_us[] = {12 * year_us, -60 * year_us, -hour_us, 0};
    bool splits = draw(story, 3) == 0;
    for (enum role role = 0; role <= ROLE_PHONE; role++)
        if (role != ROLE_ROOT_COPY)
            cluster_set_side(player_in(story, role)->node, splits ? (unsigned)draw(story, 2) : 0);
    struct player *player = draw_writer(story);
    if (player_runs(player))
        cluster_stop(player->node, draw(story, 2) == 0 ? CLUSTER_QUIT : CLUSTER_KILL);
    for (size_t i = 0; i < WRITER_COUNT; i++)
        if (draw(story, 3) == 0)
            troupe_start(&story->troupe, writers[i]);
    if (draw(story, 4) == 0)
        draw_writer(story)->node->machine.traits.clock_offset_us =
            offsets_us[draw(story, sizeof offsets_us / sizeof *offsets_us)];
    if (draw(story, 3) == 0)
        restore_ben(story);
    liar_hoard(&story->liar, player_in(story, ROLE_ANN));
}

static bool is_reached(struct state_story *story)
{
    story->stage.rehearsing = true;
    story->stage.unmet = false;
    reckoning_check(&story->book);
    story->stage.rehearsing = false;
    return !story->stage.unmet;
}

static void settle(struct state_story *story)
{
    pass(story, AFTERMATH_MS + story->stage.plan->ttl_ms);
    for (uint64_t waited_ms = 0; waited_ms < story->stage.plan->patience_ms && !is_reached(story);) {
        uint64_t step_ms = CHECK_MS + waited_ms / 10;
        pass(story, step_ms);
        waited_ms += step_ms;
        story->settling_ms += step_ms;
    }
    reckoning_check(&story->book);
}

static void tell(struct state_story *story)
{
    struct stage *stage = &story->stage;
    const struct sim_plan *plan = stage->plan;
    gather(story);
    stage_scatter(stage, plan->events, write_something, story);
    stage_scatter(stage, plan->events / EVENTS_PER_DELETION, delete_something, story);
    stage_scatter(stage, WRITER_COUNT * plan->broken_links * plan->duration_ms / 100 / 60000, break_link, story);
    uint64_t removal_act = 3 + draw(story, ACTS - 3), theft_act = 3 + draw(story, ACTS - 3);
    for (uint64_t act = 0; act < ACTS; act++) {
        if (act == removal_act)
            remove_dave(story);
        if (act == theft_act)
            revoke_phone(story);
        pass(story, plan->duration_ms / ACTS);
        change_faults(story);
    }
    for (enum role role = 0; role <= ROLE_PHONE; role++)
        cluster_set_side(player_in(story, role)->node, 0);
    for (size_t i = 0; i < WRITER_COUNT; i++)
        troupe_start(&story->troupe, writers[i]);
    settle(story);
    troupe_add(&story->troupe, ROLE_ANN, ROLE_NEWCOMER);
    start_with_window(story, ROLE_NEWCOMER);
    settle(story);
}

/* ---- The cluster's calls ---- */

static void on_result(void *node, const struct cid *topic, const struct replica_result *result)
{
    (void)topic;
    struct state_story *story = ((const struct cluster_node *)node)->machine.traits.context;
    register_result(&story->book, result);
}

static bool on_sending(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane,
                       struct buffer *message)
{
    (void)lane;
    struct state_story *story = from->machine.traits.context;
    if (from->machine.index == ROLE_INSIDER)
        liar_retell(&story->liar, &story->troupe.players[to->machine.index], message);
    return true;
}

/* ---- Beginning and end ---- */

static void add_figures(struct state_story *story)
{
    struct history_view view = {0};
    uint64_t written = 0;
    for (size_t i = 0; i < story->book.writes.count; i++)
        written += !cid_is_none(&story->book.writes.items[i].cid);
    troupe_view(&story->troupe, player_in(story, ROLE_NEWCOMER), &view);
    const struct sim_figure figures[] = {
        {"Story", "events_published", "events published", SIM_COUNT, (double)written},
        {"Story", "story_settling_ms", "further wait for the promised ending", SIM_MS, (double)story->settling_ms},
        {"State", "writes_deleted", "deletions of values", SIM_COUNT, (double)story->book.deletions},
        {"State", "writes_kept", "kept writes on the newcomer", SIM_COUNT, (double)view.state.values.kept},
        {"State", "false_values", "false answers by the insider", SIM_COUNT, (double)story->liar.lies},
        {"State", "forged_values", "forged parcels in those", SIM_COUNT, (double)story->liar.forgeries},
    };
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        STAGE_APPEND(&story->stage, &story->stage.outcome->figures, figures[i]);
}

static enum alder_status play(struct state_story *story, struct alder_error *err)
{
    static const struct core_port application = {.result = on_result};
    TRY(stage_open(&story->stage, (struct cluster_options){.application = &application, .tap = on_sending}, err));
    if (!troupe_open(&story->troupe, &story->stage, story))
        return error_no_memory(err);
    tell(story);
    add_figures(story);
    return world_run(story->stage.world, 0, err);
}

enum alder_status state_story_run(const struct sim_plan *plan, sim_progress *progress, struct sim_outcome *out,
                                  struct alder_error *err)
{
    struct state_story story = {.stage = {.plan = plan, .outcome = out}, .progress = progress};
    story.book.troupe = story.liar.troupe = &story.troupe;
    enum alder_status status = play(&story, err);
    memory_store_free(story.backup); /* It shares the cluster's pool. */
    cluster_free(story.stage.cluster);
    register_free(&story.book);
    liar_free(&story.liar);
    return status;
}
