/* Waiting for other nodes to hold what this one does. */
#include "node/client/calls.h"
#include "node/client/topics/resolve.h"
#include "topic/history/tables/leavings.h"

/* The host keeps the time of a wait, so its answer comes a little after the time-out. With a time-out of 0 it answers
 * from memory, and only a host that is overloaded takes longer than a glance. */
enum { ANSWER_GRACE_MS = 1000, GLANCE_MS = 100 };

static enum alder_status wait_for_others(struct alder_node *node, enum control_type type, const char *topic,
                                         const struct identity *leaver, unsigned wanted, int timeout_ms,
                                         unsigned *count, struct alder_error *err)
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
    if (leaver)
        call.message.rules.actor = leaver->id;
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
    return wait_for_others(node, CONTROL_SYNC, topic, NULL, members, timeout_ms, agreed ? agreed : &(unsigned){0}, err);
}

enum alder_status alder_wait_stored(struct alder_node *node, const char *topic, unsigned nodes, int timeout_ms,
                                    unsigned *stored_by, struct alder_error *err)
{
    return wait_for_others(node, CONTROL_WAIT_STORED, topic, NULL, nodes, timeout_ms,
                           stored_by ? stored_by : &(unsigned){0}, err);
}

/* ALDER_END if the node does not follow the group, and has nothing to tell its members. */
static enum alder_status check_leaving(struct alder_node *node, const char *topic, const struct peer_id *reader,
                                       struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    SCOPED_DESCRIPTOR struct descriptor *rules = NULL;
    struct history_view view;
    TRY(node_open_topic(&database, &view, node, topic, err));
    if (name_split(view.state.name.text).kind != NAME_GROUP)
        return error_set(err, ALDER_INVALID, "\"%s\" is no chat group", view.state.name.text);
    TRY(history_load_descriptor(&rules, view.store, &view.state.descriptor, err));
    bool is_out = !rules || !peer_list_has(rules->readers.peers, reader);
    if (!is_out)
        TRY(leavings_has_left(&view, rules, reader, &is_out, err));
    return is_out && !view.state.joined ? ALDER_END : ALDER_OK;
}

enum alder_status alder_group_leave(struct alder_node *node, const char *as, const char *topic, int timeout_ms,
                                    struct alder_error *err)
{
    const struct identity *reader;
    unsigned heard;
    TRY(node_identity(node, as, &reader, err));
    enum alder_status status = check_leaving(node, topic, &reader->id, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    /* With no time at all the call might not reach the host. */
    status = wait_for_others(node, CONTROL_SYNC, topic, reader, 0, timeout_ms == 0 ? 1 : timeout_ms, &heard, err);
    if (status == ALDER_TIMEOUT || (status == ALDER_OK && heard == 0))
        return error_set(err, ALDER_TIMEOUT, "no member of the group has heard of the leaving yet");
    return status;
}
