#include "topic/replicate/requests/sealer.h"

#include "topic/replicate/requests/refusal.h"
#include "topic/replicate/state.h"
#include "topic/rules/policy.h"

enum {
    ASKED_MAX = 256,
    ASKED_BYTES_MAX = 4 << 20,
    SEALS_PER_TICK = 8,
    SETBACK_MS = 50,
    SETBACK_SHIFT_MAX = 9,
    HOPELESS_SETBACKS = 6,
};

const struct identity *sealer_identity(const struct replica *replica)
{
    const struct descriptor *descriptor = history_descriptor(replica->history);
    const struct keyring *keyring = replica->node->histories->keyring;
    for (size_t i = 0; descriptor != NULL && i < keyring->identities.count; i++)
        if (policy_may_publish(descriptor, &keyring->identities.items[i]->id))
            return keyring->identities.items[i];
    return NULL;
}

void sealer_wake(struct replica *replica)
{
    replica->sealer.due_ms = 0;
}

void sealer_reset(struct replica *replica)
{
    replica->sealer.asked_count = 0;
    replica->sealer.asked_bytes = 0;
    replica->sealer.due_ms = 0;
}

void sealer_forget(struct replica *replica, const struct request *request)
{
    if (request->state == REQUEST_ASKED) {
        replica->sealer.asked_count--;
        replica->sealer.asked_bytes -= request->size;
    }
    sealer_wake(replica);
}

void sealer_note_seal(struct replica *replica, bool own)
{
    replica->sealer.leads = own;
    replica->sealer.reserve_ms = 0;
}

void sealer_make_room(struct replica *replica)
{
    struct pool *pool = &replica->pool;
    if (pool->held_count < POOL_HELD_MAX / 8 * 7 && pool->held_bytes < POOL_HELD_BYTES_MAX / 2)
        return;
    for (size_t i = 0; i < pool->requests.count; i++) {
        struct request *request = &pool->requests.items[i];
        if (request->state >= REQUEST_SEALED || request->own)
            continue;
        /* Those that wait for a hopeless one are no better off, and usually come after it. */
        const struct request *previous = pool_predecessor(pool, request);
        if (previous != NULL && previous->state < REQUEST_SEALED && previous->setbacks >= HOPELESS_SETBACKS)
            request->setbacks = HOPELESS_SETBACKS;
    }
    for (size_t i = 0; i < pool->requests.count; i++) {
        struct request *request = &pool->requests.items[i];
        if (request->state < REQUEST_SEALED && !request->own && request->setbacks >= HOPELESS_SETBACKS) {
            sealer_forget(replica, request);
            pool_remove(replica, request);
        }
    }
}

/* ---- Vetting ---- */

static void refuse(struct replica *replica, struct request *request, const struct identity *publisher,
                   const char *reason)
{
    struct alder_error err;
    struct buffer refusal = {0};
    const struct cid *topic = &history_state(replica->history)->id;
    if (replica_check(replica, refusal_encode(&refusal, topic, &request->id, reason, publisher, &err), &err)) {
        replica->node->counters.requests_refused++;
        requests_refuse(replica, request, buffer_view(&refusal));
    }
    buffer_free(&refusal);
}

void replica_set_vetting(struct replica *replica, bool on, struct moment now)
{
    replica_enter(replica, now);
    replica->sealer.vetting = on;
    for (size_t i = 0; i < replica->pool.requests.count; i++)
        if (replica->pool.requests.items[i].state == REQUEST_ASKED)
            replica->pool.requests.items[i].state = REQUEST_UNDECIDED;
    sealer_reset(replica);
}

void replica_verdict(struct replica *replica, const struct cid *id, const char *refusal, struct moment now)
{
    replica_enter(replica, now);
    struct request *request = pool_find(&replica->pool, id);
    const struct identity *publisher = sealer_identity(replica);
    if (request == NULL || request->state > REQUEST_ASKED || publisher == NULL)
        return;
    if (refusal != NULL) {
        refuse(replica, request, publisher, refusal);
        return;
    }
    sealer_forget(replica, request);
    request->state = REQUEST_APPROVED;
}

static void vet(struct replica *replica)
{
    struct sealer *sealer = &replica->sealer;
    for (size_t i = 0; i < replica->pool.requests.count; i++) {
        struct request *request = &replica->pool.requests.items[i];
        if (sealer->asked_count >= ASKED_MAX || sealer->asked_bytes >= ASKED_BYTES_MAX)
            return;
        struct alder_error err;
        struct slice bytes;
        if (request->state != REQUEST_UNDECIDED ||
            !replica_check(replica, pool_read(replica, request, &bytes, &err), &err))
            continue;
        request->state = REQUEST_ASKED;
        sealer->asked_count++;
        sealer->asked_bytes += request->size;
        replica->node->port->vet(replica->context, &request->id, bytes);
    }
}

/* ---- Sealing ---- */

struct selection {
    struct request *requests[SEAL_EVENTS_MAX];
    struct publication publications[SEAL_EVENTS_MAX];
    size_t count;
};

static bool has_come(struct replica *replica, uint64_t at_ms)
{
    if (at_ms > replica->now.steady_ms)
        replica->sealer.due_ms = min_u64(replica->sealer.due_ms, at_ms);
    return at_ms <= replica->now.steady_ms;
}

static void set_back(struct replica *replica, struct request *request)
{
    request->retry_ms =
        replica->now.steady_ms + ((uint64_t)SETBACK_MS << min_u64(request->setbacks++, SETBACK_SHIFT_MAX));
    has_come(replica, request->retry_ms);
}

