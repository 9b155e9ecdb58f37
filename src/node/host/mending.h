/* What the host does about damage to the store, whether it met that itself or a reader did.
 *
 * A damaged bundle is left to its topic, which fetches it again. Anything else has the host inspect the whole store,
 * and rebuild it if need be. The host then ends as if it had died, so that the next one starts from the new store and
 * clients repeat to it what was not answered. Answers are therefore held back from the moment that damage is met. */
#ifndef ALDER_NODE_HOST_MENDING_H
#define ALDER_NODE_HOST_MENDING_H

#include "node/host/engine.h"

struct mending {
    struct engine *engine;
    uint64_t not_before_ms;     /* Keeps damage that cannot be mended from taking all of the host's time. */
    bool thorough;              /* For the next inspection. */
    bool has_rebuilt;           /* So the host has ended. */
    bool has_answer;            /* No call has asked for an inspection since the last one. */
    struct alder_error outcome; /* Of the last inspection. */
};

/* When mending_run is next to be called. */
uint64_t mending_deadline_ms(const struct mending *mending);
/* With no commit in flight. False if the host has to end at once, and answer nothing more. */
bool mending_run(struct mending *mending);
/* After the store or the core has failed to open for damage, which *err names: opens a rebuilt store. */
enum alder_status mending_reopen(struct mending *mending, struct alder_error *err);

/* With a seal, repairs that one, and a caller that insists is waiting for it to be fetched again. With none, or if the
 * damage lies elsewhere, inspects the store; for a caller that insists, at once and thoroughly. */
enum alder_status mending_repair(struct mending *mending, struct caller *caller, const struct control_message *message,
                                 struct alder_error *err);

#endif
