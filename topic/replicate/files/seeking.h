/* Finding sources for a transfer: among the traders, then further off, and in the end for whatever segments can be had.
 */
#ifndef ALDER_TOPIC_REPLICATE_FILES_SEEKING_H
#define ALDER_TOPIC_REPLICATE_FILES_SEEKING_H

#include "topic/replicate/files/choosing.h"
#include "topic/replicate/files/locating.h"
#include "topic/replicate/files/words.h"
#include "topic/replicate/mesh/recruit.h"

/* One transfer's. Zeroed is new. */
struct search {
    enum search_phase {
        SEARCH_NEW,
        SEARCH_NEAR,     /* The traders have been asked. It stays here while they supply it. */
        SEARCH_FAR,      /* The mesh has been asked. */
        SEARCH_SKIPPING, /* It passes over the segments that nobody has. */
        SEARCH_RESTING,
    } phase;
    enum file_stage stage; /* FILE_SEEKING, FILE_FETCHING or FILE_NOBODY. */
    bool is_patient;       /* It waits for its turn to ask the mesh, where another would give up. */
    size_t unanswered;     /* Traders. */
    uint64_t asked_ms;     /* The latest of them. */
    uint64_t since_ms;     /* In this phase, without supply. */
    unsigned far_tries;
    uint64_t far_ms; /* When the mesh was last asked. */
    uint64_t rest_ms;
};

struct seeking {
    struct env *env;
    struct asks *asks;
    const struct words *words;
    struct locating *locating;
    const struct recruit *recruit;
};

/* Asks a trader that is new. */
void seeking_meet(const struct seeking *seeking, struct search *search, const struct transfer *transfer,
                  const struct trader *trader);
/* Whether traders that have been asked or invited have yet to answer. */
bool seeking_expects_more(const struct seeking *seeking, const struct search *search);
void seeking_tick(const struct seeking *seeking, struct search *search, struct transfer *transfer);

#endif
