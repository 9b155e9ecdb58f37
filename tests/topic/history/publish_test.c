#include <stdlib.h>

#include "tests/topic/history/party.h"
#include "topic/history/tables/topic_keys.h"
#include "topic/history/write/keys/granting.h"
#include "topic/rules/privacy.h"

static struct alder_error err;

static void a_seal_takes_what_fits_its_count_and_size(void **state)
{
    (void)state;
    static const struct {
        size_t count, payload_bytes;
        uint64_t seals;
    } cases[] = {
        {SEAL_EVENTS_MAX, 2, 1}, {SEAL_EVENTS_MAX + 1, 2, 2}, {2, 500000, 1}, {2, 524288, 2}, {1, PAYLOAD_SIZE_MAX, 1},
    };
    uint8_t *payload = calloc(1, PAYLOAD_SIZE_MAX + 1);
    static struct publication publications[SEAL_EVENTS_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct party *party = party_new(NOBODY, NOBODY, 1);
        for (size_t j = 0; j < cases[i].count; j++)
            publications[j] = (struct publication){.draft.payload = {payload, cases[i].payload_bytes}};
        assert_ok(party_try_publish(party, ALICE, publications, cases[i].count, 0, &err));
        publications[0].draft.payload.len = PAYLOAD_SIZE_MAX + 1;
        assert_fails(party_try_publish(party, ALICE, publications, 1, 0, &err), ALDER_LIMIT, "payload");
        struct party *receiver = party_join(party, NOBODY);
        assert_int_equal(party_state(receiver)->seals, cases[i].seals);
        assert_int_equal(party_state(receiver)->events, cases[i].count);
        party_free(party);
        party_free(receiver);
    }
    free(payload);
}

static void a_parent_must_be_held_and_allowed_by_the_linking_rule(void **state)
{
    (void)state;
    struct party *party = party_create((struct rules_change){0});
    struct cid root = party_say(party, OWNER, "root"), seal = party_last_seal(party).key.cid;
    struct publication batch[] = {
        {.draft = {.payload = slice_from_text("reply"), .parent = root}},
        {.draft = {.payload = slice_from_text("stray"), .parent = seal}},
    };
    assert_fails(party_try_publish(party, OWNER, batch, 1, 0, &err), ALDER_REJECTED, "takes no parent");
    party_update(party, (struct rules_change){.set_linking = true, .linking = LINKING_CUSTOM});
    assert_fails(party_try_publish(party, OWNER, batch, 2, 0, &err), ALDER_NOT_FOUND, "is no event of this topic");
    assert_fails(party_try_publish(party, BOB, batch, 1, 0, &err), ALDER_REJECTED, "publish");
    assert_string_equal(party_log(party), "root reply ");

    struct buffer event = party_forge_event(party, OWNER, OWNER, &seal, "dangles");
    struct slice body = buffer_view(&event);
    party_offer_forgery(party, (struct forgery){OWNER, .bodies = &body, .body_count = 1});
    struct verify_counts counts = party_verify(party, false);
    assert_true(counts.events == 3 && counts.dangling_parents == 1 && counts.faults == 0);
    buffer_free(&event);
    party_free(party);
}

static void a_key_gives_the_first_event_to_the_same_publisher_only(void **state)
{
    (void)state;
    struct party *party = party_new(NOBODY, NOBODY, 1);
    struct publication first = {.draft.payload = slice_from_text("first"), .key = slice_from_text("order 7")};
    struct publication retry = first, other = {.draft.payload = slice_from_text("other"), .key = first.key};
    struct publication batch[] = {first, retry};
    assert_ok(party_try_publish(party, ALICE, batch, 2, 0, &err));
    party_restart(party);
    assert_ok(party_try_publish(party, ALICE, &retry, 1, 0, &err));
    assert_memory_equal(&batch[1].cid, &batch[0].cid, CID_SIZE);
    assert_memory_equal(&retry.cid, &batch[0].cid, CID_SIZE);
    assert_int_equal(retry.arrival, batch[1].arrival);
    assert_string_equal(party_log(party), "first ");
    assert_int_equal(party_try_publish(party, ALICE, &other, 1, 0, &err), ALDER_CONFLICT);
    assert_ok(party_try_publish(party, BOB, &other, 1, 0, &err));
    assert_string_equal(party_log(party), "first other ");
    party_free(party);
}

