/* Deleting events: who can, what is erased and told, and what becomes of a deletion that is withdrawn or forged. */
#include <stdlib.h>

#include "event/request.h"
#include "tests/topic/history/party.h"
#include "topic/history/write/delete.h"
#include "topic/rules/policy.h"

static struct alder_error err;
static const struct replay_options live = {.live = true};

/* Alice and Bob publish, and anyone may ask. */
static struct party *owner, *alice, *bob;

static int set_up(void **state)
{
    (void)state;
    struct peer_id listed[] = {party_person(ALICE)->id, party_person(BOB)->id};
    owner = party_create((struct rules_change){.add_publishers = {listed, 2}, .anyone_requests = true});
    alice = party_join(owner, ALICE);
    bob = party_join(owner, BOB);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    struct party *all[] = {owner, alice, bob};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_int_equal(party_verify(all[i], false).faults, 0);
        party_free(all[i]);
    }
    return 0;
}

static bool stores(struct party *party, const char *text)
{
    struct store *store = memory_store_view(party->memory);
    struct store_row row;
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        for (enum alder_status status = store_first(store, table, (struct slice){0}, &row, &err); status == ALDER_OK;
             status = store_next(store, table, 0, &row, &err))
            if (row.value.len > 0 && memmem(row.value.data, row.value.len, text, strlen(text)))
                return true;
    return false;
}

/* Seals "first", "regretted" and "last" together, and gives the second. */
static struct cid say_three(struct party *party, enum person who)
{
    struct publication three[] = {{.draft.payload = slice_from_text("first")},
                                  {.draft.payload = slice_from_text("regretted")},
                                  {.draft.payload = slice_from_text("last")}};
    assert_ok(party_try_publish(party, who, three, COUNT_OF(three), 0, &err));
    return three[1].cid;
}

static struct buffer sign_deletion(enum person deleter, struct cid target)
{
    struct buffer encoded = {0};
    assert_ok(deletion_encode(&encoded, &owner->topic, &target, party_person(deleter), &err));
    return encoded;
}

/* A seal by `publisher` that lists the deletion and nothing else. */
static void list_deletion(struct party *party, enum person publisher, const struct buffer *deletion)
{
    struct forgery forgery = {publisher, .deletes = {1, buffer_view(deletion)}};
    assert_int_equal(party_offer_forgery(party, forgery).verdict, ADMIT_NEW);
}

/* Offers the last seal of `from` with that tombstone in the place of its one event. */
static enum admit_verdict offer_tombstone(struct party *from, struct party *to, const struct buffer *tombstone)
{
    SCOPED(buffer_free) struct buffer storage = {0}, packed = {0};
    struct history_view view = party_view(from);
    struct parcel parcel;
    struct bundle bundle;
    assert_ok(history_read_parcel(&view, party_last_seal(from).arrival, NULL, 0, &storage, &parcel, &err));
    assert_ok(bundle_decode(&bundle, parcel.bundle, &err));
    bundle_write(&packed, bundle.seal.encoded, bundle.descriptor, (struct dag_list){1, buffer_view(tombstone)});
    return party_offer(to, (struct parcel){.bundle = buffer_view(&packed)}).verdict;
}

static void one_event_goes_and_the_rest_of_its_seal_still_verifies(void **state)
{
    (void)state;
    struct cid event = say_three(alice, ALICE);
    party_send(alice, bob);
    struct replay *subscriber = party_follow(bob, live);
    assert_string_equal(party_read(bob, subscriber), "first regretted last ");
    assert_true(stores(bob, "regretted"));

    assert_ok(party_try_delete(alice, ALICE, &event, &err));
    party_send(alice, bob);
    party_send(bob, owner);
    assert_string_equal(party_read(bob, subscriber), "deleted ");
    assert_string_equal(party_replay(bob, live), "first last ");
    assert_string_equal(party_replay(owner, live), "first last ");
    assert_false(stores(alice, "regretted") || stores(bob, "regretted") || stores(owner, "regretted"));
    assert_int_equal(party_state(owner)->events, 2);
    assert_int_equal(party_state(owner)->lacking, 0);
    party_assert_agree(alice, owner);

    SCOPED(buffer_free) struct buffer storage = {0};
    assert_fails(history_get(memory_store_view(bob->memory), &event, 0, &storage, &(struct found_object){0}, &err),
                 ALDER_NOT_FOUND, "it was deleted");
    replay_close(subscriber);
}

