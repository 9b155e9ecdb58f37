/* Signing a draft as a descriptor, with the charter, rank and era that it needs. Used only in this folder. */
#ifndef ALDER_TOPIC_RULES_SIGNING_H
#define ALDER_TOPIC_RULES_SIGNING_H

#include "topic/rules/draft.h"

/* Of a settled draft. *out is NULL if it would say nothing new. ALDER_REJECTED for what an admin may not do. */
enum alder_status draft_sign(struct descriptor **out, const struct descriptor_draft *draft,
                             const struct signing *signing, struct alder_error *err);

#endif
