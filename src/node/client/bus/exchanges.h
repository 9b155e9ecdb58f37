/* A bus's open exchanges: sends that wait for a reply, and messages that may still be answered. Each has a random id
 * and lapses at a deadline. It does no I/O. */
#ifndef ALDER_NODE_CLIENT_BUS_EXCHANGES_H
#define ALDER_NODE_CLIENT_BUS_EXCHANGES_H

#include "base/array.h"
#include "base/error.h"
#include "base/map.h"
#include "dht/address.h"

enum { EXCHANGES_MAX = 1 << 18 };

struct exchange {
    uint64_t deadline_ms;
    char *address;
    uint64_t tag; /* Of a send. */
    /* Of a message: where its answer goes. */
    struct node_id node;
    uint32_t bus;
    uint64_t remote_id;
};

struct exchanges {
    struct random *random;
    struct map by_id;
    uint64_t check_ms; /* None lapses before this; MOMENT_NEVER if none is known to be open. */
    ARRAY_OF(uint64_t) lapsed;
};

void exchanges_init(struct exchanges *exchanges, struct random *random);
void exchanges_free(struct exchanges *exchanges);

/* Copies the address. ALDER_BUSY past EXCHANGES_MAX. */
enum alder_status exchanges_open(struct exchanges *exchanges, struct exchange exchange, const char *address,
                                 uint64_t *id, struct alder_error *err);
/* NULL unless it is open; good until the next call that opens or takes one. */
const struct exchange *exchanges_find(const struct exchanges *exchanges, uint64_t id);
/* Both end one, and are false if there is none. The caller frees out->address. */
bool exchanges_take(struct exchanges *exchanges, uint64_t id, struct exchange *out);
bool exchanges_take_lapsed(struct exchanges *exchanges, uint64_t now_ms, struct exchange *out);
void exchanges_lapse_all(struct exchanges *exchanges);

#endif