static bool is_next_of_its_author(struct replica *replica, struct request *request)
{
    const struct request *previous = pool_predecessor(&replica->pool, request);
    if (cid_is_none(&request->previous) || (previous != NULL && previous->state == REQUEST_SEALED))
        return true;
    /* Waiting for a later arrival counts as a setback, so that requests chained in a circle can be dropped. */
    if (previous != NULL && previous->order < request->order)
        return false;
    if (previous == NULL && (request->own || requests_is_sealed(replica, &request->previous))) {
        request->previous = (struct cid){{0}};
        return true;
    }
    set_back(replica, request);
    return false;
}

static bool is_ready(struct replica *replica, struct request *request, uint64_t reserve_ms)
{
    if (request->state != REQUEST_APPROVED && (request->state != REQUEST_UNDECIDED || replica->sealer.vetting))
        return false;
    return has_come(replica, reserve_ms > 0 ? offers_neglected_ms(replica, request) + reserve_ms : 0) &&
           has_come(replica, request->retry_ms) && is_next_of_its_author(replica, request);
}

/* Chooses requests for one seal, marking them as sealed so that their successors can follow. Their bytes go to the
 * scratch buffer. */
static void choose(struct replica *replica, struct selection *selection, uint64_t reserve_ms)
{
    struct buffer *bytes = &replica->scratch;
    buffer_clear(bytes);
    selection->count = 0;
    for (size_t i = 0; i < replica->pool.requests.count; i++) {
        struct request *request = &replica->pool.requests.items[i];
        if (selection->count == SEAL_EVENTS_MAX || bytes->len >= SEAL_BODIES_SIZE_MAX)
            break;
        if (selection->count > 0 && request->ttl_ms != selection->requests[0]->ttl_ms)
            continue;
        if (!is_ready(replica, request, reserve_ms))
            continue;
        struct alder_error err;
        struct slice encoded;
        if (!replica_check(replica, pool_read(replica, request, &encoded, &err), &err)) {
            set_back(replica, request);
            continue;
        }
        buffer_append(bytes, encoded.data, encoded.len);
        request->state = REQUEST_SEALED;
        selection->requests[selection->count] = request;
        selection->publications[selection->count++] = (struct publication){.request.len = encoded.len};
    }
    for (size_t i = 0, offset = 0; i < selection->count && !bytes->failed;
         offset += selection->publications[i++].request.len)
        selection->publications[i].request.data = bytes->data + offset;
}

static void seal(struct replica *replica, struct selection *selection, const struct identity *publisher)
{
    struct alder_error err;
    struct request *first = selection->requests[0];
    size_t taken = 0;
    enum alder_status status = buffer_status(&replica->scratch, &err);
    if (status == ALDER_OK)
        status = history_publish(replica->history, publisher, selection->publications, selection->count, first->ttl_ms,
                                 replica->now, &taken, &err);
    feed_note(replica, ARRIVED_HERE, 0);
    tree_note_publisher(replica, &publisher->id);
    for (size_t i = 0; i < selection->count; i++) {
        if (status == ALDER_OK && i < taken)
            selection->requests[i]->batch = replica->written_batch;
        else
            selection->requests[i]->state = REQUEST_APPROVED;
    }
    /* A parent that is not here yet may come, and so may room on the disk. */
    if (status == ALDER_REJECTED || status == ALDER_MALFORMED)
        refuse(replica, first, publisher, err.message);
    if (status != ALDER_OK)
        set_back(replica, first);
}

/* The feed settles those whose seals stand. Any that it has passed over go back in line. */
static void recover(struct replica *replica)
{
    for (size_t i = 0; i < replica->pool.requests.count && !replica->commit_seen; i++) {
        struct request *request = &replica->pool.requests.items[i];
        if (request->state == REQUEST_SEALED && replica_is_durable(replica, request->batch) &&
            !requests_settle(replica, request)) {
            request->state = REQUEST_APPROVED;
            set_back(replica, request);
        }
    }
}

static uint64_t reserve_ms(struct replica *replica)
{
    struct sealer *sealer = &replica->sealer;
    if (sealer->leads || history_descriptor(replica->history)->publishers.peers.count == 1)
        return 0;
    uint64_t patience_ms = neighbours_patience_ms(replica);
    if (sealer->reserve_ms == 0)
        sealer->reserve_ms =
            (replica->offers.upstream != 0 ? patience_ms : 1) + replica_random(replica, 3 * patience_ms);
    return sealer->reserve_ms;
}

void sealer_tick(struct replica *replica)
{
    struct sealer *sealer = &replica->sealer;
    size_t identities = replica->node->histories->keyring->identities.count;
    if (identities != sealer->identities)
        sealer->due_ms = 0;
    sealer->identities = identities;
    if (!replica->may_seal || !replica_due(replica, greatest(sealer->due_ms, replica->upkeep_ms)))
        return;
    sealer->due_ms = MOMENT_NEVER;
    const struct identity *publisher = sealer_identity(replica);
    if (publisher == NULL)
        return;
    recover(replica);
    if (sealer->vetting)
        vet(replica);
    for (size_t seals = 0; seals < SEALS_PER_TICK; seals++) {
        if (!replica_may_write(replica)) {
            sealer->due_ms = 0;
            return;
        }
        struct selection selection;
        choose(replica, &selection, reserve_ms(replica));
        if (selection.count == 0) {
            replica_wake(replica, sealer->due_ms);
            return;
        }
        seal(replica, &selection, publisher);
    }
    sealer->due_ms = 0;
    replica_wake(replica, 0);
}
