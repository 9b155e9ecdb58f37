/* What the files of this folder share. Each topic that needs it gets a look, which does what it can and says when it
 * wants the next. A look may be repeated at any time. */
#ifndef ALDER_CHAT_POST_STATE_H
#define ALDER_CHAT_POST_STATE_H

#include "base/map.h"
#include "chat/blocked.h"
#include "chat/pointer.h"
#include "node/extension.h"
#include "topic/replicate/common/budget.h"

enum { HOLD_MS = 5000 };

struct post {
    struct extension_host host;
    struct map topics;  /* Each open topic's id to its struct post_topic. */
    struct map chores;  /* The ids of those that need a look, or that hold waits up, to a struct chore. */
    struct map letters; /* By ticket: pointers that a replica has yet to put on disk. */
    struct map senders; /* Each peer that has lately written to an inbox here, to its struct sender. */
    blocked_list blocked;
    uint64_t last_ticket;
};

/* Adding a topic can move the others, so a look works on a copy, and looks leave other topics' entries alone. */
struct post_topic {
    enum name_kind kind;
    bool prepared;          /* An inbox: its replica has been given the limits and the blocked peers. */
    uint64_t pause_ends_ms; /* A conversation: until then it sends no pointers. */
    uint64_t quiet_ms;      /* An inbox of ours: if nothing arrives until then, a wait on it can end. */
};

struct chore {
    uint64_t due_ms;
    uint64_t hold_ends_ms; /* 0 unless it holds waits up. */
    bool expects_member;   /* A conversation: the hold lasts even though no member has been found. */
};

struct look {
    struct post *post;
    struct topic_ref topic;
    struct descriptor *rules; /* Held for the look. NULL until an owned topic's are here. */
    struct replica_status status;
    struct post_topic memory;
    bool awaits_records; /* An inbox of ours: pointers may be about to arrive. */
};

void post_schedule(struct post *post, const struct cid *topic, uint64_t due_ms);
/* Holds waits up until post_release, or for HOLD_MS. NULL when memory runs out. */
struct chore *post_hold(struct post *post, const struct cid *topic);
void post_release(struct post *post, const struct cid *topic);
enum alder_status post_join(struct post *post, const struct topic_ref *topic, struct alder_error *err);

static inline bool status_is_alone(const struct replica_status *status)
{
    return !status->searching && status->neighbours == 0;
}

/* fanout.c: a conversation that has news of ours. */
enum alder_status fanout_look(struct look *look, struct alder_error *err);
enum alder_status fanout_rules_written(void *state, const struct descriptor *before, const struct descriptor *after,
                                       struct alder_error *err);
/* Notes that an inbox of ours names the conversation. */
enum alder_status fanout_note_indexed(struct post *post, const struct cid *conversation, struct alder_error *err);
/* Whether an identity here was ever seen to be a member of it. */
bool fanout_knows(struct post *post, const struct cid *conversation);

/* outbox.c: an inbox that we owe pointers. */
struct letter {
    struct cid inbox, conversation;
    bool added, ended, failed;
    struct cid request;
};
enum alder_status outbox_add(struct post *post, const struct peer_id *sender, const struct peer_id *recipient,
                             const struct pointer *pointer, struct slice headers, struct alder_error *err);
void outbox_publish_ended(void *state, const struct replica_result *result);
enum alder_status outbox_look(struct look *look, struct alder_error *err);

/* inbox.c: any inbox, and the records in our own. */
struct sender {
    struct budget budget;
    bool refused;
};
enum alder_status inbox_look(struct look *look, struct alder_error *err);

/* trial.c: a group that a pointer names, until its rules show whether the recipient is a member. */
enum alder_status trial_start(struct post *post, const struct pointer *pointer, const struct peer_id *sender,
                              const struct peer_id *recipient, struct alder_error *err);
enum alder_status trial_look(struct look *look, struct alder_error *err);

#endif
