#include "dht/message.h"

#include "dht/routing.h"
#include "event/schema.h"

enum { IPV4_SIZE = 4, PORT_SIZE = 2, RECORD_FIELD_COUNT = 6 };

static const struct schema_field message_fields[] = {
    FIELD(struct dht_message, type, "t", FIELD_UINT),
    FIELD(struct dht_message, key, "k", FIELD_FIXED),
    FIELD_OPTIONAL(struct dht_message, query, "q", FIELD_UINT),
    FIELD_OPTIONAL(struct dht_message, width, "w", FIELD_UINT),
    FIELD_OPTIONAL(struct dht_message, fresh, "f", FIELD_BOOL),
    FIELD_OPTIONAL(struct dht_message, rank, "v", FIELD_UINT),
    FIELD_OPTIONAL(struct dht_message, contacts, "c", FIELD_LIST),
    FIELD_OPTIONAL(struct dht_message, records, "r", FIELD_LIST),
};
static const struct schema message_schema = SCHEMA(message_fields);

struct address dht_read_address(struct dag_reader *reader)
{
    struct slice bytes = dag_read_bytes(reader);
    struct address address = {0};
    if (bytes.len == IPV4_SIZE + PORT_SIZE)
        return address_from_ipv4(bytes.data, (uint16_t)bytes_get_uint(bytes.data + IPV4_SIZE, PORT_SIZE));
    if (bytes.len == ADDRESS_IP_SIZE + PORT_SIZE) {
        memcpy(address.ip, bytes.data, ADDRESS_IP_SIZE);
        address.port = (uint16_t)bytes_get_uint(bytes.data + ADDRESS_IP_SIZE, PORT_SIZE);
    } else if (bytes.len != 0) {
        dag_fail(reader, "address is %zu bytes, expected 0, 6 or 18", bytes.len);
    }
    return address;
}

void dht_write_address(struct buffer *out, const struct address *address)
{
    uint8_t bytes[ADDRESS_IP_SIZE + PORT_SIZE];
    memcpy(bytes, address->ip, ADDRESS_IP_SIZE);
    bytes_put_uint(bytes + ADDRESS_IP_SIZE, PORT_SIZE, address->port);
    size_t len = address_is_ipv4(address) ? IPV4_SIZE + PORT_SIZE : sizeof bytes;
    dag_write_bytes(out, (struct slice){bytes + sizeof bytes - len, address->port != 0 ? len : 0});
}

static void read_tuple(struct dag_reader *reader, size_t count, const char *what)
{
    if (dag_read_array(reader) != count)
        dag_fail(reader, "a %s has %zu fields", what, count);
}

struct contact dht_read_contact(struct dag_reader *reader)
{
    struct contact contact = {0};
    read_tuple(reader, 2, "contact");
    dag_read_fixed(reader, contact.id.bytes, NODE_ID_SIZE);
    contact.address = dht_read_address(reader);
    return contact;
}

void dht_write_contact(struct buffer *out, const struct contact *contact)
{
    dag_write_array(out, 2);
    dag_write_bytes(out, (struct slice){contact->id.bytes, NODE_ID_SIZE});
    dht_write_address(out, &contact->address);
}

struct record dht_read_record(struct dag_reader *reader, uint64_t now_ms)
{
    struct record record = {0};
    read_tuple(reader, RECORD_FIELD_COUNT, "record");
    uint64_t kind = dag_read_uint(reader);
    record.kind = kind < RECORD_KIND_COUNT ? (enum record_kind)kind : RECORD_KIND_COUNT;
    record.contact = dht_read_contact(reader);
    record.tied = dag_read_bool(reader);
    uint64_t ttl_s = dag_read_uint(reader);
    record.expires_ms = now_ms + (ttl_s < RECORD_TTL_MS / 1000 ? ttl_s * 1000 : RECORD_TTL_MS);
    record.rank = dag_read_uint(reader);
    record.value = dag_read_bytes(reader);
    size_t value_max = kind < RECORD_DESCRIPTOR ? RECORD_VALUE_MAX : RECORD_DESCRIPTOR_MAX;
    if (record.value.len > value_max)
        dag_fail(reader, "a record's value is %zu bytes, more than %zu", record.value.len, value_max);
    return record;
}

void dht_write_record(struct buffer *out, const struct record *record, uint64_t now_ms)
{
    dag_write_array(out, RECORD_FIELD_COUNT);
    dag_write_uint(out, record->kind);
    dht_write_contact(out, &record->contact);
    dag_write_bool(out, record->tied);
    dag_write_uint(out, record->expires_ms > now_ms ? (record->expires_ms - now_ms) / 1000 : 0);
    dag_write_uint(out, record->rank);
    dag_write_bytes(out, record->value);
}

enum alder_status dht_message_decode(struct dht_message *out, struct slice encoded, struct alder_error *err)
{
    TRY(schema_decode(out, &message_schema, encoded, err));
    size_t records_max = out->type == DHT_FIND ? 1 : DHT_MESSAGE_RECORDS_MAX;
    if (out->contacts.count > DHT_K || out->records.count > records_max)
        return error_set(err, ALDER_MALFORMED, "%zu contacts and %zu records, where %d and %zu are the most",
                         out->contacts.count, out->records.count, DHT_K, records_max);
    struct dag_reader reader = dag_reader_of(out->contacts.items, err);
    for (size_t i = 0; i < out->contacts.count; i++)
        dht_read_contact(&reader);
    TRY(dag_finish(&reader));
    reader = dag_reader_of(out->records.items, err);
    size_t descriptors = 0;
    for (size_t i = 0; i < out->records.count; i++)
        descriptors += dht_read_record(&reader, 0).kind == RECORD_DESCRIPTOR;
    if (descriptors > 1)
        dag_fail(&reader, "%zu descriptors in one message", descriptors);
    return dag_finish(&reader);
}

void dht_message_write(struct buffer *out, const struct dht_message *message)
{
    schema_write(out, &message_schema, message);
}
