/* Channels carry services' messages between two nodes, over their own link or through a node that both are linked to.
 * A channel keeps one way for its whole life, which is what keeps its messages in order. */
#ifndef ALDER_CORE_CHANNELS_H
#define ALDER_CORE_CHANNELS_H

#include "core/links.h"

/* The values are those of the wire. */
enum channel_kind {
    CHANNEL_DATA,
    CHANNEL_TAKEN, /* These three answer data, in order. */
    CHANNEL_REFUSED,
    CHANNEL_NO_SERVICE,
    CHANNEL_ASK, /* Whether the node provides the service. */
    CHANNEL_PRESENT,
    CHANNEL_ABSENT,
    CHANNEL_PING,
    CHANNEL_PONG,
    CHANNEL_BROKEN, /* From a relay that could not pass a message on. */
    CHANNEL_KIND_COUNT,
};

struct channels {
    struct map all; /* Node id to struct service_channel *. */
    uint64_t due_ms;
    uint64_t last_number;
};

void channels_init(struct core *core);
/* Fails what has not been answered. */
void channels_free(struct core *core);
void channels_tick(struct core *core);

/* Asks the node that a provider's record names whether it provides the service. If this gives true, the channel is
 * kept and watched until channels_release or services_on_lost. */
bool channels_ask(struct core *core, const struct record *provider, const struct node_id *holder, struct slice service);
void channels_release(struct core *core, const struct node_id *node);
/* Tells every node that has a channel to us that we no longer provide the service. */
void channels_withdraw(struct core *core, struct slice service);

enum alder_status channels_receive_direct(struct core *core, struct remote *from, struct dag_reader *message);
enum alder_status channels_receive_relay(struct core *core, struct remote *from, struct dag_reader *message);
enum alder_status channels_receive_relayed(struct core *core, struct remote *from, struct dag_reader *message);
void channels_on_down(struct core *core, const struct node_id *node);

#endif
