/* Kept writes: those that a slot still needs, and whose seal is not in the history, or is there without its events.
 * They are filed with a copy of that seal, under an arrival of its own for which the log has no entry. The CID index
 * leads there from the seal's CID, and from each write's CID and request id. It only reads. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_KEPT_WRITES_H
#define ALDER_TOPIC_HISTORY_TABLES_KEPT_WRITES_H

#include "event/seal.h"
#include "topic/history/tables/catalogue.h"
#include "topic/history/tables/layout.h"

/* What a node has of a listed event. */
enum write_fate {
    FATE_PRESENT, /* `content` is the event. */
    FATE_DELETED, /* `content` is its tombstone. */
    FATE_EXPIRED,
    FATE_LACKING, /* Also for one that only vacates slots, and so needs no event. */
    FATE_COUNT,
};

struct kept_write {
    uint64_t arrival;
    size_t index;
    struct listed_event listed;
    enum write_fate fate;
    uint64_t expires_ms; /* 0 for never, and once it has expired. */
    uint64_t came;       /* The seals that this node made after this position in its history have seen the write. */
    bool counts;         /* If not, it holds no slot, and waits in case it counts again. */
    bool is_valid;       /* Its event is, whatever its parent. */
    bool has_file;
    bool has_many_entries;
    struct slice content;
};

/* Each gives ALDER_END if there is none. `content` is borrowed until the next read or write of a kept write or seal, a
 * descriptor or a signed record. It is not checked. */
enum alder_status kept_writes_read(const struct history_view *view, uint64_t arrival, size_t index,
                                   struct kept_write *out, struct alder_error *err);
/* Moves *write, zeroed at first, to the next by (arrival, index). With an index of SIZE_MAX it goes to the first from
 * that arrival on. The second stays within the arrival. */
enum alder_status kept_writes_next(const struct history_view *view, struct kept_write *write, struct alder_error *err);
enum alder_status kept_writes_next_of_seal(const struct history_view *view, struct kept_write *write,
                                           struct alder_error *err);
/* The next, from *write on as above, with that CID or request id. */
enum alder_status kept_writes_find(const struct history_view *view, const struct cid *target, struct kept_write *write,
                                   struct alder_error *err);

/* Whether the write is the one that the seal lists, with its event or a signed tombstone that covers it, if either. */
bool kept_writes_content_is_sound(const struct seal *seal, const struct kept_write *write, const struct peer_id *owner);

struct kept_seal {
    struct buffer storage; /* Zeroed at first. */
    uint64_t arrival;
    struct cid cid;
    struct seal seal;
};

void kept_seal_free(struct kept_seal *seal);
/* Does nothing if *seal is that one already. ALDER_CORRUPT unless it is there and hashes to its CID. */
enum alder_status kept_seal_load(const struct history_view *view, uint64_t arrival, struct kept_seal *seal,
                                 struct alder_error *err);
/* The arrival of the kept seal with that CID. */
enum alder_status kept_seal_find(const struct history_view *view, const struct cid *cid, uint64_t *arrival,
                                 struct alder_error *err);

/* For the modules that file them. A seal's row is its CID and then its bytes. */

struct key kept_writes_key(uint64_t topic_number, uint64_t arrival, size_t index);
struct key kept_writes_expiry_key(uint64_t topic_number, const struct kept_write *write);
void kept_writes_write_row(struct buffer *out, const struct kept_write *write);
/* What a row with that much content, or a seal of that size, adds to value_totals.kept_bytes. */
uint64_t kept_writes_cost(size_t bytes);

#endif
