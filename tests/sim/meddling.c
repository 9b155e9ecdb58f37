#include "tests/sim/meddling.h"

#include "sim/virtual/dialling.h"
#include "sim/virtual/packets.h"

void cluster_move(struct cluster_node *node)
{
    node->contact.address = dialling_address(node->machine.index, node->contact.address.ip[ADDRESS_IP_SIZE - 1] + 1U);
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        end->wire->severed = true;
}

static struct wire_end *find_end(struct cluster_node *node, const struct cluster_node *other)
{
    struct wire_end *end = LIST_FIRST(&node->ends);
    while (end != NULL && (end->state != END_UP || wire_other_end(end)->node != other))
        end = LIST_NEXT(end, of_node);
    return end;
}

bool cluster_cut(struct cluster_node *node, const struct cluster_node *other)
{
    bool linked = find_end(node, other) != NULL;
    for (struct wire_end *end; (end = find_end(node, other)) != NULL;)
        dialling_reset(end);
    return linked;
}

bool cluster_inject(struct cluster_node *from, const struct cluster_node *to, enum replica_lane lane,
                    struct slice message)
{
    struct wire_end *end = find_end(from, to);
    return end != NULL && packets_send(end, lane, message);
}
