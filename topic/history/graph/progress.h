/* What the parts of an open history keep in memory: how far their work has got, and what they have worked out. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_PROGRESS_H
#define ALDER_TOPIC_HISTORY_GRAPH_PROGRESS_H

#include "base/map.h"
#include "event/value_entry.h"
#include "topic/history/tables/work.h"
#include "topic/rules/change.h"
#include "topic/rules/peer_set.h"

/* How far standing has been worked out under the current descriptor. Zeroed is the start. */
struct settling {
    struct seal_key withdrawn; /* The withdrawn seals have been reviewed up to this key. */
    bool lowering;             /* That review is done, and the heads are next. */
    struct key head;           /* The heads have been reviewed from the greatest down to this key. */
};

/* See owner_restate. */
struct restating {
    bool may_be_due;
    uint64_t not_before_ms;
    uint64_t wait_ms;
};

/* The progress of counting forks again, which a topic of release 0.1.0 needs once, since that counted every branch. The
 * same pass finds the topic's lead (see lead.h). Zeroed means that the count is right. */
struct recount {
    uint64_t next;     /* Seals from this arrival on are not counted yet. */
    bool had_branches; /* Without branches the count stays 0, and the pass only files predecessors. */
};

/* How far witnesses have raised the clock beyond what a wall clock can: see write/witnesses.c. */
struct leaps {
    uint64_t since_ms; /* The first attempt; 0 if there has been none. */
    uint64_t taken;
};

/* See write/sweep.h. */
struct sweep {
    struct seal_key position;
    uint64_t least_clock;
    struct map reached; /* The arrivals of the heads' ancestors that it has yet to come down to. */
    struct seal_key doubt_through;
    struct descriptor_ref rules_through;
    bool has_cut;
    /* On a node that cuts. */
    bool must_cut; /* Even with no heads. */
    bool is_provisional;
    uint64_t adopts_before; /* Work that arrived before this is kept. */
    ARRAY_OF(struct seal_key) new_heads;
};

/* See graph/revoked.h. */
struct revoking {
    bool any;                        /* The topic knows of a revoked device. */
    bool is_due;                     /* Some are listed for a sweep. */
    struct worker swept, last_swept; /* The peer of the first is none between sweeps. */
    struct sweep sweep;
    bool is_outdated;    /* The device was listed again during its sweep. */
    bool has_new_doubts; /* Work came meanwhile that could not be judged yet. */
    bool moves_standing;
    uint64_t seals_visited; /* Since no sweep was due. */
    uint64_t facts_noted;   /* This and the next two are for history_note_revocations. */
    uint64_t identities_noted;
    bool awaits_sync;
};

/* The readers of all versions up to one: see write/record_quota.c. */
struct past_readers {
    struct descriptor_ref through;
    struct peer_set peers;
};

/* How many of the peers that are new in that version have had their facts copied: see write/spreading.h. */
struct spreading {
    struct cid rules;
    size_t peers_done;
};

/* The seals that peers have lately brought: see retention/backlog.h. */
struct backlog {
    uint64_t held_from, held_until_ms; /* From this arrival on they are held, until then. */
    uint64_t batch, batch_from;        /* The overlay's batch that took the latest, and its first such arrival. */
    bool is_live;                      /* All in that batch were pushed as they were made. */
};

/* See graph/values/. */
struct valuing {
    struct buffer changed_slots; /* The end of the log of changes, which is not written yet. */
    uint64_t cache_user;         /* Unless 0, what marks its rows in the cache. */
    /* How far the locked holders have been tried, with that record and keyring. */
    struct unlocking {
        bool has_begun, has_ended;
        uint64_t last_record, keyring;
        struct key_id key;
        struct value_slot slot;
    } unlocking;
};

typedef ARRAY_OF(struct descriptor_ref) version_list;

/* See branches.h. It holds its descriptors. */
struct branches {
    ARRAY_OF(struct version_change) pending; /* In ascending order. */
    version_list unfinished;                 /* Those versions, and the ones that a further cut could add to them. */
    struct descriptor *sound;                /* See soundness_find_sound. */
    bool is_fresh;
};

/* See audience.h. Empty for a public topic, and before a first version is here. */
struct audience {
    struct peer_set readers;
    struct peer_set out;     /* The other readers of the current version. */
    struct peer_set removed; /* Those of them that have not merely left. */
    /* Of the current version and of those yet to be merged, with the readers' leavings and returns. Ascending, without
     * repeats. */
    ARRAY_OF(struct cid) eras;
    uint64_t serial; /* From 1. It rises whenever the members above may have changed. */
    bool is_fresh;
};

#endif
