/* Workers of one shared group in the club, and the record of what they did. */
#ifndef ALDER_TESTS_TOPIC_REPLICATE_HIRING_H
#define ALDER_TESTS_TOPIC_REPLICATE_HIRING_H

#include "event/tally.h"
#include "tests/topic/replicate/club.h"

#define HIRED_GROUP "billing"

struct work_done {
    size_t finished; /* Distinct events. */
    size_t repeats;  /* Starts of an event that had been started before. */
    size_t disorder; /* Starts while the same key was in another hand, or ahead of an earlier seal with that key. */
    size_t starts_on[16]; /* By guest. */
};

extern struct work_done work_done;

#define WORK_TEST(function) cmocka_unit_test_teardown(function, hiring_end)
int hiring_end(void **state);

/* Starts the guest's first worker that does not run. */
struct sim_worker *hire(struct guest *guest, uint64_t handling_ms);
/* An open topic with that many members, who have met. */
void gather_guests(size_t count, uint64_t seed);
/* Events with that many subjects in turn, or with none. */
void order(struct guest *guest, size_t count, size_t subjects);
/* On its disk. */
uint64_t guest_tallies(const struct guest *guest);

#endif
