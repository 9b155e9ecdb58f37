#include "node/control/message.h"

#include <sodium.h>

#define ALWAYS(member, kind) FIELD(struct control_message, member, #member, FIELD_##kind)
#define MAYBE(member, kind) FIELD_OPTIONAL(struct control_message, member, #member, FIELD_##kind)
// NOLINTNEXTLINE(bugprone-macro-parentheses): offsetof takes none.
#define IN(group, member, kind) FIELD_OPTIONAL(struct control_message, group.member, #member, FIELD_##kind)
#define FIELDS(...)                                                                                                    \
    {                                                                                                                  \
        (const struct schema_field[]){__VA_ARGS__},                                                                    \
            sizeof((const struct schema_field[]){__VA_ARGS__}) / sizeof(struct schema_field)                           \
    }

/* Words travel as bytes: a path or a message cut short need not be UTF-8, and names are checked where they are used. */
#define TEXT MAYBE(text, BYTES)
#define BYTES MAYBE(bytes, BYTES)
#define TOPIC_NAME MAYBE(owner, FIXED), ALWAYS(name, BYTES)
#define ACTOR IN(rules, actor, FIXED)
#define RETENTION IN(rules, set_retain, BOOL), IN(rules, retain_bytes, UINT), IN(rules, retain_ms, UINT)
#define RULES                                                                                                          \
    IN(rules, publishers, BYTES), IN(rules, requesters, BYTES), IN(rules, readers, BYTES), IN(rules, remove, BYTES),   \
        IN(rules, owner_publishes_alone, BOOL), IN(rules, anyone_publishes, BOOL), IN(rules, anyone_requests, BOOL),   \
        IN(rules, nobody_requests, BOOL), IN(rules, make_private, BOOL), IN(rules, ephemeral, BOOL),                   \
        IN(rules, set_linking, BOOL), IN(rules, custom_linking, BOOL), IN(rules, under, BYTES),                        \
        IN(rules, admins, BYTES), IN(rules, set_history, BOOL), IN(rules, hides_history, BOOL), ACTOR, RETENTION

