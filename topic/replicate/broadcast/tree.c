#include "topic/replicate/broadcast/tree.h"

#include "event/bundle.h"

enum {
    ANNOUNCE_MS = 2000, /* On some lazy link, at most this often: they take turns. */
    SKIP_ANNOUNCE_MS = 100,
    IDLE_ANNOUNCE_MS = 300000, /* Or for as long as the topic had been quiet at the last one. */
    IDLE_ANNOUNCE_MAX_MS = 1800000,
    BUSY_BYTES = 256 << 10,
    CHANGES_PER_PUSH = 1024,
};

static struct tree_link *link_of(const struct tree *tree, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, tree->annex);
}

/* ---- Shape ---- */

bool tree_is_eager(const struct tree *tree, const struct neighbour *neighbour)
{
    return link_of(tree, neighbour)->eager;
}

static void graft(struct tree *tree, struct neighbour *neighbour)
{
    struct tree_link *link = link_of(tree, neighbour);
    /* The neighbour probably has what was not pushed to it, and would answer a second copy by pruning again. */
    if (!link->eager) {
        link->skipped |= link->position < tree->changes->position;
        link->position = tree->changes->position;
    }
    link->eager = true;
    survey_link(&tree->survey, neighbour)->doomed = false;
    tree->env->node->counters.grafts++;
    neighbour_send(neighbour, &(struct message){.type = MESSAGE_GRAFT});
}

void tree_repair(struct tree *tree, struct neighbour *neighbour)
{
    survey_note_break(&tree->survey);
    graft(tree, neighbour);
}

/* Pushes that were under way when the link was pruned need no answer. */
static bool was_just_pruned(const struct tree *tree, const struct neighbour *neighbour)
{
    return !link_of(tree, neighbour)->eager &&
           tree->env->now.steady_ms < link_of(tree, neighbour)->pruned_ms + neighbours_patience_ms(tree->neighbours);
}

void tree_prune(struct tree *tree, struct neighbour *neighbour)
{
    if (was_just_pruned(tree, neighbour))
        return;
    link_of(tree, neighbour)->eager = false;
    link_of(tree, neighbour)->pruned_ms = tree->env->now.steady_ms;
    tree->env->node->counters.prunes++;
    neighbour_send(neighbour, &(struct message){.type = MESSAGE_PRUNE});
}

void tree_on_graft(struct tree *tree, struct neighbour *from)
{
    struct tree_link *link = link_of(tree, from);
    survey_link(&tree->survey, from)->doomed = false;
    if (link->eager)
        return;
    /* Push only new seals. The neighbour fetches older ones after our next HAVE names them. */
    link->eager = true;
    link->unannounced |= link->position < tree->changes->position;
    link->position = tree->changes->position;
}

void tree_on_survey(struct tree *tree, struct neighbour *from, const struct message *message)
{
    if (survey_on_message(&tree->survey, from, message))
        tree_on_graft(tree, from);
}

void tree_on_prune(struct tree *tree, struct neighbour *from)
{
    link_of(tree, from)->eager = tree->env->node->flood;
    link_of(tree, from)->pruned_ms = tree->env->now.steady_ms;
}

/* Whether this publisher's seals are the ones that shape the tree just now. */
static bool guides(struct tree *tree, const struct peer_id *publisher)
{
    uint64_t period_ms = 2 * neighbours_patience_ms(tree->neighbours);
    uint64_t age_ms = tree->env->now.steady_ms - tree->period_ms;
    if (age_ms >= period_ms || tree->period_ms == 0) {
        tree->guides[1] = age_ms >= 2 * period_ms || tree->period_ms == 0 ? UINT64_MAX : tree->guides[0];
        tree->guides[0] = UINT64_MAX;
        tree->period_ms = tree->env->now.steady_ms;
    }
    uint64_t rank = bytes_get_uint(publisher->bytes, sizeof rank);
    tree->guides[0] = min_u64(tree->guides[0], rank);
    return rank <= min_u64(tree->guides[0], tree->guides[1]);
}

void tree_note_publisher(struct tree *tree, const struct peer_id *publisher)
{
    guides(tree, publisher);
    survey_consider(&tree->survey);
}

