/* Epochs, which keep a cursor safe when a store is restored from a backup.
 *
 * A restored store gives out the same arrival numbers again, and nothing in it shows that. So each start of a node
 * begins an epoch under a random name, and a place is an arrival together with its epoch. Two stores that have an
 * arrival in the same epoch agree on all arrivals up to it. */
#ifndef ALDER_TOPIC_HISTORY_READ_EPOCH_H
#define ALDER_TOPIC_HISTORY_READ_EPOCH_H

#include "topic/history/read/replay.h"
#include "topic/history/store/overlay.h"

/* An epoch's lineage is its name, then the name and last arrival of a few earlier epochs, the nearest first. A store
 * that lacks the epoch finds among those a place that it shares. Arrivals before the first epoch have one of zeros. */
enum {
    EPOCH_NAME_SIZE = 4,
    EPOCH_ARRIVAL_SIZE = 6,
    EPOCH_FOREBEARS = 3,
    EPOCH_FOREBEAR_SIZE = EPOCH_NAME_SIZE + EPOCH_ARRIVAL_SIZE,
    EPOCH_LINEAGE_SIZE = EPOCH_NAME_SIZE + EPOCH_FOREBEARS * EPOCH_FOREBEAR_SIZE,
};

struct epoch {
    uint64_t first, last; /* Arrivals. The latest epoch's `last` is the store's, and rises. */
    uint8_t lineage[EPOCH_LINEAGE_SIZE];
};

/* Whether a row of SETTINGS is an epoch's, as far as its form shows. */
bool epoch_row_is_sound(struct store_row row);

/* The first arrival of an epoch that would begin now. */
enum alder_status epoch_next_first(struct store *store, uint64_t *first, struct alder_error *err);
/* Records an epoch, and forgets a few whose records are all gone. Call it again if that write is discarded. */
void epoch_begin(struct overlay *overlay, uint32_t name, uint64_t first);

enum alder_status epoch_of_arrival(struct store *store, uint64_t arrival, struct epoch *out, struct alder_error *err);
/* Takes a place that was given under that name, and moves it back to the epoch's end if the store has lost the rest.
 * ALDER_END, with *place untouched, if the store has no such epoch. */
enum alder_status epoch_find_place(struct store *store, uint32_t name, struct live_position *place,
                                   struct alder_error *err);

#endif
