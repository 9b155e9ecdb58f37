#include "tests/sim/meddling.h"

#include "sim/virtual/dialling.h"
#include "sim/virtual/packets.h"

void cluster_move(struct cluster_node *node)
{
    node->contact.address = dialling_address(node->machine.index, node->contact.address.ip[ADDRESS_IP_SIZE - 1] + 1U);
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        end->wire->severed = true;
}

bool cluster_inject(struct cluster_node *from, const struct cluster_node *to, enum replica_lane lane,
                    struct slice message)
{
    struct wire_end *end = wire_find_end(from, to);
    return end != NULL && packets_send(end, lane, message);
}
