/* Shares the host's news among a node's subscriptions. The host sends each item once, however many follow the topic,
 * and a listener that does not read holds one mark for each topic and a bounded run of ephemeral seals. */
#ifndef ALDER_NODE_CLIENT_UPLINK_NEWS_H
#define ALDER_NODE_CLIENT_UPLINK_NEWS_H

#include <sys/queue.h>

#include "base/array.h"
#include "base/map.h"
#include "node/client/uplink/handle.h"
#include "node/control/message.h"

struct news {
    pthread_mutex_t mutex; /* Also for every listener and interest. */
    struct map topics;     /* A topic's id to the interests in it. */
};

/* One listener's, in one topic. */
struct interest {
    struct listener *listener;
    struct cid topic;
    size_t index; /* Among the topic's. */
    bool has_changed;
    TAILQ_ENTRY(interest) in_changed;
};

struct listener {
    struct news *news;
    struct alder_handle *handle;
    TAILQ_HEAD(, interest) changed;
    ARRAY_OF(struct passing_seal *) seals; /* The oldest first. The bytes are shared with other listeners. */
    size_t seals_taken, seal_bytes;
    struct passing_seal *lent;
};

void news_init(struct news *news, struct random *random);
void news_free(struct news *news);
/* Takes a STORED or an EPHEMERAL, and wakes those that it concerns. */
void news_hear(struct news *news, const struct control_message *message);

void listener_init(struct listener *listener, struct news *news, struct alder_handle *handle);
/* After its interests have been removed. */
void listener_free(struct listener *listener);
/* The caller owns the interest, which starts zeroed and must not move. Adding it twice does nothing, and nor does
 * removing one that was never added. */
enum alder_status listener_add(struct listener *listener, struct interest *interest, const struct cid *topic,
                               struct alder_error *err);
void listener_remove(struct interest *interest);
/* Gives a STORED, or else an EPHEMERAL that is lent until the next call. False if there is neither. */
bool listener_take(struct listener *listener, struct control_message *out);

#endif
