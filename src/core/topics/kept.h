/* The books of a keeper: what each topic that it keeps only for others takes, who is charged for that, and whether
 * there is room for more. A dormant topic has nothing else in memory. */
#ifndef ALDER_CORE_TOPICS_KEPT_H
#define ALDER_CORE_TOPICS_KEPT_H

#include "core/topics/listing.h"
#include "core/topics/topic.h"

enum { KEPT_BYTES_MIN = 4096 }; /* What even an empty topic counts as. */

/* An identity that has asked for topics. The one with no id is shared by all who sign nothing. */
struct account {
    struct peer_id id;
    uint64_t pinned_bytes;
    uint64_t pinned_file_bytes; /* A part of that. */
    size_t topics;
};

struct kept_topic {
    uint64_t bytes;
    uint64_t pinned_bytes;         /* The part that may not be dropped. */
    uint64_t pinned_file_bytes;    /* A part of that. */
    uint64_t held_back_bytes;      /* Another: see history_measure_held_back, */
    uint64_t measured_loose_bytes; /* which was last asked when so much was loose. */
    uint64_t leased_from;          /* Nothing pinned has an earlier arrival. UINT64_MAX if there is none. */
    uint64_t counted_batch;        /* The counts are stale if this one fails. */
    struct account *account;
    struct listing *listing;
    bool has_requests;
    bool is_spent; /* The rest cannot be dropped just now either. */
};

struct kept {
    const struct driver *driver;
    struct overlay *overlay;
    struct listings listings;
    struct map topics;   /* Topic id to struct kept_topic. */
    struct map accounts; /* Peer id to struct account *. */
    uint64_t bytes;
    uint64_t pinned_bytes;
    uint64_t loose_bytes;       /* Neither pinned nor spent. */
    uint64_t quiet_on_files_ms; /* No other declined file is reported until then. */
    bool gained_room;           /* The owner clears it. */
};

void kept_init(struct kept *kept, const struct driver *driver, struct overlay *overlay, struct interests *interests);
void kept_free(struct kept *kept);
/* Good until a topic is added or removed. */
struct kept_topic *kept_find(const struct kept *kept, const struct cid *id);

/* Each brings a topic's counts up to date, and adds or removes it as need be. */
void kept_count_awake(struct kept *kept, const struct topic *awake);
enum alder_status kept_count_dormant(struct kept *kept, const struct history_view *view, struct alder_error *err);
/* The same for a topic that is not open, and may be gone. */
void kept_recount(struct kept *kept, const struct cid *id);
void kept_forget(struct kept *kept, const struct cid *id);
/* Until its counts change. */
void kept_mark_spent(struct kept *kept, struct kept_topic *topic);

/* Moves the charge for an open topic to that identity, if it may read the topic and has more room. */
void kept_offer_payer(struct kept *kept, const struct topic *awake, const struct peer_id *payer);

uint64_t kept_free_bytes(const struct kept *kept);
/* About how large one topic may grow before it has to wait, if nothing else is pinned for its account. */
uint64_t kept_share_bytes(const struct kept *kept);
/* A seal with no events is given more leeway, since new rules or a deletion can free room. */
bool kept_takes(const struct kept *kept, const struct kept_topic *topic, uint64_t bytes, bool has_events);
/* Files leave a part of the quota free, and do not count against the shares of events, so they never crowd those out.
 */
uint64_t kept_file_bytes_max(const struct kept *kept);
bool kept_takes_file(const struct kept *kept, const struct kept_topic *topic, uint64_t bytes);
bool kept_takes_topic(const struct kept *kept, const struct peer_id *payer);

#endif
