/* Carrying circuits for others. The relay joins two nodes that each have a direct link to it, and passes on bytes that
 * it cannot read. It dials nobody and stores nothing. */
#ifndef ALDER_CORE_RELAY_RELAY_H
#define ALDER_CORE_RELAY_RELAY_H

#include "core/circuits/message.h"
#include "core/links/links.h"
#include "core/relay/shares.h"

struct relay {
    struct links *links;
    struct shares shares;
    struct map stations;            /* Node id to struct station *. */
    TAILQ_HEAD(, passage) passages; /* The circuits that it carries, oldest first. */
    size_t count;
    size_t count_max;
    uint64_t sweep_ms;
};

void relay_init(struct relay *relay, struct links *links);
/* Tells nobody. */
void relay_free(struct relay *relay);

/* Takes the message of an end, which came over a direct link. A failure means that it was malformed. */
enum alder_status relay_receive(struct relay *relay, struct remote *from, const struct circuit_message *message);
/* The link to a node has room again, or has ended. */
void relay_on_drained(struct relay *relay, const struct node_id *node);
void relay_on_down(struct relay *relay, const struct node_id *node, enum link_end end);
void relay_tick(struct relay *relay);
uint64_t relay_deadline_ms(const struct relay *relay);

#endif
