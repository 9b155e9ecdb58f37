#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"

static enum alder_status resolve_letter(void *context, struct slice user, struct peer_id *out, struct alder_error *err)
{
    (void)context;
    if (user.len != 1)
        return error_set(err, ALDER_NOT_FOUND, "no such contact");
    *out = *cast_id((char)user.data[0]);
    return ALDER_OK;
}

static enum alder_status normalize(struct topic_name *out, const char *typed, struct alder_error *err)
{
    return name_normalize(out, slice_from_text(typed), &(struct name_resolver){resolve_letter, NULL}, err);
}

static void a_name_is_any_text_in_nfc(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct topic_name name;
    static const char *const cases[][2] = {{"cafe\xcc\x81", "caf\xc3\xa9"},
                                           {"../../x", "../../x"},
                                           {" News ", " News "},
                                           {"chat.lobby", "chat.lobby"},
                                           {"\xef\xac\x81", "\xef\xac\x81"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(normalize(&name, cases[i][0], &err));
        assert_string_equal(name.text, cases[i][1]);
        assert_int_equal(name_split(name.text).kind, NAME_PLAIN);
    }
    assert_fails(name_decode(&name, slice_from_text("cafe\xcc\x81"), &err), ALDER_MALFORMED, "NFC");
    assert_fails(normalize(&name, "", &err), ALDER_INVALID, "empty");
    assert_fails(normalize(&name, "\xff", &err), ALDER_INVALID, "UTF-8");
    assert_fails(name_normalize(&name, (struct slice){(const uint8_t *)"a\0b", 3}, NULL, &err), ALDER_INVALID, "NUL");
}

static void the_limit_counts_percent_encoded_characters(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct topic_name name;
    assert_ok(name_normalize(&name, sample_filler(NAME_SIZE_MAX), NULL, &err));
    struct cid longest = topic_id_of(cast_id('A'), name.text), open = topic_id_of(NULL, name.text);
    assert_false(cid_equal(&longest, &open));
    assert_fails(name_normalize(&name, sample_filler(NAME_SIZE_MAX + 1), NULL, &err), ALDER_LIMIT, "201 characters");
    assert_fails(name_normalize(&name, sample_filler(1 << 20), NULL, &err), ALDER_LIMIT, "limit of 200");
    char text[70] = "ab";
    memset(text + 2, ':', 66);
    assert_ok(normalize(&name, text, &err));
    text[68] = 'c';
    assert_fails(normalize(&name, text, &err), ALDER_LIMIT, "201 characters");
}

static void both_ends_of_a_conversation_spell_one_name(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct topic_name mine, theirs, typing, back;
    assert_ok(normalize(&mine, "chat.direct.A:B", &err));
    assert_ok(normalize(&theirs, "chat.direct.B:A", &err));
    assert_string_equal(mine.text, theirs.text);
    assert_ok(name_decode(&back, slice_from_text(mine.text), &err));

    assert_true(name_typing_of(&typing, mine.text) && name_conversation_of(&back, typing.text));
    assert_string_equal(back.text, mine.text);
    assert_ok(normalize(&theirs, "typing.B:A", &err));
    assert_string_equal(typing.text, theirs.text);
    assert_true(name_typing_of(&typing, "chat.group.eng"));
    assert_string_equal(typing.text, "typing.eng");
    assert_false(name_typing_of(&typing, "news") || name_conversation_of(&back, "news"));

    char *first = mine.text + strlen("chat.direct."), *second = first + PEER_ID_TEXT_LEN + 1, held[PEER_ID_TEXT_LEN];
    memcpy(held, first, sizeof held);
    memcpy(first, second, sizeof held);
    memcpy(second, held, sizeof held);
    assert_fails(name_decode(&back, slice_from_text(mine.text), &err), ALDER_MALFORMED, "order");
}

static void a_reserved_name_must_have_its_form(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct topic_name name;
    static const char *const cases[] = {"chat.direct.A", "chat.inbox.", "chat.group.a:b", "system."};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(normalize(&name, cases[i], &err), ALDER_INVALID, "must have the form");
    assert_fails(normalize(&name, "presence.kitchen", &err), ALDER_NOT_FOUND, "presence.PEER: no such contact");
    assert_fails(name_decode(&name, slice_from_text("presence.kitchen"), &err), ALDER_MALFORMED, "not a peer id");
}

static void names_derive_their_rules(void **state)
{
    (void)state;
    static const struct {
        const char *typed, *rights;
        bool ephemeral;
    } cases[] = {
        {"news", "ABCD//ABCD", false},  {"chat.direct.B:C", "BC//BC", false}, {"chat.direct.B:B", "B//B", false},
        {"typing.B:C", "BC//BC", true}, {"chat.inbox.B", "B/ABCD/B", false},  {"presence.B", "B//ABCD", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err = {0};
        struct topic_name name;
        assert_ok(normalize(&name, cases[i].typed, &err));
        struct descriptor *derived = cast_derive(name.text), *owned;
        assert_string_equal(cast_rights(derived), cases[i].rights);
        assert_int_equal(derived->ephemeral, cases[i].ephemeral);
        if (derived->kind != NAME_PLAIN)
            assert_fails(descriptor_create(&owned, name.text, NO_CHANGE, cast_signing(), &err), ALDER_REJECTED,
                         "nobody can own");
    }
}

static void groups_and_system_topics_are_never_open(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *descriptor;
    static const char *const names[] = {"chat.group.eng", "typing.eng", "system.maintenance"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_fails(descriptor_derive(&descriptor, names[i], &err), ALDER_REJECTED, "never an open topic");
    assert_string_equal(cast_rights(cast_create("system.maintenance", NO_CHANGE)), "A//ABCD");
    assert_string_equal(cast_rights(cast_create("chat.group.eng", NO_CHANGE)), "A//A");
    assert_fails(descriptor_create(&descriptor, "typing.eng", NO_CHANGE, cast_signing(), &err), ALDER_REJECTED,
                 "reserved");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_is_any_text_in_nfc),
        cmocka_unit_test(the_limit_counts_percent_encoded_characters),
        cmocka_unit_test(both_ends_of_a_conversation_spell_one_name),
        cmocka_unit_test(a_reserved_name_must_have_its_form),
        cmocka_unit_test(names_derive_their_rules),
        cmocka_unit_test(groups_and_system_topics_are_never_open),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
