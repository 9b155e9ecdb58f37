/* What the store keeps about a topic as a whole: its name, counts and bookkeeping. layout.c encodes it. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_TOPIC_STATE_H
#define ALDER_TOPIC_HISTORY_TABLES_TOPIC_STATE_H

#include "topic/history/tables/seal_key.h"
#include "topic/rules/descriptor.h"

enum { TOPIC_NUMBER_SIZE = 4, SUM_LEVELS = 4 };

/* Each seal that is held is filed by its key on one shelf. */
enum shelf {
    SHELF_STANDING,
    SHELF_WITHDRAWN, /* See graph/standing.h. */
    SHELF_HOLES,     /* A witness or a damaged seal: its place is known, but its events are lacking. */
    SHELF_COUNT,
};

/* Names a descriptor, and orders as descriptors do. The cid is none before an owned topic's first version. */
struct descriptor_ref {
    uint64_t rank;
    struct cid cid;
};

static inline struct descriptor_ref descriptor_ref_of(const struct descriptor *descriptor)
{
    return (struct descriptor_ref){descriptor->rank, descriptor->cid};
}

static inline int descriptor_ref_compare(const struct descriptor_ref *a, const struct descriptor_ref *b)
{
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return cid_compare(&a->cid, &b->cid);
}

/* The range that is still filling at one level of the cached sums. */
struct open_range {
    struct seal_key after;
    struct seal_sum sum;
};

/* Arrivals of seals made here, around the mark of retention/sharing.h. Zero is none. */
struct carrying_marks {
    uint64_t delivered;     /* The mark has been this far. If it has moved back, those seals are not carried. */
    uint64_t last_late;     /* The last seal that was carried or left behind. */
    uint64_t last_copy;     /* The last seal that carrying wrote for one. */
    uint64_t before_copies; /* The mark before the carrying whose copies are not all shared yet. */
};

/* The sums of a topic's entries in files.h. */
struct file_totals {
    uint64_t changes; /* Rises with the policy, and as a file comes, goes, or begins or ends to stand or be whole. */
    uint64_t policy;
    uint64_t count;   /* Those that stand, */
    uint64_t lacking; /* and of those, the ones that are not whole here. */
    uint64_t only_here;
    uint64_t held_bytes;

    /* On disk, about. */
    uint64_t standing_bytes;
    uint64_t lent_bytes;    /* A part of that: see retention/loans.h. */
    uint64_t charged_bytes; /* What is held or reserved. */
    uint64_t pinned_bytes;  /* A part of that: see retention/file_pins.h. */

    /* No lease begins, and no loan ends, before these. 0 if there is none. */
    uint64_t leased_from;
    uint64_t lent_until_ms;
};

/* The stages of graph/values/rescan.h, which it goes down. */
enum value_rescan { RESCAN_NONE, RESCAN_KEPT, RESCAN_SEALS, RESCAN_SLOTS };

/* The stages of write/vouching.h, which it goes down. */
enum judging_stage { JUDGING_NONE, JUDGING_COUNTS, JUDGING_KEPT, JUDGING_HOLDERS };

struct value_judging {
    uint64_t stage;
    struct seal_key at;  /* How far that stage has got. */
    uint64_t first_kept; /* The arrival from which kept writes are judged. */
    bool repeats;
    bool has_cut;    /* This node has cut a device since the last judging. */
    uint64_t sealed; /* The arrival of the last seal that it made before this judging, or that brought a version. */
    uint64_t count;  /* Judgings of all writes that have ended. */
};

/* The sums of a topic's slots (value_slots.h) and kept writes (kept_writes.h). */
struct value_totals {
    uint64_t changes;              /* Rises whenever a slot's holder or holding changes. 0 in a topic without values. */
    uint64_t forgotten;            /* The log of changes begins after this one. */
    struct seal_sum holders;       /* Of value_slots_digest, over the slots that are held. */
    uint64_t set, locked, lacking; /* The slots with that holding. */
    uint64_t kept;
    uint64_t kept_bytes;          /* On disk, about. No part of `bytes`. */
    uint64_t expires_ms;          /* No kept write expires before this. 0 if none does. */
    uint64_t rescan;              /* An enum value_rescan, */
    struct seal_key rescanned_to; /* and how far that stage has got. */
    uint8_t label_key[KEY_ID_SIZE];
    struct value_judging judging;
};

/* On disk, about: a slot's row and its label. */
enum { VALUE_ROWS_BYTES = 192 };

static inline bool value_totals_have_label_key(const struct value_totals *totals)
{
    return memcmp(totals->label_key, (const uint8_t[KEY_ID_SIZE]){0}, KEY_ID_SIZE) != 0;
}

