/* A channel carries services' messages over the link to one node, and ends with that link. It holds the data that is
 * still unanswered, and keeps the link open while it is in use. */
#ifndef ALDER_CORE_SERVICES_CHANNELS_H
#define ALDER_CORE_SERVICES_CHANNELS_H

#include "core/services/message.h"

struct channels {
    const struct driver *driver;
    struct links *links;
    struct map all;  /* Node id to struct service_channel *. */
    uint64_t due_ms; /* Set it to 0 when a link comes up, or takes more again. */
    uint64_t last_number;
};

void channels_init(struct channels *channels, const struct driver *driver, struct links *links);
/* Fails what has not been answered. No channel may be watched. */
void channels_free(struct channels *channels);

/* Links to the node, and asks whether it provides the service. If this gives true, the channel is watched until
 * channels_release, or until it ends. */
bool channels_ask(struct channels *channels, const struct contact *provider, struct slice service);
void channels_release(struct channels *channels, const struct node_id *node);
/* Tells every node that has a channel to us that we no longer provide the service. */
void channels_withdraw(struct channels *channels, struct slice service);
/* Numbers the data and queues it. Ends, or fails, as core_service_send does. */
enum alder_status channels_send(struct channels *channels, const struct node_id *to, struct channel_message data,
                                uint64_t ticket, struct alder_error *err);

void channels_tick(struct channels *channels);
/* Ends the node's channel, and every watch on it. */
void channels_on_down(struct channels *channels, const struct node_id *node);
/* Notes that the node has asked for a service, and so must hear when one is withdrawn. */
void channels_on_asked(struct channels *channels, const struct node_id *node);
/* Takes the node's answer to our data. */
void channels_on_answer(struct channels *channels, const struct node_id *node, const struct channel_message *answer);

/* Takes the next message that this node has sent to itself. It lasts until channels_on_answer gets its answer. */
bool channels_take_own(struct channels *channels, struct channel_message *out);

#endif
