/* The last item of a WIRE_KEEP: what a member asks of a keeper. */
#ifndef ALDER_CORE_TOPICS_KEEP_H
#define ALDER_CORE_TOPICS_KEEP_H

#include "core/driver.h"

/* Slices are borrowed. */
struct keep_request {
    struct slice name;
    struct slice mandate; /* Encoded; empty if the request is unsigned. */
};

void keep_request_write(struct buffer *out, const struct keep_request *request);
/* Reads the rest of the message. */
enum alder_status keep_request_read(struct keep_request *out, struct dag_reader *message);
/* Who asks: none, unless the mandate is for this keeper and that topic, and its signature holds. */
struct peer_id keep_request_giver(const struct keep_request *request, const struct driver *driver,
                                  const struct cid *topic);

#endif
