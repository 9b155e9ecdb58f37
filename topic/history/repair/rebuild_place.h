/* The first pass of a rebuild: deciding which seal each arrival was, from its bundle and its old record. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REBUILD_PLACE_H
#define ALDER_TOPIC_HISTORY_REPAIR_REBUILD_PLACE_H

#include "base/map.h"
#include "topic/history/graph/node.h"

struct rebuilt_topic {
    struct history *history;
    struct topic_state old; /* Its number is 0 if it is lost. */
    uint64_t old_number;    /* As its seals' records have it. The new store gives every topic a new one. */
    uint64_t events_placed;
};

struct placing {
    struct store *from;
    struct history_node *node;
    struct map topics;        /* Topic id to struct rebuilt_topic *. */
    struct map by_old_number; /* Likewise. */
    struct map by_new_number; /* Likewise. */
    uint64_t events_unplaced;
};

enum alder_status rebuilt_topic_file(struct map *map, const void *key, struct rebuilt_topic *topic,
                                     struct alder_error *err);

/* Gives what is left of an arrival its place in the new log, a seal as a witness. Call it in order of arrival. */
enum alder_status rebuild_place(struct placing *placing, uint64_t arrival, struct alder_error *err);

#endif
