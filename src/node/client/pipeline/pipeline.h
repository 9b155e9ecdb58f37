/* One publisher's messages on their way to the host, and their results on the way back. Messages are numbered within a
 * random session, which the store records, so a host that is given a message again after a take-over answers with the
 * first CID. One thread may add while another collects. */
#ifndef ALDER_NODE_CLIENT_PIPELINE_PIPELINE_H
#define ALDER_NODE_CLIENT_PIPELINE_PIPELINE_H

#include "node/client/pipeline/window.h"
#include "node/client/uplink/conduit.h"

struct alder_publisher {
    struct alder_node *node;
    struct topic_ref topic;
    uint64_t session;
    struct alder_publisher_options options;
    struct buffer headers; /* For the adding thread to encode them in. */

    pthread_mutex_t mutex;
    struct conduit conduit;
    struct window window;
    size_t held_bytes; /* Added since the uplink was last offered any. */
    bool flush_due;    /* A FLUSH is to follow the window's frames. */
};

/* It does not wait. The host joins the topic at the first message, or at pipeline_join. */
enum alder_status pipeline_open(struct alder_publisher **out, struct uplink *uplink, const struct topic_ref *topic,
                                struct alder_publisher_options options, struct alder_error *err);
/* Before the first message. Returns once the topic is joined on disk. */
enum alder_status pipeline_join(struct alder_publisher *publisher, struct alder_error *err);
/* As the alder_publisher calls of these names. */
enum alder_status pipeline_add(struct alder_publisher *publisher, const struct control_draft *draft, bool more,
                               struct alder_error *err);
enum alder_status pipeline_next(struct alder_publisher *publisher, struct alder_cid *cid, uint64_t deadline_ms,
                                struct alder_error *err);

enum { IDLE_PUBLISHERS_MAX = 8 };

/* Kept for alder_publish, since each session costs the store a row. Any thread may use them. */
struct idle_publishers {
    pthread_mutex_t mutex;
    struct alder_publisher *items[IDLE_PUBLISHERS_MAX]; /* The oldest first. */
    size_t count;
};

void idle_publishers_free(struct idle_publishers *idle);
/* NULL if there is none for the topic. */
struct alder_publisher *idle_publishers_take(struct idle_publishers *idle, const struct cid *topic);
void idle_publishers_keep(struct idle_publishers *idle, struct alder_publisher *publisher);

#endif
