/* Reading a topic's current values from any view of a store: one, all in order, or each as it changes. It needs no
 * host. A cursor borrows nothing, so a read transaction may end after any call.
 *
 * A subject's value comes as the row of the slot that wins (tables/value_slots.h): ask slot_has_value, and then
 * values_read for its event. In a private topic a subject can have several slots for a while, and the row's conflicts
 * cover them.
 */
#ifndef ALDER_TOPIC_HISTORY_READ_VALUES_H
#define ALDER_TOPIC_HISTORY_READ_VALUES_H

#include "topic/history/read/replay.h"
#include "topic/history/tables/value_slots.h"

/* False while the slots are being worked out again after a withdrawal. Some may then lack their holder. */
static inline bool values_are_settled(const struct topic_state *state)
{
    return state->values.rescan == RESCAN_NONE;
}

/* The subject in any spelling. ALDER_END if no write to it is known, or none that these keys open. The row can be an
 * unset's, and in a public topic that of a write which is gone. */
enum alder_status values_find(const struct key_holder *holder, struct slice subject, struct slot_row *out,
                              struct alder_error *err);

/* Lists subjects that are set or unset. Unless value_totals_have_label_key, they come in the order of their bytes in
 * NFC, as far as the first LABEL_SIZE_MAX tell, and a row's label is the subject unless it has that size. With it, as
 * in a private topic, they come in no useful order, and only the event tells the subject. */
struct values_listing {
    struct label prefix;
    struct label_place place;
    bool has_begun;
};

/* The prefix is in NFC and may be empty. It narrows only a public topic's list. */
void values_list_start(struct values_listing *out, struct slice prefix);
/* ALDER_END after the last. */
enum alder_status values_list_next(const struct history_view *view, struct values_listing *listing,
                                   struct slot_row *out, struct alder_error *err);

/* A follower's place. state.values.changes rises with each change, also where last_arrival does not. */
struct values_cursor {
    uint64_t topic_number;
    uint64_t after;
    /* While it is too far behind for the log, and goes through all slots. */
    uint64_t pass_began;
    struct value_slot passed;
};

/* The present. Take it before a listing begins: what changes meanwhile then comes as a change, and perhaps twice. */
static inline struct values_cursor values_cursor_at(const struct topic_state *state)
{
    return (struct values_cursor){.topic_number = state->number, .after = state->values.changes};
}

/* The next slot whose holder or holding has changed, as it is now; changes that were overtaken are left out. If the row
 * has no label, only the follower can know what its subject was. In a private topic, values_find then gives the value
 * of that subject, and of the row's own.
 *
 * ALDER_END if there is none for now, or the values are not settled. ALDER_NOT_FOUND if the topic has been rebuilt or
 * purged since: begin again with a listing. */
enum alder_status values_next_change(const struct history_view *view, struct values_cursor *cursor,
                                     struct slot_row *out, struct alder_error *err);

/* The event of a row whose holding is SET, UNSET or LOCKED, read in the same transaction as the row. A private one is
 * still encrypted. *out borrows from storage, which is cleared first. Of its position only the index is set for a kept
 * write. ALDER_CORRUPT if it is damaged; *damaged, unless NULL, is then the key of the seal to mend, or zero. */
enum alder_status values_read(const struct history_view *view, const struct slot_row *row, struct buffer *storage,
                              struct replay_item *out, struct seal_key *damaged, struct alder_error *err);

#endif
