#include "event/value_entry.h"

#include "tests/support/test.h"

#define SLOT "000102030405060708090a0b0c0d0e0f"
#define STAMP "00000000000009"

static void only_a_list_of_that_form_counts(void **state)
{
    (void)state;
    static const struct {
        const char *name, *items;
        size_t count;
        bool has_form;
    } cases[] = {
        {"no ids", "581801" SLOT STAMP, 1, true},
        {"four ids", "582801" SLOT STAMP SLOT, 1, true},
        {"one index twice", "581801" SLOT STAMP "581801" SLOT STAMP, 2, true},
        {"five ids", "582c01" SLOT STAMP SLOT "01020304", 1, false},
        {"part of an id", "581901" SLOT STAMP "01", 1, false},
        {"short", "5401" SLOT "000009", 1, false},
        {"past the events", "581802" SLOT STAMP, 1, false},
        {"descending", "581801" SLOT STAMP "581800" SLOT STAMP, 2, false},
        {"no bytes", "01", 1, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(buffer_free) struct buffer items = test_from_hex(cases[i].items);
        if (value_entries_have_form((struct dag_list){cases[i].count, buffer_view(&items)}, 2) != cases[i].has_form)
            fail_msg("%s", cases[i].name);
    }
}

static void an_entry_counts_up_to_the_clock_and_an_events_later_ones_vacate(void **state)
{
    (void)state;
    static const struct value_entry written[] = {{0, .stamp = 9}, {0, .stamp = 9}, {1, .stamp = 10},
                                                 {1, .stamp = 1}, {2, .stamp = 0}, {3, .stamp = 8}};
    static const struct value_entry counted[] = {
        {0, .stamp = 9}, {0, .stamp = 9, true}, {1, .stamp = 1, true}, {3, .stamp = 8}};
    SCOPED(buffer_free) struct buffer items = {0};
    for (size_t i = 0; i < COUNT_OF(written); i++)
        value_entry_write(&items, &written[i]);
    struct value_entries entries = {{COUNT_OF(written), buffer_view(&items)}, .clock = 9};
    struct value_entry entry;
    for (size_t i = 0; i < COUNT_OF(counted); i++) {
        assert_true(value_entries_next(&entries, &entry));
        assert_true(entry.index == counted[i].index && entry.stamp == counted[i].stamp &&
                    entry.vacates == counted[i].vacates);
    }
    assert_false(value_entries_next(&entries, &entry));
}

static void slots_are_those_of_the_specification(void **state)
{
    (void)state;
    SCOPED(buffer_free)
    struct buffer wanted = test_from_hex("de170a6658a62cde6dc86bbc15432ca8"
                                         "e16109479356d7d654ec0cf0e57f1755");
    struct value_slot slots[] = {value_slot_of_subject(slice_from_text("tea")),
                                 value_slot_under_key(&(struct cipher_key){.secret = {0}}, slice_from_text("tea"))};
    assert_memory_equal(slots, wanted.data, sizeof slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_list_of_that_form_counts),
        cmocka_unit_test(an_entry_counts_up_to_the_clock_and_an_events_later_ones_vacate),
        cmocka_unit_test(slots_are_those_of_the_specification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
