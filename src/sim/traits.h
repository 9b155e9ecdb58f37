/* What a cluster and its nodes are made like, and what is counted of them. */
#ifndef ALDER_SIM_TRAITS_H
#define ALDER_SIM_TRAITS_H

#include "core/core.h"

struct cluster_node;

struct cluster_options {
    uint64_t seed;
    uint64_t latency_ms; /* One way. */
    uint64_t jitter_ms;  /* Each message takes up to this much more or less. */
    uint64_t bandwidth;  /* Bytes a second that each node can send; 0 for no limit. */
    uint64_t commit_ms;  /* A commit takes from half to one and a half times this. */
    /* The optional callbacks of core_port (result, stored, notice and so on), or NULL. Their context is the
     * struct cluster_node. They must not enter a core: use cluster_after. */
    const struct core_port *application;
    /* Optional. Sees each message as it is sent, and may rewrite it. Returning false drops it. */
    bool (*tap)(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane, struct buffer *message);
};

enum cluster_conduct {
    CLUSTER_HONEST,
    CLUSTER_SILENT,      /* Drops all that it should forward. */
    CLUSTER_WITHHOLDING, /* Announces seals, and never sends them. */
    CLUSTER_FLOODING,    /* Pushes on every link, and sends all that it forwards ten times. */
};

/* A node's make-up. Zeroed is an ordinary node. The caller may change it at any time, through cluster_traits. */
struct cluster_traits {
    bool undiallable; /* Behind NAT: it listens, but no dial reaches it. */
    enum cluster_conduct conduct;
    int64_t clock_offset_us; /* Of its wall clock. */
    bool disk_full;          /* Its commits fail. */
    /* Read at each start. The cluster fills in port, context, store, random, verifier, keyring, self and listen. */
    struct core_options core;
    void *context; /* The caller's. */
};

struct cluster_traffic {
    uint64_t messages;
    uint64_t bytes;        /* As TCP would carry them: with handshakes, frames and authentication tags. */
    uint64_t packet_bytes; /* The same, with an estimate of TCP/IP headers and acknowledgements. */
};

#endif
