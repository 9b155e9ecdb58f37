#include "topic/replicate/mesh/recruit.h"

#include "topic/replicate/mesh/candidates.h"
#include "topic/replicate/state.h"

enum {
    TURNED_AWAY_MAX = 4, /* Then a node with no neighbour insists. */
    JOIN_TIMEOUT_MS = 15000,
    SLOW_ATTEMPT_MS = 1000, /* After this and some patience, an attempt no longer holds up the next. */
    SEARCH_MS = 1000,
    SEARCH_MAX_MS = 1800000,
    VISIT_MS = 30000,
    VISIT_MAX_MS = 1800000,
    VISIT_SEARCH_MS = 300000,
    STRANGER_MS = 30000,
    NEWS_MS = 5000, /* Word of a stranger can come before word of the merge. */
};

void recruit_open(struct replica *replica)
{
    replica->recruit = (struct recruit){
        .search_running = true,
        .search_pause_ms = SEARCH_MS,
        .visit_pause_ms = VISIT_MS,
        .visit_ms = replica->now.steady_ms + replica_jitter(replica, VISIT_MS),
    };
}

void recruit_hasten_search(struct replica *replica)
{
    struct recruit *recruit = &replica->recruit;
    recruit->search_pause_ms = SEARCH_MS;
    recruit->search_ms = min_u64(recruit->search_ms, replica->now.steady_ms + replica_jitter(replica, SEARCH_MS));
}

/* Two at once, and then one every STRANGER_MS. */
static bool meets_stranger(struct replica *replica, const struct node_id *id)
{
    uint64_t *spent_ms = &replica->recruit.strangers_ms, now_ms = replica->now.steady_ms;
    const struct candidate *known = candidates_find(replica, id);
    if ((known != NULL && (known->unmet || known->heard_ms + NEWS_MS < now_ms)) || *spent_ms > now_ms + STRANGER_MS)
        return false;
    *spent_ms = (*spent_ms > now_ms ? *spent_ms : now_ms) + STRANGER_MS;
    return true;
}

void replica_add_member(struct replica *replica, const struct contact *member, enum replica_member kind,
                        struct moment now)
{
    replica_enter(replica, now);
    if (!neighbours_is_new(replica, &member->id))
        return;
    if (kind == REPLICA_MEMBER_STRANGER)
        kind = meets_stranger(replica, &member->id) ? REPLICA_MEMBER_NAMED : REPLICA_MEMBER_FOUND;
    struct candidate *candidate = candidates_add(replica, member, CANDIDATE_FOUND);
    if (candidate == NULL || candidate->rank == CANDIDATE_SHUNNED ||
        (candidate->rank == CANDIDATE_FULL && kind != REPLICA_MEMBER_NAMED))
        return;
    candidate->contact = *member;
    candidate->unmet |= kind == REPLICA_MEMBER_NAMED;
    candidate->rank = kind == REPLICA_MEMBER_FOUND && !candidate->unmet ? CANDIDATE_FOUND : CANDIDATE_PREFERRED;
    if (kind != REPLICA_MEMBER_FOUND)
        candidate->ready_ms = 0;
}

void replica_search_done(struct replica *replica, struct moment now)
{
    replica_enter(replica, now);
    struct recruit *recruit = &replica->recruit;
    recruit->search_running = false;
    recruit->searched = true;
    recruit->searched_ms = now.steady_ms;
    recruit->search_ms = now.steady_ms + replica_jitter(replica, recruit->search_pause_ms);
}

struct census {
    size_t active;
    size_t asking; /* Attempts under way, */
    size_t prompt; /* and those of them that are not overdue. */
};

/* Clears away the gone, and ends attempts that take too long. */
static struct census take_census(struct replica *replica)
{
    struct census census = {0};
    uint64_t slow_ms = SLOW_ATTEMPT_MS + neighbours_patience_ms(replica);
    for (size_t i = replica->neighbours.all.count; i-- > 0;) {
        struct neighbour *neighbour = &replica->neighbours.all.items[i];
        bool asking = neighbour->phase == NEIGHBOUR_DIALLING || neighbour->phase == NEIGHBOUR_JOINING;
        if (asking && replica_due(replica, neighbour->since_ms + JOIN_TIMEOUT_MS)) {
            neighbours_abandon(replica, neighbour);
        } else if (asking) {
            census.asking++;
            census.prompt += !replica_due(replica, neighbour->since_ms + slow_ms);
        }
        census.active += neighbour->phase == NEIGHBOUR_ACTIVE;
        if (neighbour->phase == NEIGHBOUR_GONE)
            ARRAY_REMOVE(&replica->neighbours.all, i, 1);
    }
    return census;
}

