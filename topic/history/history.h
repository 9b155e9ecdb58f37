/* One topic's history, open for writing. All that changes it goes into the node's overlay, and counts once that is
 * committed. Seals come in through admit.h and are made in publish.h; ranges.h and replay.h read what is committed.
 *
 * A call that is refused writes nothing. One that fails half-way (memory, a store that cannot be read) spoils the
 * overlay, and so ends as a failed commit does: with overlay_discard, then history_reload. */
#ifndef ALDER_TOPIC_HISTORY_HISTORY_H
#define ALDER_TOPIC_HISTORY_HISTORY_H

#include "base/moment.h"
#include "topic/history/store/overlay.h"
#include "topic/history/tables/catalogue.h"
#include "topic/rules/change.h"

struct history;

struct history_counters {
    uint64_t seals_admitted;
    uint64_t seals_known;
    uint64_t seals_missing_ancestors;
    uint64_t seals_missing_bodies;
    uint64_t seals_below_floor;
    uint64_t seals_over_quota;
    uint64_t seals_refused;
    uint64_t seals_withdrawn;
    uint64_t seals_expired;
    uint64_t seals_dropped; /* By retention. */
    uint64_t events_admitted;
    uint64_t events_invalid;
};

/* The requests, by id, that this node has signed or whose signatures it has checked. Zeroed, there are none. */
struct verified_requests {
    bool (*has)(void *context, const struct cid *id);
    void *context;
};

enum {
    HISTORY_RECENT_SEALS = 256,
    HISTORY_STEP_BYTES = 8 << 20,  /* About as much of a disk as one step of deleting can rewrite. */
    HISTORY_STEP_HALVINGS_MAX = 8, /* That leaves one seal. */
};

/* What all the histories of one node share; it outlives them. Fill in the first five members and zero the rest. */
struct history_node {
    struct overlay *overlay;
    struct random *random;
    const struct verifier *verifier;
    const struct keyring *keyring; /* Never NULL, but it may be empty, and may grow. */
    uint64_t topic_quota_bytes;    /* 0 for no limit. */
    struct history_counters counters;
    unsigned
        step_halvings; /* Makes each step of expiry, retention and sweeping smaller, for a disk with little room. */

    uint64_t last_arrival;
    uint64_t recent[HISTORY_RECENT_SEALS]; /* Arrivals by a byte of the seal's CID: guesses that spare the index. */
};

/* Opens a topic, and enters it in the catalogue (neither joined nor kept) if it is new. owner is NULL or none for an
 * open topic, and name is the text of a topic_name. Open each topic at most once at a time. */
enum alder_status history_open(struct history **out, struct history_node *node, const struct peer_id *owner,
                               const char *name, struct alder_error *err);
/* Accepts NULL. Nothing is lost: every call leaves its changes in the overlay. */
void history_close(struct history *history);
/* After overlay_discard. If it fails, the calls that write try it again first. */
enum alder_status history_reload(struct history *history, struct alder_error *err);

/* Both include what is not committed yet, and are lent until the next call that writes. The descriptor is NULL until an
 * owned topic's first version is here. */
const struct topic_state *history_state(const struct history *history);
struct descriptor *history_descriptor(const struct history *history);
/* The topic as committed. ALDER_NOT_FOUND before its first commit. */
enum alder_status history_committed(struct history_view *out, const struct history *history, struct alder_error *err);

/* Whether history_tick has yet to decide which seals stand, so that the replay may be about to change, or to count
 * their forks. */
bool history_has_standing_work(const struct history *history);
/* A bounded step of that work alone. */
enum alder_status history_settle(struct history *history, struct moment now, struct alder_error *err);

/* Does a bounded step of upkeep: standing, merging the owner's concurrent versions, expiry and retention. It can write
 * seals and notices. Call it when the deadline has come (0 is now) and the overlay has room. */
enum alder_status history_tick(struct history *history, struct moment now, struct alder_error *err);
uint64_t history_deadline_ms(const struct history *history);
/* Set for the length of a sync round: ticks then begin no withdrawals and merge no versions, since what is yet to come
 * may show that there was no need. Sealing does both regardless. */
void history_set_syncing(struct history *history, bool syncing);

/* Both sign with the owner's identity from the keyring (ALDER_REJECTED without it), and fail as topic/rules/change.h
 * says. Create gives ALDER_EXISTS if there is a descriptor; update gives ALDER_NOT_FOUND if there is none, and writes
 * nothing if the rules are so already. */
enum alder_status history_create(struct history *history, const struct rules_change *rules, struct moment now,
                                 struct alder_error *err);
enum alder_status history_update(struct history *history, const struct rules_change *change, struct moment now,
                                 struct alder_error *err);

enum alder_status history_set_membership(struct history *history, bool joined, bool kept, struct alder_error *err);
/* Keeps less or more here than the topic asks. Zero follows the topic again; a size of UINT64_MAX keeps everything. */
enum alder_status history_set_retention(struct history *history, struct retention retain, struct alder_error *err);
/* Another node has stored all that was sealed here up to this arrival. Retention drops none of ours before that. */
enum alder_status history_mark_shared(struct history *history, uint64_t arrival, struct alder_error *err);
/* The first seal made here that is past that mark; ALDER_END if there is none. */
enum alder_status history_first_unshared(const struct history *history, struct seal_key *out, struct alder_error *err);
/* No other node will take what lies below this floor. Moves the mark past our seals there, so that they do not hold up
 * retention for ever, and adds their events to state->left_behind. */
enum alder_status history_leave_behind(struct history *history, const struct seal_key *floor, struct alder_error *err);

/* Takes a topic, which must not be open, out of the catalogue at once. ALDER_NOT_FOUND. history_sweep frees its
 * records, those that start with its number in STORE_REQUESTS, STORE_REQUEST_STATES and STORE_REPLICAS among them. */
enum alder_status history_purge(struct history_node *node, const struct cid *topic, struct alder_error *err);
/* A bounded step; ALDER_END when nothing is left. Repeat it to the end after a purge, a start and a failed commit. */
enum alder_status history_sweep(struct history_node *node, struct alder_error *err);
bool history_has_sweeping(struct history_node *node);

#endif
