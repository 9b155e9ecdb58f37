/* What sync, gossip and export read: the standing seals of a view in replay order, and the log of arrivals. */
#ifndef ALDER_TOPIC_HISTORY_READ_RANGES_H
#define ALDER_TOPIC_HISTORY_READ_RANGES_H

#include "topic/history/graph/sums.h"
#include "topic/history/read/parcel.h"
#include "topic/history/tables/event_set.h"

/* Equal on two nodes when their heads, their signed records and the holders of their slots are. A node with damaged
 * seals agrees with nobody, so that it is sent them. */
void history_digest(uint8_t out[FINGERPRINT_SIZE], const struct topic_state *state);
/* Whether this node may lack seals above its floor although its heads agree with a peer's, because it started from a
 * peer's window or has damage. If so, compare ranges once with each new neighbour. */
bool history_has_gaps(const struct topic_state *state);
/* What a member should go on asking for, though its heads agree with everyone's: the events that it lacks, and its
 * witnesses where nothing retains. current may be NULL. */
uint64_t history_count_wanting(const struct topic_state *state, const struct descriptor *current);
/* The clock at which this node's window starts, or 0 if it holds the history from its beginning. */
enum alder_status history_window_start(const struct history_view *view, uint64_t *clock, struct alder_error *err);

/* The standing seal nearest to key in that direction, or ALDER_END. key may be &out->key. */
enum alder_status history_seek_seal(const struct history_view *view, enum store_seek seek, const struct seal_key *key,
                                    struct held_seal *out, struct alder_error *err);
/* ALDER_END unless that seal is held and stands. */
enum alder_status history_find_seal(const struct history_view *view, const struct seal_key *key, struct held_seal *out,
                                    struct alder_error *err);

/* Appends the CID of each head that is neither damaged nor a stub, the greatest seal's first. */
enum alder_status history_list_heads(const struct history_view *view, struct buffer *out, struct alder_error *err);

/* Moves *key, zeroed at first, to the next standing seal that lacks events (see graph/erasure.h), or gives ALDER_END.
 */
enum alder_status history_next_lacking(const struct history_view *view, struct seal_key *key, struct event_set *events,
                                       struct alder_error *err);
/* ALDER_END unless this node could send at least one of those events of the seal. */
enum alder_status history_holds_any_of(const struct history_view *view, const struct held_seal *seal,
                                       const struct event_set *events, uint64_t now_ms, struct alder_error *err);

/* A change to the set of standing seals. */
struct history_change {
    enum {
        CHANGE_NONE,      /* A later change has undone it: go on from `position`. */
        CHANGE_STANDS,    /* It arrived, or returned. Ancestors come first. */
        CHANGE_WITHDRAWN, /* It stood, and does not now. */
        CHANGE_VOIDED,    /* Events of it have left the replay, since a revoked device signed them. */
        CHANGE_FILLED,    /* It stands, and events that it lacked have come. */
    } kind;
    uint64_t position; /* In the log of arrivals. */
    struct held_seal seal;
    bool own;      /* It was sealed on this node. */
    bool requests; /* It holds some: see notes_read_requests. */
    bool deletes;  /* It lists deletions. */
    struct peer_id publisher;
    size_t events;
    size_t valid_events; /* That are still held. */
    size_t size_bytes;   /* Of its bundle, about. */
};

/* The topic's first change after that position, or ALDER_END. state.last_arrival is the latest position. */
enum alder_status history_next_change(const struct history_view *view, uint64_t after, struct history_change *out,
                                      struct alder_error *err);

struct sealed_request {
    struct cid event;
    struct held_seal seal;
};

/* The first copy, in replay order, that a standing seal holds of a request; ALDER_END if there is none. */
enum alder_status history_find_request(const struct history_view *view, const struct cid *id,
                                       struct sealed_request *out, struct alder_error *err);

#endif
