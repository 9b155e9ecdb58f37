/* The seals that only a topic's owner or an admin writes: those that bring in new rules, and those that merge,
 * overrule or restate them. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_OWNER_H
#define ALDER_TOPIC_HISTORY_WRITE_OWNER_H

#include "topic/history/graph/node.h"
#include "topic/rules/change.h"

/* Both sign with the identity of the owner, or else of an admin, from the keyring (ALDER_REJECTED without one), and
 * fail as topic/rules/change.h says. Create gives ALDER_EXISTS if there is a descriptor; update gives ALDER_NOT_FOUND
 * if there is none, and writes nothing if the rules are so already. */
enum alder_status history_create(struct history *history, const struct rules_change *rules, struct moment now,
                                 struct alder_error *err);
enum alder_status history_update(struct history *history, const struct rules_change *change, struct moment now,
                                 struct alder_error *err);

/* The identity with which this node would change those rules, or NULL. */
const struct identity *owner_find_signer(const struct keyring *keyring, const struct descriptor *rules);

/* Whether the versions have to be looked at. owner_merge does that, and as far as this node may, it overrules what a
 * revoked device has done and merges the pending changes. */
bool owner_must_merge(const struct history *h);
enum alder_status owner_merge(struct history *h, struct moment now, struct alder_error *err);

/* Where history is retained, a version that its owner wrote while away can lie below every other member's floor, so
 * that none takes it. While later seals arrive that do not know of it, the owner restates it: it writes an empty seal
 * dated after them, which carries the version as a witness. The wait doubles each time, since a removed publisher can
 * go on sending such seals. */
uint64_t owner_restate_deadline_ms(const struct history *h);
enum alder_status owner_restate(struct history *h, struct moment now, struct alder_error *err);

#endif
