#include "topic/replicate/publish/queue.h"

#include <stdlib.h>

#include "topic/rules/policy.h"

enum {
    QUEUE_EVENTS_MAX = 8192,
    QUEUE_BYTES_MAX = 4 << 20,
    SIGNATURES_PER_TICK = 256, /* So that a flood here does not starve the links. */
    KEPT_EVENTS = 16,          /* An idle topic keeps no more room than this. */
    KEPT_BYTES = 4096,
    EXCESS_SHARE_OF_ROOM = 4,
    EXCESS_PATIENCE_MS = 10000,
};

const struct alder_error replica_stopped_by_conflict = {
    .status = ALDER_CONFLICT, .message = "not published, since the id of an earlier message was taken"};

enum alder_status queue_add(struct queue *queue, const struct replica_publish *publish, struct alder_error *err)
{
    const struct draft *draft = publish->draft;
    if (queue->waiting.count >= QUEUE_EVENTS_MAX || queue->bytes.len >= QUEUE_BYTES_MAX)
        return error_set(err, ALDER_BUSY, "the topic's publish queue is full");
    const struct slice parts[] = {draft->payload, draft->subject, draft->headers, publish->key};
    struct queued *queued = NULL;
    if (buffer_reserve(&queue->bytes, 1 + parts[0].len + parts[1].len + parts[2].len + parts[3].len))
        queued = ARRAY_PUSH(&queue->waiting);
    if (queued == NULL) {
        queue->bytes.failed = false; /* What the buffer holds is intact. */
        return error_no_memory(err);
    }
    *queued = (struct queued){{publish->ticket, publish->author, publish->ttl_ms},
                              draft->parent,
                              publish->session,
                              publish->sequence,
                              parts[0].len,
                              parts[1].len,
                              parts[2].len,
                              parts[3].len,
                              .stops_at_conflict = publish->stops_at_conflict};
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
    if (queue->results.count == 0 && queue->results.capacity > KEPT_EVENTS) {
        free(queue->results.items);
        memset(&queue->results, 0, sizeof queue->results);
    }
}

