/* In-memory streams across nodes. A client's node runs an errand, and the stream's home serves it. */
#ifndef ALDER_GATEWAY_STREAMS_STREAMS_H
#define ALDER_GATEWAY_STREAMS_STREAMS_H

#include "gateway/streams/errand.h"
#include "gateway/streams/home.h"

struct streams {
    struct hub *hub; /* NULL unless they are open. */
    struct queues queues;
    struct courier courier;
    struct home home;
    struct errands errands;
    struct handler_change registration;
};

/* Close them even if this fails. The struct must last until the loop has ended. */
enum alder_status streams_open(struct streams *streams, struct hub *hub, struct alder_error *err);
void streams_tick(struct streams *streams);
/* Starts handing every stream over. */
void streams_leave(struct streams *streams);
/* These two accept a zeroed struct. The second gives the number of messages lost. */
bool streams_have_left(struct streams *streams);
size_t streams_close(struct streams *streams);

#endif
