/* Fetching the files that the policy takes, a few at a time. It walks the books' list of those that are incomplete, and
 * keeps nothing for the ones that wait. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_MIRRORING_H
#define ALDER_TOPIC_REPLICATE_FILES_MIRRORING_H

#include "topic/replicate/files/fetching.h"

/* Each covers those before it. */
enum walk {
    WALK_NONE,
    WALK_NEW,   /* The files that have not been tried. */
    WALK_AGAIN, /* All of them, in the background, since some were not to be had. */
    WALK_ALL,   /* All of them, since there is reason to think that more can be had. */
};

struct mirroring {
    struct env *env;
    struct traders *traders;
    struct books *books;
    struct fetching *fetching;
    uint64_t seen_changes, seen_policy;
    enum walk walk, next_walk;
    struct file_entry at;
    uint64_t tried_arrival, walk_arrival; /* The last that the previous walk saw, and that this one sees. */
    uint64_t again_ms, pause_ms;          /* For WALK_AGAIN; 0 if none is planned. */
    uint64_t room_ms;                     /* When to see whether there is room now; 0 if none was lacking. */
};

void mirroring_meet(struct mirroring *mirroring);
/* A trader has said that it holds the whole file, which need then not wait for a walk to reach it. */
void mirroring_note_holder(struct mirroring *mirroring, const struct file_id *file);
void mirroring_tick(struct mirroring *mirroring);
/* Whether there may be files to fetch that have yet to be looked at. */
bool mirroring_has_more(const struct mirroring *mirroring);

#endif
