/* The replies that this node's buses wait for, each with the node that was asked. A reply counts from no other. */
#ifndef ALDER_NODE_HOST_AWAITED_H
#define ALDER_NODE_HOST_AWAITED_H

#include "base/map.h"
#include "base/timers.h"
#include "dht/address.h"

/* A bus's number, and the id that it gave its message. */
struct awaited_key {
    uint64_t bus, id;
};

struct awaited {
    struct map all; /* struct awaited_key to struct awaited_reply *. */
    struct timers timers;
};

void awaited_init(struct awaited *awaited, struct random *random);
void awaited_free(struct awaited *awaited);

/* Replaces the node that was asked before. False when memory runs out. */
bool awaited_expect(struct awaited *awaited, struct awaited_key key, const struct node_id *node, uint64_t deadline_ms);
bool awaited_is_from(const struct awaited *awaited, struct awaited_key key, const struct node_id *node);
void awaited_end(struct awaited *awaited, struct awaited_key key);
void awaited_forget_bus(struct awaited *awaited, uint64_t bus);
/* Ends those that are overdue, and gives when the next will be. */
uint64_t awaited_expire(struct awaited *awaited, uint64_t now_ms);

#endif
