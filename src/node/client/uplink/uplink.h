/* A node's one connection to its host, and the thread that keeps it. The thread sorts what comes by conduit and wakes
 * the handles. Only it connects, so no caller waits longer than it chose to; and once the node has started, it takes
 * over when the host goes, even while the program makes no call. Any thread may make these calls, and none waits. */
#ifndef ALDER_NODE_CLIENT_UPLINK_UPLINK_H
#define ALDER_NODE_CLIENT_UPLINK_UPLINK_H

#include "node/client/uplink/attachment.h"
#include "node/client/uplink/news.h"

/* The uplink's end of one conduit. Its owner sets the first two members, and zeroes the rest, which are the uplink's.
 */
struct outlet {
    struct alder_handle *handle;
    enum reach reach;

    uint32_t number; /* 0 unless it is on the present connection, or on the one that is being made. */
    struct buffer frames, answer;
    size_t untaken, used; /* Bytes that the host has yet to use, and that it has yet to hear of as used. */
    unsigned hosts_lost;  /* Connections that have ended under it, with no answer waiting. */
    bool wants_room;
    enum { OUTLET_SOUND, OUTLET_UNREACHED, OUTLET_FAILED } fault; /* With OUTLET_FAILED, `answer` says why. */
};

struct uplink {
    struct attachment *attachment;
    struct news *news;
    atomic_bool has_started; /* The node has, with this host or an earlier one. */

    pthread_mutex_t mutex;
    bool has_thread;
    pthread_t thread;
    struct stream stream; /* Only for writing. With no socket, what is queued waits for the next one. */
    bool polls_output, room_is_wanted;
    enum reach reach;   /* Of the connection; or the most that is asked of the next one. */
    struct map outlets; /* By number. */
    size_t untaken;     /* The sum of theirs. */
    uint32_t last_number;
    struct alder_error failures[REACH_START + 1]; /* The last for each reach. */
};

void uplink_init(struct uplink *uplink, struct attachment *attachment, struct news *news, struct random *random);
/* After every outlet has left. Ends the thread. */
void uplink_free(struct uplink *uplink);

/* Puts the outlet on the present connection, or the coming one. ALDER_END if that is new to it, so that the host knows
 * nothing of its handle. A failure is that of the outlet's last connection, and is given once. Its handle is woken
 * whenever one begins or ends. */
enum alder_status uplink_enter(struct uplink *uplink, struct outlet *outlet, struct alder_error *err);
/* Has the host forget the conduit, and drops what has come for it. */
void uplink_leave(struct uplink *uplink, struct outlet *outlet);

/* Sends whole frames, or drops them if the outlet has to enter again. If `may_decline` and the socket or the host is
 * far behind, it gives false, and wakes the handle when there is room. */
bool uplink_send(struct uplink *uplink, struct outlet *outlet, struct slice frames, bool may_decline);
/* False if the host has yet to use more than that of the outlet's frames. It then wakes the handle when it uses some.
 */
bool uplink_has_room(struct uplink *uplink, struct outlet *outlet, size_t untaken_max);
/* Each swaps an empty buffer for what has come. The second gives outlet->hosts_lost, and sets that to 0. */
void uplink_take_frames(struct uplink *uplink, struct outlet *outlet, struct buffer *frames);
unsigned uplink_take_answer(struct uplink *uplink, struct outlet *outlet, struct buffer *answer);

struct uplink_state {
    bool is_connected;
    size_t unsent;  /* Bytes of all outlets that the socket has yet to take. */
    size_t untaken; /* The outlet's that the host has yet to use, or up to STREAM_TAKEN_SIZE more. */
};
struct uplink_state uplink_state(struct uplink *uplink, const struct outlet *outlet);
/* Whether the host has gone, and the thread has yet to find out. */
bool uplink_has_hung_up(struct uplink *uplink);
/* Whether an answer can be expected at once: there is a host, and it is not known to be suspended. */
bool uplink_host_is_awake(struct uplink *uplink);

#endif
