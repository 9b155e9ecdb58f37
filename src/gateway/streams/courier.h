/* Carries letters between gateways. Every gateway handles one bus address, and a stream lives on the handler closest to
 * its id. */
#ifndef ALDER_GATEWAY_STREAMS_COURIER_H
#define ALDER_GATEWAY_STREAMS_COURIER_H

#include "gateway/shared/exchange.h"
#include "gateway/streams/letter.h"

#define COURIER_ADDRESS EXCHANGE_OWN_PREFIX "streams"

/* How long another node may take to answer, past any wait that it was asked for. */
enum { COURIER_PATIENCE_MS = 10000 };

struct courier {
    struct exchange exchange;
    STAILQ_HEAD(, posted) outbox;
    bool leaving; /* No stream lives here any longer. */
};

enum place { PLACE_HERE, PLACE_ELSEWHERE, PLACE_UNKNOWN };

enum place courier_place(struct courier *courier, struct slice id);
/* Queues a letter for its stream's node or, with reply_to, as an answer. The asker, if any, is never called before
 * this returns; ALDER_BUS_NO_HANDLERS tells it that the letter certainly did not arrive. False if memory ran out. */
bool courier_post(struct courier *courier, uint64_t reply_to, const struct letter *letter, struct asker *asker);
/* The letter in an answer. False for a failure. */
bool courier_read_answer(struct letter *out, const struct alder_bus_message *answer);
/* Sends what is queued, as far as the exchange takes it. */
void courier_flush(struct courier *courier);

#endif
