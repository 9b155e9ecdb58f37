/* The asker's side of reconciling a set: it descends the branches whose sums differ from a neighbour's, and fetches
 * from the small ones what this node lacks. */
#ifndef ALDER_TOPIC_REPLICATE_SETS_DESCENT_H
#define ALDER_TOPIC_REPLICATE_SETS_DESCENT_H

#include "topic/replicate/common/message.h"
#include "topic/replicate/sets/set.h"

struct doubtful_branch {
    uint64_t branch;
    bool is_small;
    bool is_asked;
};

/* Zeroed is none. */
struct descent {
    ARRAY_OF(struct doubtful_branch) branches; /* In order of place. */
    struct seal_key through;                   /* Members up to this place have come, or are not wanted. */
    bool is_fetching;                          /* The open question is a fetch, and no comparison. */
    unsigned fruitless;
};

/* Only members past `after` are looked for. */
enum alder_status descent_begin(struct descent *descent, const struct set *set, const struct seal_key *after,
                                struct alder_error *err);
void descent_close(struct descent *descent);

static inline bool descent_is_done(const struct descent *descent)
{
    return descent->branches.count == 0;
}

/* A neighbour can make differences up without end, so give up when this holds. It does after a failure too. */
bool descent_is_futile(const struct descent *descent);
/* Writes the list of the next question, and sets is_fetching. A fetch also carries `through`. */
enum alder_status descent_ask(struct descent *descent, const struct set *set, struct message_list *list,
                              struct alder_error *err);
/* Takes the answer to a comparison. Fails the reader for a fault. */
enum alder_status descent_on_sums(struct descent *descent, const struct set *set, struct dag_reader *items,
                                  struct alder_error *err);
/* After the caller has read the answer to a fetch, of which the last member had that place. */
void descent_on_members(struct descent *descent, const struct seal_key *last, bool took_any, bool is_whole);

#endif
