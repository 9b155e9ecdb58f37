/* Making descriptors: a topic's first version, the next one, a merger of concurrent ones, and one that
 * leaves a stolen device's branch. */
#ifndef ALDER_TOPIC_RULES_CHANGE_H
#define ALDER_TOPIC_RULES_CHANGE_H

#include "topic/rules/descriptor.h"

/* Borrowed; in any order, and repeats do no harm. */
struct peer_ids {
    const struct peer_id *items;
    size_t count;
};

/* A reader's record that it has left. */
struct leaving {
    struct peer_id peer;
    struct cid cid;
};

struct leavings {
    const struct leaving *items;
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
    struct peer_ids remove;      /* From every list. */
    struct peer_ids add_admins;
    const struct identity *signer; /* For the history. NULL: the owner, or else an admin, from its keyring. */
    struct leavings leavings;      /* Those that count now: the history fills this in. */
    bool set_history;              /* Only of a private topic. */
    bool hides_history;
    bool set_linking;
    enum linking linking;
    bool ephemeral; /* Only a first version can turn it on. */
    bool set_retain;
    struct retention retain;
    /* A sub-topic to link under "#": another topic by the same owner. */
    const struct descriptor *link_subtopic;
    /* The current descriptor of the topic that this one is a sub-topic of. If that is private, this one takes its
     * readers, admins and history, and drops publishers and requesters who are not among them. */
    const struct descriptor *under;
};

/* In each the caller releases *out. ALDER_INVALID names a change that contradicts itself or cannot have its
 * effect, ALDER_REJECTED a signer who may not make it or a reserved name, ALDER_LIMIT a list that is too long.
 *
 * name is the text of a topic_name. chat.group.<id> is private whatever the change says. Its typing topic is made
 * with the name from name_typing_of and the change {.under = group}: it is ephemeral, and every reader publishes. */
enum alder_status descriptor_create(struct descriptor **out, const char *name, const struct rules_change *change,
                                    const struct signing *signing, struct alder_error *err);
/* *out is NULL if the rules are so already. Readers that have left go off the lists, unless the change adds them. */
enum alder_status descriptor_update(struct descriptor **out, const struct descriptor *current,
                                    const struct rules_change *change, const struct signing *signing,
                                    struct alder_error *err);

/* A version, and its parent. That is NULL for a first version. */
struct version_change {
    struct descriptor *before;
    struct descriptor *after;
};

/* A child of winner that repeats the changes of losing branches, given in ascending order, and names them in `merges`.
 * Removals and the stricter access win. */
enum alder_status descriptor_merge(struct descriptor **out, const struct descriptor *winner,
                                   const struct version_change *changes, size_t count, const struct signing *signing,
                                   struct alder_error *err);

/* A child of the sound version that lists the known revocations of the owner and the admins, and outranks the current
 * one however many versions follow that. ALDER_REJECTED if the signer is an admin that cannot. */
enum alder_status descriptor_overrule(struct descriptor **out, const struct descriptor *sound,
                                      const struct descriptor *current, const struct revocation_set *known,
                                      const struct signing *signing, struct alder_error *err);

/* Whether a sub-topic takes parent's readers, and has other ones. After each new version of a private topic its writer
 * brings such sub-topics along, with descriptor_update and the change {.under = parent}. */
bool descriptor_lags(const struct descriptor *subtopic, const struct descriptor *parent);
/* Whether a sub-topic took its readers from a later version than this one, so that it is the parent which lags. */
bool descriptor_is_ahead(const struct descriptor *subtopic, const struct descriptor *parent);

#endif
