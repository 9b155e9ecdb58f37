/* Seals that came before their ancestors, parked until those are here. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_ORPHANS_H
#define ALDER_TOPIC_REPLICATE_SYNC_ORPHANS_H

#include "topic/history/write/admit.h"
#include "topic/replicate/common/env.h"

struct orphan {
    struct seal_key key;
    struct cid missing;
    bool ready;      /* The missing one has come. */
    uint64_t source; /* A neighbour's serial. */
    uint64_t parked_ms;
    struct buffer parcel; /* As on the wire. */
};

struct orphans {
    struct env *env;
    ARRAY_OF(struct orphan) all;
    size_t bytes;
};

void orphans_close(struct orphans *orphans);
bool orphans_has(const struct orphans *orphans, const struct seal_key *key);
/* Keeps the seal if there is room. If not, sync fetches it again. */
void orphans_park(struct orphans *orphans, const struct admission *admission, uint64_t source, uint64_t parked_ms);
/* The caller frees the orphan's parcel. */
struct orphan orphans_take(struct orphans *orphans, size_t index);
/* Marks those that waited for this seal as ready. */
void orphans_note_arrival(struct orphans *orphans, const struct cid *parent);

#endif
