/* A bus's open exchanges: sends that wait for a reply, and messages that may still be answered. Each has a random id
 * and lapses at a deadline. It does no I/O. */
#ifndef ALDER_NODE_CLIENT_BUS_EXCHANGES_H
#define ALDER_NODE_CLIENT_BUS_EXCHANGES_H

#include "base/map.h"
#include "base/timers.h"
#include "dht/address.h"

enum { EXCHANGES_MAX = 1 << 18 };

struct exchange {
    uint64_t id, deadline_ms;
    struct timer timer;
    uint64_t tag; /* Of a send. */
    /* Of a message: where its answer goes. */
    struct node_id node;
    uint32_t bus;
    uint64_t remote_id;
    char address[];
};

struct exchanges {
    struct random *random;
    struct map by_id;
    struct timers timers;
};

void exchanges_init(struct exchanges *exchanges, struct random *random);
void exchanges_free(struct exchanges *exchanges);

/* Copies the address. ALDER_BUSY past EXCHANGES_MAX. */
enum alder_status exchanges_open(struct exchanges *exchanges, const struct exchange *model, const char *address,
                                 uint64_t *id, struct alder_error *err);
/* Both end one and give it to the caller to free; NULL if there is none. */
struct exchange *exchanges_take(struct exchanges *exchanges, uint64_t id);
struct exchange *exchanges_take_lapsed(struct exchanges *exchanges, uint64_t now_ms);
/* Sets every deadline to 0. */
void exchanges_lapse_all(struct exchanges *exchanges);

#endif