/* A node that has been turned away, and has no quick prospect of any other neighbour, insists. */
static bool insist(struct replica *replica, const struct census *census)
{
    unsigned turned_away = replica->recruit.turned_away;
    if (census->active > 0 || turned_away == 0)
        return false;
    bool hopeful = census->prompt > 0 || candidates_pick(replica, PICK_ANY) != NULL;
    if (hopeful && turned_away < TURNED_AWAY_MAX && census->prompt == census->asking)
        return false;
    struct candidate *candidate = candidates_pick(replica, PICK_FULL);
    if (candidate == NULL)
        return false;
    replica->recruit.turned_away = 0;
    neighbours_ask(replica, candidate, JOIN_ALONE);
    return true;
}

/* Starts one attempt, if one is called for. */
static bool attempt(struct replica *replica, const struct census *census)
{
    if (insist(replica, census))
        return true;
    bool is_short = census->active + census->prompt < NEIGHBOURS_WANTED;
    if (census->asking >= 2 * NEIGHBOURS_WANTED || (!is_short && census->prompt > 1))
        return false;
    struct candidate *candidate = candidates_pick(replica, PICK_ISLAND);
    if (candidate == NULL && is_short)
        candidate = candidates_pick(replica, PICK_ANY);
    if (candidate != NULL)
        neighbours_ask(replica, candidate, census->active >= NEIGHBOURS_FULL ? JOIN_VISIT : JOIN_SHORT);
    return candidate != NULL;
}

static void search(struct replica *replica)
{
    struct recruit *recruit = &replica->recruit;
    if (recruit->search_running || !replica_due(replica, recruit->search_ms))
        return;
    recruit->search_running = true;
    recruit->search_pause_ms = min_u64(4 * recruit->search_pause_ms, SEARCH_MAX_MS);
    replica->node->port->search(replica->context);
}

void recruit_start_over(struct replica *replica)
{
    struct recruit *recruit = &replica->recruit;
    for (size_t i = 0; i < replica->neighbours.candidates.count; i++) {
        struct candidate *candidate = &replica->neighbours.candidates.items[i];
        if (candidate->rank > CANDIDATE_FULL)
            candidate->ready_ms = 0;
    }
    recruit->searched = recruit->settled = false;
    recruit->search_ms = 0;
    search(replica);
}

/* One that cannot be dialled has few others to turn to, so it may keep a link that serves nothing else. */
static bool is_spare(const struct replica *replica, const struct neighbour *neighbour)
{
    const struct contact *contact = &neighbour->member.contact;
    return neighbour->reason == JOIN_VISIT ||
           (contact->address.port != 0 && replica->node->port->is_costly(replica->context, &contact->id));
}

/* Makes room after visits have added neighbours, and gathers a node's topics on fewer links. A link off the tree lies
 * on a cycle, so it is no bridge. */
static void trim(struct replica *replica)
{
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (!neighbour->tree.eager && !neighbour->sync.due &&
            neighbour->since_ms + VISIT_MS / 2 < replica->now.steady_ms && is_spare(replica, neighbour)) {
            neighbours_dismiss(replica, neighbour, CANDIDATE_REFERRED, DECLINED_MS);
            return;
        }
    }
}

/* Compares digests with some other member. If they differ it stays a neighbour, and two islands have become one. */
static void visit(struct replica *replica, const struct census *census)
{
    struct recruit *recruit = &replica->recruit;
    if (!replica_due(replica, recruit->visit_ms))
        return;
    recruit->visit_pause_ms = min_u64(4 * recruit->visit_pause_ms, VISIT_MAX_MS);
    recruit->visit_ms = replica->now.steady_ms + replica_jitter(replica, recruit->visit_pause_ms);
    replica_wake(replica, recruit->visit_ms);
    if (census->active > NEIGHBOURS_WANTED)
        trim(replica);
    struct candidate *candidate = candidates_pick(replica, PICK_ANY);
    if (candidate != NULL)
        neighbours_ask(replica, candidate, JOIN_VISIT);
    /* Referrals never lead off an island; only the DHT does. */
    if (replica->now.steady_ms >= recruit->searched_ms + VISIT_SEARCH_MS)
        search(replica);
}

void recruit_note_activity(struct replica *replica)
{
    struct recruit *recruit = &replica->recruit;
    recruit->visit_pause_ms = VISIT_MS / 2;
    if (recruit->visit_ms > replica->now.steady_ms + 2 * VISIT_MS)
        recruit->visit_ms = replica->now.steady_ms + replica_jitter(replica, VISIT_MS);
}

void recruit_tick(struct replica *replica)
{
    struct recruit *recruit = &replica->recruit;
    struct census census = take_census(replica);
    while (attempt(replica, &census))
        census = take_census(replica);
    if (recruit->searched && census.prompt == 0 && !recruit->settled) {
        recruit->settled = true;
        replica->progressed = true;
    }
    if (census.active < NEIGHBOURS_WANTED && census.prompt == 0)
        search(replica);
    visit(replica, &census);
}
