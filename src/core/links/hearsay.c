#include "core/links/hearsay.h"

#include "base/scope.h"
#include "core/links/sending.h"

void hearsay_tell(struct links *links, struct remote *to, const struct node_id *node)
{
    const struct remote *remote = links_find(links, node);
    if (!remote || remote->peer.routes)
        return;
    enum address_scope scope = to->connection ? to->peer.scope : ADDRESS_PUBLIC;
    struct ways ways = {0};
    if (links_relays_on(links, remote->connection))
        ways_add_relay(&ways, (struct contact){.id = links->driver->options.self}, scope);
    for (size_t i = 0; i < remote->ways.relay_count; i++)
        ways_add_relay(&ways, remote->ways.relays[i], scope);
    if (ways.relay_count == 0)
        return;
    SCOPED(buffer_free) struct buffer list = {0};
    dag_write_array(&list, ways.relay_count);
    ways_write_relays(&list, &ways);
    if (!list.failed)
        links_send_item(links, to, REPLICA_CONTROL, wire_head(WIRE_WAYS, node->bytes), buffer_view(&list));
}

enum alder_status hearsay_receive(struct links *links, const struct remote *from, struct envelope *envelope)
{
    struct word word = {.node = envelope->id.node, .teller = from->peer.contact.id};
    struct dag_list list = {.count = dag_read_array(&envelope->reader)};
    list.items = envelope->reader.rest;
    TRY(envelope->reader.status);
    TRY(ways_read_relays(&word.ways, list, from->peer.scope));
    if (word_is_own(&word))
        return ALDER_MALFORMED; /* That is what a hello is for. */
    for (size_t i = 0; i < word.ways.relay_count; i++)
        if (node_id_equal(&word.ways.relays[i].id, &word.teller))
            word.ways.relays[i] = from->peer.contact;
    words_put(&links->words, &word);
    links_stir_races(links);
    return ALDER_OK;
}
