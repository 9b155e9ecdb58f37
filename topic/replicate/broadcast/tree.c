#include "topic/replicate/broadcast/tree.h"

#include "event/bundle.h"
#include "topic/replicate/state.h"

enum {
    ANNOUNCE_MS = 2000, /* On some lazy link, at most this often: they take turns. */
    ANNOUNCE_MAX_MS = 12000,
    SKIP_ANNOUNCE_MS = 100,
    IDLE_ANNOUNCE_MS = 300000, /* Or for as long as the topic had been quiet at the last one. */
    IDLE_ANNOUNCE_MAX_MS = 1800000,
    BUSY_BYTES = 256 << 10,
    BUSY_DOUBT_MS = 10000,
    RESTLESS_DOUBT_MS = 60000,
    CHANGES_PER_PUSH = 1024,
};

/* ---- Shape ---- */

void tree_graft(struct replica *replica, struct neighbour *neighbour)
{
    /* It probably has what was not pushed to it, and would answer a second copy by pruning the link again. */
    if (!neighbour->tree.eager) {
        neighbour->tree.skipped |= neighbour->tree.position < replica->feed.position;
        neighbour->tree.position = replica->feed.position;
    }
    neighbour->tree.eager = true;
    neighbour->survey.doomed = false;
    replica->node->counters.grafts++;
    replica_send(replica, &neighbour->member.contact.id, &(struct message){.type = MESSAGE_GRAFT});
}

/* Pushes that were under way when it was pruned need no answer. */
static bool was_just_pruned(const struct replica *replica, const struct neighbour *neighbour)
{
    return !neighbour->tree.eager &&
           replica->now.steady_ms < neighbour->tree.pruned_ms + neighbours_patience_ms(replica);
}

void tree_prune(struct replica *replica, struct neighbour *neighbour)
{
    if (was_just_pruned(replica, neighbour))
        return;
    neighbour->tree.eager = false;
    neighbour->tree.pruned_ms = replica->now.steady_ms;
    replica->node->counters.prunes++;
    replica_send(replica, &neighbour->member.contact.id, &(struct message){.type = MESSAGE_PRUNE});
}

void tree_on_graft(struct replica *replica, struct neighbour *from, const struct message *message)
{
    (void)message;
    from->survey.doomed = false;
    if (from->tree.eager)
        return;
    /* It fetches what it has missed, once it has heard of that. */
    from->tree.eager = true;
    from->tree.unannounced |= from->tree.position < replica->feed.position;
    from->tree.position = replica->feed.position;
}

void tree_on_prune(struct replica *replica, struct neighbour *from, const struct message *message)
{
    (void)message;
    from->tree.eager = replica->node->flood;
    from->tree.pruned_ms = replica->now.steady_ms;
}

/* Whether this publisher's seals are the ones that shape the tree just now. */
static bool guides(struct replica *replica, const struct peer_id *publisher)
{
    struct tree *tree = &replica->tree;
    uint64_t period_ms = 2 * neighbours_patience_ms(replica);
    uint64_t age_ms = replica->now.steady_ms - tree->period_ms;
    if (age_ms >= period_ms || tree->period_ms == 0) {
        tree->guides[1] = age_ms >= 2 * period_ms || tree->period_ms == 0 ? UINT64_MAX : tree->guides[0];
        tree->guides[0] = UINT64_MAX;
        tree->period_ms = replica->now.steady_ms;
    }
    uint64_t rank = bytes_get_uint(publisher->bytes, sizeof rank);
    tree->guides[0] = min_u64(tree->guides[0], rank);
    return rank <= min_u64(tree->guides[0], tree->guides[1]);
}

void tree_note_publisher(struct replica *replica, const struct peer_id *publisher)
{
    guides(replica, publisher);
    survey_consider(replica);
}

/* Whether a second copy from this neighbour closes a cycle of eager links. */
static bool closes_cycle(const struct replica *replica, const struct neighbour *from, uint64_t arrival)
{
    struct arrival_run first = feed_run_at(replica, arrival);
    if (first.way == ARRIVED_HERE)
        return true;
    const struct neighbour *source = neighbours_by_serial(replica, first.source);
    return first.way == ARRIVED_PUSHED && source != NULL && source != from && source->tree.eager &&
           !source->survey.doomed;
}

