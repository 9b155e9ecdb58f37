/* The mandates that this node, as a keeper, has been given for the topic. They are kept in the store. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_MANDATES_H
#define ALDER_TOPIC_REPLICATE_MESH_MANDATES_H

#include "topic/replicate/common/env.h"
#include "topic/rules/mandate.h"

enum { MANDATES_MAX = 16 };

struct mandates {
    struct env *env;
    ARRAY_OF(struct mandate) all; /* One for each key that signed, oldest first. The owner frees them. */
};

enum alder_status mandates_load(struct mandates *mandates, struct alder_error *err);
/* False, changing nothing, unless it is a new and valid mandate for this keeper. When there are many, it takes the
 * place of one whose giver is no reader under the rules, which can be NULL. */
bool mandates_add(struct mandates *mandates, struct slice encoded, const struct descriptor *rules);
bool mandates_is_revoked(const struct mandates *mandates, const struct mandate *mandate);
void mandates_save(const struct mandates *mandates);

#endif
