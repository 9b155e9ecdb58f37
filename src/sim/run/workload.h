/* What is published in a simulation, by whom, and what became of each event. */
#ifndef ALDER_SIM_RUN_WORKLOAD_H
#define ALDER_SIM_RUN_WORKLOAD_H

#include "sim/run/cast.h"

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

struct workload {
    struct stage *stage;
    struct cast *cast;
    struct run_event *events; /* The warm-up's come first. */
    size_t event_count;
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
void workload_result(struct workload *workload, const struct actor *actor, const struct replica_result *result);
/* The actor has stopped, and will not answer what it was publishing. */
void workload_abandon(struct workload *workload, const struct actor *actor);
/* Whether the event may yet be published. */
bool workload_awaits(const struct run_event *event);

#endif
