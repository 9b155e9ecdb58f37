/* Joining the open topics that are announced under a pattern's first segment. */
#ifndef ALDER_CORE_TOPICS_WATCH_H
#define ALDER_CORE_TOPICS_WATCH_H

#include "core/topics/topics.h"

struct watches {
    const struct driver *driver;
    struct interests *interests;
    struct topics *topics;
    struct map all;                    /* DHT key to struct segment_watch *. */
    ARRAY_OF(struct topic_name) found; /* To join at the next tick. */
    bool warned_of_limit;
};

void watches_init(struct watches *watches, struct interests *interests, struct topics *topics);
/* As core_watch, core_unwatch and core_watch_searching. */
enum alder_status watches_add(struct watches *watches, const char *pattern, struct alder_error *err);
void watches_remove(struct watches *watches, const char *pattern);
bool watches_searching(const struct watches *watches, const char *pattern);
void watches_tick(struct watches *watches);
void watches_free(struct watches *watches);

#endif
