/* Which signed records a topic takes, and how many bytes of them. Each is charged to accounts, so that nobody can use
 * up the room that another needs. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_RECORD_QUOTA_H
#define ALDER_TOPIC_HISTORY_WRITE_RECORD_QUOTA_H

#include "topic/history/graph/recording.h"

/* What a peer is to a topic. */
enum acquaintance {
    PEER_STRANGER,
    PEER_WORKER, /* It has work in the topic, and is not listed. */
    PEER_LISTED, /* As a reader by some version, or in a public topic by the rules. */
};

/* Whether the rules name the peer: as the owner, or in any list. */
bool record_quota_lists(const struct descriptor *rules, const struct peer_id *peer);
/* Charges a new record, or refuses it as records.h says and writes nothing. rules may be NULL. */
enum alder_status record_quota_charge(struct history *h, const struct descriptor *rules,
                                      const struct topic_record *record, enum acquaintance *peer,
                                      struct alder_error *err);
/* Charges one that was taken before, for a rebuild. */
enum alder_status record_quota_restore(struct history *h, const struct topic_record *record, struct alder_error *err);

#endif
