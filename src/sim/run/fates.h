/* What should have become of each event, worked out from the seals that the honest nodes have on their disks. */
#ifndef ALDER_SIM_RUN_FATES_H
#define ALDER_SIM_RUN_FATES_H

#include "sim/run/losses.h"

struct fates {
    const struct stage *stage;
    const struct run_topic *topic;
    const struct descriptor *rules; /* The greatest that an honest node holds, or NULL. */
    struct seal_key floor;          /* The greatest of the members that count. */
};

/* Sets the fate of each of the topic's events, as things are now. */
struct fates fates_decide(const struct stage *stage, const struct run_topic *topic);
/* Whether the promises bind this member or keeper: it is honest, and has not been shut out of a private topic. */
bool fates_bind(const struct fates *fates, const struct member *member);
/* The same, and it is no keeper. */
bool fates_serve(const struct fates *fates, const struct member *member);
/* Whether every member that is served should hold the event now. */
bool fates_owe(const struct fates *fates, const struct run_event *event);
/* Whether a later seal repeats the event, and retention may have dropped a deletion of it by then. */
bool fates_may_revive(const struct fates *fates, const struct run_event *event);

#endif
