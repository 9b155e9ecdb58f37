/* Taking in seals from peers and archives. Every hash, signature and rule is checked here, whoever sent them. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_ADMIT_H
#define ALDER_TOPIC_HISTORY_WRITE_ADMIT_H

#include "topic/history/graph/node.h"
#include "topic/history/read/parcel.h"

enum admit_verdict {
    ADMIT_NEW,
    ADMIT_KNOWN,
    ADMIT_MISSING_ANCESTORS, /* Its signature holds. Offer it again after them. */
    ADMIT_MISSING_BODIES,    /* They are absent or do not hash to their CIDs: ask another peer. */
    ADMIT_BELOW_FLOOR,
    ADMIT_OVER_QUOTA,
    ADMIT_KEEPER_FULL, /* Offer it again once the keeper has room. */
    ADMIT_REFUSED,     /* Malformed, forged or against the rules: no honest member sends it. */
};

struct admission {
    struct parcel parcel; /* This and the next are the input; history_admit sets the rest. */
    enum parcel_way way;
    enum admit_verdict verdict;
    struct seal_key key; /* Zero if it does not decode. */
    size_t events;       /* How many it lists. */
    size_t invalid;      /* NEW: how many of those will never be delivered. */
    size_t filled;       /* KNOWN: how many events it brought that were lacking. */
    uint64_t arrival;    /* NEW and KNOWN. */
    bool stands;         /* NEW and KNOWN: for now. */
    uint64_t bytes;      /* KEEPER_FULL: the room that it needs. */
    struct cid missing;  /* MISSING_ANCESTORS: the first `after` seal that is not held. */
};

/* Judges the parcels in order, so send ancestors first; their signatures are checked as one batch. ALDER_OK whatever
 * the verdicts. *cause (may be NULL) explains the first that is MISSING_BODIES, OVER_QUOTA or REFUSED.
 * ALDER_UNSUPPORTED at rules of a later release (see newer.h): those before them are admitted, and no verdict counts.
 */
enum alder_status history_admit(struct history *history, struct admission *admissions, size_t count, struct moment now,
                                struct alder_error *cause, struct alder_error *err);

/* False only for a topic that is kept for others, on a keeper that has no room for that much more of it. */
bool history_keeper_takes(const struct history *history, uint64_t bytes, bool has_events);
/* The most that it could take of such a topic now. UINT64_MAX for any other. */
uint64_t history_keeper_room(const struct history *history);

/* Spares admission a second check of these requests' signatures, when they come back in a seal. */
void history_set_verified_requests(struct history *history, struct verified_requests requests);

/* Whether there is no need to fetch a seal: it is held, standing or not and committed or not, or is below the floor. */
enum alder_status history_holds(struct history *history, const struct seal_key *key, bool *held,
                                struct alder_error *err);

/* Checks a bundle of an ephemeral topic, and each of its events, against the current descriptor; stores nothing.
 * ALDER_MALFORMED or ALDER_REJECTED; ALDER_NOT_FOUND while the topic has no descriptor. */
enum alder_status history_check_ephemeral(struct history *history, struct slice packed, struct alder_error *err);

#endif
