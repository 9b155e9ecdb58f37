#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"

static void updates_change_who_may_do_what(void **state)
{
    (void)state;
    const struct {
        struct rules_change change;
        const char *rights;
    } steps[] = {
        {{.add_publishers = cast_peers("CBB"), .add_requesters = cast_peers("D")}, "ABC/D/ABCD"},
        {{.remove = cast_peers("A")}, "BC/D/ABCD"},
        {{.remove = cast_peers("D")}, "BC//ABCD"}, /* The last requester leaves nobody, not anyone. */
        {{.anyone_publishes = true, .anyone_requests = true}, "ABCD/ABCD/ABCD"},
        {{.add_publishers = cast_peers("B"), .add_requesters = cast_peers("C")}, "AB/C/ABCD"},
        {{.make_private = true}, "AB/C/ABC"},
        {{.nobody_requests = true}, "AB//ABC"},
        {{.anyone_publishes = true, .anyone_requests = true}, "ABC/ABC/ABC"},
        {{.remove = cast_peers("B"), .add_readers = cast_peers("D")}, "ACD/ACD/ACD"},
    };
    struct descriptor *current = cast_create("news", NO_CHANGE);
    assert_string_equal(cast_rights(current), "A//ABCD");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        current = cast_update(current, &steps[i].change);
        assert_string_equal(cast_rights(current), steps[i].rights);
        assert_int_equal(current->version, i + 2);
    }
}

static void settings_and_subtopics_carry_over(void **state)
{
    (void)state;
    struct descriptor *sport = cast_create("sport", NO_CHANGE), *art = cast_create("art", NO_CHANGE);
    struct descriptor *current = cast_create(
        "news", CHANGE(.ephemeral = true, .link_subtopic = sport, .set_linking = true, .linking = LINKING_CUSTOM));
    current = cast_update(current, CHANGE(.set_retain = true, .retain = {20 << 20, 1000}));
    current = cast_update(current, CHANGE(.link_subtopic = art));
    assert_true(current->ephemeral && current->linking == LINKING_CUSTOM);
    assert_true(current->retain.size_bytes == 20 << 20 && current->retain.age_ms == 1000);
    struct dag_list rest = current->subtopics;
    struct subtopic subtopic;
    assert_true(subtopic_next(&rest, &subtopic) && cid_equal(&subtopic.descriptor, &art->cid));
    assert_true(subtopic_next(&rest, &subtopic) && strcmp(subtopic.name.text, "sport") == 0);
    assert_false(subtopic_next(&rest, &subtopic));
    assert_null(cast_update(current, CHANGE(.link_subtopic = art, .add_publishers = cast_peers("A"))));
}

static void a_change_that_cannot_work_is_refused_with_its_cause(void **state)
{
    (void)state;
    struct descriptor *listed = cast_create("news", NO_CHANGE),
                      *open = cast_create("wall", CHANGE(.anyone_publishes = true));
    struct descriptor *group = cast_create("secret", CHANGE(.anyone_publishes = true, .add_readers = cast_peers("B")));
    struct descriptor *child = cast_create("secret.more", CHANGE(.under = group)), *out;
    const struct peer_id no_key = {{2}};
    const struct {
        const struct descriptor *current;
        struct rules_change change;
        const char *cause;
    } cases[] = {
        {listed, {.anyone_publishes = true, .add_publishers = cast_peers("B")}, "not both"},
        {listed, {.anyone_requests = true, .nobody_requests = true}, "choose one"},
        {listed, {.ephemeral = true}, "only when it is created"},
        {listed, {.remove = cast_peers("A")}, "no publisher"},
        {listed, {.remove = cast_peers("B")}, "none of the lists"},
        {listed, {.remove = cast_peers("B"), .add_requesters = cast_peers("B")}, "both added and removed"},
        {listed, {.link_subtopic = listed}, "its own sub-topic"},
        {open, {.remove = cast_peers("B")}, "list the publishers instead"},
        {group, {.remove = cast_peers("A")}, "always a reader"},
        {group, {.add_readers = {&no_key, 1}}, "not the key of any identity"},
        {child, {.add_publishers = cast_peers("C")}, "there first"},
        {child, {.remove = cast_peers("B")}, "readers of its parent"},
    };
    struct alder_error err = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(descriptor_update(&out, cases[i].current, &cases[i].change, cast_signing(), &err), ALDER_INVALID,
                     cases[i].cause);

    struct signing stranger = *cast_signing();
    stranger.signer = cast_identity('B');
    assert_fails(descriptor_update(&out, listed, NO_CHANGE, &stranger, &err), ALDER_REJECTED, "only its owner");
    assert_fails(descriptor_update(&out, cast_derive("news"), NO_CHANGE, &stranger, &err), ALDER_REJECTED, "no owner");
    assert_fails(descriptor_create(&out, "mine", CHANGE(.under = group), &stranger, &err), ALDER_REJECTED, "one owner");
}

