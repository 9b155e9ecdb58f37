#include "node/host/vetting.h"

#include <stdio.h>

#include "node/host/state.h"

static bool covers(const struct connection *connection, const struct cid *topic)
{
    return connection->approves && (cid_is_none(&connection->approves_topic) || cid_is_none(topic) ||
                                    cid_equal(&connection->approves_topic, topic));
}

/* With no topic, any approver. */
static struct connection *approver_of(const struct host *host, const struct cid *topic)
{
    for (size_t i = 0; i < host->connections.all.count; i++)
        if (covers(host->connections.all.items[i], topic))
            return host->connections.all.items[i];
    return NULL;
}

void vetting_apply(struct host *host, const struct cid *topic)
{
    bool wanted = host->vets_all || approver_of(host, topic);
    bool is_on = map_get(&host->vetted, topic) != NULL;
    struct replica *replica = wanted || is_on ? core_replica(host->core, topic) : NULL;
    if (replica && wanted != is_on)
        replica_set_vetting(replica, wanted, host->now);
    if (replica && wanted)
        map_put(&host->vetted, topic);
    else
        map_remove(&host->vetted, topic);
}

void vetting_refresh(struct host *host)
{
    for (size_t i = host->vetted.count; i-- > 0;) {
        struct cid topic = *(const struct cid *)map_key_at(&host->vetted, i);
        vetting_apply(host, &topic);
    }
    if (!host->vets_all && !approver_of(host, &(struct cid){{0}}))
        return;
    const struct cid *held;
    for (size_t i = 0; (held = core_topic_at(host->core, i)); i++) {
        struct cid topic = *held;
        vetting_apply(host, &topic);
    }
}

enum alder_status vetting_open(struct host *host, struct alder_error *err)
{
    bool marked = folder_has(host->folder, FOLDER_VETTING);
    host->vets_all = host->options.vet_requests || (marked && !host->options.serve);
    if (host->vets_all && !marked)
        TRY(folder_replace(host->folder, FOLDER_VETTING, (struct slice){0}, err));
    if (!host->vets_all && marked)
        TRY(folder_remove(host->folder, FOLDER_VETTING, err));
    vetting_refresh(host);
    return ALDER_OK;
}

enum alder_status vetting_start(struct connection *connection, const struct control_message *message,
                                struct alder_error *err)
{
    struct host *host = connection->host;
    if (connection->approves || approver_of(host, &message->topic))
        return error_set(err, ALDER_BUSY, "another approver is already vetting those requests");
    connection->approves = true;
    connection->approves_topic = message->topic;
    /* Turning vetting on afresh makes the replicas ask about the requests that were waiting for an approver. */
    for (size_t i = host->vetted.count; i-- > 0;) {
        struct cid topic = *(const struct cid *)map_key_at(&host->vetted, i);
        if (covers(connection, &topic))
            map_remove(&host->vetted, &topic);
    }
    vetting_refresh(host);
    return ALDER_OK;
}

enum alder_status vetting_verdict(struct connection *connection, const struct control_message *message,
                                  struct alder_error *err)
{
    if (!covers(connection, &message->topic))
        return error_set(err, ALDER_MALFORMED, "a verdict is out of place");
    char refusal[ALDER_ERROR_SIZE];
    snprintf(refusal, sizeof refusal, "%.*s", (int)message->text.len,
             message->text.len > 0 ? (const char *)message->text.data : "");
    struct replica *replica = core_replica(connection->host->core, &message->topic);
    if (replica)
        replica_verdict(replica, &message->request, message->refuse ? refusal : NULL, connection->host->now);
    return ALDER_OK;
}

void vetting_ask(void *context, const struct cid *topic, const struct cid *id, struct slice request)
{
    struct connection *approver = approver_of(context, topic);
    if (approver)
        stream_queue(
            &approver->stream,
            &(struct control_message){.type = CONTROL_REQUEST, .topic = *topic, .request = *id, .bytes = request});
}

void vetting_forget(struct connection *connection)
{
    if (connection->approves && !connection->host->connections.input_stopped)
        vetting_refresh(connection->host);
}