static void only_the_author_and_the_owner_delete(void **state)
{
    (void)state;
    struct cid event = party_say(alice, ALICE, "mine");
    party_send(alice, bob);
    assert_fails(party_try_delete(bob, BOB, &event, &err), ALDER_REJECTED, "only its author");
    SCOPED(buffer_free) struct buffer by_bob = sign_deletion(BOB, event), forged = sign_deletion(ALICE, event);
    forged.data[forged.len - 1] ^= 1;
    list_deletion(bob, BOB, &by_bob);
    list_deletion(bob, BOB, &forged);
    assert_string_equal(party_log(bob), "mine ");

    party_send(bob, owner);
    assert_ok(party_try_delete(owner, OWNER, &event, &err));
    party_send(owner, alice);
    assert_string_equal(party_log(alice), "");
}

static void a_peer_cannot_pass_off_what_it_withholds_as_deleted(void **state)
{
    (void)state;
    struct cid event = party_say(alice, ALICE, "kept");
    struct buffer lies[] = {
        sign_deletion(BOB, event), sign_deletion(ALICE, owner->topic), sign_deletion(ALICE, event), {0}};
    lies[2].data[lies[2].len - 1] ^= 1;
    assert_ok(deletion_encode(&lies[3], &event, &event, party_person(ALICE), &err)); /* In another topic. */
    for (size_t i = 0; i < COUNT_OF(lies); i++) {
        assert_int_equal(offer_tombstone(alice, owner, &lies[i]), ADMIT_MISSING_BODIES);
        buffer_free(&lies[i]);
    }
    party_send(alice, owner);
    assert_string_equal(party_log(owner), "kept ");
}

static void a_deletion_that_no_seal_lists_erases_nothing_and_the_event_is_filled_in(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer unlisted = sign_deletion(ALICE, party_say(alice, ALICE, "kept"));
    party_send(alice, bob);
    assert_int_equal(offer_tombstone(alice, bob, &unlisted), ADMIT_KNOWN);
    assert_string_equal(party_log(bob), "kept ");

    struct replay *subscriber = party_follow(owner, live);
    assert_int_equal(offer_tombstone(alice, owner, &unlisted), ADMIT_NEW);
    assert_string_equal(party_read(owner, subscriber), "");
    assert_int_equal(party_state(owner)->lacking, 1);
    party_send(bob, owner);
    assert_string_equal(party_read(owner, subscriber), "kept ");
    assert_string_equal(party_replay(owner, live), "kept ");
    assert_int_equal(party_state(owner)->lacking, 0);
    replay_close(subscriber);
}

static void a_deletion_that_races_its_authors_removal_is_undone(void **state)
{
    (void)state;
    struct cid event = say_three(bob, BOB);
    party_send(bob, owner);
    party_send(bob, alice);
    struct replay *subscriber = party_follow(alice, live);
    party_read(alice, subscriber);
    party_update(owner, (struct rules_change){.remove = party_only(BOB)});
    assert_ok(party_try_delete(bob, BOB, &event, &err));
    party_send(bob, alice);
    party_send(bob, owner);
    assert_string_equal(party_log(owner), "first regretted last ");
    assert_string_equal(party_read(alice, subscriber), "deleted ");

    party_meet(owner, alice);
    party_meet(owner, alice);
    assert_string_equal(party_read(alice, subscriber), "regretted ");
    assert_string_equal(party_replay(alice, live), "first last regretted ");
    party_assert_agree(owner, alice);

    party_update(owner, (struct rules_change){.add_publishers = party_only(BOB)});
    party_send(owner, alice);
    assert_string_equal(party_read(alice, subscriber), "deleted ");
    assert_false(stores(owner, "regretted"));
    replay_close(subscriber);
}

static void a_publisher_cannot_list_the_deletion_of_one_who_was_removed(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer deletion = sign_deletion(BOB, party_say(bob, BOB, "on record"));
    party_send(bob, owner);
    party_update(owner, (struct rules_change){.remove = party_only(BOB), .nobody_requests = true});
    list_deletion(owner, ALICE, &deletion);
    assert_string_equal(party_log(owner), "on record ");
}