struct topic_state {
    struct cid id;
    struct topic_name name;
    struct peer_id owner; /* None if the rules derive from the name. */
    /* Stands for the topic, in TOPIC_NUMBER_SIZE bytes, at the start of keys. Never used again after a purge. */
    uint64_t number;
    bool joined;
    bool kept;
    uint64_t departing;               /* 1 while it stays joined only to pass a leaving on: see write/leaving.h. */
    struct descriptor_ref descriptor; /* The current one. */
    struct retention local_retain;    /* Replaces the descriptor's, unless zero. */

    uint64_t events;    /* In the replay. */
    uint64_t seals;     /* That stand. */
    uint64_t withdrawn; /* Valid events of seals that do not stand. */
    uint64_t invalid;   /* Events that are stored and never delivered. */
    uint64_t forks;     /* Breaks in one publisher's chain: see forks.h. */
    uint64_t damaged;   /* Seals that a repair emptied, and that no peer has sent again yet. */
    uint64_t lacking;   /* Events of standing seals that are absent, though no deletion of them stands. */
    uint64_t bytes;     /* On disk, about. */
    struct seal_sum heads;
    struct seal_key floor; /* Retention has dropped what lies before it. Zero if nothing. */
    struct seal_key gap;   /* The greatest seal that was taken as a witness alone. Zero if none. */

    uint64_t last_arrival;
    uint64_t own_events;     /* Ever sealed on this node; see own_seal_weight. */
    uint64_t shared_events;  /* Of those, the ones that another node is known to have stored, carried or left behind. */
    uint64_t left_behind;    /* See history_carry. */
    uint64_t shared_arrival; /* See retention/sharing.h. */
    struct carrying_marks carrying;

    /* On a keeper: see retention/releasing.h. */
    uint64_t released_arrival; /* The seals up to this position are loose, */
    uint64_t stripped_arrival; /* and up to this one none is left whole. */
    uint64_t loose_bytes;
    uint64_t stubs;
    uint64_t
        record_arrival; /* The place of the latest signed record among the arrivals. The log has no entry for it. */

    /* Signed records: see topic_records.h. */
    struct seal_sum records;
    uint64_t last_record;
    uint64_t own_record;    /* The serial of the latest that was made here. */
    uint64_t shared_record; /* Of those, the latest that another node is known to have stored. */
    uint64_t record_bytes;  /* On disk, about. No part of `bytes`. */
    uint64_t revocations;
    uint64_t spread_fact;    /* See write/spreading.h: the node's facts up to this serial have been considered, */
    struct cid spread_rules; /* and all facts of the peers that this version lists. */
    uint64_t spread_workers; /* Not 0 while peers wait in SECTION_NEW_WORKERS. */

    struct file_totals files;
    struct value_totals values;

    /* The rest is the history's own bookkeeping. */
    uint64_t tip; /* The arrival of the one head that is kept out of the table of heads, or 0. */
    uint64_t shelved[SHELF_COUNT];
    uint64_t withdrawn_bytes; /* The part of `bytes` that does not stand. */
    uint64_t unseen_bytes;    /* The part of withdrawn_bytes that never stood. */
    uint64_t copies_held;     /* Seals with `carried` that were ever filed here. */
    uint64_t roots;           /* Standing seals with no `after`. */
    uint64_t wanted;          /* Seals that are due to stand once their ancestors do. */
    uint64_t open_versions;   /* Descriptors that no later version accounts for: see graph/versions.h. */
    bool unsettled;           /* Standing has not been worked out under the current descriptor. */
    struct seal_key highest;  /* No seal that was ever held is greater. */
    struct open_range open_ranges[SUM_LEVELS];
};

static inline uint64_t topic_state_disk_bytes(const struct topic_state *state)
{
    return state->bytes + state->record_bytes + state->files.charged_bytes + state->values.kept_bytes +
           state->values.holders.count * VALUE_ROWS_BYTES;
}

static inline bool topic_state_is_for_others(const struct topic_state *state)
{
    return state->kept && !state->joined;
}

/* All that a keeper holds is loose once released_arrival has come this far. */
static inline uint64_t topic_state_last_kept(const struct topic_state *state)
{
    return max_u64(state->last_arrival, state->record_arrival);
}

/* The events published here up to this arrival are stored elsewhere, but for those left behind. */
static inline uint64_t topic_state_stored_arrival(const struct topic_state *state)
{
    bool copies_wait = state->carrying.last_copy > state->shared_arrival;
    return copies_wait ? min_u64(state->carrying.before_copies, state->shared_arrival) : state->shared_arrival;
}

/* Whether exactly those seals stand that the current descriptor says should. */
static inline bool topic_state_is_settled(const struct topic_state *state)
{
    return !state->unsettled && state->wanted == 0;
}

#endif
