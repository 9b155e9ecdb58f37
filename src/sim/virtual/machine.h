/* A simulated computer without its network: a core, the clock that ticks it, and the disk that it commits to. */
#ifndef ALDER_SIM_VIRTUAL_MACHINE_H
#define ALDER_SIM_VIRTUAL_MACHINE_H

#include "sim/memory_store.h"
#include "sim/virtual/world.h"

enum cluster_conduct {
    CLUSTER_HONEST,
    CLUSTER_SILENT,      /* Drops all that it should forward. */
    CLUSTER_WITHHOLDING, /* Announces seals, and never sends them. */
    CLUSTER_FLOODING,    /* Pushes on every link, and sends all that it forwards ten times. */
};

enum cluster_router {
    ROUTER_RANDOMISES_PORTS, /* Each connection gets another public port, so no hole can be punched. */
    ROUTER_KEEPS_PORTS,
    ROUTER_RESETS_STRAYS, /* Keeps ports, but answers a SYN that it does not expect with RST. The others drop it. */
};

enum cluster_relaying {
    RELAYING_HONESTLY,
    RELAYING_NOTHING, /* Says that it relays, and drops every message of a circuit. */
    RELAYING_WRONGLY, /* Now and then drops, repeats or alters one. */
};

/* A node's make-up. Zeroed is an ordinary node. The caller may change it at any time. */
struct cluster_traits {
    bool undiallable; /* Behind NAT: it listens, but no dial from outside reaches it. */
    /* These three are for such a node. */
    enum cluster_router router;
    uint64_t mapping_ms;            /* Unless 0, its router forgets a connection that is idle for so long. */
    struct cluster_node *housemate; /* Unless NULL, it is on the LAN of that node, which has a router of its own. */
    enum cluster_relaying relaying;
    enum cluster_conduct conduct;
    int64_t clock_offset_us; /* Of its wall clock. */
    bool disk_full;          /* Its commits fail. */
    /* Read at each start. The cluster fills in port, context, store, random, verifier, keyring, self and listen. */
    struct core_options core;
    void *context; /* The caller's. */
};

struct machine {
    struct world *world;
    size_t index;
    struct cluster_traits traits;
    struct memory_store *disk;
    struct core *core; /* NULL while it is stopped. */
    bool dying;        /* Its core is being closed after a crash, and nothing that it does counts. */
    uint64_t starts;
    const struct store_batch *committing;
    uint64_t tick_us;    /* When the next tick is on the agenda, or MOMENT_NEVER. */
    uint64_t idle_ticks; /* In a row, with no input between them and no time to sleep. */
};

enum alder_status machine_start(struct machine *machine, const struct core_options *options, struct alder_error *err);
/* An orderly stop first commits what the core has. After any other, a commit in flight may or may not have happened. */
void machine_stop(struct machine *machine, bool orderly);
struct moment machine_moment(const struct machine *machine);
/* Call it after giving the core an input. */
void machine_wake(struct machine *machine);
/* Has the core ticked by then, if its deadline has come. */
void machine_tick_at(struct machine *machine, uint64_t due_us);
/* core_port's commit. The context starts with the machine. */
void machine_commit(void *context, const struct store_batch *batch);

#endif
