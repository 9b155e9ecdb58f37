/* What is published in a simulation, by whom, and what became of each event. */
#ifndef ALDER_SIM_RUN_WORKLOAD_H
#define ALDER_SIM_RUN_WORKLOAD_H

#include "base/map.h"
#include "sim/run/cast.h"
#include "topic/rules/key_set.h"

struct run_event {
    struct run_topic *topic;
    size_t number; /* In the workload. */
    size_t place;  /* Among its topic's events. */
    uint64_t ttl_ms;
    struct actor *author;
    uint64_t sent_us;
    enum {
        EVENT_UNSENT,
        EVENT_SENT,
        EVENT_REQUESTED,
        EVENT_ACKNOWLEDGED,
        EVENT_ABANDONED, /* Its node stopped before it answered, refused it, or was restored to before it. */
    } state;
    struct cid cid;   /* As its node gave it: of the event, or of the request while that waits. */
    uint64_t arrival; /* Of its seal on that node, once acknowledged. */
    uint64_t answered_us;
    bool seen; /* By some member. */

    struct actor *deleter;  /* Who has set out to delete it, or NULL. */
    bool deletion_promised; /* The deleter's node has said that the deletion is on its disk. */
    uint64_t deletion_us;   /* When it answered. */
    bool leaked;            /* A liar has a deletion of it, which its author signed and never published. */

    /* From the disks. */
    struct key_id key;           /* That it is encrypted under, in a private topic. */
    size_t seals;                /* That list it. */
    size_t holders;              /* Nodes that have ever had it. */
    const struct member *sealer; /* The first of them. */
    uint64_t shared_us;          /* When it reached the second, or 0. */
    struct seal_key last_key;    /* The greatest among those seals. */

    /* Set by fates_decide. */
    enum fate { FATE_LOST, FATE_WITHDRAWN, FATE_DELETED, FATE_REVIVED, FATE_EXPIRES, FATE_ALIVE } fate;
};

struct workload {
    struct stage *stage;
    struct cast *cast;
    struct run_event *events; /* The warm-up's come first. */
    size_t event_count;
    struct map events_by_cid; /* To the struct run_event *, by each CID and request id that it has had. */
    struct buffer scratch;
};

/* Gives each event its topic. */
void workload_plan(struct workload *workload);
/* Publishes the events from `first` on, evenly over the time. */
void workload_start(struct workload *workload, size_t first, size_t count, uint64_t duration_us);
/* Has the running owner seal plan->history lone events. */
void workload_write_history(struct workload *workload, const struct run_topic *topic);
bool workload_is_history(struct slice payload);
/* Lent until the scratch buffer is next used. */
struct slice workload_payload(struct workload *workload, size_t number);
/* The event with this payload, or NULL. */
struct run_event *workload_event(struct workload *workload, struct slice payload);
void workload_name(struct workload *workload, struct run_event *event, const struct cid *cid);
/* Has that running member delete the event, unless its node does not hold it. */
void workload_delete(struct workload *workload, struct run_event *event, const struct member *deleter);
void workload_result(struct workload *workload, const struct actor *actor, const struct replica_result *result);
/* The actor has stopped, and will not answer what it was publishing. */
void workload_abandon(struct workload *workload, const struct actor *actor);
/* The actor's folder has been restored, so its node's word for what the backup lacks is void. */
void workload_rewind(struct workload *workload, const struct actor *actor, uint64_t backed_up_us);
/* Whether the event may yet be published. */
bool workload_awaits(const struct run_event *event);

#endif
