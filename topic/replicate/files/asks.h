/* The blocks that this node has asked for, from the GET until they are written. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_ASKS_H
#define ALDER_TOPIC_REPLICATE_FILES_ASKS_H

#include "topic/replicate/files/parts.h"

struct ask {
    struct part *part;
    size_t slot;
    uint64_t asked_ms;
    bool insisted;
    bool was_busy;   /* See flow_is_busy. */
    bool is_overdue; /* Another trader may be asked for it, and this one for nothing until it has answered. */
};

struct asks_link {
    struct flow *flow;         /* From the first ask on. */
    ARRAY_OF(struct ask) open; /* The oldest first. */
    bool is_held_back;         /* By the window, in this tick. */
    uint64_t answered_ms;
    uint64_t forgot_ms; /* When an ask was last given up, whose block may yet come. */
};

struct block_write {
    uint64_t tag;
    struct part *part;
    size_t slot;
    struct trader *from; /* NULL once it has gone. */
};

struct asks {
    struct env *env;
    struct traders *traders;
    struct traffic *traffic;
    struct parts *parts;
    size_t annex;
    size_t open_count; /* Of all traders, without the overdue. */
    ARRAY_OF(struct block_write) writes;
};

bool asks_is_overdue(const struct asks *asks, const struct trader *trader);
/* Whether the trader is to be asked for blocks: it has sent no bad one, and neither sits on one nor has lately. */
bool asks_trust(const struct asks *asks, const struct trader *trader);
/* Enters an ask and adds its slot to the list for a GET, or gives false if the trader may not be asked for more now. */
bool asks_add(struct asks *asks, struct trader *trader, struct part *part, size_t slot, bool insists,
              struct message_list *get);
/* After a tick's asks: gives up the turn on each link whose window has not held one back. */
void asks_pass_turns(struct asks *asks);
/* Whether a block of that file has been asked of the trader, and not come. */
bool asks_await(const struct asks *asks, const struct trader *trader, const struct file_id *file);

/* Returns false, and sets err, if the block is the file's root and does not fit its size. Nobody can have that file. */
bool asks_on_block(struct asks *asks, struct trader *from, const struct message *message, struct alder_error *err);
void asks_on_deny(struct asks *asks, struct trader *from, const struct message *message);
/* Returns whether the block is now held, and then gives the segment that it was asked for. */
bool asks_on_written(struct asks *asks, const struct block_job *job, const struct block_outcome *outcome,
                     uint32_t *segment);
void asks_tick(struct asks *asks);
void asks_forget(struct asks *asks, struct trader *trader);
/* After every trader has been forgotten. */
void asks_close(struct asks *asks);

#endif
