/* The one row in which a replica remembers where it stood: how far it had followed the history, who had stored its
 * seals, and when it was last caught up. It is saved lazily; what it misses is read again from the history. */
#ifndef ALDER_TOPIC_REPLICATE_RECORD_H
#define ALDER_TOPIC_REPLICATE_RECORD_H

#include "topic/replicate/replica.h"

struct record_state {
    uint64_t save_ms;
    size_t unsaved_changes;
    bool caught_up;
    bool was_caught_up; /* At some time since it opened. */
    uint64_t caught_up_ms;
};

/* Fills in the receipts too. *position is where the feed is to go on from. */
enum alder_status record_load(struct replica *replica, uint64_t *position, struct alder_error *err);
void record_tick(struct replica *replica);
/* Something in it has changed. If that is not urgent, it waits for company. */
void record_change(struct replica *replica, bool urgent);
void record_note_changes(struct replica *replica, size_t count);

#endif
