#include "topic/replicate/publish/queue.h"

#include <stdlib.h>

#include "topic/history/graph/signers.h"
#include "topic/replicate/common/exclusion.h"
#include "topic/replicate/requests/deleting.h"
#include "topic/rules/policy.h"

enum {
    QUEUE_EVENTS_MAX = 8192,
    QUEUE_BYTES_MAX = 4 << 20,
    SIGNATURES_PER_TICK = 256, /* So that a flood here does not starve the links. */
    EXCESS_SHARE_OF_ROOM = 4,
    EXCESS_PATIENCE_MS = 10000,
};

const struct alder_error replica_stopped_by_failure = {.status = ALDER_CONFLICT,
                                                       .message = "not published, since an earlier message failed"};

enum alder_status queue_add(struct queue *queue, const struct replica_publish *publish, struct alder_error *err)
{
    const struct draft *draft = publish->draft;
    if (queue->waiting.count >= QUEUE_EVENTS_MAX || queue->bytes.len >= QUEUE_BYTES_MAX)
        return error_set(err, ALDER_BUSY, "the topic's publish queue is full");
    const struct slice parts[] = {draft->payload, draft->subject, draft->headers, draft->file, publish->key};
    struct queued queued = {.by = {publish->ticket, publish->author, publish->ttl_ms},
                            .publication = {*draft, .key = publish->key, publish->session, publish->sequence},
                            .size = parts[0].len + parts[1].len + parts[2].len + parts[3].len + parts[4].len,
                            .stops_session = publish->stops_at_failure ? publish->session : 0};
    if (!buffer_reserve(&queue->bytes, 1 + queued.size)) {
        queue->bytes.failed = false; /* What the buffer holds is intact. */
        return error_no_memory(err);
    }
    TRY(ARRAY_APPEND(&queue->waiting, queued, err));
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        buffer_append(&queue->bytes, parts[i].data, parts[i].len);
    uint64_t due_ms = queue->env->now.steady_ms + publish->linger_ms;
    queue->due_ms = queue->waiting.count == 1 ? due_ms : min_u64(queue->due_ms, due_ms);
    return ALDER_OK;
}

void queue_flush(struct queue *queue)
{
    queue->due_ms = 0;
    env_wake(queue->env, 0);
}

/* ---- Results ---- */

void queue_report(struct queue *queue)
{
    size_t count = 0;
    for (; count < queue->results.count && env_is_durable(queue->env, queue->results.items[count].batch); count++) {
        const struct unreported *unreported = &queue->results.items[count];
        struct replica_result result = {.kind = unreported->requested ? REPLICA_REQUESTED : REPLICA_PUBLISHED,
                                        .ticket = unreported->ticket,
                                        .cid = &unreported->cid,
                                        .arrival = unreported->arrival};
        queue->env->port->result(queue->env->context, &result);
    }
    if (count == 0)
        return;
    ARRAY_REMOVE(&queue->results, 0, count);
    if (queue->results.count == 0) {
        free(queue->results.items);
        memset(&queue->results, 0, sizeof queue->results);
    }
}

/* Keeps what the session has queued from this index on from overtaking a publish that failed. */
static void stop_session(struct queue *queue, uint64_t session, size_t from)
{
    for (size_t i = queue->waiting.count; session != 0 && i > from; i--) {
        struct queued *queued = &queue->waiting.items[i - 1];
        if (queued->stops_session != session)
            continue;
        if (queued->is_stopped) /* So are those ahead of it. */
            return;
        queued->is_stopped = true;
    }
}

void queue_commit_failed(struct queue *queue, const struct alder_error *cause)
{
    queue_report(queue);
    for (size_t i = 0; i < queue->results.count; i++) {
        const struct unreported *unreported = &queue->results.items[i];
        stop_session(queue, unreported->stops_session, 0);
        if (!unreported->requested) /* A request's ticket fails when the pool is found to have lost it. */
            env_fail(queue->env, unreported->ticket, cause);
    }
    queue->results.count = 0;
}

