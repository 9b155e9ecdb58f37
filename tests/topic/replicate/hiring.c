#include "tests/topic/replicate/hiring.h"

#include <stdio.h>

#include "topic/history/tables/tallies.h"

struct work_done work_done;

struct lane {
    uint64_t clock;
    const struct sim_worker *holder;
};

static struct map jobs, lanes; /* To whether it is finished; and to a struct lane. */

static void on_start(struct sim_worker *worker, const struct chore *chore)
{
    work_done.repeats += map_get(&jobs, &chore->id) != NULL;
    work_done.starts_on[worker->node->machine.index]++;
    assert_non_null(map_put(&jobs, &chore->id));
    if (chore->lane == 0)
        return;
    struct lane *lane = map_put(&lanes, &chore->lane);
    work_done.disorder += lane->holder != NULL || chore->clock < lane->clock;
    *lane = (struct lane){chore->clock, worker};
}

static void on_finish(struct sim_worker *worker, const struct chore *chore)
{
    (void)worker;
    bool *is_finished = map_get(&jobs, &chore->id);
    work_done.finished += !*is_finished;
    *is_finished = true;
    if (chore->lane != 0)
        ((struct lane *)map_get(&lanes, &chore->lane))->holder = NULL;
}

int hiring_end(void **state)
{
    map_free(&jobs);
    map_free(&lanes);
    club_end(state);
    work_done = (struct work_done){0};
    return 0;
}

struct sim_worker *hire(struct guest *guest, uint64_t handling_ms)
{
    if (jobs.key_size == 0) {
        map_init(&jobs, sizeof(struct cid), sizeof(bool), NULL);
        map_init(&lanes, sizeof(uint64_t), sizeof(struct lane), NULL);
    }
    struct sim_worker *worker = &guest->workers[guest->workers[0].runs];
    *worker = (struct sim_worker){guest->node, *club_topic(), HIRED_GROUP,          handling_ms,
                                  on_start,    on_finish,     .life = worker->life, .unsaved = worker->unsaved};
    sim_worker_start(worker);
    assert_true(worker->runs);
    return worker;
}

void gather_guests(size_t count, uint64_t seed)
{
    club_begin((struct cluster_options){.seed = seed, .jitter_ms = 3});
    club_host(NULL);
    for (size_t i = 1; i < count; i++)
        club_add(club_guest(i - 1), ORDINARY);
    club_run(3000);
}

void order(struct guest *guest, size_t count, size_t subjects)
{
    for (size_t i = 0; i < count; i++) {
        char subject[24] = "";
        if (subjects > 0)
            snprintf(subject, sizeof subject, "s%zu", i % subjects);
        struct draft draft = {.payload = slice_from_text("order"), .subject = slice_from_text(subject)};
        guest_publish(guest, (struct replica_publish){.draft = &draft}, "");
        if (subjects > 0 && i % subjects == subjects - 1)
            club_run(1);
    }
}

uint64_t guest_tallies(const struct guest *guest)
{
    struct history_view view = {cluster_store(guest->node), guest_state(guest)};
    struct sum_tree tree = tallies_tree(&view);
    struct seal_sum sum;
    assert_int_equal(sum_tree_get(&tree, BRANCH_ROOT, &sum, NULL), ALDER_OK);
    return sum.count;
}
