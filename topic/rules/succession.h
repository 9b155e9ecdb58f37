/* Which version may follow which, and who may write it. */
#ifndef ALDER_TOPIC_RULES_SUCCESSION_H
#define ALDER_TOPIC_RULES_SUCCESSION_H

#include "topic/rules/descriptor.h"

/* Whether a seal that inherits one version (NULL for none) may bring in the other. ALDER_REJECTED says why not. */
enum alder_status descriptor_check_succession(const struct descriptor *next, const struct descriptor *inherited,
                                              struct alder_error *err);
/* ALDER_REJECTED, with a message for the user, unless an admin may make all that differs between the two. */
enum alder_status succession_check_admin(const struct descriptor *next, const struct descriptor *previous,
                                         struct alder_error *err);
/* Whether a child of parent that has these readers may stay in its era. */
bool readers_keep_era(const struct readers *readers, const struct readers *parent);

#endif
