/* Getting pointers into inboxes. One row stands for all that a recipient is owed about one conversation, and stays
 * until the recipient has sealed the request, so someone who is away finds one pointer however much was written. */
#ifndef ALDER_CHAT_POST_OUTBOX_H
#define ALDER_CHAT_POST_OUTBOX_H

#include "chat/pointer.h"
#include "chat/post/look.h"

struct outbox {
    const struct extension_host *host;
    struct chores *chores;
    struct map outgoing; /* By ticket. map_free releases it. */
    uint64_t last_ticket;
};

void outbox_init(struct outbox *outbox, const struct extension_host *host, struct chores *chores);
enum alder_status outbox_add(struct outbox *outbox, const struct peer_id *sender, const struct peer_id *recipient,
                             const struct pointer *pointer, struct slice headers, struct alder_error *err);
void outbox_publish_ended(struct outbox *outbox, const struct replica_result *result);
/* For an inbox, to which pointers may be owed. */
enum alder_status outbox_look(struct outbox *outbox, struct look *look, struct alder_error *err);

#endif
