/* In-memory streams across nodes. Every gateway handles one bus address, and a stream lives on the handler closest to
 * its id. A client's node runs an errand (errand.c); the stream's node serves it (home.c). */
#ifndef ALDER_GATEWAY_STREAMS_STREAMS_H
#define ALDER_GATEWAY_STREAMS_STREAMS_H

#include "gateway/exchange.h"
#include "gateway/http/request.h"
#include "gateway/streams/letter.h"
#include "gateway/streams/queue.h"

/* How long another node may take to answer, past any wait that it was asked for. */
enum { STREAMS_PATIENCE_MS = 10000 };

struct streams {
    struct gateway *gateway;
    struct queues queues;
    struct exchange exchange;
    struct handler_change registration;
    STAILQ_HEAD(, posted) outbox;
    bool leaving;
    bool alone; /* It is leaving, and no other node takes streams. */

    /* home.c */
    struct map guests; /* A ticket to its struct guest *. */
    /* The tickets of the batches that were taken here: the latest, and the generation before. */
    struct map adopted, adopted_before;
    bool misplaced; /* Some streams here should live elsewhere. */

    /* errand.c */
    TAILQ_HEAD(errands, errand) away, stalled;
    uv_timer_t retry;
};

/* Sets gateway->streams, also on failure. */
enum alder_status streams_open(struct gateway *gateway, struct alder_error *err);
void streams_tick(struct streams *streams);
/* Starts handing every stream over. */
void streams_leave(struct streams *streams);
/* These two allow NULL. The second gives the number of messages lost; free() releases it after the loop has ended. */
bool streams_have_left(struct streams *streams);
size_t streams_close(struct streams *streams);

enum place { PLACE_HERE, PLACE_ELSEWHERE, PLACE_UNKNOWN };

enum place streams_place(struct streams *streams, struct slice id);
/* Queues a letter for its stream's node or, with reply_to, as an answer. The asker, if any, is never called before
 * this returns; ALDER_BUS_NO_HANDLERS tells it that the letter certainly did not arrive. False if memory ran out. */
bool streams_post(struct streams *streams, uint64_t reply_to, const struct letter *letter, struct asker *asker);
/* The letter in an answer. False for a failure. */
bool streams_read_answer(struct letter *out, const struct alder_bus_message *answer);

/* home.c */
void home_serve(struct streams *streams, const struct letter *letter, uint64_t reply_to);
/* Sends away the streams that should live elsewhere. */
void home_rebalance(struct streams *streams);
/* Ends the waits that their nodes should have cancelled by now. */
void home_expire_guests(struct streams *streams);

/* errand.c */
/* Carries out a SEND, BLOCKING_SEND or RECEIVE, and answers the request. Its slices last as long as the request. */
enum alder_status errand_start(struct request *request, const struct letter *letter, struct alder_error *err);
/* The set of gateways has changed. */
void errands_reconsider(struct streams *streams);
/* Fails those that have yet to find their stream's node. */
void errands_close(struct streams *streams);

#endif
