/* Asking keepers to hold a joined topic: which of them may be asked, and with whose mandates. */
#ifndef ALDER_CORE_TOPICS_ENTRUST_H
#define ALDER_CORE_TOPICS_ENTRUST_H

#include "core/peers/peers.h"
#include "core/topics/topic.h"

/* What decides which keepers are asked, and in whose name. */
struct entrust_basis {
    bool is_public; /* The rules are known, and list no readers. */
    size_t givers;  /* Identities here that the known rules let read. None unless the topic is joined. */
};

struct entrust_basis entrust_basis(const struct topic *topic);
/* How many of the node's own peers are keepers that are linked now, if the topic is joined and known to be private. */
size_t entrust_count_own_keepers(const struct topic *topic, const struct peers *peers);
/* Asks the keepers among the node's own peers, and a few of `nearest`, which are nodes near the topic in the DHT. */
void entrust_topic(struct topic *topic, const struct peers *peers, const struct node_id *nearest, size_t count);

#endif
