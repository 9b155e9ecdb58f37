#include "node/host/operations.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>

#include "node/host/own_devices.h"
#include "node/host/shifts.h"
#include "node/host/status.h"

void operations_init(struct parts *parts, struct engine *engine)
{
    parts->engine = parts->network.engine = parts->mending.engine = parts->file_upkeep.engine = engine;
    parts->waits.topics = parts->wants.topics = parts->publishers.topics = &parts->topics;
    joined_init(&parts->topics, engine);
    feeds_init(&parts->feeds, &parts->topics);
    router_init(&parts->router, engine);
    map_init(&parts->review.reviewed, sizeof(struct cid), sizeof(struct cid), &engine->random);
}

void operations_free(struct parts *parts)
{
    file_upkeep_close(&parts->file_upkeep);
    router_free(&parts->router);
    feeds_free(&parts->feeds);
    publishers_free(&parts->publishers);
    joined_free(&parts->topics);
    network_close(&parts->network);
    map_free(&parts->review.reviewed);
    free(parts->review.stored.items);
    free(parts->waits.all.items);
}

void operations_close_caller(struct parts *parts, struct caller *caller)
{
    joined_take_back_lost_join(&parts->topics, caller);
    publishers_forget(&parts->publishers, caller);
    feeds_forget(&parts->feeds, caller);
    waits_forget(&parts->waits, caller);
    wants_forget(&parts->wants, caller);
    shifts_stop(parts->engine, caller, true);
    vetting_forget(&parts->topics.vetting, caller);
    router_forget(&parts->router, caller);
    caller_free(caller);
}

static enum alder_status hello(const struct parts *parts, struct caller *caller, const struct control_message *message,
                               struct alder_error *err)
{
    const struct engine *engine = parts->engine;
    const struct network *network = &parts->network;
    if (message->version != CONTROL_VERSION)
        return error_set(
            err, ALDER_UNSUPPORTED, "the node on %s is of another release (control protocol %d, not %" PRIu64 "); %s",
            engine->folder->path, CONTROL_VERSION, message->version,
            message->version < CONTROL_VERSION ? "this program is the older, so upgrade it" : "restart it");
    struct control_welcome welcome = {
        .serving = engine->options.serve,
        .offline = engine->options.offline,
        .lan = network->lan != NULL,
        .stand_in = engine->options.stand_in,
        .topic_quota_bytes = engine->options.topic_quota_bytes,
        .fanout_on_write_limit = host_fanout_limit(&engine->options),
        .vets_all = parts->topics.vetting.vets_all,
        .listen = slice_from_text(network->bound_text),
        .listen_asked = slice_from_text(network->asked_text),
    };
    memcpy(welcome.network_tag, network->tag, NETWORK_TAG_SIZE);
    caller->process->is_greeted = true;
    caller_answer(caller, (struct control_message){.type = CONTROL_WELCOME, .welcome = welcome});
    return ALDER_OK;
}

static enum alder_status yield(struct engine *engine, struct alder_error *err)
{
    if (engine->options.serve)
        return error_set(err, ALDER_BUSY, "a node is already running on %s", engine->folder->path);
    atomic_store(&engine->stopping, true);
    return ALDER_OK;
}

/* With no overlay, it only checks them. */
static enum alder_status write_positions(struct overlay *overlay, struct dag_list rows, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(rows.items, err);
    for (size_t i = 0; i < rows.count; i++) {
        struct control_row row = {0};
        schema_read(&reader, &control_row_schema, &row);
        TRY(reader.status);
        if (row.key.len == 0 || row.key.len > STORE_KEY_MAX)
            return error_set(err, ALDER_MALFORMED, "a position's key is %zu bytes", row.key.len);
        if (overlay)
            TRY(row.deletes ? overlay_delete(overlay, STORE_GROUPS, row.key, err)
                            : overlay_put(overlay, STORE_GROUPS, row.key, row.value, err));
    }
    return ALDER_OK;
}

static enum alder_status try_writing(struct overlay *overlay, struct alder_error *err)
{
    uint8_t noise[64 << 10]; /* SQLite does not write a page that would stay the same. */
    randombytes_buf(noise, sizeof noise);
    return overlay_put(overlay, STORE_SETTINGS, slice_from_text("trial"), (struct slice){noise, sizeof noise}, err);
}

static enum alder_status when_durable(struct caller *caller, enum alder_status status)
{
    if (status == ALDER_OK)
        caller_answer_when_durable(caller);
    return status;
}

static enum alder_status out_of_place(const struct control_message *message, struct alder_error *err)
{
    return error_set(err, ALDER_MALFORMED, "control frame of type %d is out of place", (int)message->type);
}