/* A type that is not listed has no fields, but for PUBLISH. */
static const struct schema schemas[CONTROL_TYPE_COUNT] = {
    [CONTROL_HELLO] = FIELDS(ALWAYS(version, UINT)),
    [CONTROL_FAILED] = FIELDS(ALWAYS(status, UINT), TEXT),

    [CONTROL_ADD_PEER] = FIELDS(TEXT),
    [CONTROL_FORGET_PEER] = FIELDS(TEXT),
    [CONTROL_ASK_TOPIC] = FIELDS(ALWAYS(topic, LINK)),
    [CONTROL_JOIN] = FIELDS(TOPIC_NAME, ACTOR, RETENTION, IN(rules, files, UINT)),
    [CONTROL_LEAVE] = FIELDS(ALWAYS(topic, LINK), MAYBE(purge, BOOL)),
    [CONTROL_CREATE] = FIELDS(TOPIC_NAME, RULES),
    [CONTROL_UPDATE] = FIELDS(TOPIC_NAME, RULES),
    [CONTROL_SYNC] = FIELDS(TOPIC_NAME, ACTOR, MAYBE(count, UINT), MAYBE(timeout_ms, UINT)),
    [CONTROL_WAIT_STORED] = FIELDS(TOPIC_NAME, MAYBE(count, UINT), MAYBE(timeout_ms, UINT)),
    [CONTROL_IMPORT_KEPT] = FIELDS(TOPIC_NAME, MAYBE(items, LIST)),
    [CONTROL_IMPORT] = FIELDS(TOPIC_NAME, MAYBE(items, LIST), MAYBE(bytes, BYTES), MAYBE(stops, BOOL)),
    [CONTROL_REPAIR] = FIELDS(MAYBE(topic, LINK), BYTES, MAYBE(insists, BOOL)),
    [CONTROL_SETTLE] = FIELDS(ALWAYS(topic, LINK), MAYBE(insists, BOOL)),
    [CONTROL_DEVICE] = FIELDS(BYTES, MAYBE(key, BYTES)),
    [CONTROL_COUNT_FILE] = FIELDS(ALWAYS(topic, LINK), BYTES, MAYBE(insists, BOOL)),
    [CONTROL_GRANT] = FIELDS(ALWAYS(topic, LINK)),
    [CONTROL_PUBLISH_TO] = FIELDS(TOPIC_NAME, ALWAYS(session, UINT), MAYBE(linger_ms, UINT), MAYBE(stops, BOOL)),
    [CONTROL_FOLLOW] = FIELDS(TOPIC_NAME),
    [CONTROL_OBSERVE] = FIELDS(TOPIC_NAME),
    [CONTROL_WATCH] = FIELDS(TEXT),
    [CONTROL_VET] = FIELDS(MAYBE(topic, LINK)),
    [CONTROL_VERDICT] = FIELDS(ALWAYS(topic, LINK), ALWAYS(request, LINK), MAYBE(refuse, BOOL), TEXT),
    [CONTROL_REGISTER] = FIELDS(TEXT, MAYBE(tag, UINT), MAYBE(owner, FIXED)),
    [CONTROL_UNREGISTER] = FIELDS(TEXT, MAYBE(tag, UINT)),
    [CONTROL_SEND] =
        FIELDS(TEXT, BYTES, MAYBE(tag, UINT), MAYBE(closest, BOOL), MAYBE(node, FIXED), MAYBE(owner, FIXED)),
    [CONTROL_REPLY] = FIELDS(ALWAYS(node, FIXED), BYTES, MAYBE(tag, UINT)),
    [CONTROL_SAVE_POSITIONS] = FIELDS(MAYBE(items, LIST)),
    [CONTROL_WANT_FILE] = FIELDS(TOPIC_NAME, MAYBE(sequence, UINT), IN(want, file, FIXED), IN(want, first_leaf, UINT),
                                 IN(want, end_leaf, UINT)),
    [CONTROL_WORK] = FIELDS(TOPIC_NAME, TEXT, ACTOR, MAYBE(session, UINT), MAYBE(count, UINT), BYTES),
    [CONTROL_WORK_STEPS] = FIELDS(BYTES),

    [CONTROL_WELCOME] = FIELDS(
        IN(welcome, serving, BOOL), IN(welcome, offline, BOOL), IN(welcome, lan, BOOL), IN(welcome, stand_in, BOOL),
        IN(welcome, listen, BYTES), IN(welcome, listen_asked, BYTES), IN(welcome, network_tag, FIXED),
        IN(welcome, topic_quota_bytes, UINT), IN(welcome, fanout_on_write_limit, UINT), IN(welcome, vets_all, BOOL)),
    [CONTROL_SETTLED] = FIELDS(MAYBE(count, UINT), MAYBE(sequence, UINT)),
    [CONTROL_COUNT] = FIELDS(MAYBE(count, UINT), MAYBE(status, UINT)),
    [CONTROL_NODE_STATE] =
        FIELDS(IN(node_state, uptime_ms, UINT), IN(node_state, unreachable, LIST), IN(node_state, contacts, LIST),
               IN(node_state, keep_bytes, UINT), IN(node_state, kept_share_bytes, UINT), IN(node_state, listen, BYTES),
               IN(node_state, lan, BOOL), IN(node_state, serving, BOOL), IN(node_state, node, FIXED),
               IN(node_state, links, LIST), IN(node_state, kept, LIST), IN(node_state, counters, LIST),
               IN(node_state, kept_topics, UINT), IN(node_state, kept_awake, UINT), IN(node_state, kept_bytes, UINT),
               IN(node_state, kept_pinned_bytes, UINT), IN(node_state, relay_rate, UINT),
               IN(node_state, relay_circuits, UINT)),
    [CONTROL_TOPIC_STATE] =
        FIELDS(IN(topic_state, pending, UINT), IN(topic_state, only_here, UINT), IN(topic_state, left_behind, UINT),
               IN(topic_state, stored_by, UINT), IN(topic_state, members, UINT), IN(topic_state, caught_up_ms, UINT),
               IN(topic_state, sync_done, UINT), IN(topic_state, sync_total, UINT), IN(topic_state, caught_up, BOOL),
               IN(topic_state, announced, BYTES), IN(topic_state, files_coming, UINT),
               IN(topic_state, files_being_taken, UINT)),
    [CONTROL_VERDICTS] = FIELDS(MAYBE(items, LIST), TEXT, MAYBE(count, UINT)),
    [CONTROL_NOTICE] = FIELDS(MAYBE(key, BYTES), MAYBE(name, BYTES), TEXT),
    [CONTROL_PUBLISHED] = FIELDS(ALWAYS(sequence, UINT), BYTES),
    [CONTROL_REQUESTED] = FIELDS(ALWAYS(sequence, UINT), MAYBE(request, LINK)),
    [CONTROL_REFUSED] = FIELDS(ALWAYS(sequence, UINT), ALWAYS(status, UINT), TEXT),
    [CONTROL_STORED] = FIELDS(ALWAYS(topic, LINK)),
    [CONTROL_CAUGHT_UP] = FIELDS(MAYBE(topic, LINK)),
    [CONTROL_EPHEMERAL] = FIELDS(ALWAYS(topic, LINK), BYTES),
    [CONTROL_REQUEST] = FIELDS(ALWAYS(topic, LINK), ALWAYS(request, LINK), BYTES),
    [CONTROL_DELIVER] = FIELDS(ALWAYS(node, FIXED), BYTES, TEXT, MAYBE(tag, UINT), MAYBE(owner, FIXED)),
    [CONTROL_UNDELIVERED] = FIELDS(ALWAYS(tag, UINT), ALWAYS(status, UINT), TEXT),
    [CONTROL_PROVIDERS] = FIELDS(TEXT, MAYBE(tag, UINT), BYTES, ALWAYS(node, FIXED)),
    [CONTROL_WORK_NEWS] = FIELDS(IN(work, stage, UINT), IN(work, workers, UINT), IN(work, cleared, UINT),
                                 IN(work, settled, UINT), IN(work, saved, UINT), BYTES, MAYBE(status, UINT), TEXT),
    [CONTROL_FILE_PROGRESS] =
        FIELDS(MAYBE(sequence, UINT), IN(progress, stage, UINT), IN(progress, leaves, UINT),
               IN(progress, ready_leaf, UINT), IN(progress, sources, UINT), MAYBE(status, UINT), TEXT),
};

