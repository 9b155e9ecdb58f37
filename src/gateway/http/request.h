/* One HTTP request, as a route sees it. Every request is answered exactly once, also when its client has gone, and must
 * not be touched afterwards. */
#ifndef ALDER_GATEWAY_HTTP_REQUEST_H
#define ALDER_GATEWAY_HTTP_REQUEST_H

#include "gateway/http/daemons.h"
#include "gateway/http/route.h"

/* The requests of a server that are parked or streaming. */
struct held_requests {
    TAILQ_HEAD(, request) all;
    size_t count;
};

/* So much more than a limit allows is read and dropped, so that its sender gets the refusal and not a reset. */
enum { BODY_DISCARDED_MAX = 64 << 20 };

/* Where a route that streams its body has that sent. It parks the request to hold the client back, and may answer only
 * before the first bytes or after the end. */
struct body_sink {
    bool (*bytes)(struct body_sink *sink, struct slice bytes); /* False closes the connection. */
    void (*end)(struct body_sink *sink);
    void (*gone)(struct body_sink *sink); /* Always the last call: the request is about to be freed. */
};

struct request {
    struct hub *hub;
    void *context; /* The server's, for its routes. */
    struct MHD_Connection *connection;
    const struct route *route;
    struct caller caller;
    const char *argument; /* What stands for the route's '*', decoded. */
    const char *item;     /* And for its second. */
    struct buffer body;
    struct body_sink *sink; /* In place of that. */
    bool is_head;
    struct buffer answer; /* JSON, unless the route says otherwise. */

    /* Asks whoever holds a parked request to answer it as soon as they can: its time is up, or it has been cut. */
    void (*hurry)(struct request *request);
    void *holder;
    /* Once set, the client has hung up or lost its access, or the node is stopping. It replaces any other failure. */
    const struct refusal *cut;
    bool accepted; /* Set by offloaded work whose result is still to come, so that its answer is 202. */
    bool streams;  /* Its answer goes on after it has begun, so it can still be cut. */

    /* The server's. */
    TAILQ_ENTRY(request) next;
    struct held_requests *held_by;
    struct daemon *daemon;
    const struct refusal *oversized;
    uint64_t body_len;
    const char *origin; /* Another site that may read the answer. */
    const char *allow;  /* For an answer of 405. */
    bool started, parked, held, answered;
    bool parked_at_start; /* libmicrohttpd then repeats its first call, which looks like its last. */
    int open_handles;     /* Of these two, in this order. */
    uv_timer_t timer;
    uv_poll_t hang_up;
    struct job job;
    route_work *work;
    struct alder_error result;
    char path[];
};

struct refusal {
    unsigned status;
    const char *why;
};

/* These five may also be called by a worker. The last two leave *out as it is when the parameter is absent. */
const char *request_header(const struct request *request, const char *name);
/* Its Content-Length, or 0. */
uint64_t request_declared_len(const struct request *request);
/* NULL if it is absent or empty. */
const char *request_query(const struct request *request, const char *name);
/* The `filter` parameter, or NULL. ALDER_INVALID where its sender must have meant something else. */
enum alder_status request_query_filter(const char **out, const struct request *request, struct alder_error *err);
enum alder_status request_query_flag(bool *out, const struct request *request, const char *name,
                                     struct alder_error *err);
enum alder_status request_query_count(uint64_t *out, const struct request *request, const char *name, uint64_t min,
                                      uint64_t max, struct alder_error *err);

/* An EventSource gives up for good at any status but 200. So in place of a 5xx it gets a stream that ends at once:
 * request->answer, which may hold an id, and the failure. */
bool request_is_event_source(const struct request *request);
/* Appends the server-sent event that says why a stream ends. */
void request_put_failure_event(struct buffer *out, const char *why);

/* Answers 200. */
void request_answer(struct request *request, struct slice json);
void request_refuse(struct request *request, unsigned status, const char *format, ...) ERROR_FORMAT(3);
void request_fail(struct request *request, const struct alder_error *cause);
/* Refuses the request if the node is stopping, or its connection is past the limit. */
bool request_turn_away(struct request *request);
/* Takes the response, which is NULL if it could not be made; then the connection is closed. */
void request_respond(struct request *request, unsigned status, const char *type, struct MHD_Response *response);

/* Lets the route return without an answer. With `hurry`, the request is watched for a hang-up. It may be parked again
 * by another holder. */
void request_park(struct request *request, void (*hurry)(struct request *), void *holder);
/* For a response that is still being streamed. Answering unparks by itself. */
void request_unpark(struct request *request);
/* For the server, once libmicrohttpd is done with the request and before it closes the socket. */
void request_free(struct request *request);
/* For a request that is parked with a `hurry`: has that called after this long, in place of any earlier time. */
void request_hurry_in(struct request *request, uint64_t delay_ms);
/* Asks the socket, so it also sees a hang-up that the loop has yet to hear of. */
bool request_is_wanted(struct request *request);
void request_cut(struct request *request, const struct refusal *why);

/* Has a worker run `work`, and answers with what that puts in request->answer, or with its failure. */
void request_offload(struct request *request, struct workers *workers, route_work *work);

#endif
