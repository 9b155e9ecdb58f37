/* The inside of a rebuild. rebuild.c finds the topics and runs the two passes below over their seals. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REBUILDING_H
#define ALDER_TOPIC_HISTORY_REPAIR_REBUILDING_H

#include "base/map.h"
#include "topic/history/graph/writer.h"
#include "topic/history/repair/rebuild.h"

struct rebuilt_topic {
    struct history *history;
    struct topic_state old; /* Its number is 0 if it is lost. */
    uint64_t old_number;    /* As its seals' records have it. The new store gives every topic a new one. */
    uint64_t events_placed;
};

struct rebuilding {
    struct rebuild_plan *plan;
    struct map topics;        /* Topic id to struct rebuilt_topic *. */
    struct map by_old_number; /* Likewise. */
    struct map by_new_number; /* Likewise. */
    struct buffer storage;
};

static inline struct rebuilt_topic *rebuilding_find(const struct map *map, const void *key)
{
    struct rebuilt_topic **slot = map_get(map, key);
    return slot ? *slot : NULL;
}

static inline enum alder_status rebuilding_file(struct map *map, const void *key, struct rebuilt_topic *topic,
                                                struct alder_error *err)
{
    struct rebuilt_topic **slot = map_put(map, key);
    if (!slot)
        return error_no_memory(err);
    *slot = topic;
    return ALDER_OK;
}

/* For a read of the old store, where what is damaged counts as absent. */
static inline enum alder_status damage_is_end(enum alder_status status)
{
    return status == ALDER_CORRUPT ? ALDER_END : status;
}

/* rebuild_place.c, in order of arrival: gives what is left of an arrival its place in the log, a seal as a witness. */
enum alder_status rebuild_place(struct rebuilding *rebuilding, uint64_t arrival, struct alder_error *err);
/* rebuild_link.c, in order of key, so ancestors first: joins a placed seal to the graph, and judges its events. */
enum alder_status rebuild_link(struct rebuilding *rebuilding, struct rebuilt_topic *topic, uint64_t arrival,
                               struct alder_error *err);
/* The old record of a placed seal, or ALDER_END. */
enum alder_status rebuild_read_hint(struct rebuilding *rebuilding, const struct seal_record *placed,
                                    struct seal_record *out, struct alder_error *err);

#endif
