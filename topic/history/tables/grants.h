/* The index of a topic's grants, by the keys that they give and by epoch. The grants are among its records. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_GRANTS_H
#define ALDER_TOPIC_HISTORY_TABLES_GRANTS_H

#include "topic/history/store/overlay.h"
#include "topic/history/tables/topic_records.h"
#include "topic/rules/grant.h"

/* That one grant gives one key. */
struct grant_entry {
    struct key_id key;
    uint64_t serial;
    struct grant_facts {
        struct key_epoch epoch;
        struct key_id under;
        struct peer_id boxed_by; /* Its signing key if it has boxes, and otherwise none. */
        bool has_under;
    } is;
};

/* A failure spoils the overlay. */
void grants_index(struct overlay *overlay, uint64_t topic_number, uint64_t serial, const struct grant *grant);

/* Each moves an entry, whose serial is 0 at first, on to the next, or gives ALDER_END. */
enum alder_status grants_next_of_key(const struct history_view *view, struct grant_entry *entry,
                                     struct alder_error *err);
/* By (key, serial). */
enum alder_status grants_next(const struct history_view *view, struct grant_entry *entry, struct alder_error *err);
/* Sets only the key and the serial. */
enum alder_status grants_next_of_epoch(const struct history_view *view, const struct key_epoch *epoch,
                                       struct grant_entry *entry, struct alder_error *err);
/* ALDER_END if no grant gives the key. */
enum alder_status grants_find_any(const struct history_view *view, const struct key_id *key, struct alder_error *err);
/* Borrowed as a record is. */
enum alder_status grants_read(const struct history_view *view, uint64_t serial, struct grant *out,
                              struct alder_error *err);

#endif
