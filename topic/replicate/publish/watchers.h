/* Other nodes' questions: "tell me when you have stored this seal", or, with no seal, "when you have all that I have".
 * A watch can be passed on for some hops, and its receipts go back the way that it came. */
#ifndef ALDER_TOPIC_REPLICATE_WATCHERS_H
#define ALDER_TOPIC_REPLICATE_WATCHERS_H

#include "topic/replicate/common/message.h"
#include "topic/replicate/replica.h"

struct neighbour;

enum { WATCH_HOPS_MAX = 8 };

struct watch {
    uint64_t origin, serial, mark;
    uint64_t from; /* A neighbour's serial. */
    struct seal_key key;
    uint8_t digest[FINGERPRINT_SIZE];
    uint64_t round; /* Sync rounds after this one started after the question. */
    uint64_t relays_left;
    uint64_t expires_ms;
    bool answered;
};

struct watchers {
    ARRAY_OF(struct watch) open;
};

void watchers_on_watch(struct replica *replica, struct neighbour *from, const struct message *message);
void watchers_on_receipt(struct replica *replica, struct neighbour *from, const struct message *message);
/* Sends a watch to every neighbour but one, which may be NULL. */
void watchers_spread(struct replica *replica, const struct message *watch, const struct neighbour *except);
void watchers_tick(struct replica *replica);
void watchers_close(struct replica *replica);

#endif
