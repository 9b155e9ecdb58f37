/* Damage to one seal's bundle, which a peer can mend. Damage of any other kind takes a rebuild: see rebuild.h. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REPAIR_H
#define ALDER_TOPIC_HISTORY_REPAIR_REPAIR_H

#include "topic/history/history.h"

struct repair {
    bool is_new;          /* It had not been found before. */
    bool is_only_copy;    /* It was sealed here, and no other node is known to have it. */
    uint64_t events_lost; /* The rest can still be read. */
};

/* Marks a seal as damaged, so that sync fetches it again. ALDER_END if there is no such seal, or it and its events are
 * sound. */
enum alder_status repair_bundle(struct history *history, const struct seal_key *key, struct repair *out,
                                struct alder_error *err);
/* Lets the cursors that wait at a damaged seal go on. If it is fetched later, they are given its events then. */
enum alder_status repair_pass_over(struct history *history, const struct seal_key *key, struct alder_error *err);

/* Finds a seal in the window that is damaged, and has not been sent again. ALDER_END if there is none. Of several, one
 * that is not stranded (see stranding.h) is preferred. */
enum alder_status repair_find_missing(const struct history_view *view, struct seal_key *key, bool *is_stranded,
                                      struct alder_error *err);

#endif
