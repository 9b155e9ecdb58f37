#include "node/client/topics/topics.h"

#include "node/client/calls.h"
#include "node/client/topics/resolve.h"
#include "node/client/topics/retention.h"
#include "node/options.h"
#include "topic/history/tables/seal_key.h"

enum alder_status alder_topic_join(struct alder_node *node, const char *topic, const struct alder_join_options *options,
                                   struct alder_error *err)
{
    struct alder_join_options chosen;
    struct topic_ref ref;
    TRY(OPTIONS_READ(&chosen, options, err));
    TRY(node_resolve_topic(node, topic, &ref, err));
    struct control_message message = message_about(CONTROL_JOIN, &ref);
    TRY(retention_translate(&message.rules, chosen.retain, UINT64_MAX, err));
    return call_simply(node, message, err);
}

enum alder_status alder_topic_leave(struct alder_node *node, const char *topic, bool purge, struct alder_error *err)
{
    struct topic_ref ref;
    TRY(node_resolve_topic(node, topic, &ref, err));
    struct control_message call = {.type = CONTROL_LEAVE, .topic = ref.id, .purge = purge};
    struct alder_error cause;
    enum alder_status status = call_simply(node, call, &cause);
    /* On a full disk it may have shared its commit with new events. The commit after a failed one has none. */
    if (status == ALDER_IO)
        status = call_simply(node, call, &cause);
    if (status == ALDER_NOT_FOUND)
        return error_set(err, status, "this node does not hold %s", topic_format(&ref.owner, ref.name.text).text);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

/* The host keeps the time of a wait, so its answer comes a little after the time-out. With a time-out of 0 it answers
 * from memory, and only a host that is suspended or overloaded takes longer than a glance. */
enum { ANSWER_GRACE_MS = 1000, GLANCE_MS = 100 };

struct tally {
    unsigned wanted, count;
    const char *deed;
};

static enum alder_status read_tally(void *context, const struct control_message *answer, struct alder_error *err)
{
    struct tally *tally = context;
    tally->count = answer->count;
    if (answer->status == ALDER_OK)
        return ALDER_OK;
    if (answer->status == ALDER_NOT_FOUND)
        return error_set(err, ALDER_NOT_FOUND, "no other member of the topic can be reached");
    return error_set(err, ALDER_TIMEOUT, "%u of %u other nodes %s", tally->count, tally->wanted ? tally->wanted : 1,
                     tally->deed);
}

static enum alder_status wait_for_others(struct alder_node *node, enum control_type type, const char *topic,
                                         struct tally *tally, int timeout_ms, struct alder_error *err)
{
    uint64_t end_ms = node_deadline_ms(node, timeout_ms);
    uint64_t deadline_ms = timeout_ms < 0   ? MOMENT_NEVER
                           : timeout_ms > 0 ? end_ms + ANSWER_GRACE_MS
                                            : node_deadline_ms(node, GLANCE_MS);
    struct topic_ref ref;
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(call_start(node, timeout_ms == 0 ? 0 : deadline_ms, err));
    struct call call = {
        .message = message_about(type, &ref), .deadline_ms = deadline_ms, .read = read_tally, .context = tally};
    call.message.count = tally->wanted;
    call.message.timeout_ms = timeout_ms < 0 ? MOMENT_NEVER : end_ms - min_u64(end_ms, node_now(node).steady_ms);
    return call_host(node, &call, err);
}

enum alder_status alder_sync(struct alder_node *node, const char *topic, unsigned members, int timeout_ms,
                             unsigned *agreed, struct alder_error *err)
{
    struct tally tally = {.wanted = members, .deed = "hold the same history"};
    enum alder_status status = wait_for_others(node, CONTROL_SYNC, topic, &tally, timeout_ms, err);
    if (agreed)
        *agreed = tally.count;
    return status;
}

enum alder_status alder_wait_stored(struct alder_node *node, const char *topic, unsigned nodes, int timeout_ms,
                                    unsigned *stored_by, struct alder_error *err)
{
    struct tally tally = {.wanted = nodes, .deed = "have stored the events"};
    enum alder_status status = wait_for_others(node, CONTROL_WAIT_STORED, topic, &tally, timeout_ms, err);
    if (stored_by)
        *stored_by = tally.count;
    return status;
}

struct live_topic {
    struct alder_topic_info *info;
    struct descriptor **current;
    uint64_t now_ms;
};

static enum alder_status read_topic_state(void *context, const struct control_message *answer, struct alder_error *err)
{
    const struct live_topic *live = context;
    const struct control_topic_state *state = &answer->topic_state;
    struct alder_topic_info *info = live->info;
    info->pending = state->pending;
    info->only_here = state->only_here;
    info->left_behind = state->left_behind;
    info->stored_by = state->stored_by;
    info->members = state->members;
    info->caught_up = state->caught_up;
    if (state->caught_up || state->caught_up_ms > live->now_ms)
        info->caught_up_ago_ms = 0;
    else
        info->caught_up_ago_ms = state->caught_up_ms > 0 ? live->now_ms - state->caught_up_ms : UINT64_MAX;
    info->sync_done = state->sync_done;
    info->sync_total = state->sync_total;
    if (*live->current || state->announced.len == 0)
        return ALDER_OK;
    return descriptor_decode(live->current, state->announced, err);
}

enum alder_status node_live_topic_info(struct alder_node *node, const struct cid *topic, struct alder_topic_info *info,
                                       struct descriptor **current, struct alder_error *err)
{
    struct live_topic live = {info, current, node_now(node).steady_ms};
    struct call call = {.message = {.type = CONTROL_ASK_TOPIC, .topic = *topic},
                        .deadline_ms = node_deadline_ms(node, ASK_PATIENCE_MS),
                        .read = read_topic_state,
                        .context = &live};
    enum alder_status status = call_if_running(node, &call, err);
    if (status == ALDER_TIMEOUT)
        return error_wrap(err, ALDER_BUSY, "cannot ask about the topic");
    return end_is_ok(status);
}
