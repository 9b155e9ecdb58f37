/* A topic's rules while they are being changed, and signing them as a descriptor. Used only in this folder. */
#ifndef ALDER_TOPIC_RULES_DRAFT_H
#define ALDER_TOPIC_RULES_DRAFT_H

#include "topic/rules/descriptor.h"
#include "topic/rules/peer_set.h"

struct rule_draft {
    enum access access;
    struct peer_set listed; /* Counts only under ACCESS_LISTED. */
};

struct descriptor_draft {
    const char *name;
    const struct descriptor *previous; /* NULL for a first version. */
    struct rule_draft publishers;
    struct rule_draft requesters;
    enum linking linking;
    bool ephemeral;
    struct retention retain;
    ARRAY_OF(struct subtopic) subtopics; /* In the order of map keys. */
    bool is_private;
    struct peer_set readers;
    struct cid under;
    bool hides_history;
    bool is_merge;
    const struct descriptor *key_from;       /* Whose key goes on; NULL for a fresh one. */
    const struct descriptor *more_keys_from; /* Whose keys join those of `previous` as predecessors; can be NULL. */
    bool failed;                             /* Memory ran out. */
};

/* Starts from previous, or from the rules of a new topic if that is NULL. Both must outlive the draft. */
struct descriptor_draft draft_begin(const char *name, const struct descriptor *previous, const struct peer_id *owner);
void draft_free(struct descriptor_draft *draft);
/* Adds a sub-topic, unless one of that name is linked already. */
void draft_link(struct descriptor_draft *draft, const struct subtopic *subtopic);
void draft_remove(struct descriptor_draft *draft, const struct peer_set *peers);
/* Makes the lists agree with each other after edits: a list that has emptied falls back on the strictest rule, and in
 * a private topic all who are listed read or, where the readers are another topic's, only readers are listed. */
void draft_settle(struct descriptor_draft *draft, const struct peer_id *owner);
/* Of a settled draft. *out is NULL if it says the same as the previous version. */
enum alder_status draft_sign(struct descriptor **out, const struct descriptor_draft *draft,
                             const struct signing *signing, struct alder_error *err);

/* ALDER_REJECTED unless the signer owns the topic. */
enum alder_status draft_check_owner(const struct descriptor *descriptor, const struct signing *signing,
                                    struct alder_error *err);

#endif