void tree_note_push(struct replica *replica, struct neighbour *from, const struct admission *admission)
{
    struct tree *tree = &replica->tree;
    struct bundle bundle;
    if (replica->node->flood || bundle_decode(&bundle, admission->parcel.bundle, NULL) != ALDER_OK)
        return;
    if (admission->verdict == ADMIT_KNOWN) {
        if (guides(replica, &bundle.seal.publisher) && !survey_is_recent(replica) &&
            closes_cycle(replica, from, admission->arrival))
            tree_prune(replica, from);
        return;
    }
    guides(replica, &bundle.seal.publisher);
    /* A node that is fed over a lazy link misses nothing, so it would never graft one to send its own seals on. */
    if (!from->tree.eager && !was_just_pruned(replica, from) && !survey_is_recent(replica))
        tree_graft(replica, from);
    tree->source = from->serial;
    from->survey.suspect = false;
    if (replica->now.steady_ms > tree->busy_ms + neighbours_patience_ms(replica))
        tree->pushed_bytes = 0;
    if (tree->pushed_bytes == 0 || tree->pushed_bytes >= BUSY_BYTES)
        tree->busy_ms = replica->now.steady_ms;
    tree->pushed_bytes = (size_t)min_u64(tree->pushed_bytes + admission->parcel.bundle.len, BUSY_BYTES);
}

void tree_meet(struct replica *replica, struct neighbour *neighbour, const struct summary *summary)
{
    /* New links start eager, so that the next seal finds the shortest paths. A visit is only grafted if it is needed.
     */
    neighbour->tree.eager = neighbour->reason != JOIN_VISIT || replica->node->flood;
    neighbour->tree.summary = *summary;
    neighbour->tree.summary_ms = replica->now.steady_ms;
    neighbour->tree.told_ms = replica->now.steady_ms - min_u64(replica->now.steady_ms, ANNOUNCE_MAX_MS);
}

void tree_part(struct replica *replica, const struct neighbour *neighbour)
{
    if (!neighbour->tree.eager || replica->closing)
        return;
    struct neighbour *spare = NULL;
    bool attached = false;
    FOR_EACH_NEIGHBOUR (other, replica) {
        attached |= other->tree.eager;
        if (!other->tree.eager && (spare == NULL || other->sync.strikes < spare->sync.strikes))
            spare = other;
    }
    if (spare != NULL && (!attached || replica->tree.source == neighbour->serial))
        tree_graft(replica, spare);
}

/* ---- Announcements ---- */

static void start_doubting(struct replica *replica, struct tree_link *link)
{
    if (replica_agrees(replica, link->summary.digest)) {
        link->doubt = DOUBT_NONE;
    } else if (!replica_holds(replica, &link->summary.latest)) {
        link->doubt = DOUBT_SEAL;
        link->awaited = link->summary.latest;
        link->doubt_ms = link->summary_ms;
    } else if (link->doubt != DOUBT_DIGEST) {
        link->doubt = DOUBT_DIGEST;
        link->doubt_ms = replica->now.steady_ms;
    }
}

void tree_on_have(struct replica *replica, struct neighbour *from, const struct message *message)
{
    struct tree_link *link = &from->tree;
    link->summary = message->summary;
    link->summary_ms = replica->now.steady_ms;
    if (link->doubt != DOUBT_SEAL)
        start_doubting(replica, link);
    if (message->skipped && !replica_holds(replica, &link->summary.latest))
        sync_request(replica, from, SYNC_COMPARE);
}

static uint64_t seal_doubt_end_ms(const struct replica *replica, const struct tree_link *link)
{
    uint64_t since_ms = link->doubt_ms;
    if (replica->tree.pushed_bytes >= BUSY_BYTES)
        since_ms = min_u64(greatest(since_ms, replica->tree.busy_ms), since_ms + BUSY_DOUBT_MS);
    return since_ms + neighbours_patience_ms(replica);
}

static void settle_doubt(struct replica *replica, struct neighbour *neighbour)
{
    struct tree_link *link = &neighbour->tree;
    if (link->doubt != DOUBT_NONE && replica_agrees(replica, link->summary.digest))
        link->doubt = DOUBT_NONE;
    while (link->doubt == DOUBT_SEAL && replica_due(replica, seal_doubt_end_ms(replica, link))) {
        if (replica_holds(replica, &link->awaited)) {
            start_doubting(replica, link);
        } else {
            link->doubt = DOUBT_NONE;
            sync_mend(replica, neighbour, &link->awaited);
        }
    }
    if (link->doubt != DOUBT_DIGEST)
        return;
    uint64_t patience_ms = neighbours_patience_ms(replica);
    uint64_t rest_ms = greatest(link->summary_ms, replica->feed.changed_ms) + 3 * ANNOUNCE_MAX_MS / 2 + patience_ms;
    if (replica_due(replica, min_u64(rest_ms, link->doubt_ms + RESTLESS_DOUBT_MS + patience_ms))) {
        link->doubt = DOUBT_NONE;
        sync_request(replica, neighbour, SYNC_COMPARE);
    }
}

