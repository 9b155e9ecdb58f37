#include "topic/replicate/publish/queue.h"

#include <stdlib.h>

#include "topic/replicate/state.h"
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

enum alder_status replica_publish(struct replica *replica, const struct replica_publish *publish, struct moment now,
                                  struct alder_error *err)
{
    replica_enter(replica, now);
    struct queue *queue = &replica->queue;
    const struct draft *draft = publish->draft;
    if (queue->waiting.count >= QUEUE_EVENTS_MAX || queue->bytes.len >= QUEUE_BYTES_MAX)
        return error_set(err, ALDER_BUSY, "the topic's publish queue is full");
    const struct slice parts[] = {draft->payload, draft->subject, draft->headers, publish->key};
    struct queued *queued = NULL;
    if (buffer_reserve(&queue->bytes, 1 + parts[0].len + parts[1].len + parts[2].len + parts[3].len))
        queued = ARRAY_PUSH(&queue->waiting);
    if (queued == NULL) {
        queue->bytes.failed = false; /* What it holds is intact. */
        return error_no_memory(err);
    }
    *queued = (struct queued){publish->ticket,
                              publish->author,
                              draft->parent,
                              publish->ttl_ms,
                              publish->session,
                              publish->sequence,
                              parts[0].len,
                              parts[1].len,
                              parts[2].len,
                              parts[3].len,
                              .stops_at_conflict = publish->stops_at_conflict};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        buffer_append(&queue->bytes, parts[i].data, parts[i].len);
    uint64_t due_ms = now.steady_ms + publish->linger_ms;
    queue->due_ms = queue->waiting.count == 1 ? due_ms : min_u64(queue->due_ms, due_ms);
    return ALDER_OK;
}

void replica_flush(struct replica *replica)
{
    replica->queue.due_ms = 0;
    replica_wake(replica, 0);
}

/* ---- Results ---- */

void queue_fail(struct replica *replica, uint64_t ticket, const struct alder_error *cause)
{
    struct replica_result result = {.kind = REPLICA_FAILED, .ticket = ticket, .cause = cause};
    replica->node->port->result(replica->context, &result);
}

void queue_report(struct replica *replica)
{
    struct queue *queue = &replica->queue;
    size_t count = 0;
    for (; count < queue->outcomes.count && replica_is_durable(replica, queue->outcomes.items[count].batch); count++) {
        const struct outcome *outcome = &queue->outcomes.items[count];
        struct replica_result result = {.kind = outcome->requested ? REPLICA_REQUESTED : REPLICA_PUBLISHED,
                                        .ticket = outcome->ticket,
                                        .cid = &outcome->cid,
                                        .arrival = outcome->arrival};
        replica->node->port->result(replica->context, &result);
    }
    if (count == 0)
        return;
    ARRAY_REMOVE(&queue->outcomes, 0, count);
    if (queue->outcomes.count == 0 && queue->outcomes.capacity > KEPT_EVENTS) {
        free(queue->outcomes.items);
        memset(&queue->outcomes, 0, sizeof queue->outcomes);
    }
}

void queue_commit_failed(struct replica *replica, const struct alder_error *cause)
{
    struct queue *queue = &replica->queue;
    queue_report(replica);
    for (size_t i = 0; i < queue->outcomes.count; i++) {
        const struct outcome *outcome = &queue->outcomes.items[i];
        if (!outcome->requested) /* A request's ticket fails when the pool is found to have lost it. */
            queue_fail(replica, outcome->ticket, cause);
    }
    queue->outcomes.count = 0;
}

