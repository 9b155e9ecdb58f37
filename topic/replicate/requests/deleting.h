/* Deletions on their way to a seal. Whoever may seal does so at once. An author who may only ask sends its deletion as
 * it would a request: it waits in the pools of the members until a publisher lists it. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_DELETING_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_DELETING_H

#include "topic/replicate/requests/ask.h"

/* Deletes publication->draft.deletes: an event, or a request that waits here. As with ask_to_publish, the arrival is
 * then that of the deletion's seal, or 0 if the ticket gets its result later. Call changes_note afterwards. */
enum alder_status deleting_publish(struct requests *requests, const struct requester *by,
                                   struct publication *publication, struct alder_error *err);

#endif
