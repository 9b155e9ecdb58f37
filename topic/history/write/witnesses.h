/* Taking in witnesses: seals without their events, which stand in for the parents that retention or a keeper has
 * dropped. Their own ancestors are gone, so they are checked only by hash, signature and descriptor. read/parcel.c
 * sends them. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_WITNESSES_H
#define ALDER_TOPIC_HISTORY_WRITE_WITNESSES_H

#include "topic/history/graph/writer.h"
#include "topic/history/read/parcel.h"

struct witness {
    struct seal seal;
    struct descriptor *named;
    struct seal_record record;
    bool used;
};

/* Zeroed is empty. They borrow from the parcel. */
struct witnesses {
    ARRAY_OF(struct witness) list;
};

/* Decodes and checks a parcel's witnesses: ALDER_MALFORMED or ALDER_REJECTED. Gives none if they do not count for a
 * parcel that came that way, or a clock is too far ahead for now. Free them whatever the outcome. */
enum alder_status witnesses_check(struct history *h, struct dag_list packed, enum parcel_way way, uint64_t now_ms,
                                  struct witnesses *out, struct alder_error *err);
/* Appends one, with all of those checks but that of its seal's signature. */
enum alder_status witnesses_add(struct history *h, struct slice packed, struct witnesses *witnesses,
                                struct alder_error *err);
void witnesses_free(struct witnesses *witnesses);
/* Both give NULL if there is none. */
struct witness *witnesses_find(const struct witnesses *witnesses, const struct cid *seal);
struct descriptor *witnesses_descriptor(const struct witnesses *witnesses, const struct cid *descriptor);
/* Stores those that are used, and their descriptors. */
enum alder_status witnesses_insert(struct history *h, struct witnesses *witnesses, struct alder_error *err);

#endif
