/* The topics that a node has joined or keeps: a replica for each, and when each next needs a turn. */
#ifndef ALDER_CORE_TOPICS_H
#define ALDER_CORE_TOPICS_H

#include "core/links.h"
#include "dht/timers.h"

/* How a topic's members are being looked for. See discovery.c. */
struct discovery {
    struct interest *members;
    struct interest *name;        /* Of an open topic. */
    struct descriptor *announced; /* The greatest that we hold or have been shown. */
    bool awaits_members;          /* The replica is owed the end of a search, once these look-ups end. */
    bool awaits_name;
    bool expects_caller; /* A node that we cannot dial has been told of us. */
    bool told_alone;
    uint64_t settle_ms;       /* When to end the search. */
    struct contact unreached; /* A member for which there was no link to spare, */
    uint64_t retry_ms;        /* and when to offer it to the replica again. */
    uint64_t alone_ms;        /* When to say that no member can be reached. */
};

struct topic {
    struct core *core;
    struct cid id;
    struct peer_id owner;
    struct replica *replica;
    struct discovery discovery;
    struct timer timer;
    bool joined;
    bool kept;
    bool stored;  /* Since its last turn. */
    bool blocked; /* It is owed a tick when the overlay has room. */
    bool writing; /* It is in the list of writers. */
    uint64_t written_serial;
    struct topic *next_writer;
    struct topic *next_due;
    size_t held_links;
    uint64_t turn_ms;             /* It makes no other topic give up a link before then. */
    uint64_t kept_bytes;          /* As counted against the keeper's quota; 0 if it is not. */
    uint64_t quiet_on_keepers_ms; /* No other keeper's refusal is reported until then. */
    char name[];
};

struct topics {
    ARRAY_OF(struct cid) stirred; /* Opened or closed, until the driver takes them. */
    struct map all;               /* Topic id to struct topic *. */
    struct timers timers;
    struct topic *writers; /* Those that wait for a commit. */
};

/* Opens what the store says is joined or kept. */
enum alder_status topics_load(struct core *core, struct alder_error *err);
void topics_free(struct core *core);
void topics_tick(struct core *core);
struct topic *topics_find(const struct core *core, const struct cid *id);
/* Opens it if need be. The caller then makes it joined or kept, with topic_set_membership. */
enum alder_status topics_open(struct topic **out, struct core *core, const struct peer_id *owner, const char *name,
                              struct alder_error *err);
/* One that is neither is closed, and so freed. */
enum alder_status topic_set_membership(struct topic *topic, bool joined, bool kept, struct alder_error *err);
/* Closes it and deletes its history. */
enum alder_status topic_purge(struct topic *topic, struct alder_error *err);
/* The replica, for an input: its deadline is asked again at the next tick. */
struct replica *topic_touch(struct topic *topic);
enum alder_status topics_receive(struct core *core, struct remote *from, struct dag_reader *message);
/* Puts it in the list of writers, which hear of the next commit. */
void topic_await_commit(struct topic *topic);
void topics_on_committed(struct core *core);
void topics_on_commit_failed(struct core *core, const struct alder_error *cause);

static inline struct topic *topics_at(const struct topics *topics, size_t index)
{
    return *(struct topic **)map_value_at(&topics->all, index);
}

/* topic_port.c: where a replica's outputs go. The context is the topic. */
extern const struct replica_port topic_port;

#endif
