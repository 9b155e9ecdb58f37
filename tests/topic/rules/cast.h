/* Four people, and short ways to make and read the descriptors of a topic that the first owns. */
#ifndef ALDER_TESTS_TOPIC_RULES_CAST_H
#define ALDER_TESTS_TOPIC_RULES_CAST_H

#include "topic/rules/change.h"

/* A person is a letter from A to D. A owns the topics. */
const struct identity *cast_identity(char letter);
const struct peer_id *cast_id(char letter);
const struct signing *cast_signing(void);
/* Like the descriptors below, the result lasts until cast_clear. */
struct peer_ids cast_peers(const char *letters);

#define CHANGE(...) (&(struct rules_change){__VA_ARGS__})
#define NO_CHANGE (&(struct rules_change){.under = NULL})

/* These fail the test unless the call succeeds. */
struct descriptor *cast_create(const char *name, const struct rules_change *change);
struct descriptor *cast_derive(const char *name);
struct descriptor *cast_update(const struct descriptor *current, const struct rules_change *change);
struct descriptor *cast_merge(struct descriptor *base, const struct descriptor *winner, struct descriptor *loser);
/* A cmocka teardown. */
int cast_clear(void **state);

/* Who publishes, who may ask and who reads, such as "AB/C/ABCD". Valid until the next call. */
const char *cast_rights(const struct descriptor *descriptor);

#endif
