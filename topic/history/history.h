/* One topic's history, open for writing: opening it, its upkeep, and this node's own choices about it. Calls go one
 * way, down this list of folders:
 *
 *   repair/     verifying, mending one seal, and rebuilding a store
 *   tidying.c   the upkeep that erases, for a topic that is not open
 *   history.c
 *   write/      admitting seals from peers, and making them here
 *   retention/  expiry, retention and purging
 *   read/       replays, ranges and parcels, from any view of a store
 *   graph/      the open history: heads, standing, versions, notes and counts
 *   tables/     keys, seal records, the catalogue and the CID index
 *   store/      the store interface and the overlay
 *
 * Every change goes into the node's overlay, and counts once that is committed. A call that is refused writes nothing.
 * One that fails half-way (memory, a store that cannot be read) spoils the overlay, and so ends as a failed commit
 * does: with overlay_discard, then history_reload. */
#ifndef ALDER_TOPIC_HISTORY_HISTORY_H
#define ALDER_TOPIC_HISTORY_HISTORY_H

#include "topic/history/graph/transaction.h"
#include "topic/history/retention/purge.h"
#include "topic/history/retention/sharing.h"
#include "topic/history/write/owner.h"

/* Opens a topic, and enters it in the catalogue (neither joined nor kept) if it is new. owner is NULL or none for an
 * open topic, and name is the text of a topic_name. Open each topic at most once at a time. */
enum alder_status history_open(struct history **out, struct history_node *node, const struct peer_id *owner,
                               const char *name, struct alder_error *err);
/* Accepts NULL. Nothing is lost: every call leaves its changes in the overlay. */
void history_close(struct history *history);

/* Both include what is not committed yet, and are lent until the next call that writes. The descriptor is NULL until an
 * owned topic's first version is here. */
const struct topic_state *history_state(const struct history *history);
struct descriptor *history_descriptor(const struct history *history);
/* The topic with what is not committed yet. */
const struct history_view *history_pending(const struct history *history);
/* The topic as committed. ALDER_NOT_FOUND before its first commit. */
enum alder_status history_committed(struct history_view *out, const struct history *history, struct alder_error *err);

/* False if an encoded event or request is under a key that may yet be granted to this node. */
bool history_has_key_of(struct history *history, struct slice event);

/* Whether history_tick has yet to decide which seals stand, to erase what they delete, to count their forks, to
 * find the holders of slots, or to announce events whose key has come. The replay may change until then. */
bool history_has_standing_work(const struct history *history);
/* A bounded step of that work alone. */
enum alder_status history_settle(struct history *history, struct moment now, struct alder_error *err);

/* Does a bounded step of upkeep: standing, merging the owner's concurrent versions, expiry and retention. It can write
 * seals and notices. Call it when the deadline has come (0 is now) and the overlay has room. */
enum alder_status history_tick(struct history *history, struct moment now, struct alder_error *err);
uint64_t history_deadline_ms(const struct history *history);
/* Set for the length of a sync round: ticks then begin no withdrawals and merge no versions, since what is yet to come
 * may show that there was no need. Sealing does both regardless. */
void history_set_syncing(struct history *history, bool syncing);

enum alder_status history_set_membership(struct history *history, bool joined, bool kept, struct alder_error *err);
/* Keeps less or more here than the topic asks. Zero follows the topic again; a size of UINT64_MAX keeps everything. */
enum alder_status history_set_retention(struct history *history, struct retention retain, struct alder_error *err);

#endif
