/* From what a client shows and asks for, to a caller and a topic that it may use. */
#ifndef ALDER_GATEWAY_ACCESS_ADMIT_H
#define ALDER_GATEWAY_ACCESS_ADMIT_H

#include "gateway/access/tokens.h"

struct admission {
    struct alder_node *node;
    const struct access_rules *rules;
    char own_peer[ALDER_PEER_TEXT_SIZE]; /* Of the default identity. */
    struct tokens tokens;                /* The loop's alone. */
};

/* On the loop. `token` may start with "Bearer ", or be NULL, which gives an anonymous caller or nobody.
 * ALDER_REJECTED if it is no token of this folder. */
enum alder_status admit_caller(struct admission *admission, const char *token, struct caller *out,
                               struct alder_error *err);
/* For an in-memory stream, which no topic stands behind. On the loop. */
enum alder_status admit_name(const struct admission *admission, const struct caller *caller, enum access_action action,
                             const char *name, struct alder_error *err);
/* For the address of a send or a handler, as a client typed it. Gives its one spelling, which alder_free releases. Only
 * its owner may read an owned one. On the loop. */
enum alder_status admit_address(const struct admission *admission, const struct caller *caller,
                                enum access_action action, const char *typed, char **out, struct alder_error *err);

/* The rest are for workers. */

/* The canonical spelling, which alder_free releases; a bare name that matches no held topic is the open one. */
enum alder_status admit_topic(const struct admission *admission, const struct caller *caller, enum access_action action,
                              const char *typed, char **out, struct alder_error *err);
enum alder_status admit_canonical(const struct admission *admission, const struct caller *caller,
                                  enum access_action action, const char *topic, struct alder_error *err);

enum readership { READERSHIP_NO_RULES, READERSHIP_OUTSIDER, READERSHIP_READER };

/* Under the topic's current rules, so someone who was removed is an outsider. */
enum alder_status admit_readership(const struct admission *admission, const struct caller *caller, const char *topic,
                                   enum readership *out, struct alder_error *err);
/* What a caller means by a peer: to a token, `me` is its own identity. */
const char *admit_peer(const struct caller *caller, const char *peer);

#endif
