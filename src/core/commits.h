/* Group commit: all that was written while one batch was in flight leaves as the next.
 *
 * A failed commit takes its deletions with it. So the next batch is a clearing one: it has no new events, and can free
 * the room that those need.
 *
 * Each batch also takes a step of sweeping purged topics, and of tidying those that are not open. */
#ifndef ALDER_CORE_COMMITS_H
#define ALDER_CORE_COMMITS_H

#include "core/driver.h"
#include "topic/history/tidying.h"

/* Open topics tidy themselves. Zeroed, none is open. */
struct open_topics {
    /* The time of an open topic's own entry on the agenda, as tidying_file keeps it; NULL for any other topic. */
    const uint64_t *(*find_filed_ms)(void *context, const struct cid *topic);
    /* A step of tidying has changed a topic that is not open. */
    void (*tidied)(void *context, const struct cid *topic);
    void *context;
};

struct commits {
    const struct driver *driver;
    struct overlay *overlay;
    struct history_node *histories; /* These two are told how much a batch may take. */
    struct replica_node *replicas;
    struct open_topics open;
    uint64_t agenda_ms; /* No topic that is closed is due before then. */
    bool in_flight;
    bool paused;            /* The driver is not reading from links. */
    bool sweeping;          /* A purged topic's rows may be left. */
    unsigned failures;      /* In a row. */
    uint64_t retry_ms;      /* No commit starts before then. */
    uint64_t topics_serial; /* The batch that holds an unreported change to the set of topics, or 0. */
    uint64_t swept_serial;  /* The batch that ends the latest purge, or 0. */
    uint64_t room_bytes;
    unsigned halvings;    /* Of what the room allows a batch, because even clearing batches have failed. */
    bool took_clearing;   /* The latest batch was a clearing one. */
    uint64_t quiet_ms;    /* No failure is reported before then. */
    uint64_t epoch_first; /* This epoch's first arrival, until the epoch is on disk; then 0. */
    bool epoch_in_flight;
};

enum alder_status commits_open(struct commits *commits, struct alder_error *err);
/* Hands the driver the next batch, if one is due. A failure is to be treated as that of a commit. */
enum alder_status commits_tick(struct commits *commits, struct alder_error *err);
uint64_t commits_deadline_ms(const struct commits *commits);
/* Pauses or resumes input, by how full the overlay is. */
void commits_pace_input(struct commits *commits);
void commits_set_room(struct commits *commits, uint64_t room_bytes);

/* The latest write changed the set of topics, which the driver is to hear once that is on disk. */
void commits_note_topics_changed(struct commits *commits);
/* A topic that is closed from now on, or was written while closed, has this entry on the agenda. */
void commits_note_due(struct commits *commits, struct agenda_entry entry);
/* Deletes a closed topic's history, over the next commits. */
enum alder_status commits_purge(struct commits *commits, const struct cid *topic, struct alder_error *err);

void commits_on_committed(struct commits *commits);
/* Once the topics have heard of the commit: tells the driver if it changed the set of topics. */
void commits_report_topics(struct commits *commits);
/* Drops every uncommitted write, and backs off. True if a change to the set of topics was among them. */
bool commits_on_failed(struct commits *commits, const struct alder_error *cause);

#endif
