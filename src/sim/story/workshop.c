#include "sim/story/workshop.h"

enum { HANDLING_MAX_MS = 1500, SPREAD_US = 1500000 /* For the news of a finish to reach the others. */ };

/* The latest start of an event. */
struct job {
    enum role role;
    uint64_t clock, started_us;
    bool is_finished; /* Then, or before. */
};

static bool is_excused(const struct workshop *workshop, const struct job *job, const struct chore *chore)
{
    uint64_t known_us = job->started_us + 1000 * workshop->workers[job->role].handling_ms + SPREAD_US;
    uint64_t upset_us = workshop->upset_us[job->role];
    bool is_split = workshop->split_us != 0 && workshop->healed_us == 0;
    /* A carried copy can outlast the tally of its original. */
    bool was_carried = chore->clock != job->clock && workshop->diary->stage->plan->retain_bytes != 0;
    return (is_split && known_us > workshop->split_us) || was_carried ||
           (upset_us < known_us && job->started_us < upset_us + SPREAD_US);
}

static void on_start(struct sim_worker *worker, const struct chore *chore)
{
    struct workshop *workshop = worker->context;
    struct stage *stage = workshop->diary->stage;
    const struct player *players = workshop->diary->troupe->players;
    enum role role = (enum role)(worker - workshop->workers);
    struct job *job = map_put(&workshop->jobs, &chore->id);
    if (!stage_has(stage, job))
        return;
    stage_judge(stage, SIM_WORKED, job->started_us == 0 || is_excused(workshop, job, chore),
                "at %llu ms %s repeats an event that %s began at %llu ms",
                (unsigned long long)(stage->world->now_us / 1000), player_name(&players[role]),
                player_name(&players[job->role]), (unsigned long long)(job->started_us / 1000));
    *job = (struct job){role, chore->clock, stage->world->now_us, job->is_finished};
}

static void on_finish(struct sim_worker *worker, const struct chore *chore)
{
    struct workshop *workshop = worker->context;
    struct job *job = map_get(&workshop->jobs, &chore->id);
    if (job != NULL)
        job->is_finished = true;
}

void workshop_init(struct workshop *workshop, struct diary *diary)
{
    *workshop = (struct workshop){.diary = diary};
    map_init(&workshop->jobs, sizeof(struct cid), sizeof(struct job), NULL);
}

void workshop_free(struct workshop *workshop)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        sim_worker_free(&workshop->workers[role]);
    map_free(&workshop->jobs);
}

void workshop_hire(struct workshop *workshop, enum role role)
{
    struct troupe *troupe = workshop->diary->troupe;
    struct sim_worker *worker = &workshop->workers[role];
    if (troupe_only_requests(troupe, role) && !troupe->stage->plan->is_private)
        return;
    if (worker->node == NULL)
        *worker = (struct sim_worker){troupe->players[role].node,
                                      troupe->topic,
                                      "billing",
                                      random_below(troupe->stage->random, HANDLING_MAX_MS),
                                      on_start,
                                      on_finish,
                                      .context = workshop};
    sim_worker_start(worker);
}

void workshop_note_upset(struct workshop *workshop, enum role role)
{
    workshop->upset_us[role] = workshop->diary->stage->world->now_us;
}

bool workshop_is_whole(const struct workshop *workshop)
{
    uint32_t count = 0, least = UINT32_MAX;
    FOR_EACH_PLAYER (player, workshop->diary->troupe) {
        const struct sim_worker *worker = &workshop->workers[player->role];
        if (worker->runs && troupe_has_member(workshop->diary->troupe, player)) {
            count++;
            least = worker->news.workers < least ? worker->news.workers : least;
        }
    }
    return least >= count;
}

void workshop_check(struct workshop *workshop)
{
    struct diary *diary = workshop->diary;
    if (workshop->workers[ROLE_ANN].node == NULL)
        return;
    unsigned members = diary_survey(diary);
    for (size_t i = 0; i < diary->sayings.count; i++) {
        const struct saying *saying = diary->sayings.items[i];
        const struct job *job = map_get(&workshop->jobs, &saying->cid);
        if ((saying->replayed & saying->given & members) != 0)
            stage_judge(diary->stage, SIM_WORKED, job != NULL && job->is_finished, "no worker has finished event %zu",
                        i);
    }
}
