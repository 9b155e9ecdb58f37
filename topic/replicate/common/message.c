#include "topic/replicate/common/message.h"

/* SLOT_EXTRA is any encoded value. It comes last, and is left out if it is empty. */
enum slot_kind { SLOT_END, SLOT_UINT, SLOT_BOOL, SLOT_DIGEST, SLOT_KEY, SLOT_FILE, SLOT_BYTES, SLOT_LIST, SLOT_EXTRA };

struct slot {
    enum slot_kind kind;
    size_t offset;
};

enum { SLOTS_MAX = 9 };

_Static_assert((int)HOLDER_SIZE == (int)FINGERPRINT_SIZE, "both travel as SLOT_DIGEST");

/* clang-format off */
#define SLOT(kind, member) {SLOT_##kind, offsetof(struct message, member)}
#define SUMMARY SLOT(DIGEST, summary.digest), SLOT(KEY, summary.latest), SLOT(KEY, summary.floor)
#define WATCH_NAME SLOT(UINT, origin), SLOT(UINT, serial), SLOT(UINT, mark)
#define SEGMENT SLOT(FILE, file), SLOT(UINT, segment)

static const struct slot layouts[MESSAGE_UNKNOWN][SLOTS_MAX + 1] = {
    [MESSAGE_JOIN]    = {SLOT(UINT, reason), SUMMARY, SLOT(EXTRA, credentials)},
    [MESSAGE_ACCEPT]  = {SUMMARY, SLOT(LIST, list)},
    [MESSAGE_LEAVE]   = {SLOT(UINT, reason), SLOT(LIST, list)},
    [MESSAGE_HAVE]    = {SUMMARY, SLOT(BOOL, skipped)},
    [MESSAGE_SEALS]   = {SLOT(UINT, round), SLOT(BOOL, last), SLOT(LIST, list)},
    [MESSAGE_COMPARE] = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_RANGES]  = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_FETCH]   = {SLOT(UINT, round), SLOT(KEY, summary.floor), SLOT(LIST, list)},
    [MESSAGE_WATCH]   = {WATCH_NAME, SLOT(UINT, hops), SLOT(UINT, wanted), SLOT(DIGEST, summary.digest),
                      SLOT(KEY, summary.latest), SLOT(EXTRA, record)},
    [MESSAGE_RECEIPT] = {WATCH_NAME, SLOT(UINT, hops), SLOT(DIGEST, holder), SLOT(DIGEST, summary.digest),
                      SLOT(UINT, reason), SLOT(KEY, summary.floor), SLOT(BOOL, narrow)},
    [MESSAGE_REQUEST_TO_PUBLISH] = {SLOT(LIST, list)},
    [MESSAGE_OFFER]     = {SLOT(LIST, list)},
    [MESSAGE_WANT]      = {SLOT(LIST, list)},
    [MESSAGE_REFUSALS]  = {SLOT(LIST, list)},
    [MESSAGE_EPHEMERAL] = {SLOT(UINT, hops), SLOT(LIST, list)},
    [MESSAGE_SURVEY]    = {SLOT(UINT, serial), SLOT(BOOL, parent), SLOT(UINT, hops)},
    [MESSAGE_PROVE]     = {SLOT(EXTRA, credentials)},
    [MESSAGE_PROOF]     = {SLOT(BOOL, admitted), SLOT(EXTRA, credentials)},
    [MESSAGE_ERASE]     = {SLOT(LIST, list)},
    [MESSAGE_ROOM]      = {SLOT(UINT, round), SLOT(UINT, bytes)},
    [MESSAGE_WITHHELD]  = {SLOT(UINT, round), SLOT(UINT, bytes)},
    [MESSAGE_TAKEN]     = {SLOT(LIST, list)},
    [MESSAGE_CHECK]     = {SLOT(UINT, mark), SLOT(BOOL, since_meeting), SLOT(KEY, summary.latest), SLOT(LIST, list)},
    [MESSAGE_CONFIRM]   = {SLOT(UINT, mark)},
    [MESSAGE_RECORDS]         = {SLOT(UINT, round), SLOT(BOOL, last), SLOT(LIST, list)},
    [MESSAGE_HAVE_RECORDS]    = {SLOT(DIGEST, summary.digest)},
    [MESSAGE_COMPARE_RECORDS] = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_RECORD_SUMS]     = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_FETCH_RECORDS]   = {SLOT(UINT, round), SLOT(KEY, summary.latest), SLOT(LIST, list)},
    [MESSAGE_FILES]   = {SLOT(UINT, reason), SLOT(DIGEST, holder), SLOT(LIST, list)},
    [MESSAGE_ASK_MAP] = {SEGMENT},
    [MESSAGE_MAP]     = {SEGMENT, SLOT(BYTES, data)},
    [MESSAGE_GET]     = {SEGMENT, SLOT(BOOL, insists), SLOT(LIST, list)},
    [MESSAGE_BLOCK]   = {SEGMENT, SLOT(UINT, slot), SLOT(BYTES, data)},
    [MESSAGE_DENY]    = {SEGMENT, SLOT(UINT, slot), SLOT(BYTES, data)},
    [MESSAGE_LOCATE]  = {SLOT(FILE, file), SLOT(UINT, serial), SLOT(UINT, hops)},
    [MESSAGE_FOUND]   = {SLOT(FILE, file), SLOT(UINT, serial), SLOT(LIST, list)},
    [MESSAGE_GUEST]   = {SLOT(UINT, reason), SLOT(EXTRA, credentials)},
    [MESSAGE_HAVE_VALUES]    = {SLOT(DIGEST, summary.digest), SLOT(BOOL, has_kept)},
    [MESSAGE_COMPARE_VALUES] = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_VALUE_RANGES]   = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_FETCH_VALUES]   = {SLOT(UINT, round), SLOT(KEY, summary.floor), SLOT(LIST, list)},
    [MESSAGE_VALUES]         = {SLOT(UINT, round), SLOT(BYTES, data), SLOT(LIST, list)},
    [MESSAGE_BEAT]            = {SLOT(BYTES, data)},
    [MESSAGE_NEW_TALLY]       = {SLOT(BYTES, data)},
    [MESSAGE_HAVE_TALLIES]    = {SLOT(DIGEST, summary.digest), SLOT(UINT, mark)},
    [MESSAGE_COMPARE_TALLIES] = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_TALLY_SUMS]      = {SLOT(UINT, round), SLOT(LIST, list)},
    [MESSAGE_FETCH_TALLIES]   = {SLOT(UINT, round), SLOT(KEY, summary.latest), SLOT(LIST, list)},
    [MESSAGE_TALLIES]         = {SLOT(UINT, round), SLOT(BOOL, last), SLOT(LIST, list)},
    [MESSAGE_LEVEL]           = {SLOT(UINT, mark), SLOT(BOOL, skipped)},
};
/* clang-format on */

