#include "node/host/publishers.h"

#include "topic/history/history.h"

#include <stdlib.h>

#include "topic/history/write/publish.h"

static const uint64_t SEQUENCE_MASK = (UINT64_C(1) << SEQUENCE_BITS) - 1;

struct publisher {
    struct topic_ref topic;
    uint64_t session;
    uint32_t linger_ms;
    bool stops_at_failure, has_stopped;
    const struct identity *last_author;
    const struct identity *last_present; /* An author that is known not to have left the group. */
};

void publishers_free(struct publishers *publishers)
{
    sent_close(&publishers->sent);
    buffer_free(&publishers->run);
}

enum alder_status publishers_open(struct publishers *publishers, struct caller *caller,
                                  const struct control_message *message, struct alder_error *err)
{
    struct topic_ref topic;
    TRY(topic_ref_decode(&topic, &message->owner, message->name, err));
    if (message->call) {
        struct replica *replica;
        TRY(joined_enter(publishers->topics, &topic, &replica, err));
        joined_answer_when_stored(caller, replica);
    }
    if (!caller->publisher && !(caller->publisher = malloc(sizeof *caller->publisher)))
        return error_no_memory(err);
    *caller->publisher = (struct publisher){.topic = topic,
                                            .session = message->session,
                                            .linger_ms = message->linger_ms,
                                            .stops_at_failure = message->stops};
    return ALDER_OK;
}

void publishers_send_results(struct publishers *publishers)
{
    if (!publishers->run_caller)
        return;
    if (publishers->run.failed)
        caller_cut_off(publishers->run_caller);
    caller_send(publishers->run_caller, (struct control_message){.type = CONTROL_PUBLISHED,
                                                                 .sequence = publishers->run_start,
                                                                 .bytes = buffer_view(&publishers->run)});
    buffer_clear(&publishers->run);
    publishers->run_caller = NULL;
}

static void refuse(struct caller *caller, uint64_t sequence, enum alder_status status, const char *cause)
{
    caller->publisher->has_stopped = caller->publisher->stops_at_failure;
    caller_send(caller, (struct control_message){.type = CONTROL_REFUSED,
                                                 .sequence = sequence,
                                                 .status = (uint8_t)status,
                                                 .text = slice_from_text(cause)});
}

static void add_to_run(struct publishers *publishers, struct caller *caller, uint64_t sequence, const struct cid *cid)
{
    if (caller != publishers->run_caller || sequence != publishers->run_start + publishers->run.len / CID_SIZE) {
        publishers_send_results(publishers);
        publishers->run_caller = caller;
        publishers->run_start = sequence;
    }
    buffer_append(&publishers->run, cid, CID_SIZE);
}

static bool is_ephemeral(struct replica *replica)
{
    const struct descriptor *descriptor = history_descriptor(replica_history(replica));
    return descriptor && descriptor->ephemeral;
}

