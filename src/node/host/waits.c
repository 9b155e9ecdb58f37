#include "node/host/waits.h"

#include "node/host/state.h"
#include "node/host/topics.h"

/* How long the work goes on after a call has timed out, for the next slice to pick up. */
enum { PAUSE_MS = 2000 };

/* The most nodes that any wait of the same kind, on the same topic, wants. */
static uint32_t most_wanted(const struct host *host, const struct wait_state *like)
{
    uint32_t most = 0;
    for (size_t i = 0; i < host->connections.all.count; i++) {
        const struct wait_state *wait = &host->connections.all.items[i]->wait;
        uint32_t count = wait->count > 0 ? wait->count : 1;
        if (wait->kind == like->kind && cid_equal(&wait->topic, &like->topic) && count > most)
            most = count;
    }
    return most;
}

static void seek(struct host *host, const struct wait_state *wait, uint32_t count)
{
    struct replica *replica = core_replica(host->core, &wait->topic);
    if (replica && wait->kind == WAIT_AGREEMENT)
        replica_seek_agreement(replica, count, host->now);
    else if (replica)
        replica_seek_copies(replica, count, host->now);
}

void waits_forget(struct connection *connection)
{
    struct wait_state ended = connection->wait;
    connection->wait = (struct wait_state){0};
    if (ended.kind != WAIT_NONE && most_wanted(connection->host, &ended) == 0)
        seek(connection->host, &ended, 0);
}

static enum alder_status begin_call(struct connection *connection, const struct control_message *message,
                                    struct alder_error *err)
{
    struct host *host = connection->host;
    struct wait_state *wait = &connection->wait;
    struct topic_ref topic;
    struct replica *replica;
    TRY(topics_enter_named(connection, message, &topic, &replica, err));
    struct wait_state asked = {
        .kind = message->type == CONTROL_SYNC ? WAIT_AGREEMENT : WAIT_COPIES,
        .topic = topic.id,
        .count = message->count,
    };
    if (wait->kind != asked.kind || wait->count != asked.count || !cid_equal(&wait->topic, &asked.topic)) {
        waits_forget(connection);
        *wait = asked;
        seek(host, wait, most_wanted(host, wait));
        if (message->timeout_ms > 0)
            host->options.extension->wait_began(host->extension_state, &topic.id);
    }
    const uint64_t *last_published = map_get(&host->last_published, &topic.id);
    uint64_t now_ms = host->now.steady_ms;
    wait->arrival = last_published ? *last_published : 0;
    wait->in_call = true;
    wait->until_ms = message->timeout_ms < MOMENT_NEVER - now_ms ? now_ms + message->timeout_ms : MOMENT_NEVER;
    return ALDER_OK;
}

/* ALDER_OK, ALDER_NOT_FOUND if there is nobody to wait for, or ALDER_END while it goes on. */
static enum alder_status judge(const struct wait_state *wait, const struct replica *replica, struct moment now,
                               size_t *count)
{
    struct replica_status status = replica_status(replica, now);
    bool alone = !status.searching && status.neighbours == 0;
    if (wait->kind == WAIT_AGREEMENT) {
        *count = status.agreeing;
        return (wait->count > 0 ? *count >= wait->count : *count > 0 || alone) ? ALDER_OK : ALDER_END;
    }
    *count = wait->arrival ? replica_copies(replica, wait->arrival) : status.copies;
    if (wait->count > 0)
        return *count >= wait->count ? ALDER_OK : ALDER_END;
    return *count > 0 || status.only_here == 0 ? ALDER_OK : alone ? ALDER_NOT_FOUND : ALDER_END;
}

enum alder_status waits_wait(struct connection *connection, const struct control_message *message,
                             struct alder_error *err)
{
    struct host *host = connection->host;
    struct wait_state *wait = &connection->wait;
    if (!wait->in_call)
        TRY(begin_call(connection, message, err));
    struct replica *replica = core_replica(host->core, &wait->topic);
    if (!replica) {
        waits_forget(connection);
        return error_set(err, ALDER_NOT_FOUND, "this node has left the topic");
    }
    size_t count;
    enum alder_status outcome = judge(wait, replica, host->now, &count);
    /* Running out of time for the extension's work does not undo the copies. */
    bool patient = wait->kind == WAIT_AGREEMENT || host->now.steady_ms < wait->until_ms;
    if (patient && host->options.extension->holds_up(host->extension_state, &wait->topic))
        outcome = ALDER_END;
    /* Whoever reads the replay after a sync must find the withdrawals that it brought. */
    bool agreed = wait->kind == WAIT_AGREEMENT && outcome == ALDER_OK;
    if (agreed && history_has_standing_work(replica_history(replica)))
        outcome = ALDER_END;
    else if (agreed)
        connection_answer_when_durable(connection);
    if (outcome != ALDER_END) {
        waits_forget(connection);
    } else if (host->now.steady_ms >= wait->until_ms) {
        outcome = ALDER_TIMEOUT;
        wait->in_call = false;
        wait->until_ms = host->now.steady_ms + PAUSE_MS;
    } else {
        return ALDER_END;
    }
    topics_answer_when_joined(connection, replica);
    connection_answer(connection, (struct control_message){
                                      .type = CONTROL_COUNT, .count = (uint32_t)count, .status = (uint8_t)outcome});
    return ALDER_OK;
}

uint64_t waits_turn(struct connection *connection)
{
    const struct wait_state *wait = &connection->wait;
    const struct host *host = connection->host;
    if (wait->kind != WAIT_NONE && !wait->in_call && host->now.steady_ms >= wait->until_ms)
        waits_forget(connection);
    return wait->kind == WAIT_NONE || host->connections.input_stopped ? MOMENT_NEVER : wait->until_ms;
}
