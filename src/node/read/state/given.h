/* What a follower has been given of each subject. The store forgets the subject of a write that is deleted or expires,
 * so only this can say which value has gone. */
#ifndef ALDER_NODE_READ_STATE_GIVEN_H
#define ALDER_NODE_READ_STATE_GIVEN_H

#include "base/map.h"
#include "topic/history/tables/value_slots.h"

struct given_values {
    struct map by_subject; /* Its public slot to a struct given_value *. */
    struct map subjects;   /* Any other slot that has decided a subject, to the public one. */
};

void given_init(struct given_values *given, struct random *random);
void given_free(struct given_values *given);

/* Notes that a subject in NFC is now decided by that slot, or with NULL by none, and whether it has a value there.
 * *is_news says whether the follower has been given something else. `subject` must not be one that is lent below. */
enum alder_status given_note(struct given_values *given, struct slice subject, const struct slot_row *row,
                             bool has_value, bool *is_news, struct alder_error *err);

/* Both lend a subject until the next change. The first gives NULL unless the slot has decided one. */
const char *given_subject_of(const struct given_values *given, const struct value_slot *slot);
const char *given_subject_at(const struct given_values *given, size_t index);

#endif
