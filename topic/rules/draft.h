/* A topic's rules while they are being changed. Used only in this folder. */
#ifndef ALDER_TOPIC_RULES_DRAFT_H
#define ALDER_TOPIC_RULES_DRAFT_H

#include "topic/rules/descriptor.h"
#include "topic/rules/peer_set.h"

typedef ARRAY_OF(struct cid) cid_set; /* In ascending order. */

struct rule_draft {
    enum access access;
    struct peer_set listed; /* Counts only under ACCESS_LISTED. */
};

struct descriptor_draft {
    const char *name;
    struct peer_id owner;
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
    uint8_t follows[FOLLOWS_SIZE]; /* Zeroed is none. */
    bool hides_history;
    cid_set back;
    struct peer_set admins;
    struct revocation_set revoked;
    cid_set merges;
    const struct descriptor *inherited; /* The current version: `previous`, unless the draft overrules it. */
    bool overrules;
    bool failed; /* Memory ran out. */
};

/* Starts from previous, or from the rules of a new topic if that is NULL. Both must outlive the draft. */
struct descriptor_draft draft_begin(const char *name, const struct descriptor *previous, const struct peer_id *owner);
void draft_free(struct descriptor_draft *draft);
/* Adds a sub-topic, unless one of that name is linked already. */
void draft_link(struct descriptor_draft *draft, const struct subtopic *subtopic);
void draft_add_link(struct descriptor_draft *draft, cid_set *set, struct cid link);
/* Passes over one that is not of the owner or an admin, or that has no room. */
void draft_add_revocation(struct descriptor_draft *draft, const struct revocation *revocation);
void draft_remove(struct descriptor_draft *draft, const struct peer_set *peers);
/* Makes the lists agree with each other after edits: a list that has emptied falls back on the strictest rule, and in
 * a private topic all who are listed read or, where the readers are another topic's, only readers are listed. */
void draft_settle(struct descriptor_draft *draft);

/* ALDER_REJECTED unless the signer is the topic's owner or an admin. */
enum alder_status draft_check_signer(const struct descriptor *descriptor, const struct signing *signing,
                                     struct alder_error *err);

#endif