void queue_close(struct replica *replica, const struct alder_error *cause)
{
    struct queue *queue = &replica->queue;
    struct alder_error in_flight = *cause; /* What is sealed goes on to be committed. */
    error_wrap(&in_flight, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
    queue_commit_failed(replica, &in_flight);
    for (size_t i = 0; i < queue->waiting.count; i++)
        queue_fail(replica, queue->waiting.items[i].ticket, cause);
    free(queue->waiting.items);
    free(queue->outcomes.items);
    buffer_free(&queue->bytes);
}

/* Makes sure that results can be noted, before anything is written that would need them. */
static bool reserve_outcomes(struct queue *queue, size_t extra)
{
    size_t count = queue->outcomes.count;
    while (queue->outcomes.capacity < count + extra) {
        queue->outcomes.count = queue->outcomes.capacity;
        if (ARRAY_PUSH(&queue->outcomes) == NULL)
            break;
    }
    queue->outcomes.count = count;
    return queue->outcomes.capacity >= count + extra;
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
        if (queued->author != first->author || queued->ttl_ms != first->ttl_ms || queued->is_stopped)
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

static void note_outcome(struct replica *replica, uint64_t ticket, const struct publication *publication,
                         uint64_t commit, bool requested)
{
    struct queue *queue = &replica->queue;
    queue->outcomes.items[queue->outcomes.count++] =
        (struct outcome){ticket, publication->cid, publication->arrival, commit, requested};
}

static void refuse(struct replica *replica, const struct queued *queued, const struct alder_error *cause)
{
    struct queue *queue = &replica->queue;
    if (cause->status == ALDER_CONFLICT && queued->stops_at_conflict)
        for (size_t i = (size_t)(queued - queue->waiting.items) + 1; i < queue->waiting.count; i++)
            queue->waiting.items[i].is_stopped |= queue->waiting.items[i].session == queued->session;
    queue_fail(replica, queued->ticket, cause);
}

/* Each of these three returns how many of the batch it has dealt with. */
static size_t seal(struct replica *replica, struct batch *batch)
{
    struct alder_error err;
    size_t taken = 0;
    enum alder_status status = history_publish(replica->history, batch->first->author, batch->publications,
                                               batch->count, batch->first->ttl_ms, replica->now, &taken, &err);
    feed_note(replica, ARRIVED_HERE, 0);
    if (status != ALDER_OK) {
        refuse(replica, batch->first, &err);
        return 1;
    }
    tree_note_publisher(replica, &batch->first->author->id);
    for (size_t i = 0; i < taken; i++)
        note_outcome(replica, batch->first[i].ticket, &batch->publications[i], replica->written_batch, false);
    return taken;
}

static void note_request(struct replica *replica, const struct queued *queued, const struct publication *publication,
                         enum alder_status status, const struct alder_error *cause)
{
    if (status == ALDER_OK)
        note_outcome(replica, queued->ticket, publication, replica->written_batch, publication->arrival == 0);
    else
        refuse(replica, queued, cause);
}

static size_t request(struct replica *replica, struct batch *batch)
{
    size_t i = 0;
    for (; i < batch->count && !batch->first[i].is_stopped; i++) {
        struct alder_error err;
        enum alder_status status = requests_make(replica, &batch->first[i], &batch->publications[i], &err);
        note_request(replica, &batch->first[i], &batch->publications[i], status, &err);
    }
    return i;
}

static size_t send_ephemeral(struct replica *replica, struct batch *batch)
{
    struct alder_error err;
    size_t taken = 0;
    if (ephemeral_publish(replica, batch->first->author, batch->publications, batch->count, &taken, &err) != ALDER_OK) {
        queue_fail(replica, batch->first->ticket, &err);
        return 1;
    }
    for (size_t i = 0; i < taken; i++)
        note_outcome(replica, batch->first[i].ticket, &batch->publications[i], 0, false);
    return taken;
}

/* A publisher may have used a key when it could only ask. Answers the first of the batch if it is such a retry, and
 * returns true; or else ends the batch before any other that may be one. */
static bool answer_former_request(struct replica *replica, struct batch *batch)
{
    struct alder_error err;
    struct publication *publications = batch->publications;
    enum alder_status status =
        publications[0].key.len > 0 ? requests_retry(replica, batch->first, publications, &err) : ALDER_END;
    if (status != ALDER_END) {
        note_request(replica, batch->first, publications, status, &err);
        return true;
    }
    struct first_try first;
    for (size_t i = 1; i < batch->count; i++)
        if (publications[i].key.len > 0 &&
            ledger_find(replica, &batch->first->author->id, &publications[i], &first, NULL) != ALDER_END)
            batch->count = i;
    return false;
}

/* Retention keeps our seals until a neighbour has stored them, so on a small disk publishing must not outrun that.
 * Once the neighbours have made no headway for a while, the disk has to take what it can. */
static bool waits_for_window(struct replica *replica, const struct descriptor *descriptor)
{
    struct queue *queue = &replica->queue;
    const struct topic_state *state = history_state(replica->history);
    uint64_t window = descriptor != NULL ? history_retention(state, descriptor).size_bytes : 0;
    uint64_t room = replica->node->room_bytes, bytes = state->bytes - state->withdrawn_bytes;
    if (window == 0 || room == 0 || bytes <= window || bytes - window <= room / EXCESS_SHARE_OF_ROOM ||
        state->own_events == state->shared_events || neighbours_count(replica) == 0) {
        queue->held_until_ms = 0;
        return false;
    }
    if (queue->held_until_ms == 0 || bytes < queue->held_bytes) {
        queue->held_until_ms = replica->now.steady_ms + EXCESS_PATIENCE_MS;
        queue->held_bytes = bytes;
    }
    return !replica_due(replica, queue->held_until_ms);
}

/* Returns how many signatures that took, about; 0 if the batch has to wait. */
static size_t publish_batch(struct replica *replica, struct batch *batch, size_t *taken)
{
    struct alder_error err;
    const struct descriptor *descriptor = history_descriptor(replica->history);
    bool must_request = false;
    if (!reserve_outcomes(&replica->queue, batch->count))
        return replica_check(replica, error_no_memory(&err), &err);
    if (descriptor != NULL && descriptor->ephemeral) {
        *taken = send_ephemeral(replica, batch);
        return *taken > 0;
    }
    if (waits_for_window(replica, descriptor) || !replica_may_write(replica))
        return 0;
    /* Whoever may do neither gets the history's refusal. */
    if (descriptor != NULL &&
        policy_check_author(descriptor, &batch->first->author->id, &must_request, NULL) == ALDER_OK && must_request) {
        *taken = request(replica, batch);
        return *taken;
    }
    bool rules_changed = descriptor != NULL && descriptor->version > 1;
    *taken = rules_changed && answer_former_request(replica, batch) ? 1 : seal(replica, batch);
    return 1;
}

/* Whether what is left from this index and offset on is to be sealed now: it has lingered, or would fill a seal. */
static bool is_ripe(struct replica *replica, size_t index, size_t offset)
{
    const struct queue *queue = &replica->queue;
    size_t count = queue->waiting.count - index;
    return count > 0 && (count >= SEAL_EVENTS_MAX || queue->bytes.len - offset >= SEAL_BODIES_SIZE_MAX ||
                         replica_due(replica, queue->due_ms));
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

void queue_tick(struct replica *replica)
{
    struct queue *queue = &replica->queue;
    if (!replica->may_seal || queue->waiting.count == 0)
        return;
    size_t done = 0;
    size_t offset = 0;
    for (size_t signatures = 0; is_ripe(replica, done, offset);) {
        if (signatures >= SIGNATURES_PER_TICK) {
            replica_wake(replica, 0);
            break;
        }
        if (queue->waiting.items[done].is_stopped) {
            queue_fail(replica, queue->waiting.items[done].ticket, &replica_stopped_by_conflict);
            offset += size_of(&queue->waiting.items[done++]);
            continue;
        }
        struct batch batch;
        gather(&batch, &queue->waiting.items[done], queue->waiting.count - done, queue->bytes.data + offset);
        size_t taken = 0;
        size_t cost = publish_batch(replica, &batch, &taken);
        if (cost == 0)
            break;
        signatures += cost;
        for (; taken > 0; taken--)
            offset += size_of(&queue->waiting.items[done++]);
    }
    drop_front(queue, done, offset);
    queue_report(replica);
}