static size_t slot_count(enum message_type type)
{
    size_t count = 0;
    while (layouts[type][count].kind != SLOT_END)
        count++;
    return count;
}

static size_t required_count(enum message_type type)
{
    size_t count = slot_count(type);
    return count > 0 && layouts[type][count - 1].kind == SLOT_EXTRA ? count - 1 : count;
}

static void read_slot(struct dag_reader *reader, enum slot_kind kind, void *value)
{
    switch (kind) {
    case SLOT_UINT:
        *(uint64_t *)value = dag_read_uint(reader);
        break;
    case SLOT_BOOL:
        *(bool *)value = dag_read_bool(reader);
        break;
    case SLOT_DIGEST:
        dag_read_fixed(reader, value, FINGERPRINT_SIZE);
        break;
    case SLOT_KEY:
        *(struct seal_key *)value = message_read_key(reader);
        break;
    case SLOT_FILE:
        dag_read_fixed(reader, value, FILE_ID_SIZE);
        break;
    case SLOT_BYTES:
        *(struct slice *)value = dag_read_bytes(reader);
        break;
    case SLOT_EXTRA:
        *(struct slice *)value = dag_skip(reader);
        break;
    default:
        *(struct dag_list *)value = dag_read_list(reader);
    }
}

static void write_slot(struct buffer *out, enum slot_kind kind, const void *value)
{
    switch (kind) {
    case SLOT_UINT:
        dag_write_uint(out, *(const uint64_t *)value);
        break;
    case SLOT_BOOL:
        dag_write_bool(out, *(const bool *)value);
        break;
    case SLOT_DIGEST:
        dag_write_bytes(out, (struct slice){value, FINGERPRINT_SIZE});
        break;
    case SLOT_KEY:
        message_write_key(out, value);
        break;
    case SLOT_FILE:
        dag_write_bytes(out, (struct slice){value, FILE_ID_SIZE});
        break;
    case SLOT_BYTES:
        dag_write_bytes(out, *(const struct slice *)value);
        break;
    case SLOT_EXTRA:
        buffer_append(out, ((const struct slice *)value)->data, ((const struct slice *)value)->len);
        break;
    default:
        dag_write_array(out, ((const struct dag_list *)value)->count);
    }
}

