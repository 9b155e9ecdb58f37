#include "node/host/operations.h"

#include <inttypes.h>
#include <sodium.h>

#include "node/host/feeds.h"
#include "node/host/notices.h"
#include "node/host/publishing.h"
#include "node/host/rules.h"
#include "node/host/state.h"
#include "node/host/status.h"
#include "node/host/topics.h"
#include "node/host/vetting.h"
#include "node/host/waits.h"

static enum alder_status hello(struct connection *connection, const struct control_message *message,
                               struct alder_error *err)
{
    const struct host *host = connection->host;
    if (message->version != CONTROL_VERSION)
        return error_set(err, ALDER_UNSUPPORTED,
                         "the node on %s is of another release (control protocol %d, not %" PRIu64 "); restart it",
                         host->folder->path, CONTROL_VERSION, message->version);
    struct control_welcome welcome = {
        .connection = connection->number,
        .node = host->network.self,
        .serving = host->options.serve,
        .offline = host->options.offline,
        .lan = host->network.lan != NULL,
        .stand_in = host->options.stand_in,
        .topic_quota_bytes = host->options.topic_quota_bytes,
        .fanout_on_write_limit = host_fanout_limit(&host->options),
        .vets_all = host->vets_all,
        .listen = slice_from_text(host->network.bound_text),
        .listen_asked = slice_from_text(host->network.asked_text),
    };
    memcpy(welcome.network_tag, host->network.tag, NETWORK_TAG_SIZE);
    connection->greeted = true;
    connection_answer(connection, (struct control_message){.type = CONTROL_WELCOME, .welcome = welcome});
    return ALDER_OK;
}

static enum alder_status yield(struct connection *connection, const struct control_message *message,
                               struct alder_error *err)
{
    (void)message;
    if (connection->host->options.serve)
        return error_set(err, ALDER_BUSY, "a node is already running on %s", connection->host->folder->path);
    atomic_store(&connection->host->stopping, true);
    return ALDER_OK;
}

static enum alder_status add_peer(struct connection *connection, const struct control_message *message,
                                  struct alder_error *err)
{
    TRY(network_add_peer(connection->host, message->text, err));
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

static enum alder_status forget_peer(struct connection *connection, const struct control_message *message,
                                     struct alder_error *err)
{
    TRY(network_forget_peer(connection->host, message->text, err));
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

static enum alder_status read_keys(struct connection *connection, const struct control_message *message,
                                   struct alder_error *err)
{
    (void)message;
    (void)err;
    host_read_keys(connection->host);
    connection->host->options.extension->folder_changed(connection->host->extension_state);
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

static enum alder_status save_positions(struct connection *connection, const struct control_message *message,
                                        struct alder_error *err)
{
    TRY(write_positions(NULL, message->items, err));
    TRY(write_positions(core_overlay(connection->host->core), message->items, err));
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

static enum alder_status try_writing(struct connection *connection, const struct control_message *message,
                                     struct alder_error *err)
{
    (void)message;
    uint8_t noise[64 << 10]; /* SQLite does not write a page that would stay the same. */
    randombytes_buf(noise, sizeof noise);
    TRY(overlay_put(core_overlay(connection->host->core), STORE_SETTINGS, slice_from_text("trial"),
                    (struct slice){noise, sizeof noise}, err));
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

static operation *const operations[CONTROL_TYPE_COUNT] = {
    [CONTROL_HELLO] = hello,
    [CONTROL_YIELD] = yield,
    [CONTROL_ADD_PEER] = add_peer,
    [CONTROL_FORGET_PEER] = forget_peer,
    [CONTROL_READ_KEYS] = read_keys,
    [CONTROL_HEAR_NOTICES] = notices_hear,
    [CONTROL_ASK_NODE] = status_of_node,
    [CONTROL_ASK_TOPIC] = status_of_topic,
    [CONTROL_JOIN] = topics_join,
    [CONTROL_LEAVE] = topics_leave,
    [CONTROL_CREATE] = rules_create,
    [CONTROL_UPDATE] = rules_update,
    [CONTROL_SYNC] = waits_wait,
    [CONTROL_WAIT_STORED] = waits_wait,
    [CONTROL_IMPORT] = topics_import,
    [CONTROL_REPAIR] = mending_repair,
    [CONTROL_SETTLE] = topics_settle,
    [CONTROL_PUBLISH_TO] = publishing_open,
    [CONTROL_PUBLISH] = publishing_publish,
    [CONTROL_FLUSH] = publishing_flush,
    [CONTROL_FOLLOW] = feeds_follow,
    [CONTROL_OBSERVE] = feeds_observe,
    [CONTROL_WATCH] = feeds_watch,
    [CONTROL_HEAR_MARKED] = feeds_hear_marked,
    [CONTROL_VET] = vetting_start,
    [CONTROL_VERDICT] = vetting_verdict,
    [CONTROL_REGISTER] = router_register,
    [CONTROL_UNREGISTER] = router_unregister,
    [CONTROL_SEND] = router_send,
    [CONTROL_REPLY] = router_send,
    [CONTROL_SAVE_POSITIONS] = save_positions,
    [CONTROL_TRY_WRITING] = try_writing,
};

enum alder_status operation_run(struct connection *connection, const struct control_message *message,
                                struct alder_error *err)
{
    bool in_order = connection->greeted || message->type == CONTROL_HELLO || message->type == CONTROL_YIELD;
    if (!operations[message->type] || !in_order)
        return error_set(err, ALDER_MALFORMED, "control frame of type %d is out of place", (int)message->type);
    enum alder_status status = operations[message->type](connection, message, err);
    if (message->type != CONTROL_REPAIR)
        mending_note_failure(connection->host, status);
    return status;
}
