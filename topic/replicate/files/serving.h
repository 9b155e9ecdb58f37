/* Giving blocks to traders, and telling them what is here of the segments that they are fetching.
 *
 * A node that has a whole file notes which leaves it has given out. It gives none twice unless the asker insists, and
 * introduces the takers to each other, so that they pass the leaves on and its own link carries the file about once. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_SERVING_H
#define ALDER_TOPIC_REPLICATE_FILES_SERVING_H

#include "topic/replicate/files/books.h"
#include "topic/replicate/files/parts.h"

/* A block that a trader has asked for, or a segment whose map it follows. */
struct errand {
    struct file_id file;
    uint32_t segment;
    uint32_t slot;
    uint64_t tag; /* Of the read or survey under way, or 0. */
    bool is_due;  /* The map has changed. */
};

struct serving_link {
    ARRAY_OF(struct errand) blocks; /* The oldest first, so those being read come before the rest. */
    size_t reading;
    ARRAY_OF(struct errand) maps;
    size_t surveying;
    struct file_id taking; /* The file that it last asked for without insisting, and when. */
    uint64_t taking_ms;
};

struct handout {
    struct file_id file;
    uint32_t segment;
    uint64_t used_ms;
    struct slots given;
};

struct serving {
    struct env *env;
    struct traders *traders;
    struct traffic *traffic;
    struct books *books;
    struct parts *parts;
    size_t annex;
    ARRAY_OF(struct handout) handouts;
    uint64_t sent_ms; /* The latest block. */
};

void serving_on_get(struct serving *serving, struct trader *from, const struct message *message,
                    struct dag_reader *items);
void serving_on_ask_map(struct serving *serving, struct trader *from, const struct message *message);
/* Takes the outcome of a read, or of a survey that is no part's. */
void serving_on_job(struct serving *serving, const struct block_job *job, const struct block_outcome *outcome);
/* A block has been written for that segment. */
void serving_note_gain(struct serving *serving, const struct file_id *file, uint32_t segment);
void serving_tick(struct serving *serving);
void serving_forget(struct serving *serving, struct trader *trader);

#endif
