#include "node/host/topics.h"

#include <stdlib.h>

#include "event/bundle.h"
#include "node/host/state.h"
#include "node/host/vetting.h"
#include "topic/history/write/admit.h"

enum alder_status topics_enter(struct host *host, const struct topic_ref *topic, struct replica **replica,
                               struct alder_error *err)
{
    if (!core_is_joined(host->core, &topic->id)) {
        struct cid id;
        TRY(core_join(host->core, &topic->owner, &topic->name, &id, host->now, err));
        vetting_apply(host, &id);
        host->options.extension->topic_joined(host->extension_state, &id);
    }
    *replica = core_replica(host->core, &topic->id);
    return *replica ? ALDER_OK : error_set(err, ALDER_IO, "the topic could not be opened");
}

enum alder_status topics_enter_named(struct connection *connection, const struct control_message *message,
                                     struct topic_ref *topic, struct replica **replica, struct alder_error *err)
{
    TRY(topic_ref_decode(topic, &message->owner, message->name, err));
    return topics_enter(connection->host, topic, replica, err);
}

void topics_answer_when_joined(struct connection *connection, struct replica *replica)
{
    struct history_view view;
    if (history_committed(&view, replica_history(replica), NULL) != ALDER_OK || !view.state.joined)
        connection_answer_when_durable(connection);
}

void topics_note_join(struct connection *connection, const struct cid *topic)
{
    struct core *core = connection->host->core;
    struct history_view view;
    if (core_is_joined(core, topic))
        return;
    bool was_held = history_view_open(&view, overlay_view(core_overlay(core)), topic, NULL) != ALDER_NOT_FOUND;
    connection->join = (struct join_in_hand){JOIN_AWAITED, *topic, was_held};
}

enum alder_status topics_join(struct connection *connection, const struct control_message *message,
                              struct alder_error *err)
{
    struct topic_ref topic;
    struct replica *replica;
    TRY(topic_ref_decode(&topic, &message->owner, message->name, err));
    topics_note_join(connection, &topic.id);
    TRY(topics_enter(connection->host, &topic, &replica, err));
    if (message->rules.set_retain) {
        struct retention retain = {message->rules.retain_bytes, message->rules.retain_ms};
        TRY(history_set_retention(replica_history(replica), retain, err));
        replica_history_written(replica, connection->host->now);
    }
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

static enum alder_status leave(struct host *host, const struct cid *topic, bool purges, struct alder_error *err)
{
    TRY(core_leave(host->core, topic, purges, host->now, err));
    map_remove(&host->last_published, topic);
    vetting_apply(host, topic);
    return ALDER_OK;
}

void topics_take_back_lost_join(struct connection *connection)
{
    if (connection->join.state != JOIN_LOST)
        return;
    connection->join.state = JOIN_NONE;
    leave(connection->host, &connection->join.topic, !connection->join.was_held, NULL);
}

enum alder_status topics_leave(struct connection *connection, const struct control_message *message,
                               struct alder_error *err)
{
    TRY(leave(connection->host, &message->topic, message->purge, err));
    connection->awaits_purge = message->purge;
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

/* An archive gives no ages, so only a seal's clock can show that retention by age has taken its events. A clock far in
 * the future was raised by somebody's wrong one and shows nothing, so then the archive is believed. */
static uint64_t guess_age_ms(uint64_t clock, uint64_t wall_us)
{
    const uint64_t day_us = UINT64_C(24) * 3600 * 1000 * 1000;
    if (clock > wall_us + day_us)
        return OBJECT_NUMBER_MAX;
    return clock < wall_us ? (wall_us - clock) / 1000 : 0;
}

static enum alder_status read_parcels(struct admission *admissions, struct dag_list items, uint64_t wall_us,
                                      struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(items.items, err);
    for (size_t i = 0; i < items.count; i++) {
        struct control_parcel parcel;
        schema_read(&reader, &control_parcel_schema, &parcel);
        /* An archive does not say how long its events have left: those that it has get all of their time, and those
         * that it lacks have had it. */
        struct bundle bundle;
        bool expired = bundle_decode(&bundle, parcel.bundle, NULL) == ALDER_OK && bundle_lacks_bodies(&bundle);
        admissions[i].parcel = (struct parcel){
            .bundle = parcel.bundle, .witnesses = parcel.witnesses, .ttl_left_ms = expired ? 0 : UINT64_MAX};
        if (expired && bundle.seal.ttl_ms == 0)
            admissions[i].parcel.age_ms = guess_age_ms(bundle.seal.clock, wall_us);
    }
    return dag_finish(&reader);
}

static enum alder_status answer_verdicts(struct connection *connection, const struct admission *admissions,
                                         size_t count, const char *cause, struct alder_error *err)
{
    struct buffer items = {0};
    for (const struct admission *one = admissions; one < admissions + count; one++) {
        struct control_verdict verdict = {(uint8_t)one->verdict, one->stands, (uint32_t)one->events,
                                          (uint32_t)one->invalid};
        schema_write(&items, &control_verdict_schema, &verdict);
    }
    enum alder_status status = buffer_status(&items, err);
    connection_answer(connection, (struct control_message){.type = CONTROL_VERDICTS,
                                                           .items = {count, buffer_view(&items)},
                                                           .text = slice_from_text(cause)});
    buffer_free(&items);
    return status;
}

enum alder_status topics_import(struct connection *connection, const struct control_message *message,
                                struct alder_error *err)
{
    struct host *host = connection->host;
    size_t count = message->items.count;
    if (count > IMPORT_PARCELS_MAX)
        return error_set(err, ALDER_LIMIT, "%zu seals at once is over the limit of %d", count, IMPORT_PARCELS_MAX);
    if (overlay_is_full(core_overlay(host->core)))
        return ALDER_END;
    struct topic_ref topic;
    struct replica *replica;
    TRY(topics_enter_named(connection, message, &topic, &replica, err));

    struct alder_error cause = {0};
    struct admission *admissions = calloc(count + 1, sizeof *admissions);
    enum alder_status status =
        admissions ? read_parcels(admissions, message->items, host->now.wall_us, err) : error_no_memory(err);
    if (status == ALDER_OK) {
        status = history_admit(replica_history(replica), admissions, count, host->now, &cause, err);
        replica_history_written(replica, host->now);
    }
    if (status == ALDER_OK)
        status = answer_verdicts(connection, admissions, count, cause.message, err);
    free(admissions);
    connection_answer_when_durable(connection);
    return status;
}

enum alder_status topics_settle(struct connection *connection, const struct control_message *message,
                                struct alder_error *err)
{
    struct host *host = connection->host;
    uint64_t arrival = 0;
    enum alder_status status = core_settle(host->core, &message->topic, message->insists, &arrival, host->now, err);
    TRY(end_is_ok(status));
    connection_answer(connection, (struct control_message){
                                      .type = CONTROL_SETTLED, .count = status == ALDER_END, .sequence = arrival});
    connection_answer_when_durable(connection);
    return ALDER_OK;
}
