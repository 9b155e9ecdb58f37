#include "topic/replicate/mesh/recruit.h"

enum {
    TURNED_AWAY_MAX = 4, /* Then a node with no neighbour insists. */
    JOIN_TIMEOUT_MS = 15000,
    SLOW_ATTEMPT_MS = 1000, /* After this and some patience, an attempt no longer holds up the next. */
    VISIT_MS = 30000,
    VISIT_MAX_MS = 1800000,
    VISIT_SEARCH_MS = 300000,
    STARVED_MS = 30000,
    STRANGER_MS = 30000,
    NEWS_MS = 5000, /* Word of a stranger can come before word of the merge. */
};

void recruit_init(struct recruit *recruit, struct neighbours *neighbours)
{
    *recruit =
        (struct recruit){.env = neighbours->env, .neighbours = neighbours, .candidates = &neighbours->candidates};
    recruit->active_ms = recruit->env->now.steady_ms;
    recruit->visit_pause_ms = VISIT_MS;
    recruit->visit_ms = recruit->env->now.steady_ms + env_jitter(recruit->env, VISIT_MS);
}

bool recruit_is_alone(const struct recruit *recruit)
{
    return recruit->settled && neighbours_next(recruit->neighbours, NULL) == NULL;
}

/* Two at once, and then one every STRANGER_MS. */
static bool meets_stranger(struct recruit *recruit, const struct node_id *id)
{
    uint64_t *spent_ms = &recruit->strangers_ms, now_ms = recruit->env->now.steady_ms;
    const struct candidate *known = candidates_find(recruit->candidates, id);
    if ((known != NULL && (known->unmet || known->heard_ms + NEWS_MS < now_ms)) || *spent_ms > now_ms + STRANGER_MS)
        return false;
    *spent_ms = max_u64(*spent_ms, now_ms) + STRANGER_MS;
    return true;
}

void recruit_add_member(struct recruit *recruit, const struct contact *member, enum replica_member kind)
{
    if (!neighbours_is_new(recruit->neighbours, &member->id))
        return;
    if (kind == REPLICA_MEMBER_STRANGER)
        kind = meets_stranger(recruit, &member->id) ? REPLICA_MEMBER_NAMED : REPLICA_MEMBER_FOUND;
    struct candidate *candidate = candidates_add(recruit->candidates, member, CANDIDATE_FOUND);
    if (candidate == NULL || candidate->rank == CANDIDATE_SHUNNED ||
        (candidate->rank == CANDIDATE_FULL && kind != REPLICA_MEMBER_NAMED))
        return;
    candidate->contact = *member;
    candidate->unmet |= kind == REPLICA_MEMBER_NAMED;
    candidate->rank = kind == REPLICA_MEMBER_FOUND && !candidate->unmet ? CANDIDATE_FOUND : CANDIDATE_PREFERRED;
    if (kind != REPLICA_MEMBER_FOUND)
        candidate->ready_ms = 0;
}

struct census {
    size_t active;
    size_t answering; /* Of those, the ones whose sync rounds do not keep stalling. */
    size_t asking;    /* Attempts under way, */
    size_t prompt;    /* and those of them that are not overdue. */
};

/* Clears away the gone, and ends attempts that take too long. */
static struct census take_census(struct recruit *recruit)
{
    struct census census = {0};
    uint64_t slow_ms = SLOW_ATTEMPT_MS + neighbours_patience_ms(recruit->neighbours);
    for (size_t i = recruit->neighbours->all.count; i-- > 0;) {
        struct neighbour *neighbour = &recruit->neighbours->all.items[i];
        bool asking = neighbour->phase <= NEIGHBOUR_JOINING;
        if (asking && env_due(recruit->env, neighbour->since_ms + JOIN_TIMEOUT_MS)) {
            neighbours_abandon(recruit->neighbours, neighbour);
        } else if (asking) {
            census.asking++;
            census.prompt += !env_due(recruit->env, neighbour->since_ms + slow_ms);
        }
        census.active += neighbour->phase == NEIGHBOUR_ACTIVE;
        census.answering += neighbour->phase == NEIGHBOUR_ACTIVE && neighbour->strikes < STRIKES_MAX;
        neighbours_sweep(recruit->neighbours, i);
    }
    return census;
}