static struct cid seal_request(struct party *party, enum person publisher, const struct buffer *request)
{
    struct publication publication = {.request = buffer_view(request)};
    assert_ok(party_try_publish(party, publisher, &publication, 1, 0, &err));
    return publication.cid;
}

static void the_author_of_a_request_deletes_every_copy_and_its_publisher_none(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer request = party_request(alice, STRANGER, "regretted");
    struct cid event = seal_request(alice, ALICE, &request);
    seal_request(bob, BOB, &request);
    assert_fails(party_try_delete(alice, ALICE, &event, &err), ALDER_REJECTED, "only its author");
    SCOPED(buffer_free) struct buffer by_publisher = sign_deletion(ALICE, event);
    assert_int_equal(offer_tombstone(alice, owner, &by_publisher), ADMIT_MISSING_BODIES);

    SCOPED(buffer_free) struct buffer deletion = sign_deletion(STRANGER, cid_of(buffer_view(&request)));
    list_deletion(alice, ALICE, &deletion);
    struct replay *subscriber = party_follow(alice, live);
    party_meet(alice, bob);
    party_send(bob, owner);
    assert_string_equal(party_read(alice, subscriber), "");
    assert_false(stores(alice, "regretted") || stores(bob, "regretted") || stores(owner, "regretted"));
    assert_int_equal(party_state(bob)->events + party_state(owner)->lacking, 0);
    replay_close(subscriber);
}

static void a_request_that_is_listed_under_another_author_or_id_is_invalid(void **state)
{
    (void)state;
    for (int wrong_id = 0; wrong_id < 2; wrong_id++) {
        SCOPED(buffer_free)
        struct buffer event = party_forge_event(alice, STRANGER, ALICE, NULL, "asked"), listed = {0};
        struct cid id = owner->topic;
        if (!wrong_id)
            assert_ok(request_id(&id, buffer_view(&event), LINKING_LAST_SEEN, &err));
        seal_write_request(&listed, 0, &id, &party_person(wrong_id ? STRANGER : BOB)->id);
        struct slice body = buffer_view(&event);
        struct forgery forgery = {ALICE, .bodies = &body, 1, .requests = {1, buffer_view(&listed)}};
        assert_int_equal(party_offer_forgery(wrong_id ? alice : bob, forgery).invalid, 1);
    }
}

static void a_request_in_a_seal_of_format_1_is_deleted_through_its_publisher(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer event = party_forge_event(alice, STRANGER, ALICE, NULL, "regretted");
    struct slice body = buffer_view(&event);
    assert_int_equal(party_offer_forgery(alice, (struct forgery){ALICE, .bodies = &body, 1}).invalid, 0);
    party_send(alice, bob);
    struct cid cid = cid_of(body), target;
    assert_fails(party_try_delete(alice, ALICE, &cid, &err), ALDER_REJECTED, "only its author");
    assert_ok(
        history_name_target(bob->history, &party_person(STRANGER)->id, &cid, &target, &(struct appointment){0}, &err));
    SCOPED(buffer_free) struct buffer encoded = sign_deletion(STRANGER, target);
    struct deletion deletion;
    assert_ok(deletion_decode(&deletion, buffer_view(&encoded), &err));
    assert_fails(history_delete(bob->history, party_person(BOB), &deletion, bob->now, &(uint64_t){0}, &err),
                 ALDER_NOT_FOUND, "only the publisher that sealed it");
    assert_ok(history_delete(alice->history, party_person(ALICE), &deletion, alice->now, &(uint64_t){0}, &err));
    party_commit(alice);
    party_send(alice, bob);
    party_send(bob, owner);
    assert_false(stores(bob, "regretted"));
    assert_int_equal(party_state(owner)->events + party_state(owner)->lacking, 0);
}

static void erasing_goes_on_after_a_restart_and_a_rebuild_brings_nothing_back(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer deletes = {0};
    for (size_t i = 0; i < SEAL_DELETES_MAX; i++) {
        struct cid event = say_three(alice, ALICE);
        assert_ok(deletion_encode(&deletes, &alice->topic, &event, party_person(ALICE), &err));
    }
    alice->node.step_halvings = 5;
    party_offer_forgery(alice, (struct forgery){ALICE, .deletes = {SEAL_DELETES_MAX, buffer_view(&deletes)}});
    assert_true(stores(alice, "regretted"));
    party_restart(alice);
    party_settle(alice);
    assert_false(stores(alice, "regretted"));
    party_rebuild(alice);
    assert_int_equal(party_state(alice)->events, 2 * SEAL_DELETES_MAX);
    assert_int_equal(party_state(alice)->lacking, 0);
}

