/* Receives with readFromDB. Those that ask for the same next message share one subscription, which then lingers for
 * whoever asks for the one after. */
#ifndef ALDER_GATEWAY_STREAMS_REPLAYS_H
#define ALDER_GATEWAY_STREAMS_REPLAYS_H

#include "gateway/http/request.h"

/* Sets gateway->replays. */
enum alder_status replays_open(struct gateway *gateway, struct alder_error *err);
/* Answers the request with the first event after `token`, which may be NULL. */
enum alder_status replays_receive(struct request *request, const char *topic, const char *token, uint64_t wait_ms,
                                  struct alder_error *err);
/* Closes the subscriptions that nobody has come back for. */
void replays_tick(struct replays *replays);
/* Once none is left. NULL is allowed. */
void replays_free(struct replays *replays);

#endif