void queue_commit_failed(struct queue *queue, const struct alder_error *cause)
{
    queue_report(queue);
    for (size_t i = 0; i < queue->results.count; i++) {
        const struct unreported *unreported = &queue->results.items[i];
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

static size_t size_of(const struct queued *queued)
{
    return queued->payload_len + queued->subject_len + queued->headers_len + queued->key_len;
}

static struct slice take(const uint8_t **bytes, size_t len)
{
    *bytes += len;
    return (struct slice){*bytes - len, len};
}

static void gather(struct batch *batch, const struct queued *first, size_t available, const uint8_t *bytes)
{
    batch->first = first;
    for (batch->count = 0; batch->count < min_u64(available, SEAL_EVENTS_MAX); batch->count++) {
        const struct queued *queued = &first[batch->count];
        if (queued->by.author != first->by.author || queued->by.ttl_ms != first->by.ttl_ms || queued->is_stopped)
            break;
        struct publication *publication = &batch->publications[batch->count];
        *publication = (struct publication){.session = queued->session, .sequence = queued->sequence};
        publication->draft.parent = queued->parent;
        publication->draft.payload = take(&bytes, queued->payload_len);
        publication->draft.subject = take(&bytes, queued->subject_len);
        publication->draft.headers = take(&bytes, queued->headers_len);
        publication->key = take(&bytes, queued->key_len);
    }
}

static void note_result(struct queue *queue, uint64_t ticket, const struct publication *publication, uint64_t commit,
                        bool requested)
{
    queue->results.items[queue->results.count++] =
        (struct unreported){ticket, publication->cid, publication->arrival, commit, requested};
}

static void refuse(struct queue *queue, const struct queued *queued, const struct alder_error *cause)
{
    if (cause->status == ALDER_CONFLICT && queued->stops_at_conflict)
        for (size_t i = (size_t)(queued - queue->waiting.items) + 1; i < queue->waiting.count; i++)
            queue->waiting.items[i].is_stopped |= queue->waiting.items[i].session == queued->session;
    env_fail(queue->env, queued->by.ticket, cause);
}

/* Each of these three returns how many of the batch it has dealt with. */
static size_t seal(struct queue *queue, struct batch *batch)
{
    struct alder_error err;
    size_t taken = 0;
    enum alder_status status = history_publish(queue->env->history, batch->first->by.author, batch->publications,
                                               batch->count, batch->first->by.ttl_ms, queue->env->now, &taken, &err);
    changes_note(queue->changes, ARRIVED_HERE, 0);
    if (status != ALDER_OK) {
        refuse(queue, batch->first, &err);
        return 1;
    }
    tree_note_publisher(queue->tree, &batch->first->by.author->id);
    for (size_t i = 0; i < taken; i++)
        note_result(queue, batch->first[i].by.ticket, &batch->publications[i], queue->env->written_batch, false);
    return taken;
}

static void note_request(struct queue *queue, const struct queued *queued, const struct publication *publication,
                         enum alder_status status, const struct alder_error *cause)
{
    if (status == ALDER_OK)
        note_result(queue, queued->by.ticket, publication, queue->env->written_batch, publication->arrival == 0);
    else
        refuse(queue, queued, cause);
}

static size_t request(struct queue *queue, struct batch *batch)
{
    size_t i = 0;
    for (; i < batch->count && !batch->first[i].is_stopped; i++) {
        struct alder_error err;
        enum alder_status status = ask_to_publish(queue->requests, &batch->first[i].by, &batch->publications[i], &err);
        note_request(queue, &batch->first[i], &batch->publications[i], status, &err);
    }
    return i;
}

static size_t send_ephemeral(struct queue *queue, struct batch *batch)
{
    struct alder_error err;
    size_t taken = 0;
    if (ephemeral_publish(queue->ephemeral, batch->first->by.author, batch->publications, batch->count, &taken, &err) !=
        ALDER_OK) {
        env_fail(queue->env, batch->first->by.ticket, &err);
        return 1;
    }
    for (size_t i = 0; i < taken; i++)
        note_result(queue, batch->first[i].by.ticket, &batch->publications[i], 0, false);
    return taken;
}

/* A publisher may have used a key when it could only ask. Answers the first of the batch if it is such a retry, and
 * returns true; or else ends the batch before any other that may be one. */
static bool answer_former_request(struct queue *queue, struct batch *batch)
{
    struct alder_error err;
    struct publication *publications = batch->publications;
    enum alder_status status =
        publications[0].key.len > 0 ? ask_again(queue->requests, &batch->first->by, publications, &err) : ALDER_END;
    if (status != ALDER_END) {
        note_request(queue, batch->first, publications, status, &err);
        return true;
    }
    struct first_try first;
    for (size_t i = 1; i < batch->count; i++)
        if (publications[i].key.len > 0 && ledger_find(&queue->requests->ledger, &batch->first->by.author->id,
                                                       &publications[i], &first, NULL) != ALDER_END)
            batch->count = i;
    return false;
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

/* Returns how many signatures that took, about; 0 if the batch has to wait. */
static size_t publish_batch(struct queue *queue, struct batch *batch, size_t *taken)
{
    struct alder_error err;
    const struct descriptor *descriptor = history_descriptor(queue->env->history);
    bool must_request = false;
    if (!reserve_results(queue, batch->count))
        return env_check(queue->env, error_no_memory(&err), &err);
    if (descriptor != NULL && descriptor->ephemeral) {
        *taken = send_ephemeral(queue, batch);
        return *taken > 0;
    }
    if (waits_for_window(queue, descriptor) || !env_may_write(queue->env))
        return 0;
    /* Whoever may do neither gets the history's refusal. */
    if (descriptor != NULL &&
        policy_check_author(descriptor, &batch->first->by.author->id, &must_request, NULL) == ALDER_OK &&
        must_request) {
        *taken = request(queue, batch);
        return *taken;
    }
    bool rules_changed = descriptor != NULL && descriptor->version > 1;
    *taken = rules_changed && answer_former_request(queue, batch) ? 1 : seal(queue, batch);
    return 1;
}

/* Whether what is left from this index and offset on is to be sealed now: it has lingered, or would fill a seal. */
static bool is_ripe(struct queue *queue, size_t index, size_t offset)
{
    size_t count = queue->waiting.count - index;
    return count > 0 && (count >= SEAL_EVENTS_MAX || queue->bytes.len - offset >= SEAL_BODIES_SIZE_MAX ||
                         env_due(queue->env, queue->due_ms));
}

static void drop_front(struct queue *queue, size_t count, size_t len)
{
    ARRAY_REMOVE(&queue->waiting, 0, count);
    buffer_consume(&queue->bytes, len);
    if (queue->waiting.count == 0 && (queue->waiting.capacity > KEPT_EVENTS || queue->bytes.capacity > KEPT_BYTES)) {
        free(queue->waiting.items);
        memset(&queue->waiting, 0, sizeof queue->waiting);
        buffer_free(&queue->bytes);
    }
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
        if (queue->waiting.items[done].is_stopped) {
            env_fail(queue->env, queue->waiting.items[done].by.ticket, &replica_stopped_by_conflict);
            offset += size_of(&queue->waiting.items[done++]);
            continue;
        }
        struct batch batch;
        gather(&batch, &queue->waiting.items[done], queue->waiting.count - done, queue->bytes.data + offset);
        size_t taken = 0;
        size_t cost = publish_batch(queue, &batch, &taken);
        if (cost == 0)
            break;
        signatures += cost;
        for (; taken > 0; taken--)
            offset += size_of(&queue->waiting.items[done++]);
    }
    drop_front(queue, done, offset);
    queue_report(queue);
}
