/* A keeper's side of confirmation. It asks each neighbour that has proven to be a listed reader whether it has all that
 * is stored here, keeps for each reader the arrival up to which it has said so, and releases what all have. */
#ifndef ALDER_TOPIC_REPLICATE_KEEPING_PINS_H
#define ALDER_TOPIC_REPLICATE_KEEPING_PINS_H

#include "topic/history/tables/files.h"
#include "topic/replicate/mesh/neighbours.h"

struct pins_link {
    uint64_t asked; /* The position of the latest question. */
    bool awaited;   /* It has not been answered. There is no other until then. */
};

struct pins {
    struct env *env;
    struct neighbours *neighbours;
    const struct changes *changes;
    size_t annex;
    bool review_due;        /* The least of the readers' marks may have risen. */
    struct cid reviewed_by; /* The descriptor of the last review. */
    uint64_t confirmed;     /* By all readers, as far as is worth knowing. */
    bool reviews_files;     /* A reader that the files waited for may have been removed. */
    struct file_entry reviewed_file;
};

void pins_on_confirm(struct pins *pins, struct neighbour *from, const struct message *message);
/* The neighbour has said that it holds all of a file, which confirms it for the readers that it has proven to be. */
void pins_on_file_held(struct pins *pins, const struct neighbour *from, const struct file_id *id);
void pins_tick(struct pins *pins);
void pins_commit_failed(struct pins *pins);

#endif
