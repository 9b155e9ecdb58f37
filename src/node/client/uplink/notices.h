/* The notices that a node keeps until the program asks for them. Any thread may make these calls. */
#ifndef ALDER_NODE_CLIENT_UPLINK_NOTICES_H
#define ALDER_NODE_CLIENT_UPLINK_NOTICES_H

#include "node/client/uplink/handle.h"
#include "node/client/uplink/notice_repeats.h"
#include "node/control/message.h"

enum { NOTICES_KEPT_MAX = 64 };

struct notices {
    struct handles *handles;
    struct alder_handle *handle;
    pthread_mutex_t mutex;
    struct notice_repeats repeats;
    ARRAY_OF(struct alder_notice *) unread;
};

/* Call notices_free whatever it returns. */
enum alder_status notices_init(struct notices *notices, struct handles *handles, struct alder_error *err);
void notices_free(struct notices *notices);

/* A notice from this process, about no topic. */
void notices_keep(struct notices *notices, const char *kind, const char *message);
/* One from the host. */
void notices_hear(struct notices *notices, const struct control_message *message);
/* alder_notice_next. */
enum alder_status notices_next(struct notices *notices, struct alder_notice **out, uint64_t deadline_ms,
                               struct alder_error *err);

#endif