/* A node that has been turned away, and has no quick prospect of any neighbour that answers, insists. */
static bool insist(struct recruit *recruit, const struct census *census)
{
    unsigned turned_away = recruit->neighbours->turned_away;
    if (census->answering > 0 || turned_away == 0)
        return false;
    bool hopeful = census->prompt > 0 || candidates_pick(recruit->candidates, PICK_ANY) != NULL;
    if (hopeful && turned_away < TURNED_AWAY_MAX && census->prompt == census->asking)
        return false;
    struct candidate *candidate = candidates_pick(recruit->candidates, PICK_FULL);
    if (candidate == NULL)
        return false;
    recruit->neighbours->turned_away = 0;
    meeting_ask(recruit->neighbours, candidate, JOIN_ALONE);
    return true;
}

/* A node cannot tell an idle topic from neighbours that forward nothing. A full member can, by their heads. */
static enum join_reason reason_to_ask(const struct recruit *recruit, const struct census *census)
{
    if (census->active >= NEIGHBOURS_FULL)
        return JOIN_VISIT;
    bool starves = census->active > 0 && recruit->env->now.steady_ms >= recruit->active_ms + STARVED_MS;
    return starves ? JOIN_STARVED : JOIN_SHORT;
}

/* Starts one attempt, if one is called for. */
static bool attempt(struct recruit *recruit, const struct census *census)
{
    if (insist(recruit, census))
        return true;
    bool is_short = census->active + census->prompt < NEIGHBOURS_WANTED;
    if (census->asking >= 2 * NEIGHBOURS_WANTED || (!is_short && census->prompt > 1))
        return false;
    struct candidate *candidate = candidates_pick(recruit->candidates, PICK_ISLAND);
    if (candidate == NULL && is_short)
        candidate = candidates_pick(recruit->candidates, PICK_ANY);
    if (candidate != NULL)
        meeting_ask(recruit->neighbours, candidate, reason_to_ask(recruit, census));
    return candidate != NULL;
}

void recruit_start_over(struct recruit *recruit)
{
    for (size_t i = 0; i < recruit->candidates->all.count; i++) {
        struct candidate *candidate = &recruit->candidates->all.items[i];
        if (candidate->rank > CANDIDATE_FULL)
            candidate->ready_ms = 0;
    }
    recruit->settled = recruit->candidates->search.searched = false;
    recruit->candidates->search.due_ms = 0;
    candidates_search(recruit->candidates);
}

/* Makes room after visits have added neighbours, and gathers a node's topics on fewer links. A neighbour that cannot
 * be dialled has few others to turn to, so it may keep a link that serves nothing else. */
bool recruit_shed(struct recruit *recruit, struct neighbour *neighbour)
{
    struct env *env = recruit->env;
    const struct contact *contact = &neighbour->member.contact;
    bool sheds = neighbours_count(recruit->neighbours) > NEIGHBOURS_WANTED &&
                 neighbour->since_ms + VISIT_MS / 2 < env->now.steady_ms &&
                 (neighbour->reason == JOIN_VISIT ||
                  (contact->address.port != 0 && env->port->is_costly(env->context, &contact->id)));
    if (sheds)
        neighbours_dismiss(recruit->neighbours, neighbour, CANDIDATE_REFERRED, DECLINED_MS);
    return sheds;
}

void recruit_visit(struct recruit *recruit)
{
    struct candidate *candidate = candidates_pick(recruit->candidates, PICK_ANY);
    if (candidate != NULL)
        meeting_ask(recruit->neighbours, candidate, JOIN_VISIT);
    /* Referrals never lead off an island; only the DHT does. */
    if (recruit->env->now.steady_ms >= recruit->candidates->search.searched_ms + VISIT_SEARCH_MS)
        candidates_search(recruit->candidates);
}

void recruit_note_activity(struct recruit *recruit)
{
    recruit->active_ms = recruit->env->now.steady_ms;
    recruit->visit_pause_ms = VISIT_MS / 2;
    if (recruit->visit_ms > recruit->env->now.steady_ms + 2 * VISIT_MS)
        recruit->visit_ms = recruit->env->now.steady_ms + env_jitter(recruit->env, VISIT_MS);
}

bool recruit_tick(struct recruit *recruit)
{
    struct census census = take_census(recruit);
    while (attempt(recruit, &census))
        census = take_census(recruit);
    if (recruit->candidates->search.searched && census.prompt == 0 && !recruit->settled) {
        recruit->settled = true;
        recruit->env->progressed = true;
    }
    if (census.active < NEIGHBOURS_WANTED && census.prompt == 0)
        candidates_search(recruit->candidates);
    if (!env_due(recruit->env, recruit->visit_ms))
        return false;
    recruit->visit_pause_ms = min_u64(4 * recruit->visit_pause_ms, VISIT_MAX_MS);
    recruit->visit_ms = recruit->env->now.steady_ms + env_jitter(recruit->env, recruit->visit_pause_ms);
    env_wake(recruit->env, recruit->visit_ms);
    return true;
}
