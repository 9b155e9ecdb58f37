#include "core/lookup/dht_port.h"

#include "core/links/budget.h"
#include "core/links/hearsay.h"
#include "core/links/sending.h"
#include "core/lookup/keys.h"
#include "core/lookup/voucher.h"

static enum dht_delivery host_send(void *context, const struct contact *to, struct slice message)
{
    const struct book *book = context;
    struct remote *remote = budget_reach_directly(book->links, to);
    if (!remote)
        return DHT_UNSENT;
    links_send_item(book->links, remote, REPLICA_CONTROL, wire_head(WIRE_DHT, NULL), message);
    return remote->connection ? DHT_SENT : DHT_DIALLING;
}

static void host_show_ways(void *context, const struct contact *to, const struct node_id *node)
{
    const struct book *book = context;
    struct remote *remote = budget_reach_directly(book->links, to);
    if (remote)
        hearsay_tell(book->links, remote, node);
}

static bool host_is_linked(void *context, const struct node_id *node)
{
    const struct book *book = context;
    return links_find(book->links, node) != NULL;
}

static bool host_anchor(void *context, const struct node_id *node)
{
    const struct book *book = context;
    struct remote *remote = links_find(book->links, node);
    if (!remote || remote->connection->told == REACH_ROUTES || (remote->pins == 0 && !budget_can_spare(book->links)))
        return false;
    links_pin(book->links, remote);
    return true;
}

static void host_release(void *context, const struct node_id *node)
{
    const struct book *book = context;
    links_unpin(book->links, links_find(book->links, node));
}

static size_t host_extras(void *context, struct contact *out, size_t max)
{
    const struct book *book = context;
    size_t count = 0;
    for (size_t i = 0; i < book->known.count && count < max; i++) {
        const struct remote *remote = book_chosen_link(book, i);
        if (remote && !remote->peer.routes)
            out[count++] = remote->peer.contact;
    }
    return count;
}

static bool host_accepts(void *context, const struct node_id *key, const struct record *record)
{
    const struct book *book = context;
    struct topic_name name;
    struct voucher voucher;
    if (record->kind == RECORD_PROVIDER)
        return voucher_read(&voucher, book->driver->options.verifier, key, record);
    if (record->kind == RECORD_NAME)
        return keys_read_name(&name, key, record);
    struct descriptor *descriptor = keys_read_descriptor(book->driver->options.verifier, key, record);
    bool genuine = descriptor != NULL;
    descriptor_release(descriptor);
    return genuine;
}

const struct dht_host dht_port_calls = {host_send,    host_show_ways, host_is_linked, host_anchor,
                                        host_release, host_extras,    host_accepts};
