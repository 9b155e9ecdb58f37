#include "tests/sim/meddling.h"

#include "sim/virtual/packets.h"

bool cluster_inject(struct cluster_node *from, const struct cluster_node *to, enum replica_lane lane,
                    struct slice message)
{
    struct wire_end *end = wire_find_end(from, to);
    return end != NULL && packets_send(end, lane, message);
}
