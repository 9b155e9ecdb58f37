/* One client of the bridge. Its frames take effect one at a time, in order. */
#ifndef ALDER_GATEWAY_BRIDGE_SESSION_H
#define ALDER_GATEWAY_BRIDGE_SESSION_H

#include "gateway/bridge/bridge.h"
#include "gateway/bridge/frame.h"
#include "gateway/bridge/wire.h"

struct session {
    LIST_ENTRY(session) next, next_due;
    struct bridge *bridge;
    struct caller caller;
    struct wire wire;
    LIST_HEAD(, handler) handlers;
    LIST_HEAD(, question) questions; /* Its sends that wait for a reply. */
    size_t question_count;
    struct map published; /* publishing.c's: the last event to each address, of late. */
    bool busy;            /* A frame is taking effect. Until it has, the inbox stays as it is and the session lives. */

    int fd;
    void (*release_socket)(void *socket_owner);
    void *socket_owner;
    uv_poll_t poll;
    int polled_events;
    size_t sent, held_bytes;
    bool due, stalled, ending, hung_up, unwritable;
    uint64_t heartbeat_at_ms, close_by_ms;
};

struct session_options {
    int fd;
    enum dialect dialect;
    const struct caller *caller;
    /* Called in place of closing the socket, if set. */
    void (*release_socket)(void *socket_owner);
    void *socket_owner;
};

/* Takes the socket, also when it gives NULL. */
struct session *session_open(struct bridge *bridge, const struct session_options *options);
/* Has it take its next frames and send what it has, on the loop's next turn. */
void session_wake(struct session *session);
/* Tells the client why, and lets it go. */
void session_end(struct session *session, const char *why);
void session_tick(struct session *session);

bool session_is_browser(const struct session *session);
size_t session_unsent(const struct session *session);
/* Frees the buffer. */
void session_put(struct session *session, struct buffer *frame);
void session_put_error(struct session *session, const struct alder_error *cause);

/* What frames do. One that sets `busy` clears it later, and wakes the session. */

/* handlers.c */
enum alder_status handlers_add(struct session *session, const char *address, struct alder_error *err);
enum alder_status handlers_remove(struct session *session, const char *address, struct alder_error *err);
void handlers_remove_all(struct session *session);
/* The session has room for more events. */
void handlers_pull(struct session *session);
void handlers_deliver(void *context, const struct alder_bus_message *message);

/* publishing.c */
/* The event that the session last published to the address, if it may still be on its way to a handler; or NULL. */
const struct alder_cid *publishing_last(const struct session *session, const char *address);
void publishing_init(struct session *session);
/* Forgets the events that have had their time. */
void publishing_tick(struct session *session);
/* Takes the first frame of the inbox, and as many like it as follow. */
enum alder_status publishing_start(struct session *session, struct alder_error *err);

/* sending.c */
/* ALDER_BUSY: try again when the exchange is ready. */
enum alder_status sending_send(struct session *session, const struct frame *frame, struct alder_error *err);
/* Tells the sender of a frame that wants a reply why none will come. */
void sending_refuse(struct session *session, const struct frame *frame, const struct alder_error *cause);
struct buffer sending_format(const struct session *session, const char *address,
                             const struct alder_bus_message *message);
void sending_forget(struct session *session);

#endif
