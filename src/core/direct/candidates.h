/* The addresses that two nodes tell each other in order to punch, and which of them may be told and dialled. A peer
 * chooses what it tells, so these rules are all that keeps it from aiming this node at others. */
#ifndef ALDER_CORE_DIRECT_CANDIDATES_H
#define ALDER_CORE_DIRECT_CANDIDATES_H

#include "core/driver.h"
#include "event/dag.h"

enum { CANDIDATES_OWN_MAX = 6, CANDIDATES_TARGETS_MAX = CANDIDATES_OWN_MAX + 1 };

struct candidates {
    struct address seen;                    /* Where the relay sees the node. Port 0 if that is unknown. */
    struct address own[CANDIDATES_OWN_MAX]; /* On its machine's interfaces. */
    size_t own_count;
};

/* This node's side of one attempt. */
struct standpoint {
    struct address seen; /* With the port that the attempt probably has there. */
    uint16_t port;       /* The attempt's local one. */
    bool relay_is_private;
};

/* `relay` is the other end of the link to the relay, and `seen` what its hello said. */
struct standpoint standpoint_of(const struct address *relay, const struct address *seen, struct punch_place place);
/* What to tell a node that has told us `theirs`, which is NULL if it has yet to. */
struct candidates candidates_to_tell(const struct driver *driver, const struct standpoint *standpoint,
                                     const struct candidates *theirs);
/* Gives how many of a node's candidates to dial. The nearest come first. */
size_t candidates_to_dial(struct address out[CANDIDATES_TARGETS_MAX], const struct standpoint *standpoint,
                          const struct candidates *theirs);

void candidates_write(struct buffer *out, const struct candidates *candidates);
enum alder_status candidates_read(struct candidates *out, struct dag_reader *reader);

#endif
