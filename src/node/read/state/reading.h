/* Reading one topic's values as applications see them. What a call lends lasts until the next one. */
#ifndef ALDER_NODE_READ_STATE_READING_H
#define ALDER_NODE_READ_STATE_READING_H

#include "node/client/shared/read_pool.h"
#include "node/client/topics/report.h"
#include "node/read/presenter.h"
#include "topic/history/read/values.h"
#include "topic/history/tables/kept_writes.h"

/* Set the presenter and the topic, and zero the rest. */
struct value_reading {
    struct presenter presenter;
    struct topic_ref topic;

    struct topic_text text;
    struct lease lease;
    struct history_view view; /* From reading_begin to reading_end. */
    struct topic_access access;
    struct damage_site damage;
    struct buffer storage;
    struct replay_item item;
    struct kept_seal kept;
    struct alder_cid conflicts[SLOT_CONFLICTS_MAX];
};

void reading_free(struct value_reading *reading);

/* Takes a snapshot. ALDER_NOT_FOUND if the topic is not held. */
enum alder_status reading_begin(struct value_reading *reading, struct alder_error *err);
/* Lets go of it, and passes on the outcome of the reads. The host is told of damage. */
enum alder_status reading_end(struct value_reading *reading, enum alder_status outcome, struct alder_error *err);
/* False while withdrawals are being worked out, when a value could be wrong or missing. */
bool reading_is_settled(const struct value_reading *reading);

/* The slot that decides a subject's value, or ALDER_END. */
enum alder_status reading_find(struct value_reading *reading, struct slice subject, struct slot_row *out,
                               struct alder_error *err);
/* Appends the subject, in NFC, of the write that holds the slot. ALDER_END if there is none that can be read here. */
enum alder_status reading_subject(struct value_reading *reading, const struct slot_row *row, struct buffer *out,
                                  struct alder_error *err);
/* Puts the slot's value in presenter.event. ALDER_END if it has none that can be read here. */
enum alder_status reading_show(struct value_reading *reading, const struct slot_row *row, struct alder_error *err);

#endif