const struct cid control_topic_set = {{1}}, control_marked_topics = {{2}};

#define OF(type, member, kind) FIELD(struct control_##type, member, #member, FIELD_##kind)

const struct schema control_row_schema = FIELDS(OF(row, key, BYTES), OF(row, value, BYTES), OF(row, deletes, BOOL));
const struct schema control_link_schema =
    FIELDS(OF(link, node, FIXED), OF(link, address, BYTES), OF(link, dialled, BOOL), OF(link, keeper, BOOL),
           OF(link, relayed, BOOL), OF(link, age_ms, UINT), OF(link, bytes_sent, UINT), OF(link, bytes_received, UINT));
const struct schema control_figure_schema = FIELDS(OF(figure, name, BYTES), OF(figure, value, UINT));
const struct schema control_parcel_schema = FIELDS(OF(parcel, bundle, BYTES), OF(parcel, witnesses, LIST));
const struct schema control_verdict_schema = FIELDS(OF(verdict, verdict, UINT), OF(verdict, stands, BOOL),
                                                    OF(verdict, events, UINT), OF(verdict, invalid, UINT));

/* There is a PUBLISH for every event, and naming its fields would add 7% to the work of publishing one.
 * A deletion has one more, an event with a file two, and a write three. */
enum { PUBLISH_FIELDS = 8, DELETION_FIELDS, FILE_FIELDS, WRITE_FIELDS };

static void write_publish(struct buffer *out, const struct control_message *message)
{
    const struct control_draft *draft = &message->draft;
    bool deletes = !cid_is_none(&draft->deletes);
    size_t count = draft->write != WRITE_NONE ? WRITE_FIELDS : draft->file.len > 0 ? FILE_FIELDS : PUBLISH_FIELDS;
    dag_write_array(out, deletes ? DELETION_FIELDS : count);
    dag_write_uint(out, message->sequence);
    dag_write_bytes(out, (struct slice){draft->author.bytes, PEER_ID_SIZE});
    dag_write_bytes(out, (struct slice){draft->parent.bytes, CID_SIZE});
    dag_write_uint(out, draft->ttl_ms);
    dag_write_bytes(out, draft->key);
    dag_write_bytes(out, draft->subject);
    dag_write_bytes(out, draft->headers);
    dag_write_bytes(out, draft->payload);
    if (deletes) {
        dag_write_bytes(out, (struct slice){draft->deletes.bytes, CID_SIZE});
    } else if (count >= FILE_FIELDS) {
        dag_write_bytes(out, draft->file);
        dag_write_bytes(out, (struct slice){draft->file_digest.bytes, CID_SIZE});
        if (count == WRITE_FIELDS)
            dag_write_bool(out, draft->write == WRITE_SET);
    }
}

