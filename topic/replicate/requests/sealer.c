#include "topic/replicate/requests/sealer.h"

#include "topic/history/write/delete.h"
#include "topic/replicate/requests/refusal.h"

enum {
    ASKED_MAX = 256,
    ASKED_BYTES_MAX = 4 << 20,
    SEALS_PER_TICK = 8,
    SETBACK_MS = 50,
    SETBACK_SHIFT_MAX = 9,
    IDLE_DELETION_COST_MS = 5 * 60 * 1000,
    IDLE_DELETIONS_BURST = 32,
};

void sealer_on_change(struct sealer *sealer, const struct history_change *change)
{
    if (change->kind == CHANGE_STANDS && change->requests) {
        sealer->leads = change->own;
        sealer->reserve_ms = 0;
    }
}

void sealer_on_grant(struct sealer *sealer)
{
    if (sealer->vetting)
        pool_stir(sealer->pool);
}

static void set_back(struct sealer *sealer, struct request *request)
{
    request->retry_ms =
        sealer->env->now.steady_ms + ((uint64_t)SETBACK_MS << min_u64(request->setbacks++, SETBACK_SHIFT_MAX));
    sealer->pool->ready_ms = min_u64(sealer->pool->ready_ms, request->retry_ms);
}

/* ---- Vetting ---- */

static void refuse(struct sealer *sealer, struct request *request, const struct identity *publisher, const char *reason)
{
    struct alder_error err;
    SCOPED(buffer_free) struct buffer refusal = {0};
    const struct cid *topic = &history_state(sealer->env->history)->id;
    if (env_check(sealer->env, refusal_encode(&refusal, topic, &request->id, reason, publisher, &err), &err)) {
        sealer->env->node->counters.requests_refused++;
        requests_refuse(sealer->requests, request, buffer_view(&refusal));
    }
}

void sealer_set_vetting(struct sealer *sealer, bool on)
{
    sealer->vetting = on;
    for (size_t i = 0; i < sealer->pool->requests.count; i++)
        if (sealer->pool->requests.items[i].state == REQUEST_ASKED)
            sealer->pool->requests.items[i].state = REQUEST_UNDECIDED;
    pool_stir(sealer->pool);
}

void sealer_verdict(struct sealer *sealer, const struct cid *id, const char *refusal)
{
    struct request *request = pool_find(sealer->pool, id);
    const struct identity *publisher = env_publisher(sealer->env);
    if (request == NULL || request->is_deletion || request->state > REQUEST_ASKED || publisher == NULL)
        return;
    if (refusal != NULL)
        refuse(sealer, request, publisher, refusal);
    else
        request->state = REQUEST_APPROVED;
    pool_stir(sealer->pool);
}

/* A request can come ahead of its key, and one that cannot be read is refused. So it is given about a minute. */
static bool awaits_key(struct sealer *sealer, struct request *request, struct slice bytes)
{
    const struct history_view *committed = env_view(sealer->env);
    if (committed != NULL && committed->state.last_record == history_state(sealer->env->history)->last_record &&
        history_has_key_of(sealer->env->history, bytes)) {
        request->retry_ms = 0;
        return false;
    }
    if (request->retry_ms > sealer->env->now.steady_ms)
        sealer->pool->ready_ms = min_u64(sealer->pool->ready_ms, request->retry_ms);
    else if (request->setbacks <= SETBACK_SHIFT_MAX)
        set_back(sealer, request);
    return request->retry_ms > sealer->env->now.steady_ms;
}

static void vet(struct sealer *sealer)
{
    struct request *requests = sealer->pool->requests.items;
    size_t count = sealer->pool->requests.count, asked = 0, asked_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        asked += requests[i].state == REQUEST_ASKED;
        asked_bytes += requests[i].state == REQUEST_ASKED ? requests[i].size : 0;
    }
    for (size_t i = 0; i < count && asked < ASKED_MAX && asked_bytes < ASKED_BYTES_MAX; i++) {
        struct alder_error err;
        struct slice bytes;
        if (requests[i].state != REQUEST_UNDECIDED || requests[i].is_deletion ||
            !env_check(sealer->env, pool_read(sealer->pool, &requests[i], &bytes, &err), &err) ||
            awaits_key(sealer, &requests[i], bytes))
            continue;
        requests[i].state = REQUEST_ASKED;
        asked++;
        asked_bytes += requests[i].size;
        sealer->env->port->vet(sealer->env->context, &requests[i].id, bytes);
    }
}

