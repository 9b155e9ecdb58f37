/* Reading a topic's tallies (event/tally.h). A tally's place is its era and its CID, so that retention takes the first
 * ones, and two nodes' sets differ in few branches. It only reads, so it serves any process. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_TALLIES_H
#define ALDER_TOPIC_HISTORY_TABLES_TALLIES_H

#include "event/tally.h"
#include "topic/history/tables/catalogue.h"
#include "topic/history/tables/sum_tree.h"

/* What one key has signed. */
struct tally_account {
    struct peer_id peer, device;
    uint64_t bytes; /* On disk, about. They count among the state's record_bytes. */
};

static inline struct seal_key tally_place(const struct tally *tally)
{
    return (struct seal_key){tally->era, tally->cid};
}

/* Retention, or a keeper's need of room, has dropped the events of the tallies before this place. */
struct seal_key tallies_floor(const struct history_view *view);
struct sum_tree tallies_tree(const struct history_view *view);
/* Each gives ALDER_END if there is none. */
enum alder_status tallies_find(const struct history_view *view, const struct seal_key *place, struct alder_error *err);
enum alder_status tallies_find_mark(const struct history_view *view, const struct event_mark *mark,
                                    struct alder_error *err);
/* For a tally that is held. It borrows from storage, which is cleared first. */
enum alder_status tallies_read(const struct history_view *view, const struct seal_key *place, struct buffer *storage,
                               struct tally *out, struct alder_error *err);

struct key tallies_account_key(const struct history_view *view, const struct peer_id *peer,
                               const struct peer_id *device);
/* Moves *account, zeroed at first, to the next, or gives ALDER_END. */
enum alder_status tallies_next_account(const struct history_view *view, struct tally_account *account,
                                       struct alder_error *err);

#endif
