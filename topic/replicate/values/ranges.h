/* Ranges of slots, which two neighbours compare by the fingerprint of their holders. Nothing is cached, since that
 * would cost every write; a range is small instead. */
#ifndef ALDER_TOPIC_REPLICATE_VALUES_RANGES_H
#define ALDER_TOPIC_REPLICATE_VALUES_RANGES_H

#include "topic/history/tables/value_slots.h"
#include "topic/replicate/common/message.h"

enum {
    RANGE_SLOTS = 32, /* The asker has no more in one. */
    RANGES_PER_QUESTION = 128,
    MARKS_PER_QUESTION = 512,
};

/* Both ends belong to it. */
struct slot_range {
    struct value_slot first, last;
};

static inline int value_slot_compare(const struct value_slot *a, const struct value_slot *b)
{
    return memcmp(a, b, sizeof *a);
}

/* False, and *slot is zero, after the greatest. */
bool value_slot_advance(struct value_slot *slot);

/* An item of a question: the range, and a fingerprint or marks. */
void slot_range_write(struct message_list *list, const struct slot_range *range, struct slice bytes);
struct slot_range slot_range_read(struct dag_reader *reader, struct slice *bytes);

/* Reads the range's next row, held or not, or gives ALDER_END. *count is of those read so far, and 0 at first. */
enum alder_status slot_range_next(const struct history_view *view, const struct slot_range *range, size_t *count,
                                  struct slot_row *row, struct alder_error *err);
/* Of the holders among its first `limit` rows. If it has that many, the last of them becomes its end. */
enum alder_status slot_range_sum(const struct history_view *view, struct slot_range *range, size_t limit,
                                 uint8_t fingerprint[FINGERPRINT_SIZE], struct alder_error *err);

#endif
