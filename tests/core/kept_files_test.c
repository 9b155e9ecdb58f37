#include "core/topics/kept.h"

#include "tests/support/test.h"

enum { QUOTA = 100000 };

static void files_keep_to_their_shares_and_leave_those_of_events_alone(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        size_t accounts;
        uint64_t own_files, account_files, others; /* Pinned in this topic, in the account's others, and elsewhere. */
        uint64_t file;
        bool takes_file;
    } cases[] = {
        {"alone, within three quarters", 1, 0, 0, 0, 74000, true},
        {"alone, over that", 1, 0, 0, 0, 76000, false},
        {"the last quarter is for events", 2, 0, 0, 70000, 6000, false},
        {"just short of the last quarter", 2, 0, 0, 70000, 5000, true},
        {"among many, within the topic's share", 31, 0, 0, 0, 15000, true},
        {"among many, over it", 31, 0, 0, 0, 17000, false},
        {"over the account's share", 31, 0, 15000, 0, 6000, false},
        {"others have since taken the room that its files had", 31, 15000, 0, 55000, 1, false},
    };
    struct driver driver = {.options.keep_bytes = QUOTA};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        uint64_t own = cases[i].own_files, charged = own + cases[i].account_files;
        struct account account = {.pinned_bytes = charged, .pinned_file_bytes = charged};
        struct kept_topic topic = {.bytes = own, .pinned_bytes = own, .pinned_file_bytes = own, .account = &account};
        struct kept kept = {.driver = &driver, .accounts.count = cases[i].accounts, .bytes = charged + cases[i].others};
        if (kept_takes_file(&kept, &topic, cases[i].file) != cases[i].takes_file)
            fail_msg("%s: the file is judged wrongly", cases[i].name);
        if (!kept_takes(&kept, &topic, 1000, true))
            fail_msg("%s: an event is refused", cases[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_keep_to_their_shares_and_leave_those_of_events_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
