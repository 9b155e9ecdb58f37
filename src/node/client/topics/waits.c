/* Waiting for other nodes to hold what this one does. */
#include "node/client/calls.h"
#include "node/client/topics/resolve.h"

/* The host keeps the time of a wait, so its answer comes a little after the time-out. With a time-out of 0 it answers
 * from memory, and only a host that is overloaded takes longer than a glance. */
enum { ANSWER_GRACE_MS = 1000, GLANCE_MS = 100 };

static enum alder_status wait_for_others(struct alder_node *node, enum control_type type, const char *topic,
                                         unsigned wanted, int timeout_ms, unsigned *count, struct alder_error *err)
{
    uint64_t end_ms = node_deadline_ms(node, timeout_ms);
    uint64_t deadline_ms = timeout_ms > 0 ? end_ms + ANSWER_GRACE_MS : end_ms;
    struct topic_ref ref;
    *count = 0;
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(call_start(node, deadline_ms, err));
    if (timeout_ms == 0 && !uplink_host_is_awake(node_uplink(node)))
        return attachment_not_answered(node_attachment(node), err);
    struct call call = {.message = message_about(type, &ref),
                        .deadline_ms = timeout_ms == 0 ? node_deadline_ms(node, GLANCE_MS) : deadline_ms};
    call.message.count = wanted;
    call.message.timeout_ms = timeout_ms < 0 ? MOMENT_NEVER : end_ms - min_u64(end_ms, node_now(node).steady_ms);
    TRY(call_host(node, &call, err));
    *count = call.answer.count;
    if (call.answer.status == ALDER_OK)
        return ALDER_OK;
    if (call.answer.status == ALDER_NOT_FOUND)
        return error_set(err, ALDER_NOT_FOUND, "no other member of the topic can be reached");
    if (call.answer.status == ALDER_REJECTED)
        return error_set(err, ALDER_REJECTED, "the topic is private, and no identity here is among its readers now");
    if (call.answer.status == ALDER_BUSY)
        return error_set(err, ALDER_BUSY, "a keeper has no room for the rest of the topic");
    return error_set(err, ALDER_TIMEOUT, "%u of %u other nodes %s", *count, wanted ? wanted : 1,
                     type == CONTROL_SYNC ? "hold the same history" : "have stored the events");
}

enum alder_status alder_sync(struct alder_node *node, const char *topic, unsigned members, int timeout_ms,
                             unsigned *agreed, struct alder_error *err)
{
    return wait_for_others(node, CONTROL_SYNC, topic, members, timeout_ms, agreed ? agreed : &(unsigned){0}, err);
}

enum alder_status alder_wait_stored(struct alder_node *node, const char *topic, unsigned nodes, int timeout_ms,
                                    unsigned *stored_by, struct alder_error *err)
{
    return wait_for_others(node, CONTROL_WAIT_STORED, topic, nodes, timeout_ms, stored_by ? stored_by : &(unsigned){0},
                           err);
}
