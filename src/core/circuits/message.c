#include "core/circuits/message.h"

#include <cbor/encoding.h>

static const struct form {
    bool has_value;
    size_t bytes_min, bytes_max; /* Both 0 if it has none. */
} forms[CIRCUIT_KIND_COUNT] = {
    [CIRCUIT_OPEN] = {false, NODE_ID_SIZE, NODE_ID_SIZE},
    [CIRCUIT_SEND] = {true, 1, CIRCUIT_BYTES_MAX},
    [CIRCUIT_UNUSED] = {.has_value = true},
    [CIRCUIT_CLOSE] = {0},
    [CIRCUIT_JOINED] = {.has_value = true},
    [CIRCUIT_DATA] = {false, 1, CIRCUIT_BYTES_MAX},
    [CIRCUIT_CREDIT] = {.has_value = true},
    [CIRCUIT_CLOSED] = {.has_value = true},
};

static size_t item_count(const struct form *form)
{
    return 2 + (size_t)form->has_value + (form->bytes_max > 0);
}

static void put_uint(struct circuit_head *head, uint64_t value)
{
    head->len += cbor_encode_uint(value, head->bytes + head->len, sizeof head->bytes - head->len);
}

struct circuit_head circuit_message_head(const struct circuit_message *message)
{
    const struct form *form = &forms[message->kind];
    struct circuit_head head = {0};
    head.len = cbor_encode_array_start(item_count(form), head.bytes, sizeof head.bytes);
    put_uint(&head, message->kind);
    put_uint(&head, message->number);
    if (form->has_value)
        put_uint(&head, message->value);
    if (form->bytes_max > 0)
        head.len +=
            cbor_encode_bytestring_start(message->bytes.len, head.bytes + head.len, sizeof head.bytes - head.len);
    return head;
}

enum alder_status circuit_message_decode(struct circuit_message *out, struct slice encoded)
{
    struct dag_reader reader = dag_reader_of(encoded, NULL);
    size_t items = dag_read_array(&reader);
    *out = (struct circuit_message){.kind = dag_read_uint(&reader)};
    if (reader.status != ALDER_OK || items == 0)
        return ALDER_MALFORMED;
    if (out->kind >= CIRCUIT_KIND_COUNT)
        return ALDER_OK;
    const struct form *form = &forms[out->kind];
    out->number = dag_read_uint(&reader);
    if (form->has_value)
        out->value = dag_read_uint(&reader);
    if (form->bytes_max > 0)
        out->bytes = dag_read_bytes(&reader);
    if (items != item_count(form) || out->bytes.len < form->bytes_min || out->bytes.len > form->bytes_max)
        return ALDER_MALFORMED;
    return dag_finish(&reader);
}
