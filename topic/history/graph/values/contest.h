/* The contest for one slot: which write holds it, which have lost unseen, and which kept writes it still needs.
 *
 * A slot keeps the greatest write that counts, so offering a write again changes nothing, and the order of offers does
 * not matter. The holder may cease to count after retention has passed the writes that it beat. So where it can, the
 * slot keeps the greatest dropped write of up to two signers in reserve. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_CONTEST_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_CONTEST_H

#include "topic/history/graph/values/write_source.h"

/* Offers a write that counts, or describes the holder afresh. `is_news` says that it has just come to count, after all
 * the writes that it has seen: only such a write makes conflicts. The caller releases a kept write that is not taken.
 */
enum alder_status contest_offer(struct history *h, const struct write_source *source, const struct value_entry *entry,
                                bool is_news, struct alder_error *err);
/* Takes a write out of a slot. If it was the holder, a rescan finds the next. */
enum alder_status contest_retract(struct history *h, const struct value_slot *slot, const struct held_write *write,
                                  struct alder_error *err);

/* For a write that counts, and whose seal is about to lose its events. `keep` is called if the slot needs it, and gives
 * the arrival under which it is kept. */
struct keeper_of_writes {
    enum alder_status (*keep)(void *context, uint64_t *arrival, struct alder_error *err);
    void *context;
};

enum alder_status contest_drop(struct history *h, const struct write_source *source, const struct value_entry *entry,
                               struct keeper_of_writes keeper, struct alder_error *err);
/* Removes a kept write that counts and that no slot needs, or only its event if it merely vacates slots. */
enum alder_status contest_release(struct history *h, const struct seal *seal, uint64_t arrival, size_t index,
                                  struct alder_error *err);

#endif
