/* Receives with readFromDB. Those that ask for the same next message share one subscription, which then lingers for
 * whoever asks for the one after. */
#ifndef ALDER_GATEWAY_STREAMS_REPLAYS_H
#define ALDER_GATEWAY_STREAMS_REPLAYS_H

#include "gateway/http/request.h"

struct replays {
    struct hub *hub;
    struct map all; /* A struct replay_key to its struct replay *. */
};

void replays_init(struct replays *replays, struct hub *hub);
/* Answers the request with the first event after `token`, which may be NULL. */
enum alder_status replays_receive(struct replays *replays, struct request *request, const char *topic,
                                  const char *token, uint64_t wait_ms, struct alder_error *err);
/* Closes the subscriptions that nobody has come back for. */
void replays_tick(struct replays *replays);
/* Once none is left. Accepts a zeroed struct. */
void replays_free(struct replays *replays);

#endif
