/* What was said in a story, what its sender knew at the time, and what each subscriber has been given. Sets of roles
 * are bit masks. */
#ifndef ALDER_SIM_STORY_DIARY_H
#define ALDER_SIM_STORY_DIARY_H

#include "event/cipher.h"
#include "sim/story/troupe.h"

enum destiny {
    DESTINY_STAYS,
    DESTINY_OPEN,  /* It may stay or go, as long as the members agree. */
    DESTINY_FALLS, /* A stolen device wrote it after the cut. */
};

struct saying {
    enum role sender;
    enum destiny destiny;
    bool may_lose_key; /* Its sender may never have granted the key. */
    bool is_safe;      /* The node that made the first revocation had it by then. */
    struct cid cid;    /* Or its request's. None until it is acknowledged. */
    uint64_t acknowledged_us;
    unsigned listed;   /* The peers that the sender knew as readers. */
    unsigned barred;   /* The nodes that must never be able to open it. */
    unsigned given;    /* The nodes whose subscriber has opened it, and not been told that it is gone. */
    unsigned replayed; /* The nodes whose replay had it at the last diary_survey. */
};

/* What the first seal that lists an event shows of it. */
struct sighting {
    struct cid request; /* Unless it is none, the rest is found under this id. */
    uint64_t clock;
    struct key_id key;
    struct saying *saying; /* NULL until it is acknowledged. */
};

struct mark {
    uint8_t signature[SIGNATURE_SIZE];
};

struct diary {
    struct stage *stage;
    struct troupe *troupe;
    ARRAY_OF(struct saying *) sayings;
    struct map sightings; /* By the event's CID, or its request's. */
    struct map marks;     /* A set: the signatures of all seals and descriptors that have reached a disk. */
    unsigned warned;      /* The nodes whose first neighbour will know that Dave has been removed. */
    /* As of the last survey. Retention may have taken what lies below the floor. */
    uint64_t floor_clock;
    struct cid digests[ROLE_COUNT]; /* Of each replay, from that floor on. */
};

static inline unsigned role_bit(enum role role)
{
    return 1U << role;
}

void diary_init(struct diary *diary, struct troupe *troupe);
void diary_free(struct diary *diary);

/* Publishes as an application does. One that is refused is never acknowledged. */
void diary_say(struct diary *diary, const struct player *sender);
/* Seals an event at once, whatever the node has or has not heard; or requests it, if the sender may do no more. */
void diary_blurt(struct diary *diary, const struct player *sender, enum destiny destiny);
void diary_result(struct diary *diary, const struct replica_result *result);
void diary_note_batch(struct diary *diary, const struct store_batch *batch);
/* Zeroed if the event has reached no disk. */
struct sighting diary_sighting(const struct diary *diary, const struct saying *saying);

/* Lets the honest subscribers read what is new. */
void diary_follow(struct diary *diary);
/* The node is back at a backup from that time, and its subscriber starts afresh. */
void diary_rewind(struct diary *diary, struct player *player, uint64_t backup_us);
/* Reads every member's replay. Returns those members. */
unsigned diary_survey(struct diary *diary);

#endif
