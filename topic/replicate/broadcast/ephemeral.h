/* Seals of an ephemeral topic: flooded, never stored, limited for each publisher, and dropped for a slow neighbour. */
#ifndef ALDER_TOPIC_REPLICATE_BROADCAST_EPHEMERAL_H
#define ALDER_TOPIC_REPLICATE_BROADCAST_EPHEMERAL_H

#include "base/map.h"
#include "topic/replicate/broadcast/keyless.h"
#include "topic/replicate/mesh/neighbours.h"

struct ephemeral {
    struct env *env;
    struct neighbours *neighbours;
    struct map seen[2];    /* Seals' CIDs, of this period and the one before. */
    struct map publishers; /* To their rates. */
    uint64_t period_ms;
    struct keyless keyless;
};

void ephemeral_init(struct ephemeral *ephemeral, struct neighbours *neighbours);
void ephemeral_close(struct ephemeral *ephemeral);
void ephemeral_tick(struct ephemeral *ephemeral);
void ephemeral_on_message(struct ephemeral *ephemeral, struct neighbour *from, const struct message *message);
/* As history_publish_ephemeral, and sends the seal. Takes none while the publisher is over its rate. */
enum alder_status ephemeral_publish(struct ephemeral *ephemeral, const struct identity *publisher,
                                    struct publication *publications, size_t count, size_t *taken,
                                    struct alder_error *err);

#endif
