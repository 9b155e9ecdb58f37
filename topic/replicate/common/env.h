/* What every part of a replica has around it: the time, randomness, the history and the driver. It refers to no part.
 *
 * A tick runs every part, and each says again, through env_wake or env_due, when it next has work. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_ENV_H
#define ALDER_TOPIC_REPLICATE_COMMON_ENV_H

#include "topic/history/read/ranges.h"
#include "topic/replicate/common/message.h"

struct env {
    struct replica_node *node;
    const struct replica_port *port;
    void *context; /* For the port. */
    struct history *history;
    struct moment now;
    uint64_t opened_ms;
    uint64_t wake_ms;
    uint64_t complained_ms;     /* When a failure of the store was last reported. */
    uint64_t written_batch;     /* The batch that holds this replica's latest write. */
    bool progressed;            /* The driver's `progress` is due at the end of the tick. */
    bool stalled;               /* Some part waits for room in the overlay. */
    bool view_open;             /* For the length of one input. */
    struct exclusion exclusion; /* Changed by exclusion_set. */
    uint64_t exclusion_batch;   /* That holds its change, until that is committed. Otherwise 0. */
    struct history_view view;
    struct buffer scratch; /* Freed after each tick. */
};

/* Starts an input, and asks for a tick. */
void env_enter(struct env *env, struct moment now);

static inline void env_wake(struct env *env, uint64_t at_ms)
{
    env->wake_ms = min_u64(env->wake_ms, at_ms);
}

/* Whether that time has come. If not, there will be a tick when it does. */
static inline bool env_due(struct env *env, uint64_t at_ms)
{
    if (at_ms > env->now.steady_ms)
        env_wake(env, at_ms);
    return at_ms <= env->now.steady_ms;
}

uint64_t env_random(struct env *env, uint64_t bound);
/* Within a quarter either way. */
uint64_t env_jitter(struct env *env, uint64_t ms);

/* The committed history; NULL if it cannot be read. */
const struct history_view *env_view(struct env *env);
/* Whether there is no need to fetch the seal. True for the zero key. */
bool env_holds(struct env *env, const struct seal_key *key);
/* An identity of this node that may publish in the topic, or NULL. */
const struct identity *env_publisher(const struct env *env);
/* Whether the overlay takes more. If not, there will be a tick when it does. */
bool env_may_write(struct env *env);
/* Call after writing. Sets written_batch. */
void env_wrote(struct env *env);
bool env_is_durable(const struct env *env, uint64_t batch);

void env_send(struct env *env, const struct node_id *to, const struct message *message);
/* Sends the message with that list as its last field. */
void env_send_list(struct env *env, const struct node_id *to, struct message message, const struct message_list *list);
/* Ends a publish with a failure. */
void env_fail(struct env *env, uint64_t ticket, const struct alder_error *cause);
/* Whether the status is ALDER_OK. Anything else but ALDER_END is reported, and there will be a tick to try again. */
bool env_check(struct env *env, enum alder_status status, const struct alder_error *err);
void env_notify(struct env *env, enum replica_notice kind, const char *format, ...) ERROR_FORMAT(3);

#endif
