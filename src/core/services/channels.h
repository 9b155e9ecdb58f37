/* Channels carry services' messages between two nodes, over their own link or through a node that both are linked to.
 * A channel keeps one way for its whole life, which is what keeps its messages in order. */
#ifndef ALDER_CORE_SERVICES_CHANNELS_H
#define ALDER_CORE_SERVICES_CHANNELS_H

#include "core/services/message.h"

/* To a node, over the link to `via`: the node itself, or a relay. */
struct way {
    struct node_id node;
    struct node_id via;
};

struct channels {
    const struct driver *driver;
    struct links *links;
    struct map all;               /* Node id to struct service_channel *. */
    struct service_channel *lost; /* Watched channels that have ended, until channels_take_lost. */
    uint64_t due_ms;              /* Set it to 0 when a link comes up, or takes more again. */
    uint64_t last_number;
};

void channels_init(struct channels *channels, const struct driver *driver, struct links *links);
/* Fails what has not been answered. No channel may be watched. */
void channels_free(struct channels *channels);

/* Asks the node that a provider's record names whether it provides the service. If this gives true, the channel is
 * kept and watched until channels_release, or until channels_take_lost gives the node. */
bool channels_ask(struct channels *channels, const struct record *provider, const struct node_id *holder,
                  struct slice service);
void channels_release(struct channels *channels, const struct node_id *node);
/* Tells every node that has a channel to us that we no longer provide the service. */
void channels_withdraw(struct channels *channels, struct slice service);
/* As core_service_send, for a name and a body that have been checked. */
enum alder_status channels_send(struct channels *channels, const struct node_id *to, struct slice service,
                                struct slice body, uint64_t ticket, struct alder_error *err);

/* These three can end channels, so channels_take_lost must follow them. */

/* paused says that the driver is not reading from links. */
void channels_tick(struct channels *channels, bool paused);
void channels_on_down(struct channels *channels, const struct node_id *node);
/* True if the message is for the caller to act on: data or a question, which channels_tell answers, or a provider's
 * answer. */
bool channels_receive(struct channels *channels, const struct way *way, const struct channel_message *message);
/* Takes a node whose watched channel has ended. False if there is none. */
bool channels_take_lost(struct channels *channels, struct node_id *node);
void channels_tell(struct channels *channels, const struct way *way, struct channel_message message);

/* Takes the next message that this node has sent to itself. It lasts until channels_answer_own gets its answer. */
bool channels_take_own(struct channels *channels, struct channel_message *out);
void channels_answer_own(struct channels *channels, const struct channel_message *answer);

#endif