void tree_review(struct replica *replica, struct neighbour *neighbour)
{
    if (neighbour->tree.doubt == DOUBT_NONE)
        start_doubting(replica, &neighbour->tree);
}

static void announce(struct replica *replica, struct neighbour *neighbour, size_t lazy_links)
{
    struct tree_link *link = &neighbour->tree;
    uint64_t quiet_ms = link->told_ms - min_u64(link->told_ms, greatest(replica->feed.changed_ms, neighbour->since_ms));
    uint64_t pause_ms = min_u64(greatest(quiet_ms, IDLE_ANNOUNCE_MS), IDLE_ANNOUNCE_MAX_MS);
    if (link->skipped && link->eager)
        pause_ms = SKIP_ANNOUNCE_MS;
    else if (link->unannounced || (!link->eager && (link->skipped || link->position < replica->feed.position)))
        pause_ms = min_u64(ANNOUNCE_MS * greatest(lazy_links, 1), ANNOUNCE_MAX_MS);
    /* Each link has a pace of its own, so that they do not all speak at once. */
    pause_ms += pause_ms * (neighbour->member.contact.id.bytes[0] ^ replica->node->self.bytes[0]) / 1024;
    if (!replica_due(replica, link->told_ms + pause_ms))
        return;
    struct message have = {.type = MESSAGE_HAVE, .summary = replica->feed.summary};
    have.skipped = link->skipped && link->eager;
    replica_send(replica, &neighbour->member.contact.id, &have);
    link->told_ms = replica->now.steady_ms;
    link->skipped = link->unannounced = false;
    if (!link->eager)
        link->position = replica->feed.position;
    replica_wake(replica, link->told_ms + IDLE_ANNOUNCE_MS);
}

/* ---- Pushing ---- */

/* Moves the neighbour past one change, or past a run that is not for pushing. False if the store fails. */
static bool push_next(struct replica *replica, const struct history_view *view, struct neighbour *neighbour,
                      struct message_list *parcels)
{
    struct tree_link *link = &neighbour->tree;
    struct arrival_run run = feed_run_at(replica, link->position + 1);
    bool forgotten = link->position < replica->feed.runs_after;
    if (run.source == neighbour->serial || run.way == ARRIVED_FETCHED || forgotten) {
        link->skipped |= run.source != neighbour->serial;
        link->position = min_u64(run.last, replica->feed.position);
        return true;
    }
    struct alder_error err;
    struct history_change change;
    enum alder_status status = history_next_change(view, link->position, &change, &err);
    if (status == ALDER_END || (status == ALDER_OK && change.position > replica->feed.position)) {
        link->position = replica->feed.position;
        return true;
    }
    if (!replica_check(replica, status, &err))
        return false;
    if (change.position > run.last) {
        link->position = run.last;
        return true;
    }
    link->position = change.position;
    if (change.kind != CHANGE_STANDS)
        return true;
    if (run.way == ARRIVED_HERE && !change.own) {
        link->skipped = true;
        return true;
    }
    return serve_add_parcel(replica, view, change.seal.arrival, &link->summary.floor, parcels);
}

static void push(struct replica *replica, struct neighbour *neighbour)
{
    struct tree_link *link = &neighbour->tree;
    if (!link->eager || link->position >= replica->feed.position)
        return;
    if (serve_is_streaming(neighbour)) {
        /* It lacks the ancestors as yet. */
        link->position = replica->feed.position;
        link->skipped = true;
        return;
    }
    const struct history_view *view = replica_view(replica);
    if (view == NULL || !replica_has_room(replica, neighbour, REPLICA_BULK))
        return;
    struct message_list parcels = {0};
    bool healthy = true;
    for (size_t i = 0; healthy && i < CHANGES_PER_PUSH; i++) {
        if (link->position >= replica->feed.position || parcels.items.len >= MESSAGE_BATCH_BYTES)
            break;
        healthy = push_next(replica, view, neighbour, &parcels);
    }
    link->skipped |= !healthy;
    if (parcels.count > 0)
        replica_send_list(replica, &neighbour->member.contact.id, &(struct message){.type = MESSAGE_SEALS}, &parcels);
    buffer_free(&parcels.items);
    if (healthy && link->position < replica->feed.position)
        replica_wake(replica, 0);
}

void tree_tick(struct replica *replica)
{
    size_t lazy_links = 0;
    FOR_EACH_NEIGHBOUR (neighbour, replica)
        lazy_links += !neighbour->tree.eager;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        push(replica, neighbour);
        if (!serve_is_streaming(neighbour))
            announce(replica, neighbour, lazy_links);
        settle_doubt(replica, neighbour);
    }
}
