#include "node/host/joined.h"

#include "base/scope.h"
#include "event/bundle.h"
#include "topic/history/history.h"
#include "topic/history/write/admit.h"
#include "topic/history/write/admit_kept.h"
#include "topic/history/write/files.h"
#include "topic/history/write/leaving.h"
#include "topic/history/write/records.h"
#include "topic/history/write/sweep.h"

void joined_init(struct joined *topics, struct engine *engine)
{
    *topics = (struct joined){.engine = engine, .vetting.engine = engine};
    map_init(&topics->last_published, sizeof(struct cid), sizeof(uint64_t), &engine->random);
}

void joined_free(struct joined *topics)
{
    map_free(&topics->last_published);
    free(topics->vetting.approvers.items);
}

/* Without memory for the note, a wait for copies covers more than it had to. */
void joined_note_published(struct joined *topics, const struct cid *topic, uint64_t arrival)
{
    if (arrival <= topics->last_noted_arrival)
        return;
    topics->last_noted_arrival = arrival;
    uint64_t *last = map_put(&topics->last_published, topic);
    if (last)
        *last = arrival;
}

uint64_t joined_last_published(const struct joined *topics, const struct cid *topic)
{
    const uint64_t *last = map_get(&topics->last_published, topic);
    return last ? *last : 0;
}

enum alder_status joined_enter(struct joined *topics, const struct topic_ref *topic, struct replica **replica,
                               struct alder_error *err)
{
    struct engine *engine = topics->engine;
    if (!core_is_joined(engine->core, &topic->id)) {
        struct cid id;
        /* A proof may need the default identity, which is made on first use. */
        if (!peer_id_is_none(&topic->owner))
            engine_read_keys(engine);
        TRY(core_join(engine->core, &topic->owner, &topic->name, &id, engine->now, err));
        vetting_apply(&topics->vetting, &id);
        engine->extension->topic_joined(engine->extension_state, &id);
    }
    *replica = core_replica(engine->core, &topic->id);
    return *replica ? ALDER_OK : error_set(err, ALDER_IO, "the topic could not be opened");
}

void joined_ask_again(struct joined *topics, struct replica *replica)
{
    if (!replica_status(replica, topics->engine->now).excluded)
        return;
    engine_read_keys(topics->engine);
    replica_ask_again(replica);
}

enum alder_status joined_enter_named(struct joined *topics, const struct control_message *message,
                                     struct topic_ref *topic, struct replica **replica, struct alder_error *err)
{
    TRY(topic_ref_decode(topic, &message->owner, message->name, err));
    return joined_enter(topics, topic, replica, err);
}

void joined_answer_when_stored(struct caller *caller, struct replica *replica)
{
    struct history_view view;
    if (history_committed(&view, replica_history(replica), NULL) != ALDER_OK || !view.state.joined)
        caller_answer_when_durable(caller);
}

void joined_note_join(struct caller *caller, const struct cid *topic)
{
    struct core *core = caller->callers->core;
    struct history_view view;
    if (core_is_joined(core, topic))
        return;
    bool was_held = history_view_open(&view, overlay_view(core_overlay(core)), topic, NULL) != ALDER_NOT_FOUND;
    caller->join = (struct join_in_hand){JOIN_AWAITED, *topic, was_held};
}

enum alder_status joined_come_back(struct joined *topics, struct replica *replica, const struct peer_id *reader,
                                   struct alder_error *err)
{
    if (name_split(history_state(replica_history(replica))->name.text).kind != NAME_GROUP)
        return ALDER_OK;
    enum alder_status status = history_write_returns(replica_history(replica), reader, err);
    replica_history_written(replica, topics->engine->now);
    return status;
}

enum alder_status joined_write_leaving(struct joined *topics, const struct control_message *message,
                                       struct alder_error *err)
{
    struct topic_ref topic;
    struct replica *replica;
    const struct identity *reader;
    TRY(engine_find_identity(topics->engine, &message->rules.actor, &reader, err));
    TRY(joined_enter_named(topics, message, &topic, &replica, err));
    enum alder_status status = history_write_leaving(replica_history(replica), reader, err);
    replica_history_written(replica, topics->engine->now);
    return status;
}

enum alder_status joined_join(struct joined *topics, struct caller *caller, const struct control_message *message,
                              struct alder_error *err)
{
    struct topic_ref topic;
    struct replica *replica;
    TRY(topic_ref_decode(&topic, &message->owner, message->name, err));
    joined_note_join(caller, &topic.id);
    TRY(joined_enter(topics, &topic, &replica, err));
    TRY(joined_come_back(topics, replica, peer_id_is_none(&message->rules.actor) ? NULL : &message->rules.actor, err));
    if (message->rules.files != FILES_POLICY_DEFAULT) {
        TRY(history_set_file_policy(replica_history(replica), message->rules.files, err));
        replica_history_written(replica, topics->engine->now);
    }
    if (message->rules.set_retain) {
        struct retention retain = {message->rules.retain_bytes, message->rules.retain_ms};
        TRY(history_set_retention(replica_history(replica), retain, err));
        replica_history_written(replica, topics->engine->now);
    }
    return ALDER_OK;
}

