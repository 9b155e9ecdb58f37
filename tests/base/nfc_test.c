#include "base/nfc.h"

#include <stdlib.h>

#include "../support/test.h"

static void text_has_one_spelling_whatever_the_system_knows(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"nothing", "", ""},
        {"a joined accent", "caf\u00e9", "caf\u00e9"},
        {"a separate accent", "1 cafe\u0301/2", "1 caf\u00e9/2"},
        {"marks out of order", "q\u0307\u0323", "q\u0323\u0307"},
        {"a singleton", "\u212b", "\u00c5"},
        {"an excluded composite", "\u0958", "\u0915\u093c"},
        {"Hangul letters", "\u1100\u1161\u11a8", "\uac01"},
        {"the vowel that utf8proc 2.8 drops", "\uac00\u11a7", "\uac00\u11a7"},
        {"a pair of Unicode 13", "\U00011935\U00011930", "\U00011938"},
        {"a mark of Unicode 14", "a\u1ac1\u0323", "a\u1ac1\u0323"},
        {"a pair of Unicode 16", "\U000105d2\u0307", "\U000105d2\u0307"},
        {"bytes that are not UTF-8", "\xff\x65\u0301\xcc", "\xff\u00e9\xcc"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *got = nfc_copy(slice_from_text(cases[i][1]));
        if (!slice_equal(slice_from_text(got), slice_from_text(cases[i][2])))
            fail_msg("%s: got \"%s\"", cases[i][0], got);
        free(got);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(text_has_one_spelling_whatever_the_system_knows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
