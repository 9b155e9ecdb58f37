/* Kept parcels, in which writes travel apart from the history: a seal as a witness, and those of its writes that hold a
 * slot. write/admit_kept.h takes them in. */
#ifndef ALDER_TOPIC_HISTORY_READ_KEPT_PARCEL_H
#define ALDER_TOPIC_HISTORY_READ_KEPT_PARCEL_H

#include "base/array.h"
#include "topic/history/tables/kept_writes.h"
#include "topic/history/tables/value_slots.h"

/* Of a list of parcels. Every parcel but the last also ends within the first KEPT_PARCELS_BYTES. */
enum { KEPT_PARCELS_MAX = 256, KEPT_PARCELS_BYTES = 256 << 10 };

/* Both borrow from their encoding. */
struct kept_parcel {
    struct slice witness;
    struct dag_list writes;
};

struct parcelled_write {
    size_t index;
    uint64_t ttl_left_ms;
    struct slice event, tombstone; /* At most one of them. */
};

/* Each fails the reader for what lacks the form. */
struct kept_parcel kept_parcel_read(struct dag_reader *reader);
struct parcelled_write kept_parcel_read_write(struct dag_reader *reader);
void kept_parcel_append(struct buffer *out, const struct kept_parcel *parcel);
void kept_parcel_append_write(struct buffer *out, const struct parcelled_write *write);

/* The writes of one seal that hold slots. Zeroed at first; it can be used again. */
struct holder_set {
    struct seal seal;
    struct dag_list writes;
    struct kept_seal kept;
    struct buffer bundle, items;
    /* If set, it leaves out the holders for which this is false. */
    bool (*is_wanted)(const void *context, const struct slot_row *row);
    const void *context;
};

void holder_set_free(struct holder_set *set);
/* For the seal of that arrival, which is kept or in the history. ALDER_END if it has none, or awaits mending. */
enum alder_status holder_set_read(struct holder_set *set, const struct history_view *view, uint64_t arrival,
                                  bool is_kept, uint64_t now_ms, struct alder_error *err);

/* The descriptors that a list of parcels carries so far. The caller frees the items. */
typedef ARRAY_OF(struct cid) carried_descriptors;

/* Adds the one that the seal names. The caller releases *out, which is NULL if it is derived or carried already. */
enum alder_status kept_parcel_carry(carried_descriptors *carried, const struct history_view *view,
                                    const struct seal *seal, struct descriptor **out, struct alder_error *err);
/* Appends the seal as a witness, with that descriptor. */
enum alder_status kept_parcel_write_witness(struct buffer *out, carried_descriptors *carried,
                                            const struct history_view *view, const struct seal *seal,
                                            struct alder_error *err);

#endif
