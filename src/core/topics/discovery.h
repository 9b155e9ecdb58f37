/* Finding a topic's members, and announcing the topic, through the DHT. */
#ifndef ALDER_CORE_TOPICS_DISCOVERY_H
#define ALDER_CORE_TOPICS_DISCOVERY_H

#include "core/topics/entrust.h"

struct discovery {
    const struct peers *peers;
    struct topic *topic;
    struct interest *members;
    struct interest *name; /* Of an open topic. */
    bool awaits_members;   /* The replica is owed the end of a search, once these look-ups end. */
    bool awaits_name;
    bool expects_caller; /* A node that we cannot dial has been told of us. */
    bool told_alone;
    struct entrust_basis entrusted; /* When keepers were last asked. */
    size_t own_keepers;             /* Of a private topic: those that were linked then, and still are. */
    uint64_t settle_ms;             /* When to end the search. */
    struct contact unreached;       /* A member for which there was no link to spare, */
    uint64_t retry_ms;              /* and when to offer it to the replica again. */
    uint64_t alone_ms;              /* When to say that no member can be reached. */
};

/* Stop a discovery even if it fails to start. */
enum alder_status discovery_start(struct discovery *discovery, const struct peers *peers, struct topic *topic,
                                  struct alder_error *err);
void discovery_stop(struct discovery *discovery);
/* Ends in replica_search_done. */
void discovery_search(struct discovery *discovery);
/* Puts a search that is still queued ahead of those that nobody waits for. */
void discovery_hurry(struct discovery *discovery);
/* Offers the member to the replica again in a while, when it may be the topic's turn for a link. */
void discovery_retry_later(struct discovery *discovery, const struct contact *member);
/* Announces the history's descriptor, if it is new and committed. */
void discovery_check_descriptor(struct discovery *discovery);
void discovery_tick(struct discovery *discovery);
uint64_t discovery_deadline_ms(const struct discovery *discovery);

#endif
