#include "tests/support/test.h"

#include "base/random.h"
#include "base/timers.h"

static void timers_come_due_in_order(void **state)
{
    (void)state;
    struct random random;
    random_init_number(&random, 1);
    struct timers timers = {0};
    struct timer all[200];
    uint64_t due_ms[COUNT_OF(all)];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        assert_true(timers_add(&timers, &all[i], &due_ms[i]));
    for (size_t i = 0; i < 3 * COUNT_OF(all); i++)
        timers_set(&timers, &all[i % COUNT_OF(all)], due_ms[i % COUNT_OF(all)] = random_below(&random, 1000));
    for (size_t i = 0; i < COUNT_OF(all); i += 2)
        timers_remove(&timers, &all[i]);
    size_t count = 0;
    for (uint64_t *due, last_ms = 0; (due = timers_take(&timers, 1000)); last_ms = *due, count++)
        assert_true(*due >= last_ms);
    assert_int_equal(count, COUNT_OF(all) / 2);
    timers_free(&timers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(timers_come_due_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
