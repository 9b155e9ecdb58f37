#include "node/host/shifts.h"

enum { STEPS_AT_ONCE = 64 };

static struct replica *replica_of(struct engine *engine, const struct caller *caller)
{
    return cid_is_none(&caller->works_in) ? NULL : core_replica(engine->core, &caller->works_in);
}

enum alder_status shifts_start(struct joined *topics, struct caller *caller, const struct control_message *message,
                               struct alder_error *err)
{
    struct engine *engine = topics->engine;
    if (!cid_is_none(&caller->works_in))
        return error_set(err, ALDER_MALFORMED, "this conduit has a worker already");
    struct worker_terms terms = {caller->number, NULL, message->text, message->session, message->count};
    if (!peer_id_is_none(&message->rules.actor))
        TRY(engine_find_identity(engine, &message->rules.actor, &terms.identity, err));
    struct topic_ref topic;
    struct replica *replica;
    TRY(joined_enter_named(topics, message, &topic, &replica, err));
    TRY(replica_add_worker(replica, &terms, engine->now, err));
    caller->works_in = topic.id;
    return shifts_take_steps(engine, caller, message->bytes, err);
}

enum alder_status shifts_take_steps(struct engine *engine, struct caller *caller, struct slice steps,
                                    struct alder_error *err)
{
    if (steps.len % sizeof(struct chore) != 0)
        return error_set(err, ALDER_MALFORMED, "a worker's steps cannot take %zu bytes", steps.len);
    struct replica *replica = replica_of(engine, caller);
    if (replica == NULL)
        return ALDER_OK;
    size_t at = 0;
    do {
        struct chore aligned[STEPS_AT_ONCE];
        size_t len = min_size(steps.len - at, sizeof aligned);
        if (len > 0)
            memcpy(aligned, steps.data + at, len);
        replica_take_steps(replica, caller->number, aligned, len / sizeof aligned[0], engine->now);
        at += len;
    } while (at < steps.len);
    return ALDER_OK;
}

void shifts_stop(struct engine *engine, struct caller *caller, bool is_abandoned)
{
    struct replica *replica = replica_of(engine, caller);
    if (replica != NULL)
        replica_stop_worker(replica, caller->number, is_abandoned, engine->now);
}

void shifts_tell(struct engine *engine, uint64_t ticket, const struct worker_news *news)
{
    struct caller *caller = callers_find(&engine->callers, (uint32_t)ticket);
    if (caller == NULL)
        return;
    struct control_message message = {
        .type = CONTROL_WORK_NEWS,
        .bytes = {(const uint8_t *)news->starts, news->start_count * sizeof *news->starts},
        .work = {(uint8_t)news->stage, news->workers, news->cleared, news->settled, news->saved},
    };
    if (news->cause != NULL) {
        message.status = (uint8_t)news->cause->status;
        message.text = slice_from_text(news->cause->message);
    }
    if (news->stage >= WORKER_STOPPED)
        caller->works_in = (struct cid){{0}};
    caller_send(caller, message);
}
