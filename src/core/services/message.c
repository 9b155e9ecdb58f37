#include "core/services/message.h"

#include "base/scope.h"
#include "core/links/sending.h"

void channel_message_write(struct buffer *out, const struct channel_message *message)
{
    dag_write_array(out, message->proof.len > 0 ? 5 : 4);
    dag_write_uint(out, message->kind);
    dag_write_uint(out, message->number);
    dag_write_bytes(out, message->service);
    dag_write_bytes(out, message->body);
    if (message->proof.len > 0)
        dag_write_bytes(out, message->proof);
}

enum alder_status channel_message_decode(struct channel_message *out, struct slice encoded)
{
    struct dag_reader reader = dag_reader_of(encoded, NULL);
    size_t items = dag_read_array(&reader);
    out->kind = dag_read_uint(&reader);
    out->number = dag_read_uint(&reader);
    out->service = dag_read_bytes(&reader);
    out->body = dag_read_bytes(&reader);
    out->proof = items == 5 ? dag_read_bytes(&reader) : (struct slice){0};
    bool fits = (items == 4 || items == 5) && out->service.len <= CORE_SERVICE_NAME_MAX &&
                out->body.len <= (out->kind == CHANNEL_DATA ? CORE_SERVICE_MESSAGE_MAX : 0);
    return fits ? dag_finish(&reader) : ALDER_MALFORMED;
}

void channel_message_send(struct links *links, struct remote *to, struct channel_message message)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    channel_message_write(&encoded, &message);
    if (!encoded.failed)
        links_send_item(links, to, REPLICA_CONTROL, wire_head(WIRE_CHANNEL, NULL), buffer_view(&encoded));
}
