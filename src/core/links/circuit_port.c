#include "core/links/circuit_port.h"

#include "core/links/sending.h"

static void port_send(void *links, const struct node_id *relay, const struct circuit_message *message)
{
    links_send_circuit(links, links_find(links, relay), message);
}

static bool port_has_room(void *links, const struct node_id *relay)
{
    return links_has_room(links, links_find(links, relay), REPLICA_CIRCUITS);
}

static void port_set_count(void *links, const struct node_id *relay, size_t circuits)
{
    struct remote *remote = links_find(links, relay);
    if (remote)
        remote->circuits_through = circuits;
}

const struct circuits_port circuit_port_calls = {port_send, port_has_room, port_set_count};
