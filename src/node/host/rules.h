/* Writing a topic's rules, and what follows from them for the topics that it is linked with. */
#ifndef ALDER_NODE_HOST_RULES_H
#define ALDER_NODE_HOST_RULES_H

#include "node/host/joined.h"

enum alder_status rules_create(struct joined *topics, struct caller *caller, const struct control_message *message,
                               struct alder_error *err);
enum alder_status rules_update(struct joined *topics, struct caller *caller, const struct control_message *message,
                               struct alder_error *err);

/* A version can also come from another device, an admin or a merge. A review brings the sub-topics of a
 * private topic along whenever it, or one of them, has rules that the review has not seen before. */
struct rules_review {
    ARRAY_OF(struct cid) stored; /* The topics that have had a commit since the last review. */
    struct map reviewed;         /* Topic id to a descriptor's CID. Empty it when writes are lost. */
};

/* Not from inside the core's callbacks. */
void rules_review(struct rules_review *review, struct joined *topics);

#endif
