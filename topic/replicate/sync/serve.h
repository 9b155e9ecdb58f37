/* The answering half of sync: describes ranges of the history, and streams the ones that a neighbour asks for. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_SERVE_H
#define ALDER_TOPIC_REPLICATE_SYNC_SERVE_H

#include "topic/history/tables/event_set.h"
#include "topic/replicate/broadcast/tree.h"

struct fetched_range {
    struct key_range keys;
    bool refills; /* The neighbour has the first seal of the range, and wants it only for one of these events. */
    struct event_set events;
};

/* A neighbour has one question open at a time; a new one replaces it. */
struct serve_link {
    uint64_t round;
    struct message_list compare;          /* Its items, until there is room and allowance to answer. */
    ARRAY_OF(struct fetched_range) fetch; /* What is still to be streamed. */
    struct seal_key floor;
    bool is_limited; /* It is a keeper, and has said how much room it has. */
    uint64_t room_bytes;
    uint64_t withheld_bytes; /* Of the parcel at which the stream stops. */
};

struct serve {
    struct env *env;
    struct neighbours *neighbours;
    struct tree *tree;
    struct mend *mend;
    size_t annex;
};

void serve_on_compare(struct serve *serve, struct neighbour *from, const struct message *message,
                      struct dag_reader *items);
void serve_on_room(struct serve *serve, struct neighbour *from, const struct message *message);
void serve_on_fetch(struct serve *serve, struct neighbour *from, const struct message *message,
                    struct dag_reader *items);
void serve_tick(struct serve *serve);
/* Drops the neighbour's open question, and frees what that took. */
void serve_forget(struct serve *serve, const struct neighbour *neighbour);

#endif
