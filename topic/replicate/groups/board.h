/* The latest beat of each worker in the topic, whatever its group. Every member keeps them for a while, and passes them
 * on to its neighbours, also to those that it meets later. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_BOARD_H
#define ALDER_TOPIC_REPLICATE_GROUPS_BOARD_H

#include "topic/replicate/groups/beat.h"
#include "topic/replicate/groups/lists.h"

struct posting {
    struct beat beat; /* Borrows from `encoded`. */
    struct buffer encoded;
    uint64_t stamp; /* Rises with each beat that is posted here. */
    uint64_t posted_ms;
    uint64_t source; /* A neighbour's serial, or 0. */
    struct rate rate;
};

struct board_link {
    uint64_t sent_stamp;
};

struct board {
    struct env *env;
    struct neighbours *neighbours;
    struct lists *lists;
    size_t annex;
    ARRAY_OF(struct posting) postings; /* In order of stamp. */
    uint64_t last_stamp;
};

void board_close(struct board *board);
/* After lists_tick. */
void board_tick(struct board *board);
/* Fails the reader for a fault. */
void board_on_beat(struct board *board, struct neighbour *from, struct slice encoded, struct dag_reader *items);
/* The neighbour has dropped beats while it was behind. */
void board_repeat(struct board *board, const struct neighbour *neighbour);
enum alder_status board_post_own(struct board *board, const struct beat *beat, const struct identity *signer,
                                 struct alder_error *err);
/* The index of the first posting with a greater stamp. */
size_t board_first_after(const struct board *board, uint64_t stamp);

#endif
