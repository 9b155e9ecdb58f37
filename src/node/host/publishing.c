#include "node/host/publishing.h"

#include "node/host/notices.h"
#include "node/host/state.h"
#include "node/host/topics.h"
#include "topic/history/write/publish.h"

/* Of results that the publisher has not read. */
enum { UNSENT_MAX = 1 << 20 };

static const uint64_t SEQUENCE_MASK = (UINT64_C(1) << SEQUENCE_BITS) - 1;

enum alder_status publishing_open(struct connection *connection, const struct control_message *message,
                                  struct alder_error *err)
{
    struct publisher_state *publisher = &connection->publisher;
    struct replica *replica;
    TRY(topics_enter_named(connection, message, &publisher->topic, &replica, err));
    publisher->open = true;
    publisher->session = message->session;
    publisher->linger_ms = message->linger_ms;
    publisher->stops_at_conflict = message->stops;
    topics_answer_when_joined(connection, replica);
    return ALDER_OK;
}

void publishing_send_results(struct connection *connection)
{
    struct publisher_state *publisher = &connection->publisher;
    if (publisher->run.len == 0 && !publisher->run.failed)
        return;
    /* With no memory for a result, the publisher is cut off, and asks again. */
    connection->closing |= publisher->run.failed;
    stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_PUBLISHED,
                                                                .sequence = publisher->run_start,
                                                                .bytes = buffer_view(&publisher->run)});
    buffer_clear(&publisher->run);
}

static void refuse(struct connection *connection, uint64_t sequence, enum alder_status status, const char *cause)
{
    stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_REFUSED,
                                                                .sequence = sequence,
                                                                .status = (uint8_t)status,
                                                                .text = slice_from_text(cause)});
}

static void add_to_run(struct connection *connection, uint64_t sequence, const struct cid *cid)
{
    struct publisher_state *publisher = &connection->publisher;
    if (sequence != publisher->run_start + publisher->run.len / CID_SIZE)
        publishing_send_results(connection);
    if (publisher->run.len == 0)
        publisher->run_start = sequence;
    buffer_append(&publisher->run, cid, CID_SIZE);
}

static bool is_ephemeral(struct replica *replica)
{
    const struct descriptor *descriptor = history_descriptor(replica_history(replica));
    return descriptor && descriptor->ephemeral;
}

static enum alder_status submit(struct connection *connection, const struct control_message *message,
                                struct alder_error *err)
{
    struct host *host = connection->host;
    struct publisher_state *publisher = &connection->publisher;
    const struct control_draft *draft = &message->draft;
    if (publisher->has_stopped)
        return error_set(err, ALDER_CONFLICT, "%s", replica_stopped_by_conflict.message);
    if (!publisher->last_author || !peer_id_equal(&publisher->last_author->id, &draft->author))
        TRY(host_find_identity(host, &draft->author, &publisher->last_author, err));
    struct replica *replica = core_replica(host->core, &publisher->topic.id);
    if (!replica)
        TRY(topics_enter(host, &publisher->topic, &replica, err));
    struct cid first;
    if (is_ephemeral(replica) &&
        sent_find(&host->connections.sent, host->folder, publisher->session, message->sequence, &first)) {
        add_to_run(connection, message->sequence, &first);
        return ALDER_OK;
    }

    struct event record = {
        .author = draft->author, .payload = draft->payload, .subject = draft->subject, .headers = draft->headers};
    TRY(host->options.extension->check_content(history_descriptor(replica_history(replica)), &record, err));
    struct draft content = {
        .parent = draft->parent, .payload = draft->payload, .subject = draft->subject, .headers = draft->headers};
    struct replica_publish publish = {
        .ticket = (uint64_t)connection->number << SEQUENCE_BITS | message->sequence,
        .author = publisher->last_author,
        .draft = &content,
        .ttl_ms = draft->ttl_ms,
        .linger_ms = publisher->linger_ms,
        .key = draft->key,
        .session = publisher->session,
        .sequence = message->sequence,
        .stops_at_conflict = publisher->stops_at_conflict,
    };
    return replica_publish(replica, &publish, host->now, err);
}

enum alder_status publishing_publish(struct connection *connection, const struct control_message *message,
                                     struct alder_error *err)
{
    if (!connection->publisher.open || message->sequence > SEQUENCE_MASK)
        return error_set(err, ALDER_MALFORMED, "a publish is out of place");
    if (stream_unsent(&connection->stream) > UNSENT_MAX)
        return ALDER_END;
    enum alder_status status = submit(connection, message, err);
    if (status == ALDER_BUSY)
        return ALDER_END;
    if (status != ALDER_OK)
        refuse(connection, message->sequence, status, err->message);
    return ALDER_OK;
}

static void cut_lingering(struct connection *connection)
{
    struct publisher_state *publisher = &connection->publisher;
    struct replica *replica = publisher->linger_ms ? core_replica(connection->host->core, &publisher->topic.id) : NULL;
    if (replica)
        replica_flush(replica);
}

enum alder_status publishing_flush(struct connection *connection, const struct control_message *message,
                                   struct alder_error *err)
{
    (void)message;
    (void)err;
    cut_lingering(connection);
    return ALDER_OK;
}

void publishing_flush_all(struct host *host)
{
    for (size_t i = 0; i < host->connections.all.count; i++)
        cut_lingering(host->connections.all.items[i]);
}

/* Without memory for the note, a wait for copies covers more than it had to. */
static void note_arrival(struct host *host, const struct cid *topic, uint64_t arrival)
{
    if (arrival <= host->last_noted_arrival)
        return;
    host->last_noted_arrival = arrival;
    uint64_t *last = map_put(&host->last_published, topic);
    if (last)
        *last = arrival;
}

void publishing_result(void *context, const struct cid *topic, const struct replica_result *result)
{
    struct host *host = context;
    struct connection *connection = connection_find(host, (uint32_t)(result->ticket >> SEQUENCE_BITS));
    uint64_t sequence = result->ticket & SEQUENCE_MASK;
    host->connections.stalls_may_end = true;
    if (result->ticket >> SEQUENCE_BITS == 0) {
        host->options.extension->publish_ended(host->extension_state, result);
        return;
    }
    if (result->kind == REPLICA_PUBLISHED)
        note_arrival(host, topic, result->arrival);
    /* The publisher of a kept request has often given up waiting by the time of its refusal. */
    if (!connection && result->kind == REPLICA_FAILED && result->cause->status == ALDER_REJECTED)
        notices_add(host, CORE_NOTICE_REFUSED, topic, result->cause->message);
    if (!connection)
        return;
    if (result->kind == REPLICA_FAILED && result->cause->status == ALDER_CONFLICT)
        connection->publisher.has_stopped = connection->publisher.stops_at_conflict;
    if (result->kind == REPLICA_PUBLISHED && result->arrival == 0)
        sent_note(&host->connections.sent, host->folder, connection->publisher.session, sequence, result->cid);
    if (result->kind == REPLICA_PUBLISHED)
        add_to_run(connection, sequence, result->cid);
    else if (result->kind == REPLICA_REQUESTED)
        stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_REQUESTED, .sequence = sequence});
    else
        refuse(connection, sequence, result->cause->status, result->cause->message);
}

void publishing_forget(struct connection *connection)
{
    cut_lingering(connection);
    buffer_free(&connection->publisher.run);
}
