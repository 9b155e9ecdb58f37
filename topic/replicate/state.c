#include "topic/replicate/state.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

enum { RETRY_MS = 1000, COMPLAIN_MS = 60000 };

void replica_enter(struct replica *replica, struct moment now)
{
    replica->now = now;
    replica->view_open = false;
    replica->wake_ms = 0;
}

uint64_t replica_random(struct replica *replica, uint64_t bound)
{
    return random_below(replica->node->histories->random, bound);
}

uint64_t replica_jitter(struct replica *replica, uint64_t ms)
{
    return ms - ms / 4 + replica_random(replica, ms / 2 + 1);
}

const struct history_view *replica_view(struct replica *replica)
{
    if (replica->view_open)
        return &replica->view;
    struct alder_error err;
    enum alder_status status = history_committed(&replica->view, replica->history, &err);
    if (status == ALDER_NOT_FOUND) {
        const struct topic_state *state = history_state(replica->history);
        replica->view.store = overlay_base(replica->node->histories->overlay);
        replica->view.state = (struct topic_state){.id = state->id, .number = state->number};
        status = ALDER_OK;
    }
    replica->view_open = replica_check(replica, status, &err);
    return replica->view_open ? &replica->view : NULL;
}

bool replica_holds(struct replica *replica, const struct seal_key *key)
{
    struct alder_error err;
    bool held = false;
    return seal_key_is_zero(key) ||
           (replica_check(replica, history_holds(replica->history, key, &held, &err), &err) && held);
}

bool replica_agrees(const struct replica *replica, const uint8_t digest[FINGERPRINT_SIZE])
{
    return memcmp(digest, replica->feed.summary.digest, FINGERPRINT_SIZE) == 0;
}

bool replica_may_write(struct replica *replica)
{
    uint64_t clearing_until_ms = replica->node->clearing_until_ms;
    if (clearing_until_ms != 0) {
        replica_wake(replica, greatest(clearing_until_ms, replica->now.steady_ms) + 1);
        return false;
    }
    replica->stalled = !replica->node->port->may_write(replica->context);
    return !replica->stalled;
}

void replica_wrote(struct replica *replica)
{
    replica->written_batch = overlay_written_serial(replica->node->histories->overlay);
    if (!replica_is_durable(replica, replica->written_batch))
        replica->node->port->wrote(replica->context);
}

bool replica_is_durable(const struct replica *replica, uint64_t batch)
{
    return batch <= overlay_committed_serial(replica->node->histories->overlay);
}

struct row_key row_key_of(const struct topic_state *topic, enum row_kind kind, struct slice rest)
{
    struct row_key key = {.len = ROW_PREFIX_SIZE + rest.len};
    assert(key.len <= sizeof key.bytes);
    bytes_put_uint(key.bytes, TOPIC_NUMBER_SIZE, topic->number);
    key.bytes[TOPIC_NUMBER_SIZE] = (uint8_t)kind;
    if (rest.len > 0)
        memcpy(key.bytes + ROW_PREFIX_SIZE, rest.data, rest.len);
    return key;
}

void replica_put(struct replica *replica, enum store_table table, const struct row_key *key, struct buffer *value)
{
    overlay_put_buffer(replica->node->histories->overlay, table, row_key_view(key), value, NULL);
    replica_wrote(replica);
}

void replica_delete(struct replica *replica, enum store_table table, const struct row_key *key)
{
    overlay_delete(replica->node->histories->overlay, table, row_key_view(key), NULL);
    replica_wrote(replica);
}

struct store *replica_rows(const struct replica *replica)
{
    return overlay_view(replica->node->histories->overlay);
}

void replica_send(struct replica *replica, const struct node_id *to, const struct message *message)
{
    enum message_type type = message->type;
    bool bulk = type == MESSAGE_SEALS || type == MESSAGE_REQUEST_TO_PUBLISH || type == MESSAGE_EPHEMERAL;
    struct buffer head = {0};
    message_write_head(&head, message);
    struct slice parts[] = {buffer_view(&head), message->list.items};
    if (head.failed)
        replica->node->port->send_failed(replica->context, to);
    else
        replica->node->port->send(replica->context, to, bulk ? REPLICA_BULK : REPLICA_CONTROL, parts,
                                  parts[1].len > 0 ? 2 : 1);
    if (type == MESSAGE_COMPARE || type == MESSAGE_RANGES || type == MESSAGE_FETCH)
        replica->node->counters.sync_bytes += parts[0].len + parts[1].len;
    buffer_free(&head);
}

void replica_send_list(struct replica *replica, const struct node_id *to, struct message *message,
                       struct message_list *list)
{
    message->list = message_list_view(list);
    if (list->items.failed)
        replica->node->port->send_failed(replica->context, to);
    else
        replica_send(replica, to, message);
    buffer_free(&list->items);
    list->count = 0;
}

bool replica_has_room(struct replica *replica, const struct neighbour *neighbour, enum replica_lane lane)
{
    return replica->node->port->has_room(replica->context, &neighbour->member.contact.id, lane);
}

bool replica_check(struct replica *replica, enum alder_status status, const struct alder_error *err)
{
    if (status == ALDER_OK || status == ALDER_END)
        return status == ALDER_OK;
    replica_wake(replica, replica->now.steady_ms + RETRY_MS);
    if (replica->complained_ms == 0 || replica->now.steady_ms >= replica->complained_ms + COMPLAIN_MS) {
        replica->complained_ms = replica->now.steady_ms + 1;
        replica_notify(replica, status == ALDER_CORRUPT ? REPLICA_NOTICE_SUSPECT : REPLICA_NOTICE_STORE, "%s",
                       err->message);
    }
    return false;
}

void replica_malformed(struct replica *replica, struct neighbour *from, const struct alder_error *cause)
{
    replica->node->counters.messages_malformed++;
    if (from != NULL)
        neighbours_blame(replica, from, cause->message);
}

bool replica_well_formed(struct replica *replica, struct neighbour *from, const struct dag_reader *reader)
{
    if (reader->status != ALDER_OK)
        replica_malformed(replica, from, reader->err);
    return reader->status == ALDER_OK;
}

void replica_notify(struct replica *replica, enum replica_notice kind, const char *format, ...)
{
    char text[ALDER_ERROR_SIZE + 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    replica->node->port->notice(replica->context, kind, text);
}
