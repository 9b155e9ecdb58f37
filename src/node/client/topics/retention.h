/* An alder_retention, as the control protocol carries it. */
#ifndef ALDER_NODE_CLIENT_TOPICS_RETENTION_H
#define ALDER_NODE_CLIENT_TOPICS_RETENTION_H

#include "alder.h"
#include "node/control/message.h"

/* all_bytes is the size that stands for ALDER_RETAIN_ALL. */
static inline enum alder_status retention_translate(struct control_rules *out, struct alder_retention retain,
                                                    uint64_t all_bytes, struct alder_error *err)
{
    bool all = retain.bytes == ALDER_RETAIN_ALL;
    if (!all && (retain.bytes > OBJECT_NUMBER_MAX || retain.seconds > OBJECT_NUMBER_MAX / 1000))
        return error_set(err, ALDER_LIMIT, "retention is over the limit of 2^53 bytes or milliseconds");
    out->set_retain = retain.bytes > 0 || retain.seconds > 0;
    out->retain_bytes = all ? all_bytes : retain.bytes;
    out->retain_ms = all ? 0 : retain.seconds * 1000;
    return ALDER_OK;
}

#endif
