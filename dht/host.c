#include "dht/host.h"

#include "base/scope.h"

void dht_add_contact(struct dht_draft *draft, const struct contact *contact)
{
    dht_write_contact(&draft->contacts, contact);
    draft->message.contacts = (struct dag_list){draft->message.contacts.count + 1, buffer_view(&draft->contacts)};
}

void dht_add_record(struct dht_draft *draft, struct record record, uint64_t now_ms)
{
    dht_write_record(&draft->records, &record, now_ms);
    draft->message.records = (struct dag_list){draft->message.records.count + 1, buffer_view(&draft->records)};
}

enum dht_delivery dht_send(const struct dht_options *options, const struct contact *to, struct dht_draft *draft)
{
    SCOPED(buffer_free) struct buffer encoded = {.failed = draft->contacts.failed || draft->records.failed};
    dht_message_write(&encoded, &draft->message);
    buffer_free(&draft->contacts);
    buffer_free(&draft->records);
    return encoded.failed ? DHT_UNSENT : options->host->send(options->context, to, buffer_view(&encoded));
}

void dht_store_own(const struct dht_options *options, const struct contact *to, const struct node_id *key,
                   const struct record *own, uint64_t now_ms)
{
    struct dht_draft store = {.message = {DHT_STORE, .key = *key}};
    dht_add_record(&store, record_renewed(own, now_ms), now_ms);
    dht_send(options, to, &store);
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
