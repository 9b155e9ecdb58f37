/* Who else holds the files that this node answers for: its own, and those that it keeps for readers. Each neighbour is
 * asked about them when the two meet, and about a new one when it is published. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_HANDOVERS_H
#define ALDER_TOPIC_REPLICATE_FILES_HANDOVERS_H

#include "topic/replicate/files/words.h"
#include "topic/replicate/keeping/pins.h"

/* A file about which a trader has yet to say its last word. */
struct handover {
    struct file_id file;
    enum {
        HANDOVER_ASKED,
        HANDOVER_AWAITED, /* It is only here, so the trader is given time to get the event. */
        HANDOVER_TAKING,
    } phase;
    uint64_t since_ms, asked_ms;
};

struct handovers_link {
    enum audit { AUDIT_NONE, AUDIT_NEW, AUDIT_OWN, AUDIT_PINNED } audit;
    bool has_news; /* AUDIT_NEW is due after this one. */
    struct file_entry at;
    uint64_t audit_ms;
    uint64_t asked_arrival, audit_arrival; /* The last that the previous audit saw, and that this one sees. */
    ARRAY_OF(struct handover) open;
    uint64_t doubted_ms; /* When it was last given up as a taker. It is believed again once it has had a block. */
};

struct handovers {
    struct env *env;
    struct books *books;
    const struct words *words;
    struct pins *pins;
    size_t annex;
    uint64_t quiet_ms; /* No other lack of room is reported until then. */
    uint64_t seen_changes;
    uint64_t receipt_batch; /* Has the last receipt that changed how many files are only here. */
    size_t being_taken;     /* As of the last tick: the most own files that one trader is taking, or may be about to. */
};

void handovers_meet(struct handovers *handovers, struct trader *trader);
void handovers_on_word(struct handovers *handovers, struct trader *from, const uint8_t holder[HOLDER_SIZE],
                       struct word word);
/* sent_ms is when this node last sent a block of the topic. */
void handovers_tick(struct handovers *handovers, uint64_t sent_ms);
void handovers_forget(struct handovers *handovers, struct trader *trader);
/* 0 only if the committed books say all that is going to be known for now. */
size_t handovers_count_being_taken(const struct handovers *handovers);

#endif
