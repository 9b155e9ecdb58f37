/* One worker's view of the others in its group, its mates.
 *
 * A worker's serials are times on its own steady clock. A mate is live while it echoes a recent one, which no recorded
 * beat can do. An echo also shows what the mate had heard when it said what it holds. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_CREW_H
#define ALDER_TOPIC_REPLICATE_GROUPS_CREW_H

#include "base/map.h"
#include "topic/replicate/groups/board.h"
#include "topic/replicate/groups/naming.h"

struct mate {
    struct beat beat; /* Its latest, which borrows from `encoded`. */
    struct buffer encoded;
    uint64_t heard_ms;
    uint64_t echoed;   /* The latest of our serials that it has heard; 0 if none. */
    uint64_t answered; /* The latest of its serials that we have echoed. */
    bool is_live, takes_us_for_live;
};

/* What the live mates say of one event. */
struct foreign_hold {
    bool is_busy;
    bool outranks; /* It is claimed by one with a greater id than ours. */
};

struct crew {
    struct env *env;
    uint64_t self;
    uint64_t first_serial, last_serial;
    ARRAY_OF(struct mate) mates;
    struct map holds; /* By mark. */
    uint64_t seen_stamp;
    uint64_t stranger_ms;  /* When a beat last came whose group could not be told. */
    uint64_t changes;      /* Of the set of live mates. */
    uint64_t since_serial; /* Our first beat with the present set has this serial or a later one. */
    bool must_ask, must_answer;
    bool lacks_memory; /* What it knows is incomplete. */
};

void crew_init(struct crew *crew, struct env *env, uint64_t self);
void crew_free(struct crew *crew);
/* Takes in new beats, and times mates out. Returns whether anything has changed. */
bool crew_update(struct crew *crew, const struct board *board, struct naming *naming);
/* Takes the next serial, and writes the echoes for a beat with it. */
struct slice crew_begin_beat(struct crew *crew, struct echo echoes[BEAT_ECHOES_MAX]);

uint32_t crew_count_live(const struct crew *crew);
/* Whether a worker has been heard that is not known to be live, or dead. */
bool crew_has_doubts(const struct crew *crew);
/* Whether each live mate has heard our beat with that serial, and heeds it. */
bool crew_has_heard(const struct crew *crew, uint64_t serial);
/* Whether they have all heard our set of live workers, and have the same. */
bool crew_agrees(const struct crew *crew);
/* Whether this worker ranks first for that lane. */
bool crew_owns(const struct crew *crew, uint64_t lane);

#endif