/* ---- Sealing ---- */

struct selection {
    struct request *requests[SEAL_EVENTS_MAX];
    struct publication publications[SEAL_EVENTS_MAX];
    size_t count;
};

static bool is_next_of_its_author(struct sealer *sealer, struct request *request)
{
    const struct request *previous = pool_predecessor(sealer->pool, request);
    if (cid_is_none(&request->previous) || (previous != NULL && previous->state == REQUEST_SEALED))
        return true;
    /* Waiting for a later arrival counts as a setback, so that requests chained in a circle can be dropped. */
    if (previous != NULL && previous->order < request->order)
        return false;
    if (previous == NULL && (request->own || requests_is_sealed(sealer->requests, &request->previous))) {
        request->previous = (struct cid){{0}};
        return true;
    }
    set_back(sealer, request);
    return false;
}

/* Nobody vets a deletion. One that names no event here, but at best a request that was never published, would let
 * anyone who may ask fill a vetted history, and push its events out of the window. So only a few of those are sealed.
 */
static bool affords_deletion(struct sealer *sealer, struct request *request)
{
    struct env *env = sealer->env;
    struct slice bytes;
    struct deletion deletion;
    if (!sealer->vetting || request->own ||
        (pool_read(sealer->pool, request, &bytes, NULL) == ALDER_OK &&
         deletion_decode(&deletion, bytes, NULL) == ALDER_OK &&
         history_name_target(env->history, &deletion.deleter, &deletion.target, &(struct cid){{0}},
                             &(struct appointment){0}, NULL) == ALDER_OK))
        return true;
    if (rate_ready_ms(&sealer->idle_deletions, (uint64_t)IDLE_DELETIONS_BURST * IDLE_DELETION_COST_MS) >
        env->now.steady_ms) {
        set_back(sealer, request);
        return false;
    }
    rate_spend(&sealer->idle_deletions, env->now.steady_ms, (uint64_t)IDLE_DELETION_COST_MS * 1000);
    return true;
}

static bool is_ready(struct sealer *sealer, struct request *request, uint64_t reserve_ms)
{
    if (request->state != REQUEST_APPROVED &&
        (request->state != REQUEST_UNDECIDED || (sealer->vetting && !request->is_deletion)))
        return false;
    uint64_t ready_ms =
        max_u64(request->retry_ms, reserve_ms > 0 ? pool_neglected_ms(sealer->pool, request) + reserve_ms : 0);
    if (ready_ms <= sealer->env->now.steady_ms)
        return request->is_deletion ? affords_deletion(sealer, request) : is_next_of_its_author(sealer, request);
    sealer->pool->ready_ms = min_u64(sealer->pool->ready_ms, ready_ms);
    return false;
}

/* Chooses requests for one seal, marking them as sealed so that their successors can follow. Their bytes go to the
 * scratch buffer. */
static void choose(struct sealer *sealer, struct selection *selection, uint64_t reserve_ms)
{
    struct buffer *bytes = &sealer->env->scratch;
    buffer_clear(bytes);
    selection->count = 0;
    for (size_t i = 0; i < sealer->pool->requests.count; i++) {
        struct request *request = &sealer->pool->requests.items[i];
        if (selection->count == SEAL_EVENTS_MAX || bytes->len >= SEAL_BODIES_SIZE_MAX)
            break;
        if (selection->count > 0 && (request->is_deletion || request->ttl_ms != selection->requests[0]->ttl_ms))
            continue;
        if (!is_ready(sealer, request, reserve_ms))
            continue;
        struct alder_error err;
        struct slice encoded;
        if (!env_check(sealer->env, pool_read(sealer->pool, request, &encoded, &err), &err)) {
            set_back(sealer, request);
            continue;
        }
        buffer_append(bytes, encoded.data, encoded.len);
        request->state = REQUEST_SEALED;
        selection->requests[selection->count] = request;
        selection->publications[selection->count++] = (struct publication){.request.len = encoded.len};
        if (request->is_deletion) /* It has a seal to itself. */
            break;
    }
    for (size_t i = 0, offset = 0; i < selection->count && !bytes->failed;
         offset += selection->publications[i++].request.len)
        selection->publications[i].request.data = bytes->data + offset;
}

