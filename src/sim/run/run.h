/* The state of one simulation, shared by the files of this folder. */
#ifndef ALDER_SIM_RUN_RUN_H
#define ALDER_SIM_RUN_RUN_H

#include "base/map.h"
#include "sim/cluster.h"
#include "sim/sim.h"
#include "topic/history/read/replay.h"

/* What the cores of a node have counted, over all its starts. */
struct tally {
    struct cluster_traffic traffic;
    uint64_t seals_received;
    uint64_t seals_admitted;
    uint64_t sync_bytes;
};

enum { ACTOR_PEERS_MAX = 3 };

/* A node, and the application on it. */
struct actor {
    struct run *run;
    struct cluster_node *node;
    ARRAY_OF(struct member *) memberships;
    const struct actor *peers[ACTOR_PEERS_MAX]; /* Its --peer options; any may be NULL. */
    bool stays;    /* It owns a topic: it is honest and diallable, and may crash but never leaves. */
    bool gone;     /* For good. */
    bool stopping; /* Its core is failing whatever was under way. */
    struct tally stopped_cores;
    struct tally before_measuring;
};

/* A subscriber, reading its own node's store in live order. */
struct member {
    struct actor *actor;
    struct run_topic *topic;
    uint64_t joined_us;
    struct live_position cursor;
    bool read_due;
    uint64_t old_held; /* Of the plan's history, which a newcomer has to fetch. */
    size_t held;
    bool holds[]; /* By the event's place in the topic. */
};

struct run_topic {
    struct topic_name name;
    struct cid id;
    struct actor *owner;
    ARRAY_OF(struct member *) members; /* Of actors that are not gone. */
    size_t events;                     /* Planned. */
    size_t events_seen;
};

struct run_event {
    struct run_topic *topic;
    size_t place; /* Among its topic's events. */
    struct actor *author;
    uint64_t sent_us;
    enum {
        EVENT_UNSENT,
        EVENT_SENT,
        EVENT_REQUESTED,
        EVENT_ACKNOWLEDGED,
        EVENT_ABANDONED, /* Its node stopped before it answered, or refused it. */
    } state;
    bool seen; /* By some member. */
};

struct probe {
    struct cid topic;
    struct actor *announcer;
    struct actor *seeker;
    uint64_t sought_us;
    struct core_counters before; /* The seeker's. */
};

struct run {
    const struct sim_plan *plan;
    struct sim_outcome *outcome;
    struct cluster *cluster;
    struct random *random;
    struct alder_error err; /* For calls whose status goes to run_check. */
    ARRAY_OF(struct actor *) actors;
    struct run_topic *topics;
    struct run_event *events; /* The warm-up's come first. */
    size_t event_count;
    struct map numbers_by_cid;
    struct buffer scratch;

    uint64_t measuring_from_us;
    uint64_t bytes_at_end;  /* Sent by the end of the measured time. */
    uint64_t busiest_bytes; /* The most that one node sent in it. */
    uint64_t settling_us;   /* From then until all was delivered, or patience ran out. */
    uint64_t settling_bytes;
    struct {
        struct probe *all;
        uint64_t open, ended, succeeded, searches, rounds;
    } probes;
};

/* The three steps of sim_run. Close a run whether or not it opened. */
enum alder_status run_open(struct run *run, const struct sim_plan *plan, struct sim_outcome *out,
                           struct alder_error *err);
enum alder_status run_play(struct run *run, sim_progress *progress, struct alder_error *err);
void run_close(struct run *run);

/* Aborts the run with run->err unless the status is ALDER_OK, and tells whether it is. */
bool run_check(struct run *run, enum alder_status status);
/* The same for an allocation. */
bool run_has(struct run *run, const void *allocation);
/* Calls act(run, number) for each number below count, at random moments of the measured time, which begins now. */
void run_scatter(struct run *run, uint64_t count, void (*act)(void *run, uint64_t number));

/* cast.c: who is there. */

/* Plans the events, makes the actors, stopped, and gives the topics their owners and members. */
void cast_add_actors(struct run *run);
/* A stopped actor on that node, or NULL. */
struct actor *cast_add_actor(struct run *run, struct cluster_node *node);
struct member *cast_add_member(struct actor *actor, struct run_topic *topic);
void cast_start(struct actor *actor);
void cast_stop(struct actor *actor, enum cluster_ending ending);
/* Takes a stopped actor out of the run. */
void cast_retire(struct actor *actor);
void cast_join_topics(struct actor *actor);
void cast_create_topic(struct run *run, const struct run_topic *topic);
/* A random actor that passes the test, or NULL. */
struct actor *cast_pick(struct run *run, bool (*fits)(const struct actor *actor));
bool actor_is_running(const struct actor *actor);
bool actor_is_reachable(const struct actor *actor);
bool actor_is_honest(const struct actor *actor);
struct tally actor_tally(const struct actor *actor);
void cast_free(struct run *run);

/* workload.c: what is published. */

void workload_plan(struct run *run);
/* Publishes the events from `first` on, evenly over the time. */
void workload_start(struct run *run, size_t first, size_t count, uint64_t duration_us);
/* Has the running owner seal plan->history lone events. */
void workload_write_history(struct run *run, const struct run_topic *topic);
bool workload_is_history(struct slice payload);
/* Lent until run->scratch is next used. */
struct slice workload_payload(struct run *run, size_t number);
/* The event with this payload, or NULL. */
struct run_event *workload_event(struct run *run, struct slice payload);
void workload_result(void *node, const struct cid *topic, const struct replica_result *result);
void workload_abandon(struct actor *actor);
/* Whether the event may yet be published. */
bool workload_awaits(const struct run_event *event);

/* faults.c and probes.c: both begin with the measured time. */

void faults_start(struct run *run);
void probes_start(struct run *run);

/* promises.c */

void promises_init(struct sim_outcome *outcome);
/* Counts a check and, unless it held, a breach. */
void promise_check(struct run *run, enum sim_promise promise, bool held, const char *breach, ...) ERROR_FORMAT(4);
void promises_stored(void *node, const struct cid *topic);
/* Delivers what a member's store has gained. context is the struct member. */
void promises_read(void *context, uint64_t unused);
/* How many of the topic's events some honest member still holds. */
size_t promises_surviving(const struct run_topic *topic);
bool promises_settled(const struct run *run);
void promises_check_end(struct run *run);

/* figures.c */

/* Adds up actor_tally, less what came before the measured time if `measured`. */
struct tally figures_total(const struct run *run, bool measured);
void figures_sample(struct run *run);
void figures_finish(struct run *run);

#endif