static void read_publish(struct dag_reader *reader, struct control_message *out)
{
    struct control_draft *draft = &out->draft;
    size_t count = dag_read_array(reader);
    if (count < PUBLISH_FIELDS || count > WRITE_FIELDS)
        dag_fail(reader, "expected the %d fields of a publish", PUBLISH_FIELDS);
    out->sequence = dag_read_uint(reader);
    dag_read_fixed(reader, draft->author.bytes, PEER_ID_SIZE);
    dag_read_fixed(reader, draft->parent.bytes, CID_SIZE);
    draft->ttl_ms = dag_read_uint(reader);
    draft->key = dag_read_bytes(reader);
    draft->subject = dag_read_bytes(reader);
    draft->headers = dag_read_bytes(reader);
    draft->payload = dag_read_bytes(reader);
    if (count == DELETION_FIELDS) {
        dag_read_fixed(reader, draft->deletes.bytes, CID_SIZE);
    } else if (count >= FILE_FIELDS) {
        draft->file = dag_read_bytes(reader);
        dag_read_fixed(reader, draft->file_digest.bytes, CID_SIZE);
        if (count == WRITE_FIELDS)
            draft->write = dag_read_bool(reader) ? WRITE_SET : WRITE_UNSET;
    }
}

void control_encode(struct buffer *out, const struct control_message *message)
{
    size_t start = out->len;
    buffer_extend(out, CONTROL_LENGTH_SIZE);
    dag_write_array(out, 3);
    dag_write_uint(out, message->type);
    dag_write_bool(out, message->call);
    if (message->type == CONTROL_PUBLISH)
        write_publish(out, message);
    else
        schema_write(out, &schemas[message->type], message);
    if (!out->failed)
        bytes_put_uint(out->data + start, CONTROL_LENGTH_SIZE, out->len - start - CONTROL_LENGTH_SIZE);
}

static enum alder_status decode_body(struct control_message *out, struct slice body, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(body, err);
    if (dag_read_array(&reader) != 3)
        dag_fail(&reader, "expected a type, a flag and fields");
    uint64_t type = dag_read_uint(&reader);
    if (type >= CONTROL_TYPE_COUNT) {
        dag_fail(&reader, "unknown type %llu", (unsigned long long)type);
        return reader.status;
    }
    memset(out, 0, sizeof *out);
    out->type = (enum control_type)type;
    out->call = dag_read_bool(&reader);
    if (type == CONTROL_PUBLISH)
        read_publish(&reader, out);
    else
        schema_read(&reader, &schemas[type], out);
    return dag_finish(&reader);
}

enum alder_status control_measure(size_t *size, struct slice input, struct alder_error *err)
{
    *size = CONTROL_LENGTH_SIZE;
    if (input.len < *size)
        return ALDER_END;
    size_t len = (size_t)bytes_get_uint(input.data, CONTROL_LENGTH_SIZE);
    if (len > CONTROL_FRAME_MAX)
        return error_set(err, ALDER_LIMIT, "control frame is %zu bytes, over the limit of %d", len, CONTROL_FRAME_MAX);
    *size += len;
    return input.len < *size ? ALDER_END : ALDER_OK;
}

enum alder_status control_decode(struct control_message *out, size_t *size, struct slice input, struct alder_error *err)
{
    TRY(control_measure(size, input, err));
    struct slice body = {input.data + CONTROL_LENGTH_SIZE, *size - CONTROL_LENGTH_SIZE};
    enum alder_status status = decode_body(out, body, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "control frame");
}

enum alder_status control_failure(const struct control_message *message, struct alder_error *err)
{
    bool is_failure = message->status > ALDER_END && message->status <= ALDER_UNKNOWN;
    return error_set(err, is_failure ? (enum alder_status)message->status : ALDER_IO, "%.*s", (int)message->text.len,
                     message->text.len > 0 ? (const char *)message->text.data : "");
}

struct control_message control_failed(const struct alder_error *cause, bool is_answer)
{
    return (struct control_message){.type = CONTROL_FAILED,
                                    .call = is_answer,
                                    .status = (uint8_t)cause->status,
                                    .text = slice_from_text(cause->message)};
}

void control_network_tag(uint8_t out[NETWORK_TAG_SIZE], const uint8_t key[32])
{
    static const uint8_t purpose[] = "alder control network tag";
    crypto_generichash(out, NETWORK_TAG_SIZE, purpose, sizeof purpose, key, 32);
}
