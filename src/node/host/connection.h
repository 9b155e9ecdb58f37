/* The host's end of the control connections: reading frames, handing each to its operation, and answering. */
#ifndef ALDER_NODE_HOST_CONNECTION_H
#define ALDER_NODE_HOST_CONNECTION_H

#include <uv.h>

#include "base/map.h"
#include "node/control/stream.h"
#include "node/host/sent.h"
#include "node/topic_ref.h"

struct host;

enum { CONNECTION_NUMBER_BITS = 24 };

struct publisher_state {
    bool open;
    struct topic_ref topic;
    uint64_t session;
    uint32_t linger_ms;
    bool stops_at_conflict, has_stopped;
    const struct identity *last_author;
    uint64_t run_start; /* Consecutive results leave as one frame: the first one's sequence, and their digests. */
    struct buffer run;
};

struct feed_state {
    struct map follows;           /* Topic id to struct follow. */
    ARRAY_OF(struct cid) changed; /* The follows that have news, each once. */
    struct text_list watches;
    bool topics_changed;
    bool hears_marked;
    bool watches_searching;
    uint64_t watches_serial; /* The batch that holds what their first look found, once that has ended. */
};

/* A SYNC or WAIT_STORED. It outlasts its call for a moment, so that the next slice of the same wait goes on with it. */
struct wait_state {
    enum { WAIT_NONE, WAIT_AGREEMENT, WAIT_COPIES } kind;
    struct cid topic;
    uint32_t count;
    uint64_t arrival; /* WAIT_COPIES: of the last seal that counts, or 0 for all. */
    bool in_call;
    uint64_t until_ms; /* Of the call, or else of the pause after it. */
};

/* A join that the call in hand has made. The core would store it later if its commit failed, so it is taken back. */
struct join_in_hand {
    enum { JOIN_NONE, JOIN_AWAITED, JOIN_LOST } state;
    struct cid topic;
    bool was_held;
};

struct connection {
    struct host *host;
    uint32_t number; /* Never 0. */
    struct stream stream;
    uv_poll_t poll;
    int polled;
    bool greeted;
    bool has_input;
    bool stalled; /* Its first frame has to wait, and nothing more is read until that is through. */
    bool closing; /* It is closed at the end of the turn. */

    struct buffer answer;   /* To the call in hand. */
    uint64_t answer_serial; /* Unless 0, the answer waits for this batch to be committed. */
    bool awaits_purge;      /* And then for the rows of purged topics to be deleted. */
    struct join_in_hand join;

    struct publisher_state publisher;
    struct feed_state feed;
    struct wait_state wait;
    bool catches_up; /* For the UPDATE in hand. */
    bool approves;
    struct cid approves_topic;  /* None for all. */
    bool has_handled, has_sent; /* As a bus. */
    bool hears_notices;
};

struct connections {
    struct sent sent;
    ARRAY_OF(struct connection *) all;
    int listener_fd;
    uv_poll_t listener;
    bool listening;
    uint64_t accept_again_ms; /* After running out of descriptors; otherwise 0. */
    uint32_t last_number;
    struct connection *last_found;
    bool stalls_may_end; /* Something has happened since the stalled frames were last tried. */
    bool input_stopped;
};

/* Does what a frame asks. ALDER_END means "not yet": the same frame comes again each turn, so change nothing first
 * that cannot be done twice. A call is answered with DONE unless the operation gives connection_answer another. */
typedef enum alder_status operation(struct connection *connection, const struct control_message *message,
                                    struct alder_error *err);

void connection_answer(struct connection *connection, struct control_message answer);
/* Holds the answer back until all that has been written so far is on disk. */
void connection_answer_when_durable(struct connection *connection);
/* NULL if it has closed. */
struct connection *connection_find(struct host *host, uint32_t number);

enum alder_status connections_open(struct host *host, struct alder_error *err);
void connections_serve(struct host *host);
/* Sends what is due, and returns when the connections next need a turn. */
uint64_t connections_flush(struct host *host);
void connections_commit_failed(struct host *host, const struct alder_error *cause);
void connections_stop_input(struct host *host);
void connections_close(struct host *host);

#endif