void queue_close(struct queue *queue, const struct alder_error *cause)
{
    struct alder_error in_flight = *cause; /* What is sealed goes on to be committed. */
    error_wrap(&in_flight, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
    queue_commit_failed(queue, &in_flight);
    for (size_t i = 0; i < queue->waiting.count; i++)
        env_fail(queue->env, queue->waiting.items[i].by.ticket, cause);
    free(queue->waiting.items);
    free(queue->results.items);
    buffer_free(&queue->bytes);
}

/* Makes sure that results can be noted, before anything is written that would need them. */
static bool reserve_results(struct queue *queue, size_t extra)
{
    size_t count = queue->results.count;
    while (queue->results.capacity < count + extra) {
        queue->results.count = queue->results.capacity;
        if (ARRAY_PUSH(&queue->results) == NULL)
            break;
    }
    queue->results.count = count;
    return queue->results.capacity >= count + extra;
}

/* ---- Sealing ---- */

/* The front of the queue: events that could share a seal. */
struct batch {
    const struct queued *first;
    struct publication publications[SEAL_EVENTS_MAX];
    size_t count;
};

static bool is_deletion(const struct queued *queued)
{
    return !cid_is_none(&queued->publication.draft.deletes);
}

static void gather(struct batch *batch, const struct queued *first, size_t available, const uint8_t *bytes)
{
    batch->first = first;
    for (batch->count = 0; batch->count < min_u64(available, SEAL_EVENTS_MAX); batch->count++) {
        const struct queued *queued = &first[batch->count];
        if (queued->by.author != first->by.author || queued->by.ttl_ms != first->by.ttl_ms || queued->is_stopped ||
            (batch->count > 0 && is_deletion(queued)))
            break;
        struct publication *next = &batch->publications[batch->count];
        *next = queued->publication;
        struct slice *parts[] = {&next->draft.payload, &next->draft.subject, &next->draft.headers, &next->draft.file,
                                 &next->key};
        for (size_t i = 0; i < sizeof parts / sizeof parts[0]; bytes += parts[i++]->len)
            parts[i]->data = bytes;
    }
}

/* Ends one publish with a failure, and returns 1. */
static size_t refuse(struct queue *queue, const struct queued *queued, const struct alder_error *cause)
{
    stop_session(queue, queued->stops_session, (size_t)(queued - queue->waiting.items) + 1);
    env_fail(queue->env, queued->by.ticket, cause);
    return 1;
}

/* Has the result of one of the batch given once that commit is durable. */
static void note_result(struct queue *queue, const struct batch *batch, size_t index, uint64_t commit, bool requested)
{
    const struct publication *made = &batch->publications[index];
    const struct queued *queued = &batch->first[index];
    queue->results.items[queue->results.count++] =
        (struct unreported){queued->by.ticket, made->cid, made->arrival, commit, queued->stops_session, requested};
}

/* Each of these five returns how many of the batch it has dealt with. */
static size_t seal(struct queue *queue, struct batch *batch)
{
    const struct requester *by = &batch->first->by;
    struct alder_error err;
    size_t taken = 0;
    enum alder_status status = history_publish(queue->env->history, by->author, batch->publications, batch->count,
                                               by->ttl_ms, queue->env->now, &taken, &err);
    changes_note(queue->changes, ARRIVED_HERE, 0);
    if (status != ALDER_OK)
        return refuse(queue, batch->first, &err);
    tree_note_publisher(queue->tree, &by->author->id);
    for (size_t i = 0; i < taken; i++)
        note_result(queue, batch, i, queue->env->written_batch, false);
    return taken;
}

static size_t delete_first(struct queue *queue, struct batch *batch)
{
    struct alder_error err;
    enum alder_status status = deleting_publish(queue->requests, &batch->first->by, batch->publications, &err);
    changes_note(queue->changes, ARRIVED_HERE, 0);
    if (status != ALDER_OK)
        return refuse(queue, batch->first, &err);
    note_result(queue, batch, 0, queue->env->written_batch, batch->publications[0].arrival == 0);
    return 1;
}

static size_t send_ephemeral(struct queue *queue, struct batch *batch)
{
    const struct identity *author = batch->first->by.author;
    struct alder_error err;
    size_t taken = 0;
    if (ephemeral_publish(queue->ephemeral, author, batch->publications, batch->count, &taken, &err) != ALDER_OK)
        return refuse(queue, batch->first, &err);
    /* Readers here get a private one once its key is on disk. */
    uint64_t commit = descriptor_is_private(history_descriptor(queue->env->history)) ? queue->env->written_batch : 0;
    for (size_t i = 0; i < taken; i++)
        note_result(queue, batch, i, commit, false);
    return taken;
}

static size_t request(struct queue *queue, struct batch *batch)
{
    size_t i = 0;
    for (struct alder_error err; i < batch->count && !batch->first[i].is_stopped; i++) {
        if (ask_to_publish(queue->requests, &batch->first[i].by, &batch->publications[i], &err) == ALDER_OK)
            note_result(queue, batch, i, queue->env->written_batch,
                        batch->publications[i].arrival == 0 && !batch->publications[i].is_taken);
        else
            refuse(queue, &batch->first[i], &err);
    }
    return i;
}

/* A publisher may have used a key when it could only ask. Answers the first of the batch if it is such a retry, or
 * else seals the batch up to any other that may be one. */
static size_t seal_unless_requested(struct queue *queue, struct batch *batch)
{
    struct alder_error err;
    struct publication *publications = batch->publications;
    enum alder_status status =
        publications[0].key.len > 0 ? ask_again(queue->requests, &batch->first->by, publications, &err) : ALDER_END;
    if (status == ALDER_OK)
        note_result(queue, batch, 0, queue->env->written_batch, publications[0].arrival == 0);
    if (status != ALDER_END)
        return status == ALDER_OK ? 1 : refuse(queue, batch->first, &err);
    struct first_try first;
    for (size_t i = 1; i < batch->count; i++)
        if (publications[i].key.len > 0 && ledger_find(&queue->requests->ledger, &batch->first->by.author->id,
                                                       &publications[i], &first, NULL) != ALDER_END)
            batch->count = i;
    return seal(queue, batch);
}

/* Retention keeps our seals until a neighbour has stored them, so on a small disk publishing must not outrun that.
 * Once the neighbours have made no headway for a while, the disk has to take what it can. */
static bool waits_for_window(struct queue *queue, const struct descriptor *descriptor)
{
    const struct topic_state *state = history_state(queue->env->history);
    uint64_t window = descriptor != NULL ? history_retention(state, descriptor).size_bytes : 0;
    uint64_t room = queue->env->node->room_bytes, bytes = state->bytes - state->withdrawn_bytes;
    if (window == 0 || bytes <= window || bytes - window <= room / EXCESS_SHARE_OF_ROOM ||
        state->own_events == state->shared_events || neighbours_count(queue->tree->neighbours) == 0) {
        queue->held_until_ms = 0;
        return false;
    }
    if (queue->held_until_ms == 0 || bytes < queue->held_bytes) {
        queue->held_until_ms = queue->env->now.steady_ms + EXCESS_PATIENCE_MS;
        queue->held_bytes = bytes;
    }
    return !env_due(queue->env, queue->held_until_ms);
}

/* Returns how many of the batch it has dealt with, which is 0 if they have to wait. Adds about how many signatures
 * that took. */
static size_t publish_batch(struct queue *queue, struct batch *batch, size_t *signatures)
{
    struct alder_error err;
    const struct descriptor *descriptor = history_descriptor(queue->env->history);
    bool must_request = false;
    ++*signatures;
    if (!reserve_results(queue, batch->count))
        return env_check(queue->env, error_no_memory(&err), &err);
    if (signers_check_own(queue->env->node->histories, batch->first->by.author, &err) != ALDER_OK ||
        exclusion_explain(queue->env->exclusion.kind, &err) != ALDER_OK)
        return refuse(queue, batch->first, &err);
    if (is_deletion(batch->first))
        return env_may_write(queue->env) ? delete_first(queue, batch) : 0;
    if (descriptor != NULL && descriptor->ephemeral)
        return send_ephemeral(queue, batch);
    if (waits_for_window(queue, descriptor) || !env_may_write(queue->env))
        return 0;
    /* Whoever may do neither gets the history's refusal. */
    if (descriptor != NULL &&
        policy_check_author(descriptor, &batch->first->by.author->id, &must_request, NULL) == ALDER_OK &&
        must_request) {
        *signatures += batch->count - 1;
        return request(queue, batch);
    }
    return descriptor != NULL && descriptor->rank > 1 ? seal_unless_requested(queue, batch) : seal(queue, batch);
}

/* Whether what is left from this index and offset on is to be sealed now: it has lingered, or would fill a seal. */
static bool is_ripe(struct queue *queue, size_t index, size_t offset)
{
    size_t count = queue->waiting.count - index;
    return count > 0 && (count >= SEAL_EVENTS_MAX || queue->bytes.len - offset >= SEAL_BODIES_SIZE_MAX ||
                         env_due(queue->env, queue->due_ms));
}

void queue_tick(struct queue *queue)
{
    if (queue->waiting.count == 0)
        return;
    size_t done = 0;
    size_t offset = 0;
    for (size_t signatures = 0; is_ripe(queue, done, offset);) {
        if (signatures >= SIGNATURES_PER_TICK) {
            env_wake(queue->env, 0);
            break;
        }
        const struct queued *first = &queue->waiting.items[done];
        struct batch batch;
        gather(&batch, first, queue->waiting.count - done, queue->bytes.data + offset);
        size_t taken = first->is_stopped ? refuse(queue, first, &replica_stopped_by_failure)
                                         : publish_batch(queue, &batch, &signatures);
        if (taken == 0)
            break;
        for (; taken > 0; taken--)
            offset += queue->waiting.items[done++].size;
    }
    ARRAY_REMOVE(&queue->waiting, 0, done);
    buffer_consume(&queue->bytes, offset);
    if (queue->waiting.count == 0) { /* An idle topic keeps no room. */
        free(queue->waiting.items);
        memset(&queue->waiting, 0, sizeof queue->waiting);
        buffer_free(&queue->bytes);
    }
    queue_report(queue);
}
