/* Moves a subscription's group past an event only once what was printed for it has left stdout: a consumer that dies
 * takes with it all that is still in its pipe. */
#ifndef ALDER_CLI_COMMANDS_SUB_HANDOVER_H
#define ALDER_CLI_COMMANDS_SUB_HANDOVER_H

#include <sys/types.h>

#include "alder.h"
#include "base/array.h"

struct handover {
    struct alder_reader *reader; /* NULL without a group: then settling only flushes. */
    mode_t kind;                 /* Of stdout, as S_IFMT gives it. */
    bool by_children;            /* Commands write to stdout, and this process does not. */
    bool ack_due;
    bool held_up; /* The command could have gone on, or ended, but for the consumer. */
    /* Offsets in stdout. */
    ARRAY_OF(uint64_t) ends; /* Of each event that the reader holds back, the oldest first. */
    uint64_t written, taken;

    uint64_t written_at_ms; /* Of the first flush after the latest event; 0 until then. */
    unsigned singles_left;
};

/* free() releases ends.items. */
struct handover handover_start(struct alder_reader *reader, bool by_children);

/* Around the printing of what the reader last gave. The group never passes an event that is begun and not ended. */
enum alder_status handover_begin(struct handover *handover, struct alder_error *err);
void handover_end(struct handover *handover);

enum handover_wait { HANDOVER_NOW, HANDOVER_BRIEFLY, HANDOVER_UNTIL_TAKEN };
/* Flushes, waits for the consumer as told but only briefly after a stop, and moves the group past what has been taken.
 * The group moves even if the flush fails, whose status comes back. A stop that finds the command held up by the
 * consumer gives ALDER_INTERRUPTED, as it does in a write to a full pipe. */
enum alder_status handover_settle(struct handover *handover, enum handover_wait wait, struct alder_error *err);
/* When to settle again, as a timeout_ms: ALDER_FOREVER if the consumer has taken everything. */
int handover_due_ms(const struct handover *handover);

#endif
