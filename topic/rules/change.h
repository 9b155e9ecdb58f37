/* Making descriptors: a topic's first version, the next one, and the merger of two concurrent ones. */
#ifndef ALDER_TOPIC_RULES_CHANGE_H
#define ALDER_TOPIC_RULES_CHANGE_H

#include "topic/rules/descriptor.h"

/* Borrowed; in any order, and repeats do no harm. */
struct peer_ids {
    const struct peer_id *items;
    size_t count;
};

/* Zeroed changes nothing. A first version starts from: the owner publishes, nobody may ask, LAST_SEEN, public. */
struct rules_change {
    struct peer_ids add_publishers; /* Where anyone published, now the owner and these do. */
    bool anyone_publishes;          /* In a private topic: any reader. */
    struct peer_ids add_requesters; /* Where anyone could ask, now only these can. */
    bool anyone_requests;           /* In a private topic: any reader. */
    bool nobody_requests;
    struct peer_ids add_readers; /* Makes it private. The owner, publishers and requesters are always readers. */
    bool make_private;           /* There is no way back. */
    struct peer_ids remove;      /* From every list. Losing a reader replaces the key. */
    bool set_history;            /* Only of a private topic. */
    bool hides_history;
    bool set_linking;
    enum linking linking;
    bool ephemeral; /* Only a first version can turn it on. */
    bool set_retain;
    struct retention retain;
    /* A sub-topic to link under "#": another topic by the same owner. */
    const struct descriptor *link_subtopic;
    /* The current descriptor of the topic that this one is a sub-topic of. If that is private, this one takes its
     * readers and key, and drops publishers and requesters who are not among them. */
    const struct descriptor *under;
};

/* In all three the caller releases *out. ALDER_INVALID names a change that contradicts itself or cannot have its
 * effect, ALDER_REJECTED a signer who is not the owner or a reserved name, ALDER_LIMIT a list that is too long.
 *
 * name is the text of a topic_name. chat.group.<id> is private whatever the change says. Its typing topic is made
 * with the name from name_typing_of and the change {.under = group}: it is ephemeral, and every reader publishes. */
enum alder_status descriptor_create(struct descriptor **out, const char *name, const struct rules_change *change,
                                    const struct signing *signing, struct alder_error *err);
/* *out is NULL if the rules are so already. */
enum alder_status descriptor_update(struct descriptor **out, const struct descriptor *current,
                                    const struct rules_change *change, const struct signing *signing,
                                    struct alder_error *err);
/* A child of winner that repeats what changed from base to loser. Removals and the stricter access win, and the key is
 * replaced if either side gave it to someone who is no longer a reader. base is the latest version that both descend
 * from, or NULL if there is none. *out is NULL if the winner lacks nothing, which is how two devices that both merge
 * come to rest. Merge a loser once: doing so again after later versions could undo them. */
enum alder_status descriptor_merge(struct descriptor **out, const struct descriptor *base,
                                   const struct descriptor *winner, const struct descriptor *loser,
                                   const struct signing *signing, struct alder_error *err);

/* Whether a sub-topic shares parent's readers and key, and lags behind them. After each new version of a private topic
 * its owner brings such sub-topics along, with descriptor_update and the change {.under = parent}. */
bool descriptor_lags(const struct descriptor *subtopic, const struct descriptor *parent);

#endif
