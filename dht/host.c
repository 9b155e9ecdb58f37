#include "dht/host.h"

enum dht_delivery dht_send(const struct dht_options *options, const struct contact *to,
                           const struct dht_message *message)
{
    struct buffer encoded = {0};
    dht_message_write(&encoded, message);
    enum dht_delivery delivery =
        encoded.failed ? DHT_UNSENT : options->host->send(options->context, to, buffer_view(&encoded));
    buffer_free(&encoded);
    return delivery;
}

enum dht_delivery dht_send_record(const struct dht_options *options, const struct contact *to,
                                  struct dht_message message, const struct record *record, uint64_t now_ms)
{
    struct buffer encoded = {0};
    dht_write_record(&encoded, record, now_ms);
    message.records = (struct dag_list){1, buffer_view(&encoded)};
    enum dht_delivery delivery = encoded.failed ? DHT_UNSENT : dht_send(options, to, &message);
    buffer_free(&encoded);
    return delivery;
}

bool dht_take_record(const struct dht_options *options, struct dag_reader *reader, const struct dht_peer *from,
                     uint64_t now_ms, struct record *out)
{
    *out = dht_read_record(reader, now_ms);
    if (out->kind == RECORD_KIND_COUNT || out->expires_ms <= now_ms)
        return false;
    if (!record_names_node(out)) {
        out->contact.address = (struct address){0};
        out->tied = false;
    } else if (node_id_equal(&out->contact.id, &from->contact.id)) {
        out->contact = from->contact;
        out->tied = !from->routes;
    } else if (address_scope(&out->contact.address) < from->scope) {
        out->contact.address = (struct address){0};
    }
    return !node_id_equal(&out->contact.id, &options->self);
}
