/* Shares the host's news among a node's subscriptions. The host sends each item once, however many follow the topic,
 * and a queue that is not read holds one flag for each topic and a bounded run of ephemeral seals. */
#ifndef ALDER_NODE_CLIENT_UPLINK_NEWS_H
#define ALDER_NODE_CLIENT_UPLINK_NEWS_H

#include <sys/queue.h>

#include "base/array.h"
#include "base/map.h"
#include "node/client/uplink/handle.h"
#include "node/control/message.h"

struct news {
    pthread_mutex_t mutex; /* Also for every queue and flag. */
    struct map topics;     /* A topic's id to its flags. */
};

/* Whether one topic has changed since one queue last said so. */
struct news_flag {
    struct news_queue *queue;
    struct cid topic;
    size_t index; /* Among the topic's. */
    bool has_changed;
    TAILQ_ENTRY(news_flag) in_changed;
};

/* One subscription's part of the news. */
struct news_queue {
    struct news *news;
    struct alder_handle *handle;
    TAILQ_HEAD(, news_flag) changed;
    ARRAY_OF(struct passing_seal *) seals; /* The oldest first. The bytes are shared with other queues. */
    size_t seals_taken, seal_bytes;
    struct passing_seal *lent;
};

void news_init(struct news *news, struct random *random);
void news_free(struct news *news);
/* Takes a STORED or an EPHEMERAL, and wakes those that it concerns. */
void news_hear(struct news *news, const struct control_message *message);

void news_queue_init(struct news_queue *queue, struct news *news, struct alder_handle *handle);
/* After its flags have been removed. */
void news_queue_free(struct news_queue *queue);
/* The caller owns the flag, which starts zeroed and must not move. Removing one that was never added does nothing. */
enum alder_status news_queue_add(struct news_queue *queue, struct news_flag *flag, const struct cid *topic,
                                 struct alder_error *err);
void news_queue_remove(struct news_flag *flag);
/* Gives a STORED, or else an EPHEMERAL that is lent until the next call. False if there is neither. */
bool news_queue_take(struct news_queue *queue, struct control_message *out);

#endif