static void a_subscriber_is_told_of_expiry_once_and_a_later_one_is_not(void **state)
{
    (void)state;
    struct publication two[] = {{.draft.payload = slice_from_text("brief")},
                                {.draft.payload = slice_from_text("gone")}};
    assert_ok(party_try_publish(alice, ALICE, two, COUNT_OF(two), 1000, &err));
    struct replay *subscriber = party_follow(alice, live);
    assert_string_equal(party_read(alice, subscriber), "brief gone ");
    assert_ok(party_try_delete(alice, ALICE, &two[1].cid, &err));
    alice->now.steady_ms += 1000;
    party_settle(alice);
    assert_string_equal(party_read(alice, subscriber), "deleted expired ");
    assert_string_equal(party_replay(alice, live), "");
    assert_false(stores(alice, "brief"));
    replay_close(subscriber);
}

static void an_event_on_a_window_that_shows_no_last_event_is_valid_everywhere(void **state)
{
    (void)state;
    party_update(owner, (struct rules_change){.set_retain = true, .retain.size_bytes = 1 << 20});
    party_send(owner, alice);
    struct cid event = say_three(alice, ALICE);
    for (size_t i = 0; i < 2; i++)
        assert_ok(party_try_delete(alice, ALICE, &event, &err));
    SCOPED(buffer_free) struct buffer storage = {0};
    struct history_view view = party_view(alice);
    struct held_seal last = party_last_seal(alice);
    struct parcel parcel;
    assert_ok(history_read_parcel(&view, last.arrival, &last.key, 0, &storage, &parcel, &err));
    assert_int_equal(party_offer(bob, parcel).verdict, ADMIT_NEW);
    party_settle(bob);
    party_say(bob, BOB, "reply");
    party_send(bob, alice);
    assert_string_equal(party_log(alice), "first last reply ");
}

/* A subscriber's own idea of the replay. */
struct follower {
    struct replay *replay;
    ARRAY_OF(struct cid) shown;
};

static void follow(struct follower *follower, struct party *party)
{
    struct replay_item item;
    while (replay_next(follower->replay, party->now.steady_ms, &item, &err) == ALDER_OK) {
        size_t at = 0;
        while (at < follower->shown.count && !cid_equal(&follower->shown.items[at], &item.cid))
            at++;
        if (item.kind == REPLAY_EVENT) {
            assert_int_equal(at, follower->shown.count);
            *ARRAY_PUSH(&follower->shown) = item.cid;
        } else if ((item.kind == REPLAY_DELETED || item.kind == REPLAY_WITHDRAWN) && at < follower->shown.count) {
            ARRAY_REMOVE(&follower->shown, at, 1);
        }
    }
    assert_int_equal(follower->shown.count, party_state(party)->events);
}

static void take_random_step(struct random *random, struct party **all, struct follower *followers)
{
    enum person who = (enum person)random_below(random, 3);
    struct party *party = all[who];
    bool may_publish = policy_may_publish(history_descriptor(party->history), &party_person(who)->id);
    uint64_t choice = random_below(random, 10);
    party->now.wall_us += random_below(random, 1000);
    if (choice < 2 && may_publish) {
        say_three(party, who);
    } else if (choice < 5 && may_publish && followers[who].shown.count > 0) {
        struct cid event = followers[who].shown.items[random_below(random, followers[who].shown.count)];
        enum alder_status status = party_try_delete(party, who, &event, &err);
        assert_true(status == ALDER_OK || status == ALDER_REJECTED);
    } else if (choice == 5) {
        struct peer_ids one = party_only(random_below(random, 2) ? ALICE : BOB);
        bool is_listed = policy_may_publish(history_descriptor(owner->history), one.items);
        party_update(owner,
                     is_listed ? (struct rules_change){.remove = one} : (struct rules_change){.add_publishers = one});
    } else {
        party_send(party, all[(who + 1 + random_below(random, 2)) % 3]);
    }
}

