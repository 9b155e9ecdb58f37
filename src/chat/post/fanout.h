/* Deciding who is owed a pointer. A conversation's count of events sealed here is compared with the count that has been
 * pointed to, so nothing is lost if the process ends between a message and its pointers. */
#ifndef ALDER_CHAT_POST_FANOUT_H
#define ALDER_CHAT_POST_FANOUT_H

#include "chat/post/outbox.h"

/* For a conversation. */
enum alder_status fanout_look(struct outbox *outbox, struct look *look, struct alder_error *err);
/* Points those who have just been added to a group to it. */
enum alder_status fanout_rules_written(struct outbox *outbox, const struct extension_host *host,
                                       const struct descriptor *before, const struct descriptor *after,
                                       struct alder_error *err);
/* Notes that an inbox of ours names the conversation. */
enum alder_status fanout_note_indexed(const struct extension_host *host, const struct cid *conversation,
                                      struct alder_error *err);
/* Whether an identity here was ever seen to be a member of the conversation. */
bool fanout_knows(const struct extension_host *host, const struct cid *conversation);

#endif
