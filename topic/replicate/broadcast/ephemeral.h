/* Seals of an ephemeral topic: flooded, never stored, limited for each publisher, and dropped for a slow neighbour. */
#ifndef ALDER_TOPIC_REPLICATE_EPHEMERAL_H
#define ALDER_TOPIC_REPLICATE_EPHEMERAL_H

#include "base/map.h"
#include "topic/replicate/common/message.h"
#include "topic/replicate/replica.h"

struct neighbour;

struct ephemeral {
    struct map seen[2];    /* Seals' CIDs, of this period and the one before. */
    struct map publishers; /* To their budgets. */
    uint64_t period_ms;
};

void ephemeral_open(struct replica *replica);
void ephemeral_close(struct replica *replica);
void ephemeral_tick(struct replica *replica);
void ephemeral_on_message(struct replica *replica, struct neighbour *from, const struct message *message);
/* As history_publish_ephemeral, and sends the seal. It takes none while the publisher is over its rate. */
enum alder_status ephemeral_publish(struct replica *replica, const struct identity *publisher,
                                    struct publication *publications, size_t count, size_t *taken,
                                    struct alder_error *err);

#endif