static void a_repeated_session_is_neither_doubled_nor_lost(void **state)
{
    (void)state;
    enum { COUNT = 700, FAILED = 300, COMMITTED = 520 };
    static struct publication first[COUNT], again[COUNT];
    struct party *party = party_new(NOBODY, NOBODY, 1);
    for (size_t i = 0; i < COUNT; i++)
        first[i] = again[i] = (struct publication){.session = 77, .sequence = i + 1};
    assert_ok(party_try_publish(party, ALICE, first, FAILED, 0, &err));
    assert_ok(party_try_publish(party, ALICE, first + FAILED + 1, COMMITTED - FAILED - 1, 0, &err));
    size_t taken;
    assert_ok(history_publish(party->history, party_person(ALICE), first + COMMITTED, 9, 0, party->now, &taken, &err));
    party_restart(party);
    assert_ok(party_try_publish(party, ALICE, again, COUNT, 0, &err));
    assert_int_equal(party_state(party)->events, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(cid_equal(&first[i].cid, &again[i].cid), i < COMMITTED && i != FAILED);
    party_free(party);
}

static void private_events_and_requests_rest_encrypted_and_open_for_readers(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.make_private = true, .add_requesters = party_only(BOB)});
    struct party *bob = party_join(owner, BOB);
    history_set_in_touch(owner->history, true);
    struct buffer request = party_request(bob, BOB, "secret"), plain = {0};
    party_say(owner, OWNER, "secret");
    assert_ok(party_try_publish(owner, OWNER, &(struct publication){.request = buffer_view(&request)}, 1, 0, &err));
    party_send(owner, bob);
    struct replay *replay = party_follow(bob, (struct replay_options){0});
    struct topic_keys keys = {0};
    struct history_view view = party_view(bob);
    for (size_t i = 0; i < 2; i++) {
        struct replay_item item;
        assert_ok(replay_next(replay, 0, &item, &err));
        assert_null(memmem(item.encoded.data, item.encoded.len, "secret", 6));
        assert_ok(
            topic_keys_decrypt(&(struct key_holder){&keys, &view, &bob->keyring}, NULL, &item.event, &plain, &err));
        assert_true(slice_equal(item.event.payload, slice_from_text("secret")));
    }
    topic_keys_free(&keys);
    replay_close(replay);
    buffer_free(&request);
    buffer_free(&plain);
    party_free(owner);
    party_free(bob);
}

static void only_the_owner_sets_rules_and_creates_once(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0}), *member = party_join(owner, ALICE);
    struct party *empty = party_new(OWNER, OWNER, 2), *open = party_new(NOBODY, OWNER, 3);
    const struct rules_change change = {.anyone_publishes = true};
    assert_fails(history_create(owner->history, &change, owner->now, &err), ALDER_EXISTS, "exists");
    assert_fails(history_update(member->history, &change, owner->now, &err), ALDER_REJECTED, "only the topic's owner");
    assert_fails(history_update(empty->history, &change, owner->now, &err), ALDER_NOT_FOUND, "not on this node");
    assert_fails(history_update(open->history, &change, owner->now, &err), ALDER_REJECTED, "has no owner");
    assert_fails(party_try_publish(empty, OWNER, &(struct publication){0}, 1, 0, &err), ALDER_NOT_FOUND, "rules");
    party_update(owner, change);
    party_update(owner, change);
    struct history_view view = party_view(owner);
    struct descriptor_ref ref = {0};
    for (uint64_t version = 1; version <= 2; version++) {
        assert_ok(history_next_version(&view, &ref, &err));
        assert_int_equal(ref.rank, version);
    }
    assert_int_equal(history_next_version(&view, &ref, &err), ALDER_END);
    party_free(owner);
    party_free(member);
    party_free(empty);
    party_free(open);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seal_takes_what_fits_its_count_and_size),
        cmocka_unit_test(a_parent_must_be_held_and_allowed_by_the_linking_rule),
        cmocka_unit_test(a_key_gives_the_first_event_to_the_same_publisher_only),
        cmocka_unit_test(a_repeated_session_is_neither_doubled_nor_lost),
        cmocka_unit_test(private_events_and_requests_rest_encrypted_and_open_for_readers),
        cmocka_unit_test(only_the_owner_sets_rules_and_creates_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
