/* A group's members are known only from its rules, and those only to a node that joins it. So a group that a pointer
 * names is joined on trial, and is left and deleted if its rules do not have the recipient. */
#ifndef ALDER_CHAT_POST_TRIAL_H
#define ALDER_CHAT_POST_TRIAL_H

#include "chat/pointer.h"
#include "chat/post/look.h"

/* Called in the look at the inbox that holds the pointer. */
enum alder_status trial_start(struct look *look, const struct pointer *pointer, const struct peer_id *sender,
                              const struct peer_id *recipient, struct alder_error *err);
enum alder_status trial_look(struct look *look, struct alder_error *err);

#endif