/* Whether a second copy from this neighbour closes a cycle of eager links. */
static bool closes_cycle(const struct tree *tree, const struct neighbour *from, uint64_t arrival)
{
    struct arrival_run first = changes_run_at(tree->changes, arrival);
    if (first.way == ARRIVED_HERE)
        return true;
    const struct neighbour *source = neighbours_by_serial(tree->neighbours, first.source);
    return first.way == ARRIVED_PUSHED && source != NULL && source != from && link_of(tree, source)->eager &&
           !survey_link(&tree->survey, source)->doomed;
}

void tree_note_push(struct tree *tree, struct neighbour *from, const struct admission *admission)
{
    struct bundle bundle;
    if (tree->env->node->flood || bundle_decode(&bundle, admission->parcel.bundle, NULL) != ALDER_OK)
        return;
    if (admission->verdict == ADMIT_KNOWN) {
        if (guides(tree, &bundle.seal.publisher) && !survey_is_recent(&tree->survey) &&
            closes_cycle(tree, from, admission->arrival))
            tree_prune(tree, from);
        return;
    }
    guides(tree, &bundle.seal.publisher);
    /* A node that is pushed to on a lazy link misses nothing, so it would never graft one to send its own seals. */
    if (!link_of(tree, from)->eager && !was_just_pruned(tree, from) && !survey_is_recent(&tree->survey))
        graft(tree, from);
    tree->source = from->serial;
    survey_link(&tree->survey, from)->suspect = false;
    if (tree->env->now.steady_ms > tree->busy_ms + neighbours_patience_ms(tree->neighbours))
        tree->pushed_bytes = 0;
    if (tree->pushed_bytes == 0 || tree->pushed_bytes >= BUSY_BYTES)
        tree->busy_ms = tree->env->now.steady_ms;
    tree->pushed_bytes = (size_t)min_u64(tree->pushed_bytes + admission->parcel.bundle.len, BUSY_BYTES);
}

uint64_t tree_busy_ms(const struct tree *tree)
{
    return tree->pushed_bytes >= BUSY_BYTES ? tree->busy_ms : 0;
}

void tree_meet(struct tree *tree, struct neighbour *neighbour)
{
    /* New links start eager, so that the next seal finds the shortest paths. A visit is only grafted at need. */
    *link_of(tree, neighbour) = (struct tree_link){
        .eager = neighbour->reason != JOIN_VISIT || tree->env->node->flood,
        .position = neighbour->met_position,
        .told_ms = tree->env->now.steady_ms - min_u64(tree->env->now.steady_ms, ANNOUNCE_MAX_MS),
    };
}

void tree_part(struct tree *tree, const struct neighbour *neighbour)
{
    if (!link_of(tree, neighbour)->eager)
        return;
    struct neighbour *spare = NULL;
    bool attached = false;
    FOR_EACH_NEIGHBOUR (other, tree->neighbours) {
        attached |= link_of(tree, other)->eager;
        if (!link_of(tree, other)->eager && (spare == NULL || other->strikes < spare->strikes))
            spare = other;
    }
    if (spare != NULL && (!attached || tree->source == neighbour->serial))
        graft(tree, spare);
}

/* ---- Announcements ---- */

static void announce(struct tree *tree, struct neighbour *neighbour, size_t lazy_links)
{
    struct tree_link *link = link_of(tree, neighbour);
    uint64_t quiet_ms = link->told_ms - min_u64(link->told_ms, max_u64(tree->changes->changed_ms, neighbour->since_ms));
    uint64_t pause_ms = min_u64(max_u64(quiet_ms, IDLE_ANNOUNCE_MS), IDLE_ANNOUNCE_MAX_MS);
    /* Seals that took different ways can have a cycle pruned twice, and only an announcement shows that cut. */
    if (link->told_ms < link->pruned_ms + neighbours_patience_ms(tree->neighbours))
        lazy_links = 1;
    if (link->skipped && link->eager)
        pause_ms = SKIP_ANNOUNCE_MS;
    else if (link->unannounced || link->value_news != tree->changes->value_news ||
             (!link->eager && (link->skipped || link->position < tree->changes->position)))
        pause_ms = min_u64(ANNOUNCE_MS * max_u64(lazy_links, 1), ANNOUNCE_MAX_MS);
    /* Each link has a pace of its own, so that they do not all speak at once. */
    pause_ms += pause_ms * (neighbour->member.contact.id.bytes[0] ^ tree->env->node->self.bytes[0]) / 1024;
    if (!env_due(tree->env, link->told_ms + pause_ms))
        return;
    struct message have = {.type = MESSAGE_HAVE, .summary = tree->changes->summary};
    have.skipped = link->skipped && link->eager;
    neighbour_send(neighbour, &have);
    link->told_ms = tree->env->now.steady_ms;
    link->skipped = link->unannounced = false;
    link->value_news = tree->changes->value_news;
    if (!link->eager)
        link->position = tree->changes->position;
    env_wake(tree->env, link->told_ms + IDLE_ANNOUNCE_MS);
}

