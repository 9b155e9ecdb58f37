/* Repeats: events that another seal holds too, as a copy of the same request (see notes.h) or as a sibling (see
 * origins.h). The replay has only one of each. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_REPEATS_H
#define ALDER_TOPIC_HISTORY_GRAPH_REPEATS_H

#include "topic/history/graph/notes.h"

struct repeats {
    size_t count;
    struct event_set events;
};

/* Which other copies make an event a repeat. They must stand and have their bodies. */
struct repeat_rule {
    bool earlier_only; /* Only those that come earlier in the replay. */
    uint64_t as_of;    /* Standing as it was at this arrival (see hindsight_rewind), or 0 for the present. */
};
#define REPEATS_NOW ((struct repeat_rule){0})

enum alder_status repeats_find(const struct history_view *view, const struct seal_record *record,
                               struct repeat_rule rule, struct repeats *out, struct alder_error *err);

/* For a seal that is withdrawn: finds a replacement for each event of it that cursors were given, which is a copy in
 * another seal that stands and has its body. */
enum alder_status repeats_find_successors(const struct history_view *view, const struct seal_record *record,
                                          struct copy out[SEAL_EVENTS_MAX], size_t *count, struct alder_error *err);

#endif
