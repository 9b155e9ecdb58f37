/* Other nodes' questions: "tell me when you have stored this seal", or, with no seal, "when you have all that I have".
 * A watch can be passed on for some hops, and its receipts go back the way that it came. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_WATCHERS_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_WATCHERS_H

#include "topic/replicate/publish/receipts.h"
#include "topic/replicate/records/taking.h"

struct watch {
    uint64_t origin, serial, mark;
    uint64_t from; /* A neighbour's serial. */
    struct seal_key key;
    struct cid record; /* The origin's latest signed record, or none. */
    uint8_t digest[FINGERPRINT_SIZE];
    uint64_t round; /* Sync rounds after this one started after the question. */
    uint64_t relays_left;
    uint64_t expires_ms;
    bool put_off; /* The asker has been told that the seal is lacking so far. */
    bool answered;
};

struct watchers {
    struct env *env;
    struct neighbours *neighbours;
    struct schedule *schedule;
    struct receipts *receipts;
    struct taking *taking;
    ARRAY_OF(struct watch) open; /* The owner frees them. */
    uint64_t receipted_position; /* In the history, when a receipt last went out for its latest seal. */
};

void watchers_on_watch(struct watchers *watchers, struct neighbour *from, const struct message *message);
void watchers_on_receipt(struct watchers *watchers, struct neighbour *from, const struct message *message);
void watchers_tick(struct watchers *watchers);
/* As replica_owes_receipt. */
bool watchers_owe_receipt(const struct watchers *watchers, struct moment now);

#endif