static enum alder_status seal_deletion(struct sealer *sealer, struct publication *publication,
                                       const struct identity *publisher, size_t *taken, struct alder_error *err)
{
    struct deletion deletion;
    *taken = 1;
    TRY(deletion_decode(&deletion, publication->request, err));
    return history_delete(sealer->env->history, publisher, &deletion, sealer->env->now, &publication->arrival, err);
}

static void seal(struct sealer *sealer, struct selection *selection, const struct identity *publisher)
{
    struct alder_error err;
    struct request *first = selection->requests[0];
    size_t taken = 0;
    enum alder_status status = buffer_status(&sealer->env->scratch, &err);
    if (status == ALDER_OK && first->is_deletion)
        status = seal_deletion(sealer, selection->publications, publisher, &taken, &err);
    else if (status == ALDER_OK)
        status = history_publish(sealer->env->history, publisher, selection->publications, selection->count,
                                 first->ttl_ms, sealer->env->now, &taken, &err);
    changes_note(sealer->changes, ARRIVED_HERE, 0);
    tree_note_publisher(sealer->tree, &publisher->id);
    for (size_t i = 0; i < selection->count; i++) {
        if (status == ALDER_OK && i < taken)
            selection->requests[i]->batch = sealer->env->written_batch;
        else
            selection->requests[i]->state = REQUEST_APPROVED;
    }
    /* A parent that is not here yet may come, and so may room on the disk. */
    if ((status == ALDER_REJECTED || status == ALDER_MALFORMED) && !first->is_deletion)
        refuse(sealer, first, publisher, err.message);
    if (status != ALDER_OK)
        set_back(sealer, first);
}

/* requests_on_change settles the requests whose seals stand. Any that it has passed over go back in line. */
static void recover(struct sealer *sealer)
{
    for (size_t i = 0; i < sealer->pool->requests.count && !sealer->changes->pending; i++) {
        struct request *request = &sealer->pool->requests.items[i];
        if (request->state == REQUEST_SEALED && env_is_durable(sealer->env, request->batch) &&
            !requests_settle(sealer->requests, request)) {
            request->state = REQUEST_APPROVED;
            set_back(sealer, request);
        }
    }
}

static uint64_t reserve_ms(struct sealer *sealer)
{
    if (sealer->leads || history_descriptor(sealer->env->history)->publishers.peers.count == 1)
        return 0;
    uint64_t patience_ms = neighbours_patience_ms(sealer->tree->neighbours);
    if (sealer->reserve_ms == 0)
        sealer->reserve_ms =
            (sealer->requests->offers.upstream != 0 ? patience_ms : 1) + env_random(sealer->env, 3 * patience_ms);
    return sealer->reserve_ms;
}

void sealer_tick(struct sealer *sealer, uint64_t not_before_ms)
{
    size_t identities = sealer->env->node->histories->keyring->identities.count;
    if (identities != sealer->identities)
        pool_stir(sealer->pool);
    sealer->identities = identities;
    if (!env_due(sealer->env, max_u64(sealer->pool->ready_ms, not_before_ms)))
        return;
    sealer->pool->ready_ms = MOMENT_NEVER;
    const struct identity *publisher = env_publisher(sealer->env);
    if (publisher == NULL)
        return;
    recover(sealer);
    if (sealer->vetting)
        vet(sealer);
    for (size_t seals = 0; seals < SEALS_PER_TICK; seals++) {
        if (!env_may_write(sealer->env)) {
            pool_stir(sealer->pool);
            return;
        }
        struct selection selection;
        choose(sealer, &selection, reserve_ms(sealer));
        if (selection.count == 0) {
            env_wake(sealer->env, sealer->pool->ready_ms);
            return;
        }
        seal(sealer, &selection, publisher);
    }
    pool_stir(sealer->pool);
    env_wake(sealer->env, 0);
}
