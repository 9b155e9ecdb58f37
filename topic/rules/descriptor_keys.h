/* The keys of format 1, which lie in an owned descriptor or follow from the name of a direct conversation. They open
 * what was encrypted under them, and nothing new is. */
#ifndef ALDER_TOPIC_RULES_DESCRIPTOR_KEYS_H
#define ALDER_TOPIC_RULES_DESCRIPTOR_KEYS_H

#include "topic/rules/descriptor.h"
#include "topic/rules/key_set.h"

bool descriptor_has_keys(const struct descriptor *descriptor);
/* Adds those that the descriptor gives the identity. It gives a device none. */
enum alder_status descriptor_open_keys(struct key_set *out, const struct descriptor *descriptor,
                                       const struct identity *reader, struct alder_error *err);

#endif