static enum alder_status dispatch(struct parts *parts, struct caller *caller, const struct control_message *message,
                                  struct alder_error *err)
{
    struct engine *engine = parts->engine;
    switch (message->type) {
    case CONTROL_HELLO:
        return hello(parts, caller, message, err);
    case CONTROL_YIELD:
        return yield(engine, err);
    case CONTROL_ADD_PEER:
        return when_durable(caller, network_add_peer(&parts->network, message->text, err));
    case CONTROL_FORGET_PEER:
        return when_durable(caller, network_forget_peer(&parts->network, message->text, err));
    case CONTROL_READ_KEYS:
        own_devices_reload(engine);
        engine->extension->folder_changed(engine->extension_state);
        return ALDER_OK;
    case CONTROL_HEAR_NOTICES:
        caller->process->hears_notices = true;
        return ALDER_OK;
    case CONTROL_ASK_NODE:
        return status_of_node(&parts->network, caller, err);
    case CONTROL_ASK_TOPIC:
        return status_of_topic(engine, caller, message, err);
    case CONTROL_JOIN:
        return when_durable(caller, joined_join(&parts->topics, caller, message, err));
    case CONTROL_LEAVE:
        caller->awaits_purge = message->purge;
        return when_durable(caller, joined_leave(&parts->topics, &message->topic, message->purge, err));
    case CONTROL_CREATE:
        return when_durable(caller, rules_create(&parts->topics, caller, message, err));
    case CONTROL_UPDATE:
        return when_durable(caller, rules_update(&parts->topics, caller, message, err));
    case CONTROL_SYNC:
    case CONTROL_WAIT_STORED:
        return waits_wait(&parts->waits, caller, message, err);
    case CONTROL_IMPORT_KEPT:
        return when_durable(caller, joined_import_kept(&parts->topics, caller, message, err));
    case CONTROL_IMPORT:
        return when_durable(caller, joined_import(&parts->topics, caller, message, err));
    case CONTROL_REPAIR:
        return when_durable(caller, mending_repair(&parts->mending, caller, message, err));
    case CONTROL_COUNT_FILE:
        return when_durable(caller, file_upkeep_count(engine, message, err));
    case CONTROL_SETTLE:
        return when_durable(caller, joined_settle(engine, caller, message, err));
    case CONTROL_DEVICE:
        return when_durable(caller, own_devices_tell(&parts->topics, message, err));
    case CONTROL_GRANT:
        return when_durable(caller, core_grant_owed(engine->core, &message->topic, engine->now, err));
    case CONTROL_PUBLISH_TO:
        return publishers_open(&parts->publishers, caller, message, err);
    case CONTROL_PUBLISH:
        return publishers_publish(&parts->publishers, caller, message, err);
    case CONTROL_FLUSH:
        publishers_flush(caller);
        return ALDER_OK;
    case CONTROL_FOLLOW:
    case CONTROL_OBSERVE:
        return feeds_follow(&parts->feeds, caller, message, err);
    case CONTROL_WATCH:
        return feeds_watch(&parts->feeds, caller, message, err);
    case CONTROL_HEAR_MARKED:
        return feeds_add(&parts->feeds, caller, &control_marked_topics, err);
    case CONTROL_VET:
        return vetting_start(&parts->topics.vetting, caller, message, err);
    case CONTROL_VERDICT:
        return vetting_verdict(&parts->topics.vetting, caller, message, err);
    case CONTROL_REGISTER:
        return router_register(&parts->router, caller, message, err);
    case CONTROL_UNREGISTER:
        return router_unregister(&parts->router, caller, message, err);
    case CONTROL_SEND:
    case CONTROL_REPLY:
        return router_send(&parts->router, caller, message, err);
    case CONTROL_SAVE_POSITIONS:
        TRY(write_positions(NULL, message->items, err));
        return when_durable(caller, write_positions(core_overlay(engine->core), message->items, err));
    case CONTROL_WANT_FILE:
        return wants_start(&parts->wants, caller, message, err);
    case CONTROL_WORK:
        return shifts_start(&parts->topics, caller, message, err);
    case CONTROL_WORK_STEPS:
        return shifts_take_steps(engine, caller, message->bytes, err);
    case CONTROL_STOP_WORK:
        shifts_stop(engine, caller, false);
        return ALDER_OK;
    case CONTROL_TRY_WRITING:
        return when_durable(caller, try_writing(core_overlay(engine->core), err));
    default:
        return out_of_place(message, err);
    }
}

enum alder_status operations_run(struct parts *parts, struct caller *caller, const struct control_message *message,
                                 struct alder_error *err)
{
    if (!caller->process->is_greeted && message->type != CONTROL_HELLO && message->type != CONTROL_YIELD)
        return out_of_place(message, err);
    enum alder_status status = dispatch(parts, caller, message, err);
    if (message->type != CONTROL_REPAIR)
        engine_note_failure(parts->engine, status);
    return status;
}
