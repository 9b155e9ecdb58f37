/* The answering half of sync: describes ranges of the history, and streams the ones that a neighbour asks for. */
#ifndef ALDER_TOPIC_REPLICATE_SERVE_H
#define ALDER_TOPIC_REPLICATE_SERVE_H

#include "topic/replicate/common/budget.h"
#include "topic/replicate/common/message.h"
#include "topic/replicate/replica.h"

struct neighbour;

enum {
    COMPARE_RANGES_MAX = 16,
    FETCH_RANGES_MAX = 256,
    RANGE_KEYS_MAX = 24, /* A range with no more seals than this is listed, and a larger one is split. */
    RANGE_PARTS_MAX = 8,
};

/* How a RANGES message answers for one range. */
enum range_answer { RANGE_NOTHING_NEW, RANGE_KEYS, RANGE_PARTS };

/* A neighbour has one question open at a time; a new one replaces it. */
struct serve_link {
    uint64_t round;
    struct message_list compare; /* Its items, until there is room and budget to answer. */
    struct budget budget;
    ARRAY_OF(struct key_range) fetch; /* What is still to be streamed. */
    struct seal_key floor;
};

void serve_on_compare(struct replica *replica, struct neighbour *from, const struct message *message);
void serve_on_fetch(struct replica *replica, struct neighbour *from, const struct message *message);
void serve_tick(struct replica *replica);
void serve_part(struct neighbour *neighbour);
bool serve_is_streaming(const struct neighbour *neighbour);
/* Adds a seal to a list of parcels, unless it has gone. False if the store fails. */
bool serve_add_parcel(struct replica *replica, const struct history_view *view, uint64_t arrival,
                      const struct seal_key *floor, struct message_list *parcels);

#endif