static enum message_type read_type(struct dag_reader *reader, size_t *field_count)
{
    size_t count = dag_read_array(reader);
    if (count == 0)
        dag_fail(reader, "message has no type");
    uint64_t type = dag_read_uint(reader);
    *field_count = count - 1;
    return reader->status == ALDER_OK && type < MESSAGE_UNKNOWN ? (enum message_type)type : MESSAGE_UNKNOWN;
}

enum message_type message_peek_type(struct slice encoded)
{
    struct dag_reader reader = dag_reader_of(encoded, NULL);
    size_t field_count;
    return read_type(&reader, &field_count);
}

enum alder_status message_decode(struct message *out, struct slice encoded, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(encoded, err);
    size_t field_count;
    *out = (struct message){.type = read_type(&reader, &field_count)};
    if (out->type == MESSAGE_UNKNOWN)
        return reader.status;
    size_t known = slot_count(out->type);
    size_t required = required_count(out->type);
    if (field_count < required)
        dag_fail(&reader, "message of type %d has %zu fields, expected %zu", (int)out->type, field_count, required);
    for (size_t i = 0; i < field_count && reader.status == ALDER_OK; i++) {
        if (i < known)
            read_slot(&reader, layouts[out->type][i].kind, (uint8_t *)out + layouts[out->type][i].offset);
        else
            dag_skip(&reader);
    }
    return dag_finish(&reader);
}

void message_write_head(struct buffer *out, const struct message *message)
{
    bool has_extra = message->credentials.len > 0 || message->record.len > 0;
    dag_write_array(out, 1 + (has_extra ? slot_count : required_count)(message->type));
    dag_write_uint(out, message->type);
    for (const struct slot *slot = layouts[message->type]; slot->kind != SLOT_END; slot++)
        write_slot(out, slot->kind, (const uint8_t *)message + slot->offset);
}

void message_read_tuple(struct dag_reader *reader, size_t count)
{
    size_t found = dag_read_array(reader);
    if (found != count)
        dag_fail(reader, "array has %zu items, expected %zu", found, count);
}

void message_write_key(struct buffer *out, const struct seal_key *key)
{
    uint8_t bytes[SEAL_KEY_SIZE];
    seal_key_to_bytes(bytes, key);
    size_t len = sizeof bytes;
    while (len > 0 && bytes[len - 1] == 0)
        len--;
    dag_write_bytes(out, (struct slice){bytes, len});
}

struct seal_key message_read_key(struct dag_reader *reader)
{
    uint8_t bytes[SEAL_KEY_SIZE] = {0};
    struct slice given = dag_read_bytes(reader);
    if (given.len > sizeof bytes)
        dag_fail(reader, "key is %zu bytes, at most %d are allowed", given.len, SEAL_KEY_SIZE);
    else if (given.len > 0)
        memcpy(bytes, given.data, given.len);
    return seal_key_from_bytes(bytes);
}

void message_write_id(struct buffer *out, const struct cid *id)
{
    dag_write_bytes(out, (struct slice){id->bytes, cid_is_none(id) ? 0 : CID_SIZE});
}

struct cid message_read_id(struct dag_reader *reader)
{
    struct cid id = {{0}};
    struct slice given = dag_read_bytes(reader);
    if (given.len == CID_SIZE)
        memcpy(id.bytes, given.data, CID_SIZE);
    else if (given.len > 0)
        dag_fail(reader, "id is %zu bytes, expected %d", given.len, CID_SIZE);
    return id;
}

void message_write_parcel(struct buffer *out, const struct parcel *parcel)
{
    dag_write_array(out, 4);
    dag_write_bytes(out, parcel->bundle);
    dag_write_uint(out, parcel->ttl_left_ms);
    dag_write_uint(out, parcel->age_ms);
    dag_write_list(out, parcel->witnesses);
}

struct parcel message_read_parcel(struct dag_reader *reader)
{
    struct parcel parcel;
    message_read_tuple(reader, 4);
    parcel.bundle = dag_read_bytes(reader);
    parcel.ttl_left_ms = dag_read_uint(reader);
    parcel.age_ms = dag_read_uint(reader);
    parcel.witnesses = dag_read_list(reader);
    return parcel;
}

struct seal_key message_key_after(const struct seal_key *key)
{
    uint8_t bytes[SEAL_KEY_SIZE];
    seal_key_to_bytes(bytes, key);
    for (size_t i = sizeof bytes; i > 0 && ++bytes[i - 1] == 0;)
        i--;
    return seal_key_from_bytes(bytes);
}
