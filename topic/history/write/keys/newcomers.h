/* What a node owes to recipients that are new: readers and devices. Within a transaction. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_NEWCOMERS_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_NEWCOMERS_H

#include "topic/history/write/keys/recipients.h"

/* Gives them the present epoch's key, if there is one, and all others that the giver opens and they are entitled to. */
enum alder_status newcomers_give_all(struct history *h, const struct identity *giver, const recipient_list *newcomers,
                                     struct alder_error *err);
/* For a node in touch: gives the recipients that it has not served before what it owes them. The devices of its own
 * peers get all, and others the keys that it has granted before. */
enum alder_status newcomers_serve(struct history *h, struct alder_error *err);

#endif
