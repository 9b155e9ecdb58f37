/* The last item of a WIRE_KEEP: what a member asks of a keeper; and the WIRE_NOT_KEPT that can answer it. */
#ifndef ALDER_CORE_TOPICS_KEEP_H
#define ALDER_CORE_TOPICS_KEEP_H

#include "core/links/links.h"

/* Slices are borrowed. */
struct keep_request {
    struct slice name;
    struct slice mandate; /* Encoded; empty if the request is unsigned. */
    /* From which clock a keeper that is short of room should take a long history, and about what that leaves out. */
    uint64_t start_clock;
    uint64_t earlier_bytes;
};

/* The values are those of the wire. */
enum keep_refusal {
    KEEP_NO_KEEPER,
    KEEP_NO_ROOM,
    KEEP_FULL,
    KEEP_TOO_LARGE,
    KEEP_NOT_LISTED,
    KEEP_OUTDATED,
    KEEP_REFUSAL_COUNT
};

void keep_request_write(struct buffer *out, const struct keep_request *request);
/* Reads the rest of the message. */
enum alder_status keep_request_read(struct keep_request *out, struct dag_reader *message);
/* Who asks: none, unless the mandate is for this keeper and that topic, and its signature holds. */
struct peer_id keep_request_giver(const struct keep_request *request, const struct driver *driver,
                                  const struct history_node *histories, const struct cid *topic);
void keep_refuse(struct links *links, struct remote *to, const struct cid *topic, enum keep_refusal reason);

#endif