static enum alder_status submit(struct publishers *publishers, struct caller *caller,
                                const struct control_message *message, struct alder_error *err)
{
    struct engine *engine = publishers->topics->engine;
    struct publisher *publisher = caller->publisher;
    const struct control_draft *draft = &message->draft;
    if (publisher->has_stopped)
        return error_set(err, ALDER_CONFLICT, "%s", replica_stopped_by_failure.message);
    if (!publisher->last_author || !peer_id_equal(&publisher->last_author->id, &draft->author))
        TRY(engine_find_identity(engine, &draft->author, &publisher->last_author, err));
    struct replica *replica = core_replica(engine->core, &publisher->topic.id);
    if (!replica)
        TRY(joined_enter(publishers->topics, &publisher->topic, &replica, err));
    struct cid first;
    if (is_ephemeral(replica) &&
        sent_find(&publishers->sent, engine->folder, publisher->session, message->sequence, &first)) {
        add_to_run(publishers, caller, message->sequence, &first);
        return ALDER_OK;
    }
    if (publisher->last_present != publisher->last_author && cid_is_none(&draft->deletes)) {
        TRY(joined_come_back(publishers->topics, replica, &draft->author, err));
        publisher->last_present = publisher->last_author;
    }

    struct event record = {.author = draft->author,
                           .payload = draft->payload,
                           .subject = draft->subject,
                           .headers = draft->headers,
                           .file = draft->file};
    struct draft content = {.parent = draft->parent,
                            .payload = draft->payload,
                            .subject = draft->subject,
                            .headers = draft->headers,
                            .file = draft->file,
                            .file_digest = draft->file_digest,
                            .write = draft->write};
    if (cid_is_none(&draft->deletes))
        TRY(engine->extension->check_content(history_descriptor(replica_history(replica)), &record, err));
    else
        content = (struct draft){.deletes = draft->deletes};
    struct replica_publish publish = {
        .ticket = (uint64_t)caller->number << SEQUENCE_BITS | message->sequence,
        .author = publisher->last_author,
        .draft = &content,
        .ttl_ms = draft->ttl_ms,
        .linger_ms = publisher->linger_ms,
        .key = draft->key,
        .session = publisher->session,
        .sequence = message->sequence,
        .stops_at_failure = publisher->stops_at_failure,
    };
    return replica_publish(replica, &publish, engine->now, err);
}

enum alder_status publishers_publish(struct publishers *publishers, struct caller *caller,
                                     const struct control_message *message, struct alder_error *err)
{
    if (!caller->publisher || message->sequence > SEQUENCE_MASK)
        return error_set(err, ALDER_MALFORMED, "a publish is out of place");
    enum alder_status status = submit(publishers, caller, message, err);
    if (status == ALDER_BUSY)
        return ALDER_END;
    if (status != ALDER_OK)
        refuse(caller, message->sequence, status, err->message);
    return ALDER_OK;
}

void publishers_flush(const struct caller *caller)
{
    const struct publisher *publisher = caller->publisher;
    struct replica *replica =
        publisher && publisher->linger_ms ? core_replica(caller->callers->core, &publisher->topic.id) : NULL;
    if (replica)
        replica_flush(replica);
}

void publishers_flush_all(const struct callers *callers)
{
    for (size_t i = 0; i < callers->by_number.count; i++)
        publishers_flush(map_object_at(&callers->by_number, i));
}

void publishers_result(struct publishers *publishers, const struct cid *topic, const struct replica_result *result)
{
    struct engine *engine = publishers->topics->engine;
    struct caller *caller = callers_find(&engine->callers, (uint32_t)(result->ticket >> SEQUENCE_BITS));
    struct publisher *publisher = caller ? caller->publisher : NULL;
    uint64_t sequence = result->ticket & SEQUENCE_MASK;
    if (result->kind == REPLICA_PUBLISHED)
        joined_note_published(publishers->topics, topic, result->arrival);
    /* The publisher of a kept request has often given up waiting by the time of its refusal. */
    if (!publisher && result->kind == REPLICA_FAILED && result->cause->status == ALDER_REJECTED)
        engine_notice(engine, CORE_NOTICE_REFUSED, topic, result->cause->message);
    if (!publisher)
        return;
    if (result->kind == REPLICA_PUBLISHED && result->arrival == 0)
        sent_note(&publishers->sent, engine->folder, publisher->session, sequence, result->cid);
    if (result->kind == REPLICA_PUBLISHED)
        add_to_run(publishers, caller, sequence, result->cid);
    else if (result->kind == REPLICA_REQUESTED)
        caller_send(caller,
                    (struct control_message){.type = CONTROL_REQUESTED, .sequence = sequence, .request = *result->cid});
    else
        refuse(caller, sequence, result->cause->status, result->cause->message);
}

void publishers_forget(struct publishers *publishers, struct caller *caller)
{
    publishers_flush(caller);
    if (publishers->run_caller == caller)
        publishers_send_results(publishers);
    free(caller->publisher);
}
