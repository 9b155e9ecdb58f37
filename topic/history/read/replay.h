/* Reading a topic's events from a store, in replay order or live order. It needs no host and holds one seal at a time.
 * It borrows nothing from the store between calls, so a read transaction may end after any of them. */
#ifndef ALDER_TOPIC_HISTORY_READ_REPLAY_H
#define ALDER_TOPIC_HISTORY_READ_REPLAY_H

#include "event/event.h"
#include "topic/history/tables/catalogue.h"

struct replay;

/* An event's place in replay order, the same on every node. */
struct replay_position {
    struct seal_key seal;
    uint32_t index;
};

/* Its place in this store's live order. Zeroed is the start; an index of UINT32_MAX is past all of that arrival. */
struct live_position {
    uint64_t arrival;
    uint32_t index;
};

/* A moment in one topic's history. Zeroed is the present, whenever that is. */
struct replay_moment {
    uint64_t arrival;
    struct cid settled_rules; /* The descriptor that standing had been worked out under, or none. */
};

static inline struct replay_moment replay_moment_of(const struct topic_state *state)
{
    return (struct replay_moment){state->last_arrival, state->unsettled ? (struct cid){{0}} : state->descriptor.cid};
}

/* What a live replay knows beyond its cursor. With the same mark and its last item's cursor, a replay that was closed
 * is opened again as if it had stayed open. Zeroed is a new reader's. */
struct replay_mark {
    bool is_set;
    bool gap_told;
    uint64_t topic_number;
    uint64_t began_after, opened_at; /* The first replay's cursor, and the topic's last arrival at the time. */
    uint64_t opened_floor;           /* The clock of the topic's floor at that time. */
    uint64_t read_through;           /* Where a replay last gave ALDER_END. */
};

struct bundle;
struct seal_record;

/* Lets replays share the seals that they read. `load` is like record_copy_bundle, and lends the bundle until its next
 * call. It gives ALDER_END to have the replay read a copy of its own. */
struct bundle_loader {
    enum alder_status (*load)(struct bundle_loader *loader, struct store *store, const struct seal_record *record,
                              uint64_t now_ms, struct bundle *out, struct alder_error *err);
};

struct replay_options {
    struct bundle_loader *loader; /* May be NULL. */
    struct replay_mark *mark;     /* Live: kept up to date, unless it is NULL. */

    bool live;
    struct live_position cursor; /* Live: start just past this. */
    bool awaits_mending; /* Live: stop at a damaged seal, until it is fetched again or repair_pass_over is called. */

    struct replay_moment as_of; /* Not live: read what stood then, whatever has arrived or moved since. */
    bool backward;
    bool withdrawn; /* The withdrawn events in place of the standing ones. */
    /* Start just past this in the direction of reading; NULL for the very start or end. To read forwards from a clock,
     * give it with a CID of none. */
    const struct replay_position *after;
};

enum replay_kind {
    REPLAY_EVENT,
    REPLAY_WITHDRAWN, /* Live: this event has left the replay. If it returns, it comes again as REPLAY_EVENT. */
    REPLAY_FORK,      /* Live: position.seal forks a history that has one publisher. Its events follow. */
    REPLAY_GAP,       /* Retention or damage took events that belong here. Reading goes on at position.seal.clock. */
    REPLAY_DELETED,   /* Live: this event has been erased. If its deletion is withdrawn, it can come again. */
    REPLAY_EXPIRED,   /* Live: this event has been erased, since its ttl has passed. */
    REPLAY_NOTHING,   /* The call passed over many seals and has nothing to give yet. Call again. */
};

/* Slices are lent until the next call on the same replay. */
struct replay_item {
    enum replay_kind kind;
    bool damaged;               /* A gap's cause, if that is not retention alone. */
    bool in_doubt;              /* An event that a revoked device signed, and that no cut is known to keep. */
    bool carried;               /* An event that is at the place of a copy, and not where it was first sealed. */
    struct peer_id seal_device; /* The one that signed an event's seal; none for a root. */
    struct replay_position position;
    struct live_position cursor;      /* Live: resuming from it gives exactly what follows this item. */
    struct descriptor_ref descriptor; /* The one that its seal names. */
    /* When its seal was made, on the steady clock. Time in transit is not counted, so this is never too early. */
    int64_t sealed_ms;
    uint64_t ttl_ms;     /* Of an event's seal. */
    uint64_t expires_ms; /* When the event expires here, on the steady clock; 0 for never. */
    /* For EVENT and WITHDRAWN. A private event is still encrypted, and an expired one has only its cid, as
     * DELETED and EXPIRED do. */
    struct cid cid;
    struct slice encoded;
    struct event event;
};

/* ALDER_NOT_FOUND if the store does not hold the topic. The store must outlive *out. */
enum alder_status replay_open(struct replay **out, struct store *store, const struct cid *topic,
                              const struct replay_options *options, struct alder_error *err);
/* Accepts NULL. */
void replay_close(struct replay *replay);
/* ALDER_END when there is no more; a live replay can be asked again later. now_ms is on the folder's steady clock, and
 * hides what has expired although no host has deleted it yet. */
enum alder_status replay_next(struct replay *replay, uint64_t now_ms, struct replay_item *out, struct alder_error *err);

/* Whether the seal in hand may have lost events to deletion or expiry since it was read. To be spared them, open the
 * replay again. */
bool replay_is_outdated(const struct replay *replay, uint64_t now_ms);

/* Where replay_next last gave ALDER_CORRUPT. The replay stays at that place, so that it skips nothing. */
struct replay_fault {
    struct seal_key seal; /* Zero unless the fault may lie in this seal's bundle. */
    bool awaited;         /* See awaits_mending. */
};

struct replay_fault replay_fault(const struct replay *replay);

enum found_kind { FOUND_EVENT, FOUND_SEAL, FOUND_DESCRIPTOR };

struct found_object {
    enum found_kind kind;
    struct cid topic;
    struct slice encoded;
    bool withdrawn;
    bool is_erased;          /* Set, alone, if it is ALDER_NOT_FOUND for that reason. */
    bool valid;              /* An event that obeys the rules. */
    struct replay_item item; /* Of a valid event. */
};

/* Any stored event, seal or descriptor, in any topic; a copy in a standing seal is preferred. *out borrows from
 * storage, which is cleared first. ALDER_NOT_FOUND. A topic id is found with history_view_open. */
enum alder_status history_get(struct store *store, const struct cid *cid, uint64_t now_ms, struct buffer *storage,
                              struct found_object *out, struct alder_error *err);

#endif