static void members_and_their_subscribers_agree_whatever_races(void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct party *all[] = {[OWNER] = owner, [ALICE] = alice, [BOB] = bob};
        struct follower followers[COUNT_OF(all)] = {0};
        struct random random;
        random_init_number(&random, seed);
        for (size_t i = 0; i < COUNT_OF(all); i++)
            followers[i].replay = party_follow(all[i], live);
        for (size_t step = 0; step < 60; step++) {
            take_random_step(&random, all, followers);
            for (size_t i = 0; i < COUNT_OF(all); i++)
                follow(&followers[i], all[i]);
        }
        for (size_t i = 0; i < 3 * COUNT_OF(all); i++)
            party_meet(all[i % 3], all[(i + 1) % 3]);
        for (size_t i = 0; i < COUNT_OF(all); i++) {
            follow(&followers[i], all[i]);
            party_assert_agree(owner, all[i]);
            assert_int_equal(party_state(all[i])->lacking, party_state(owner)->lacking);
            replay_close(followers[i].replay);
            free(followers[i].shown.items);
        }
        tear_down(state);
        set_up(state);
    }
}

static void many_deletions_of_an_event_in_many_seals_hold_nothing_up(void **state)
{
    (void)state;
    enum { LISTINGS = 60, DELETING_SEALS = 10, STEPS_MAX = 10 };
    SCOPED(buffer_free) struct buffer event = party_forge_event(bob, BOB, BOB, NULL, "everywhere"), deletes = {0};
    SCOPED(buffer_free) struct buffer deletion = sign_deletion(BOB, cid_of(buffer_view(&event)));
    struct slice body = buffer_view(&event);
    struct cid honest = say_three(alice, ALICE);
    for (size_t i = 0; i < LISTINGS; i++)
        assert_int_equal(party_offer_forgery(alice, (struct forgery){BOB, .bodies = &body, .body_count = 1}).verdict,
                         ADMIT_NEW);
    for (size_t i = 0; i < SEAL_DELETES_MAX; i++)
        buffer_append(&deletes, deletion.data, deletion.len);
    struct forgery deleting = {BOB, .deletes = {SEAL_DELETES_MAX, buffer_view(&deletes)}};
    for (size_t i = 0; i < DELETING_SEALS; i++)
        assert_int_equal(party_offer_forgery(alice, deleting).verdict, ADMIT_NEW);
    for (size_t steps = 0; history_has_standing_work(alice->history); steps++) {
        assert_true(steps < STEPS_MAX);
        assert_ok(history_settle(alice->history, alice->now, &err));
    }
    assert_ok(party_try_delete(alice, ALICE, &honest, &err));
    assert_false(stores(alice, "regretted"));

    party_restart(alice);
    party_settle(alice);
    assert_false(stores(alice, "everywhere"));
    assert_int_not_equal(history_deadline_ms(alice->history), MOMENT_NEVER);
    for (uint64_t due_ms; (due_ms = history_deadline_ms(alice->history)) != MOMENT_NEVER; party_settle(alice))
        alice->now.steady_ms = due_ms;
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_event_goes_and_the_rest_of_its_seal_still_verifies),
        TEST(only_the_author_and_the_owner_delete),
        TEST(a_peer_cannot_pass_off_what_it_withholds_as_deleted),
        TEST(a_deletion_that_no_seal_lists_erases_nothing_and_the_event_is_filled_in),
        TEST(a_deletion_that_races_its_authors_removal_is_undone),
        TEST(a_publisher_cannot_list_the_deletion_of_one_who_was_removed),
        TEST(the_author_of_a_request_deletes_every_copy_and_its_publisher_none),
        TEST(a_request_that_is_listed_under_another_author_or_id_is_invalid),
        TEST(a_request_in_a_seal_of_format_1_is_deleted_through_its_publisher),
        TEST(erasing_goes_on_after_a_restart_and_a_rebuild_brings_nothing_back),
        TEST(a_subscriber_is_told_of_expiry_once_and_a_later_one_is_not),
        TEST(an_event_on_a_window_that_shows_no_last_event_is_valid_everywhere),
        TEST(many_deletions_of_an_event_in_many_seals_hold_nothing_up),
        TEST(members_and_their_subscribers_agree_whatever_races),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
