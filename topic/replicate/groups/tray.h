/* The unfinished events that one worker has been offered, in order, and the choice of which to start.
 *
 * A worker starts the events that it owns without a word, while its crew agrees. One that has nothing to do claims
 * events that have waited for a while, and starts them once every mate has heard that. So nothing waits for an owner
 * that is slow, does not select the event, or lacks it or its key, nor for a crew that never agrees. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_TRAY_H
#define ALDER_TOPIC_REPLICATE_GROUPS_TRAY_H

#include "topic/replicate/groups/crew.h"

enum task_state { TASK_WAITING, TASK_CLAIMED, TASK_IN_HAND, TASK_FINISHED /* But in no tally yet. */, TASK_CLEARED };

struct task {
    struct chore chore;
    struct event_mark mark;
    enum task_state state;
    uint64_t number; /* Of its offer, from 1. 0 for one that is held, and has not been offered again. */
    uint64_t offered_ms;
};

typedef ARRAY_OF(struct chore) chore_list;

struct tray {
    struct env *env;
    uint32_t capacity;
    ARRAY_OF(struct task *) tasks; /* Owned. Cleared ones stay until tray_tidy. */
    struct map by_mark;            /* To the others. */
    size_t in_hand, claimed;
    uint64_t offers, cleared;
    bool has_changed; /* Since the last choice. */
    uint64_t choose_ms;

    /* Claims are made in batches, one at a time. */
    size_t batch_size;
    uint64_t claim_serial; /* Our first beat with them has this serial or a later one. */
    uint64_t lapse_ms;     /* Once they are won; otherwise 0. */
    uint64_t claim_from_ms;
    bool used_a_claim;
    bool must_ask, must_tell; /* For the caller to clear when it beats. */
};

void tray_init(struct tray *tray, struct env *env, uint32_t capacity);
void tray_free(struct tray *tray);

/* For an event that is not finished; and for an offer that needs no more thought. */
enum alder_status tray_offer(struct tray *tray, const struct chore *chore, const struct event_mark *mark,
                             struct alder_error *err);
void tray_pass_over(struct tray *tray);
enum alder_status tray_hold(struct tray *tray, const struct chore *chore, const struct event_mark *mark,
                            struct alder_error *err);
/* These three ignore a mark that is not here. An event in hand stays there although another worker has tallied it. */
void tray_finish(struct tray *tray, const struct event_mark *mark);
void tray_forget(struct tray *tray, const struct event_mark *mark);
void tray_on_tallied(struct tray *tray, const struct event_mark *mark);
/* Forgets the events that a tally lists, should news of it have been missed. */
void tray_review(struct tray *tray);

/* Appends the events to start, and makes and drops claims. */
void tray_choose(struct tray *tray, const struct crew *crew, chore_list *starts);
void tray_drop_claims(struct tray *tray);
/* Frees what is cleared, and returns how many offers from the first on are. */
uint64_t tray_tidy(struct tray *tray);
/* Appends the marks of the events in that state. */
void tray_list(const struct tray *tray, enum task_state state, struct buffer *out);

#endif