/* ---- Pushing ---- */

void tree_set_fetching(struct tree *tree, const struct neighbour *neighbour, bool fetching)
{
    link_of(tree, neighbour)->fetching = fetching;
}

uint64_t tree_slowest_position(const struct tree *tree)
{
    uint64_t slowest = tree->changes->position;
    FOR_EACH_NEIGHBOUR (neighbour, tree->neighbours) {
        if (link_of(tree, neighbour)->eager)
            slowest = min_u64(slowest, link_of(tree, neighbour)->position);
    }
    return slowest;
}

/* Moves the neighbour past one change, or past a run that is not for pushing. False if the store fails. */
static bool push_next(struct tree *tree, const struct history_view *view, struct neighbour *neighbour,
                      struct message_list *parcels)
{
    struct tree_link *link = link_of(tree, neighbour);
    struct arrival_run run = changes_run_at(tree->changes, link->position + 1);
    bool forgotten = link->position < tree->changes->runs_after;
    if (run.source == neighbour->serial || run.way == ARRIVED_FETCHED || forgotten) {
        link->skipped |= run.source != neighbour->serial;
        link->position = min_u64(run.last, tree->changes->position);
        return true;
    }
    struct alder_error err;
    struct history_change change;
    enum alder_status status = history_next_change(view, link->position, &change, &err);
    if (status != ALDER_END && !env_check(tree->env, status, &err))
        return false;
    if (status == ALDER_END || change.position > tree->changes->position) {
        link->position = tree->changes->position;
        return true;
    }
    link->position = min_u64(change.position, run.last);
    if (change.position > run.last || change.kind != CHANGE_STANDS)
        return true;
    if (run.way == ARRIVED_HERE && !change.own) {
        link->skipped = true;
        return true;
    }
    return mend_add_parcel(tree->mend, view, change.seal.arrival, &neighbour->summary.floor, parcels);
}

static void push(struct tree *tree, struct neighbour *neighbour)
{
    struct tree_link *link = link_of(tree, neighbour);
    if (!link->eager || link->position >= tree->changes->position)
        return;
    if (link->fetching) {
        link->position = tree->changes->position;
        link->skipped = true;
        return;
    }
    const struct history_view *view = env_view(tree->env);
    if (view == NULL || !neighbour_has_room(neighbour, REPLICA_BULK))
        return;
    SCOPED_LIST struct message_list parcels = {0};
    bool healthy = true;
    for (size_t i = 0; healthy && i < CHANGES_PER_PUSH; i++) {
        if (link->position >= tree->changes->position || parcels.items.len >= MESSAGE_BATCH_BYTES)
            break;
        healthy = push_next(tree, view, neighbour, &parcels);
    }
    link->skipped |= !healthy;
    neighbour_send_any(neighbour, MESSAGE_SEALS, &parcels);
    if (healthy && link->position < tree->changes->position)
        env_wake(tree->env, 0);
}

void tree_tick(struct tree *tree)
{
    size_t lazy_links = 0;
    FOR_EACH_NEIGHBOUR (neighbour, tree->neighbours)
        lazy_links += !link_of(tree, neighbour)->eager;
    FOR_EACH_NEIGHBOUR (neighbour, tree->neighbours) {
        push(tree, neighbour);
        if (!link_of(tree, neighbour)->fetching)
            announce(tree, neighbour, lazy_links);
    }
    survey_tick(&tree->survey);
    uint64_t overlap_end_ms = tree->survey.started_ms + OVERLAP_PATIENCES * neighbours_patience_ms(tree->neighbours);
    FOR_EACH_NEIGHBOUR (neighbour, tree->neighbours) {
        if (survey_link(&tree->survey, neighbour)->doomed && env_due(tree->env, overlap_end_ms))
            survey_link(&tree->survey, neighbour)->doomed = link_of(tree, neighbour)->eager = false;
    }
}
