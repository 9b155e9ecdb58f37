#include "topic/replicate/mesh/candidates.h"

#include "dht/message.h"
#include "topic/replicate/state.h"

enum { CANDIDATES_MAX = 24, REFERRALS_MAX = 3 };

struct candidate *candidates_find(const struct replica *replica, const struct node_id *id)
{
    for (size_t i = 0; i < replica->neighbours.candidates.count; i++)
        if (node_id_equal(&replica->neighbours.candidates.items[i].contact.id, id))
            return &replica->neighbours.candidates.items[i];
    return NULL;
}

/* The entry that a newcomer of this rank may replace. Those that are shunned go last, or a flood of referrals would
 * lift the ban. */
static struct candidate *find_spare(struct replica *replica, enum candidate_rank rank)
{
    struct candidate *spare = NULL;
    size_t first = (size_t)replica_random(replica, CANDIDATES_MAX);
    for (size_t i = 0; i < CANDIDATES_MAX; i++) {
        struct candidate *candidate = &replica->neighbours.candidates.items[(first + i) % CANDIDATES_MAX];
        if (candidate->rank == CANDIDATE_SHUNNED && candidate->ready_ms > replica->now.steady_ms)
            continue;
        if (spare == NULL || candidate->rank < spare->rank)
            spare = candidate;
    }
    if (spare == NULL)
        return &replica->neighbours.candidates.items[first];
    return rank == CANDIDATE_REFERRED && spare->rank == CANDIDATE_PREFERRED ? NULL : spare;
}

struct candidate *candidates_add(struct replica *replica, const struct contact *contact, enum candidate_rank rank)
{
    struct candidate *candidate = candidates_find(replica, &contact->id);
    if (candidate != NULL)
        return candidate;
    if (replica->neighbours.candidates.count < CANDIDATES_MAX)
        candidate = ARRAY_PUSH(&replica->neighbours.candidates);
    else
        candidate = find_spare(replica, rank);
    if (candidate != NULL)
        *candidate = (struct candidate){.contact = *contact, .rank = rank, .heard_ms = replica->now.steady_ms};
    return candidate;
}

void candidates_remove(struct replica *replica, struct candidate *candidate)
{
    ARRAY_REMOVE(&replica->neighbours.candidates, (size_t)(candidate - replica->neighbours.candidates.items), 1);
}

void candidates_put_back(struct replica *replica, const struct candidate *candidate, uint64_t pause_ms)
{
    struct candidate *entry = candidates_add(replica, &candidate->contact, candidate->rank);
    if (entry == NULL)
        return;
    *entry = *candidate;
    entry->unmet = false;
    entry->ready_ms = replica->now.steady_ms + replica_jitter(replica, pause_ms);
}

static bool passes(const struct candidate *candidate, enum candidate_filter filter)
{
    if (filter == PICK_ISLAND)
        return candidate->lost || candidate->unmet;
    return filter == PICK_ANY || candidate->rank == CANDIDATE_FULL;
}

static unsigned merit(const struct replica *replica, const struct candidate *candidate)
{
    bool shared =
        candidate->rank > CANDIDATE_FULL && replica->node->port->is_held(replica->context, &candidate->contact.id);
    return shared ? CANDIDATE_PREFERRED + 1 : candidate->rank;
}

struct candidate *candidates_pick(struct replica *replica, enum candidate_filter filter)
{
    struct candidate *best = NULL;
    unsigned best_merit = 0;
    size_t equals = 0;
    uint64_t ready_ms = MOMENT_NEVER;
    for (size_t i = 0; i < replica->neighbours.candidates.count; i++) {
        struct candidate *candidate = &replica->neighbours.candidates.items[i];
        if (!passes(candidate, filter))
            continue;
        if (filter != PICK_FULL && candidate->ready_ms > replica->now.steady_ms) {
            ready_ms = min_u64(ready_ms, candidate->ready_ms);
            continue;
        }
        unsigned its_merit = merit(replica, candidate);
        if (its_merit > best_merit) {
            best_merit = its_merit;
            equals = 0;
        }
        if (its_merit == best_merit && replica_random(replica, ++equals) == 0)
            best = candidate;
    }
    if (best == NULL)
        replica_wake(replica, ready_ms);
    return best;
}

void candidates_write_referrals(struct replica *replica, const struct node_id *to, struct message_list *out)
{
    const struct contact *chosen[REFERRALS_MAX];
    size_t seen = 0;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        const struct contact *contact = &neighbour->member.contact;
        if (contact->address.port == 0 || node_id_equal(&contact->id, to))
            continue;
        size_t place = seen < REFERRALS_MAX ? seen : (size_t)replica_random(replica, seen + 1);
        if (place < REFERRALS_MAX)
            chosen[place] = contact;
        seen++;
    }
    for (; out->count < min_u64(seen, REFERRALS_MAX); out->count++)
        dht_write_contact(&out->items, chosen[out->count]);
}

void candidates_read_referrals(struct replica *replica, const struct contact *from, struct dag_list referrals)
{
    /* An address means nothing further away than its scope, and a distant node must not aim our dials at our own. */
    struct address sender = from->address;
    sender.port = 1;
    enum address_scope nearest = address_scope(&sender);
    if (nearest == ADDRESS_UNUSABLE)
        nearest = ADDRESS_PUBLIC;

    struct dag_reader reader = dag_reader_of(referrals.items, NULL);
    for (size_t i = 0; i < min_u64(referrals.count, REFERRALS_MAX); i++) {
        struct contact contact = dht_read_contact(&reader);
        if (reader.status == ALDER_OK && address_scope(&contact.address) >= nearest &&
            neighbours_is_new(replica, &contact.id))
            candidates_add(replica, &contact, CANDIDATE_REFERRED);
    }
}
