/* Finding the holders of a file that no trader has. The question spreads from neighbour to neighbour, and each answer
 * comes back the way that it went. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_LOCATING_H
#define ALDER_TOPIC_REPLICATE_FILES_LOCATING_H

#include "topic/replicate/files/books.h"
#include "topic/replicate/files/traders.h"

enum { LOCATE_HOPS_MAX = 8, ANSWERERS_MAX = 12 };

struct question {
    uint64_t number;
    uint64_t asker; /* The serial of the neighbour that it came from; 0 for this node's own. */
    uint64_t hops;
    uint64_t heard_ms;
    struct file_id file;
    struct answerer {
        uint64_t serial;
        size_t holders;
    } answerers[ANSWERERS_MAX];
};

struct locating_link {
    struct rate questions;
};

struct locating {
    struct env *env;
    struct traders *traders;
    struct books *books;
    size_t annex;
    struct rate own;
    ARRAY_OF(struct question) recent; /* The oldest first. */
};

/* When this node may next ask. */
uint64_t locating_ready_ms(const struct locating *locating);
/* Those that answer become guests. The neighbours may pass the question on `hops` times. */
void locating_ask(struct locating *locating, const struct file_id *file, uint64_t hops);
void locating_on_locate(struct locating *locating, struct trader *from, const struct message *message);
void locating_on_found(struct locating *locating, struct trader *from, const struct message *message,
                       struct dag_reader *items);

#endif