static void a_merge_gives_the_same_rights_whichever_side_wins(void **state)
{
    (void)state;
    struct peer_ids b = cast_peers("B"), c = cast_peers("C"), d = cast_peers("D");
    const struct {
        const char *name;
        struct rules_change base, one, other;
        const char *rights;
    } cases[] = {
        {"two additions", {.ephemeral = false}, {.add_publishers = b}, {.add_publishers = c}, "ABC//ABCD"},
        {"a removal and an addition", {.add_publishers = b}, {.remove = b}, {.add_publishers = c}, "AC//ABCD"},
        {"removal beats another role", {.add_publishers = b}, {.remove = b}, {.add_requesters = b}, "A//ABCD"},
        {"removal beats opening up",
         {.add_publishers = cast_peers("BC")},
         {.remove = b},
         {.anyone_publishes = true},
         "AC//ABCD"},
        {"opening up removes nobody",
         {.add_publishers = b},
         {.anyone_publishes = true},
         {.add_requesters = b},
         "ABCD/B/ABCD"},
        {"the stricter of two changes",
         {.ephemeral = false},
         {.anyone_requests = true},
         {.add_requesters = d},
         "A/D/ABCD"},
        {"each removes one requester", {.add_requesters = cast_peers("BC")}, {.remove = b}, {.remove = c}, "A//ABCD"},
        {"each removes one publisher", {.add_publishers = b}, {.remove = b}, {.remove = cast_peers("A")}, "A//ABCD"},
        {"a removed reader is not let back",
         {.add_readers = b},
         {.remove = b},
         {.add_publishers = cast_peers("BC")},
         "AC//AC"},
        {"one side goes private", {.ephemeral = false}, {.add_readers = b}, {.add_publishers = c}, "AC//ABC"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct descriptor *base = cast_create("news", &cases[i].base);
        struct descriptor *sides[] = {cast_update(base, &cases[i].one), cast_update(base, &cases[i].other)};
        for (size_t winner = 0; winner < 2; winner++) {
            struct descriptor *merged = cast_merge(base, sides[winner], sides[1 - winner]);
            const char *rights = cast_rights(merged);
            if (strcmp(rights, cases[i].rights) != 0)
                fail_msg("%s, side %zu winning: got %s", cases[i].name, winner, rights);
        }
    }
}

static void a_merge_repeats_settings_and_joins_unrelated_first_versions(void **state)
{
    (void)state;
    struct descriptor *base = cast_create("news", NO_CHANGE);
    struct descriptor *winner = cast_update(base, CHANGE(.set_retain = true, .retain = {100, 0}));
    struct descriptor *loser =
        cast_update(base, CHANGE(.set_retain = true, .retain = {5, 0}, .set_linking = true, .linking = LINKING_CUSTOM,
                                 .link_subtopic = cast_create("sport", NO_CHANGE)));
    struct descriptor *merged = cast_merge(base, winner, loser);
    assert_true(merged->retain.size_bytes == 100 && merged->linking == LINKING_CUSTOM && merged->subtopics.count == 1);

    winner = cast_create("news", CHANGE(.add_publishers = cast_peers("B"), .anyone_requests = true));
    loser = cast_create("news", CHANGE(.add_publishers = cast_peers("C")));
    assert_string_equal(cast_rights(cast_merge(NULL, winner, loser)), "ABC//ABCD");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(updates_change_who_may_do_what),
        cmocka_unit_test(settings_and_subtopics_carry_over),
        cmocka_unit_test(a_change_that_cannot_work_is_refused_with_its_cause),
        cmocka_unit_test(a_merge_gives_the_same_rights_whichever_side_wins),
        cmocka_unit_test(a_merge_repeats_settings_and_joins_unrelated_first_versions),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