enum alder_status joined_leave(struct joined *topics, const struct cid *topic, bool purges, struct alder_error *err)
{
    TRY(core_leave(topics->engine->core, topic, purges, topics->engine->now, err));
    map_remove(&topics->last_published, topic);
    return ALDER_OK;
}

void joined_take_back_lost_join(struct joined *topics, struct caller *caller)
{
    if (caller->join.state != JOIN_LOST)
        return;
    caller->join.state = JOIN_NONE;
    joined_leave(topics, &caller->join.topic, !caller->join.was_held, NULL);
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

static enum alder_status answer_verdicts(struct caller *caller, const struct admission *admissions, size_t count,
                                         uint32_t records_left, const char *cause, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer items = {0};
    for (const struct admission *one = admissions; one < admissions + count; one++) {
        struct control_verdict verdict = {(uint8_t)one->verdict, one->stands, (uint32_t)one->events,
                                          (uint32_t)one->invalid};
        schema_write(&items, &control_verdict_schema, &verdict);
    }
    caller_answer(caller, (struct control_message){.type = CONTROL_VERDICTS,
                                                   .count = records_left,
                                                   .items = {count, buffer_view(&items)},
                                                   .text = slice_from_text(cause)});
    return buffer_status(&items, err);
}

/* It fails for a forged or foreign record, and for lack of room, once it has taken the others. */
static enum alder_status import_records(struct history *history, struct slice records, uint32_t *left,
                                        struct alder_error *err)
{
    enum alder_status outcome = ALDER_OK;
    for (struct dag_reader reader = dag_reader_of(records, err); reader.rest.len > 0;) {
        struct slice encoded = dag_read_bytes(&reader);
        TRY(reader.status);
        struct topic_record record;
        struct alder_error cause;
        enum alder_status status = topic_record_decode_verified(&record, encoded, NULL, &cause);
        if (status == ALDER_OK && !topic_record_is_fact(&record) &&
            !cid_equal(&record.topic, &history_state(history)->id))
            status = error_set(&cause, ALDER_MALFORMED, "the record is of another topic");
        if (status == ALDER_OK)
            status = history_add_record(history, &record, RECORD_OF_OTHERS, &cause);
        *left += status == ALDER_REJECTED;
        if (status != ALDER_OK && status != ALDER_REJECTED && outcome == ALDER_OK) {
            struct cid cid = cid_of(encoded);
            outcome = error_set(err, status, "block %s: %s", cid_format(&cid).text, cause.message);
        }
    }
    return outcome;
}

enum alder_status joined_import(struct joined *topics, struct caller *caller, const struct control_message *message,
                                struct alder_error *err)
{
    struct engine *engine = topics->engine;
    size_t count = message->items.count;
    if (count > IMPORT_PARCELS_MAX)
        return error_set(err, ALDER_LIMIT, "%zu seals at once is over the limit of %d", count, IMPORT_PARCELS_MAX);
    if (overlay_is_full(core_overlay(engine->core)))
        return ALDER_END;
    struct topic_ref topic;
    struct replica *replica;
    TRY(joined_enter_named(topics, message, &topic, &replica, err));

    struct alder_error cause = {0};
    SCOPED_MEMORY struct admission *admissions = calloc(count + 1, sizeof *admissions);
    if (!admissions)
        return error_no_memory(err);
    TRY(read_parcels(admissions, message->items, engine->now.wall_us, err));
    for (size_t i = 0; i < count; i++)
        admissions[i].way = PARCEL_IMPORTED;
    enum alder_status status = history_admit(replica_history(replica), admissions, count, engine->now, &cause, err);
    uint32_t records_left = 0;
    if (status == ALDER_OK)
        status = import_records(replica_history(replica), message->bytes, &records_left, err);
    if (status == ALDER_OK && message->stops)
        status = end_is_ok(history_note_revocations(replica_history(replica), true, err));
    replica_history_written(replica, engine->now);
    TRY(status);
    return answer_verdicts(caller, admissions, count, records_left, cause.message, err);
}

enum alder_status joined_import_kept(struct joined *topics, struct caller *caller,
                                     const struct control_message *message, struct alder_error *err)
{
    struct engine *engine = topics->engine;
    struct topic_ref topic;
    struct replica *replica;
    struct kept_haul haul;
    if (overlay_is_full(core_overlay(engine->core)))
        return ALDER_END;
    TRY(joined_enter_named(topics, message, &topic, &replica, err));
    enum alder_status status = history_admit_kept(replica_history(replica), message->items, engine->now, &haul, err);
    replica_history_written(replica, engine->now);
    TRY(status);
    struct admission all = {
        .verdict = haul.lacked_bytes > 0 ? ADMIT_OVER_QUOTA : ADMIT_NEW, .events = haul.taken, .invalid = haul.refused};
    return answer_verdicts(caller, &all, 1, 0, "", err);
}

enum alder_status joined_settle(struct engine *engine, struct caller *caller, const struct control_message *message,
                                struct alder_error *err)
{
    uint64_t arrival = 0;
    enum alder_status status = core_settle(engine->core, &message->topic, message->insists, &arrival, engine->now, err);
    TRY(end_is_ok(status));
    caller_answer(caller,
                  (struct control_message){.type = CONTROL_SETTLED, .count = status == ALDER_END, .sequence = arrival});
    return ALDER_OK;
}
