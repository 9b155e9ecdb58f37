/* What is known of peers' devices: by one topic's records, on which all its members come to agree, and by the facts
 * that the node remembers from anywhere (graph/facts.h). It only reads, so it serves any process. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_DEVICES_H
#define ALDER_TOPIC_HISTORY_TABLES_DEVICES_H

#include "topic/history/tables/topic_records.h"

enum { DEVICES_HEEDED_MAX = 32 };

/* Where to look. */
struct device_source {
    struct store *store;
    uint64_t number; /* A topic's, or 0. */
};

static inline struct device_source devices_of_topic(const struct history_view *view)
{
    return (struct device_source){view->store, view->state.number};
}

static inline struct device_source devices_of_node(struct store *store)
{
    return (struct device_source){store, 0};
}

struct known_device {
    struct peer_id peer;
    struct peer_id key;
    uint64_t certificate; /* The serials of its records in that source; 0 for one that is not held. */
    uint64_t revocation;
};

struct device_keys {
    struct peer_id keys[DEVICES_HEEDED_MAX];
    size_t count;
};

/* A device that is none, which stands for the root, is not revoked. */
enum alder_status devices_is_revoked(struct device_source source, const struct peer_id *peer,
                                     const struct peer_id *device, bool *revoked, struct alder_error *err);
/* The peer's certified devices that are not revoked, in ascending order. Of too many, the least. */
enum alder_status devices_list(struct device_source source, const struct peer_id *peer, struct device_keys *out,
                               struct alder_error *err);
/* Both serials are 0 if nothing is known, which is no failure. */
enum alder_status devices_find(struct device_source source, const struct peer_id *peer, const struct peer_id *device,
                               struct known_device *out, struct alder_error *err);
/* Moves *device, zeroed at first, to the next by (peer, key), or gives ALDER_END. With a peer, only among its own. */
enum alder_status devices_next(struct device_source source, const struct peer_id *peer, struct known_device *device,
                               struct alder_error *err);
/* The record with one of those serials, borrowed as topic_records.h says. */
enum alder_status devices_read_fact(struct device_source source, uint64_t serial, struct held_record *out,
                                    struct alder_error *err);

struct key devices_key(uint64_t number, const struct peer_id *peer, const struct peer_id *device);

#endif
