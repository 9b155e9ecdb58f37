/* One pass over a neighbour's signed records, as part of a sync round. */
#ifndef ALDER_TOPIC_REPLICATE_RECORDS_PASS_H
#define ALDER_TOPIC_REPLICATE_RECORDS_PASS_H

#include "topic/replicate/records/taking.h"
#include "topic/replicate/sets/descent.h"

/* Zeroed is none. */
struct pass {
    struct taking *taking;
    uint64_t partner; /* A neighbour's serial. */
    struct descent descent;
    bool is_bounded;
    unsigned questions;
    uint64_t bytes;
    size_t refused;
};

static inline bool pass_is_running(const struct pass *pass)
{
    return pass->taking != NULL;
}

/* A bounded pass ends after a share, so that the seals need not wait for very many records. */
void pass_begin(struct pass *pass, struct taking *taking, const struct neighbour *partner, bool is_bounded);
/* Sends the next question under that number, or ends the pass and returns false. */
bool pass_ask(struct pass *pass, struct neighbour *partner, uint64_t exchange);
/* Takes the answer, which may be of either type, and returns how many records it added. Fails the reader for a fault.
 */
size_t pass_on_answer(struct pass *pass, struct neighbour *partner, const struct message *message,
                      struct dag_reader *items);
/* Ends it early, if it is running. Another is then owed. */
void pass_abandon(struct pass *pass);

#endif
