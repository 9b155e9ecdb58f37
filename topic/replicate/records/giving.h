/* Giving signed records to others: pushing new ones, telling the digest of all, answering a neighbour's pass, and in an
 * inbox giving its user's certificates and revocations to those who deposit. */
#ifndef ALDER_TOPIC_REPLICATE_RECORDS_GIVING_H
#define ALDER_TOPIC_REPLICATE_RECORDS_GIVING_H

#include "event/topic_record.h"
#include "topic/replicate/records/pass.h"
#include "topic/replicate/sets/answers.h"

struct giving_link {
    uint64_t told; /* Our latest serial when we last sent it our digest. */
    bool skipped;  /* Some records were not pushed since then. */
    struct set_question question;
    uint64_t facts_given[RECORD_REVOCATION + 1]; /* To one that deposits: by kind, up to which serial. */
};

struct giving {
    struct env *env;
    struct neighbours *neighbours;
    struct taking *taking;
    size_t annex;
};

void giving_tick(struct giving *giving);
void giving_meet(struct giving *giving, const struct neighbour *neighbour);
/* Sends our digest, if it has changed since the neighbour was last told. Call it when a round of its begins. */
void giving_tell(struct giving *giving, const struct neighbour *neighbour);
void giving_on_question(struct giving *giving, struct neighbour *from, const struct message *message,
                        struct dag_reader *items);
/* Drops the neighbour's open question, and frees what that took. */
void giving_forget(struct giving *giving, const struct neighbour *neighbour);

#endif
