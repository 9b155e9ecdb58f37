#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"
#include "topic/rules/policy.h"

static const struct cid null_parent;

static void every_combination_of_the_rules_is_judged_for_every_role(void **state)
{
    (void)state;
    /* A owns, B is the listed publisher, C the listed requester, and D a stranger. */
    static const char *const publishers[] = {"AB", "ABCD"}, *const requesters[] = {"", "C", "ABCD"};
    for (size_t rules = 0; rules < 12; rules++) {
        size_t publishing = rules % 2, asking = rules / 2 % 3;
        struct descriptor *descriptor = cast_create(
            "news", CHANGE(.add_publishers = cast_peers(publishing ? "" : "B"), .anyone_publishes = publishing,
                           .add_requesters = cast_peers(asking == 1 ? "C" : ""), .anyone_requests = asking == 2,
                           .set_linking = true, .linking = rules < 6 ? LINKING_LAST_SEEN : LINKING_CUSTOM));
        for (const char *who = "ABCD"; *who; who++) {
            bool publishes = strchr(publishers[publishing], *who), asks = strchr(requesters[asking], *who),
                 must_request;
            struct seal seal = {.topic = descriptor->topic, .publisher = *cast_id(*who), .events.count = 1};
            assert_int_equal(policy_check_seal(descriptor, &seal, NULL) == ALDER_OK, publishes);
            assert_int_equal(policy_check_author(descriptor, cast_id(*who), &must_request, NULL) == ALDER_OK,
                             publishes || asks);
            assert_int_equal(must_request, !publishes);

            struct event event = sample_event(descriptor->topic, cast_identity(*who), "hello");
            event.author_signature = sample_filler(SIGNATURE_SIZE);
            assert_int_equal(policy_check_request(descriptor, &event, NULL) == ALDER_OK, asks);
            event.publisher = seal.publisher = *cast_id(*who == 'A' ? 'B' : 'A');
            assert_int_equal(policy_check_event(descriptor, &seal, &event, &null_parent, NULL) == ALDER_OK, asks);
            event.parent = sample_cid("elsewhere");
            assert_int_equal(policy_check_event(descriptor, &seal, &event, &null_parent, NULL) == ALDER_OK,
                             asks && rules >= 6);
        }
    }
}

static void an_owner_who_may_not_publish_still_writes_empty_seals(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *descriptor =
        cast_update(cast_create("news", CHANGE(.add_publishers = cast_peers("B"))), CHANGE(.remove = cast_peers("A")));
    struct seal seal = {.topic = descriptor->topic, .publisher = *cast_id('A')};
    assert_ok(policy_check_seal(descriptor, &seal, &err));
    seal.events.count = 1;
    assert_fails(policy_check_seal(descriptor, &seal, &err), ALDER_REJECTED, "not allowed to publish to \"news\"");
    seal = (struct seal){.topic = descriptor->topic, .publisher = *cast_id('D')};
    assert_fails(policy_check_seal(descriptor, &seal, &err), ALDER_REJECTED, "not allowed");
    seal = (struct seal){.topic = sample_cid("other"), .publisher = *cast_id('A')};
    assert_fails(policy_check_seal(descriptor, &seal, &err), ALDER_REJECTED, "another topic");
}

static void an_event_must_fit_its_seal_and_its_topic(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *open = cast_derive("news"), *secret = cast_create("news", CHANGE(.make_private = true));
    struct seal seal = {.publisher = *cast_id('A')};
    struct cid last = sample_cid("last");
    struct event good = sample_event(open->topic, cast_identity('A'), "hello"), event;
    good.parent = last;
    assert_ok(policy_check_event(open, &seal, &good, &last, &err));
    assert_fails(policy_check_event(open, &seal, &good, &null_parent, &err), ALDER_REJECTED, "parent must be null");
    assert_fails(policy_check_event(secret, &seal, &good, &last, &err), ALDER_REJECTED, "another topic");
    event = good;
    event.author = *cast_id('B');
    assert_fails(policy_check_event(open, &seal, &event, &last, &err), ALDER_REJECTED, "has not signed it");
    event.publisher = event.author;
    assert_fails(policy_check_event(open, &seal, &event, &last, &err), ALDER_REJECTED, "not its seal's");
    event = good;
    event.key_id = sample_filler(KEY_ID_SIZE);
    assert_fails(policy_check_event(open, &seal, &event, &last, &err), ALDER_REJECTED, "topic is public");
    good.topic = secret->topic;
    assert_fails(policy_check_event(secret, &seal, &good, &last, &err), ALDER_REJECTED, "not encrypted");
}

static void an_inbox_takes_only_small_records(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *inbox = cast_derive(name_for_users(NAME_INBOX, cast_id('B'), NULL).text);
    struct event request = sample_event(inbox->topic, cast_identity('D'), "");
    request.key_id = sample_filler(KEY_ID_SIZE);
    request.payload = sample_filler(4096);
    assert_ok(policy_check_request(inbox, &request, &err));
    request.payload = sample_filler(4097);
    assert_fails(policy_check_request(inbox, &request, &err), ALDER_REJECTED, "limit of 4096");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_combination_of_the_rules_is_judged_for_every_role),
        cmocka_unit_test(an_owner_who_may_not_publish_still_writes_empty_seals),
        cmocka_unit_test(an_event_must_fit_its_seal_and_its_topic),
        cmocka_unit_test(an_inbox_takes_only_small_records),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
