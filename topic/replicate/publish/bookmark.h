/* The one row in which a replica remembers where it stood: how far it had followed the history, who had stored its
 * seals, and when it was last caught up. The row is saved lazily; what it misses is read again from the history. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_BOOKMARK_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_BOOKMARK_H

#include "topic/replicate/common/changes.h"

struct holder {
    uint8_t id[HOLDER_SIZE]; /* The same across its restarts, so that it is not counted twice. */
    uint64_t arrival;        /* Ours, of the latest of our seals that it has. */
    struct address address;  /* Where it was last met, if it can be dialled. */
    struct peer_id reader;   /* In a private topic: one for whom it then proved to act. */
    bool agrees;
};

/* What the row holds. The owner frees `holders`. */
struct bookmark_row {
    uint64_t position;
    uint64_t caught_up_ms;
    struct held_seal own; /* Our latest seal, or one that holds a request of ours. */
    ARRAY_OF(struct holder) holders;
};

struct bookmark {
    struct env *env;
    const struct changes *changes;
    struct bookmark_row row;
    uint64_t save_ms;
    size_t unsaved_changes;
    bool caught_up;
    bool was_caught_up; /* At some time since the replica opened. */
};

/* A row that is absent or damaged reads as zero: all in it can be learnt again. */
enum alder_status bookmark_read(struct bookmark_row *out, struct store *store, const struct topic_state *topic,
                                struct alder_error *err);
/* How many other nodes are known to have stored our seal with this arrival number. */
size_t bookmark_copies(const struct bookmark_row *row, uint64_t arrival);
void bookmark_tick(struct bookmark *bookmark, bool caught_up);
/* Something in the row has changed. Unless that is urgent, saving waits a little for more. */
void bookmark_change(struct bookmark *bookmark, bool urgent);
/* The position has moved past that many changes. */
void bookmark_note_changes(struct bookmark *bookmark, size_t count);

#endif
