/* An empty store in memory under an overlay, made afresh for each test. */
#ifndef ALDER_TESTS_TOPIC_HISTORY_SCRATCH_H
#define ALDER_TESTS_TOPIC_HISTORY_SCRATCH_H

#include "tests/support/memory_store.h"
#include "tests/support/test.h"

extern struct memory_store *memory;
extern struct overlay *overlay;
extern struct random chance;

/* An entry of cmocka's table, whose overlay is full at so many bytes. */
#define SCRATCH_TEST(test, full_bytes)                                                                                 \
    cmocka_unit_test_prestate_setup_teardown(test, scratch_set_up, scratch_tear_down, &(size_t){full_bytes})

int scratch_set_up(void **state);
int scratch_tear_down(void **state);

#endif
