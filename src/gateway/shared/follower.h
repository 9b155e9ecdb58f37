/* A subscription for the loop. It reads on a worker, and only when asked, so a slow client costs one batch. */
#ifndef ALDER_GATEWAY_SHARED_FOLLOWER_H
#define ALDER_GATEWAY_SHARED_FOLLOWER_H

#include "gateway/shared/hub.h"
#include "gateway/shared/output.h"
#include "json/event.h"

struct follower;

/* What a `format` works with. */
struct follower_batch {
    struct buffer text;
    const char *typed; /* The topic as the client spelled it. */
    const char *from;
    char ahead[ALDER_ORDER_TEXT_SIZE]; /* As alder_reader_repeats left it. */
    bool pattern;
    unsigned form;
    struct json_event_cache cache;
    struct payloads *payloads;
    struct payload *payload; /* follower_share's. */
    size_t payload_at;
};

/* For a `format`, with a payload of PAYLOAD_SHARED_MIN or more: has the payload sent from the copy that all subscribers
 * share, at that offset in batch->text. The batch ends with this event. */
void follower_share(struct follower_batch *batch, size_t at, const struct alder_event *event, payload_encoder *encode);

struct follower_port {
    /* On a worker: appends what the client should get for an event or a notice, if anything. */
    void (*format)(struct follower_batch *batch, const struct alder_event *event);
    size_t batch_bytes; /* A batch ends once it has this many. */
    /* The rest run on the loop, and may close the follower. */
    void (*opened)(void *context);
    /* Answers follower_pull. An empty batch says that there is nothing for now, and leaves the pull standing. */
    void (*deliver)(void *context, struct spliced batch);
    /* The last call, in place of `opened` or after it. Close the follower. */
    void (*failed)(void *context, const struct alder_error *cause);
};

struct follower_options {
    const struct follower_port *port;
    void *context;
    const struct caller *caller;
    const char *topic;
    bool pattern;
    bool of_state;             /* It follows the topic's values. */
    const char *from, *filter; /* Or NULL. */
    const char *ahead;         /* Unless NULL, repeats are passed over: alder_reader_repeats starts with this. */
    unsigned form;             /* Passed on to `format`. */
    const char *group;         /* Unless NULL, it is a worker in this shared group, which needs write access too. */
    uint64_t in_hand_max;
};

/* Copies its options. Access is checked as it opens. ALDER_BUSY past the limit on subscriptions. */
enum alder_status follower_open(struct follower **out, struct hub *hub, const struct follower_options *options,
                                struct alder_error *err);
/* Asks for one batch; if that is asked for already, it looks again. Any time before it is closed. */
void follower_pull(struct follower *follower);
/* No call of its port follows. NULL is allowed. */
void follower_close(struct follower *follower);

struct work_item {
    const struct caller *caller;
    const char *topic; /* Canonical. */
    const char *group;
    struct alder_cid cid;
};

/* On any thread. ALDER_NOT_FOUND unless a follower of the caller's identity has that event in hand. */
enum alder_status follower_find_work(struct hub *hub, const struct work_item *item, bool finishes,
                                     struct alder_error *err);

#endif
