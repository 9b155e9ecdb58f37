#include "topic/replicate/common/env.h"

#include <stdarg.h>
#include <stdio.h>

#include "topic/history/graph/signers.h"
#include "topic/history/write/admit.h"
#include "topic/rules/policy.h"

enum { RETRY_MS = 1000, COMPLAIN_MS = 60000 };

void env_enter(struct env *env, struct moment now)
{
    env->now = now;
    env->view_open = false;
    env->wake_ms = 0;
}

uint64_t env_random(struct env *env, uint64_t bound)
{
    return random_below(env->node->histories->random, bound);
}

uint64_t env_jitter(struct env *env, uint64_t ms)
{
    return ms - ms / 4 + env_random(env, ms / 2 + 1);
}

const struct history_view *env_view(struct env *env)
{
    if (env->view_open)
        return &env->view;
    struct alder_error err;
    enum alder_status status = history_committed(&env->view, env->history, &err);
    if (status == ALDER_NOT_FOUND) {
        const struct topic_state *state = history_state(env->history);
        env->view.store = overlay_base(env->node->histories->overlay);
        env->view.state = (struct topic_state){.id = state->id, .number = state->number};
        status = ALDER_OK;
    }
    env->view_open = env_check(env, status, &err);
    return env->view_open ? &env->view : NULL;
}

bool env_holds(struct env *env, const struct seal_key *key)
{
    struct alder_error err;
    bool held = false;
    return seal_key_is_zero(key) || (env_check(env, history_holds(env->history, key, &held, &err), &err) && held);
}

const struct identity *env_publisher(const struct env *env)
{
    const struct descriptor *descriptor = history_descriptor(env->history);
    const struct keyring *keyring = env->node->histories->keyring;
    for (size_t i = 0; descriptor != NULL && i < keyring->identities.count; i++)
        if (policy_may_publish(descriptor, &keyring->identities.items[i]->id) &&
            !signers_own_is_revoked(env->node->histories, keyring->identities.items[i]))
            return keyring->identities.items[i];
    return NULL;
}

bool env_may_write(struct env *env)
{
    uint64_t clearing_until_ms = env->node->clearing_until_ms;
    if (clearing_until_ms != 0) {
        env_wake(env, max_u64(clearing_until_ms, env->now.steady_ms) + 1);
        return false;
    }
    env->stalled = !env->port->may_write(env->context);
    return !env->stalled;
}

void env_wrote(struct env *env)
{
    env->written_batch = overlay_written_serial(env->node->histories->overlay);
    if (!env_is_durable(env, env->written_batch))
        env->port->wrote(env->context);
}

bool env_is_durable(const struct env *env, uint64_t batch)
{
    return batch <= overlay_committed_serial(env->node->histories->overlay);
}

void env_send(struct env *env, const struct node_id *to, const struct message *message)
{
    enum message_type type = message->type;
    SCOPED(buffer_free) struct buffer head = {0};
    message_write_head(&head, message);
    struct slice parts[] = {buffer_view(&head), message->list.items};
    if (head.failed)
        env->port->send_failed(env->context, to);
    else
        env->port->send(env->context, to, message_lane(type), parts, parts[1].len > 0 ? 2 : 1);
    if (type == MESSAGE_COMPARE || type == MESSAGE_RANGES || type == MESSAGE_FETCH ||
        (type >= MESSAGE_HAVE_RECORDS && !message_is_about_files(type) && !message_is_about_groups(type)))
        env->node->counters.sync_bytes += parts[0].len + parts[1].len;
}

void env_send_list(struct env *env, const struct node_id *to, struct message message, const struct message_list *list)
{
    message.list = message_list_view(list);
    if (list->items.failed)
        env->port->send_failed(env->context, to);
    else
        env_send(env, to, &message);
}

void env_fail(struct env *env, uint64_t ticket, const struct alder_error *cause)
{
    struct replica_result result = {.kind = REPLICA_FAILED, .ticket = ticket, .cause = cause};
    env->port->result(env->context, &result);
}

bool env_check(struct env *env, enum alder_status status, const struct alder_error *err)
{
    if (status == ALDER_OK || status == ALDER_END)
        return status == ALDER_OK;
    env_wake(env, env->now.steady_ms + RETRY_MS);
    if (env->complained_ms == 0 || env->now.steady_ms >= env->complained_ms + COMPLAIN_MS) {
        env->complained_ms = env->now.steady_ms + 1;
        env_notify(env, status == ALDER_CORRUPT ? REPLICA_NOTICE_SUSPECT : REPLICA_NOTICE_STORE, "%s", err->message);
    }
    return false;
}

void env_notify(struct env *env, enum replica_notice kind, const char *format, ...)
{
    char text[ALDER_ERROR_SIZE + 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    env->port->notice(env->context, kind, text);
}
