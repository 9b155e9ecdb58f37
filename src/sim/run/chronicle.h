/* Every seal that has reached any disk, read from its own bytes: what it lists, builds on and deletes. */
#ifndef ALDER_SIM_RUN_CHRONICLE_H
#define ALDER_SIM_RUN_CHRONICLE_H

#include "event/bundle.h"
#include "sim/run/workload.h"
#include "topic/rules/key_set.h"

struct run_seal {
    struct run_topic *topic;
    size_t place; /* Among its topic's seals. */
    struct seal_key key;
    struct peer_id publisher;
    const struct descriptor *rules; /* That it names. */
    uint64_t made_us;
    uint64_t bytes;      /* As retention counts it. */
    uint64_t bare_bytes; /* Without its events. */
    bool is_copy;        /* It carries another seal's events. */
    struct buffer whole; /* Its bundle as first stored, if the plan has liars. */
    ARRAY_OF(struct run_seal *) after;
    ARRAY_OF(struct run_event *) events;  /* NULL for one that the workload did not publish. */
    ARRAY_OF(struct run_event *) deleted; /* By deletions that their author or the owner really signed. */
    bool survives, stands;                /* Set by fates_decide. */
};

struct chronicle {
    struct stage *stage;
    struct cast *cast;
    struct workload *workload;
    struct map seals;       /* To the struct run_seal *, by CID. */
    struct map descriptors; /* Likewise. */
    struct key_set keys;    /* Of private topics, as far as an event has needed them. */
    struct buffer plain;
};

void chronicle_init(struct chronicle *chronicle, struct workload *workload);
void chronicle_free(struct chronicle *chronicle);
/* Enters the bundle's seal if it is new. NULL for one of a look-up's topic, or of the history that a plan starts with.
 */
struct run_seal *chronicle_seal(struct chronicle *chronicle, const struct bundle *bundle);
/* The workload's event that this is, unaltered and by its author; or NULL. */
struct run_event *chronicle_identify(struct chronicle *chronicle, const struct run_topic *topic, struct event event);
/* The greater of two descriptors, of which either may be NULL. */
const struct descriptor *chronicle_newer(const struct descriptor *a, const struct descriptor *b);

#endif
