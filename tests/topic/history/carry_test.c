/* Copies of late seals: what goes into one, and how a node that holds several of one origin replays them. */
#include <stdlib.h>

#include "tests/topic/history/party.h"
#include "topic/history/write/carry.h"

static struct alder_error err;
static const struct replay_options live = {.live = true};
static const struct retention tiny = {.size_bytes = 1};

/* Alice publishes, and anyone may ask. The owner's window passes what she writes alone; Bob keeps everything. */
static struct party *owner, *alice, *bob;

static int set_up(void **state)
{
    (void)state;
    owner = party_create((struct rules_change){.add_publishers = party_only(ALICE),
                                               .anyone_requests = true,
                                               .set_retain = true,
                                               .retain = {.size_bytes = 1 << 20, .age_ms = 3600000}});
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

static void shrink(struct party *party, struct retention retain)
{
    assert_ok(history_set_retention(party->history, retain, &err));
    party_settle(party);
}

static void pass_the_window(void)
{
    owner->now.wall_us += 60000000;
    party_say(owner, OWNER, "old");
    party_say(owner, OWNER, "new");
    party_send(owner, alice);
    party_send(owner, bob);
    shrink(owner, tiny);
    shrink(owner, (struct retention){0});
}

static void carry(struct party *party, size_t seals)
{
    for (struct own_seal seal; seals-- > 0; party_commit(party)) {
        assert_ok(history_next_own(party->history, party_state(party)->shared_arrival, UINT64_MAX, &seal, &err));
        assert_ok(history_carry(party->history, seal.arrival, party->now, &err));
    }
}

static void a_copy_is_replayed_only_where_the_first_seal_is_not_held(void **state)
{
    (void)state;
    struct replay *readers[] = {party_follow(alice, live), party_follow(bob, live)};
    struct buffer request = party_request(bob, BOB, "asked");
    struct publication two[] = {{.draft.payload = slice_from_text("late")}, {.request = buffer_view(&request)}};
    assert_ok(party_try_publish(alice, ALICE, two, 2, 0, &err));
    pass_the_window();
    carry(alice, 1);
    carry(alice, 1);
    assert_int_equal(party_state(alice)->own_events - party_state(alice)->shared_events, 2);
    party_send(alice, owner);
    party_send(alice, bob);

    assert_string_equal(party_log(owner), "gap new late asked ");
    assert_int_equal(party_state(owner)->events, 3);
    assert_string_equal(party_read(alice, readers[0]), "late asked old new ");
    assert_string_equal(party_read(bob, readers[1]), "old new late asked ");
    party_rebuild(bob);
    assert_string_equal(party_log(bob), "late asked old new ");
    assert_string_equal(party_replay(bob, live), "old new late asked ");
    assert_int_equal(party_state(bob)->events, 4);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        replay_close(readers[i]);
    buffer_free(&request);
}

static void the_copy_takes_over_once_the_first_seal_is_dropped(void **state)
{
    (void)state;
    struct replay *reader = party_follow(alice, live);
    struct publication keyed = {.draft.payload = slice_from_text("late"), .key = slice_from_text("key")}, again = keyed;
    assert_ok(party_try_publish(alice, ALICE, &keyed, 1, 0, &err));
    pass_the_window();
    assert_string_equal(party_read(alice, reader), "late old new ");
    struct replay_options resumed = {.live = true, .cursor = {party_state(alice)->last_arrival, UINT32_MAX}};
    carry(alice, 1);
    shrink(alice, tiny);
    assert_string_equal(party_log(alice), "gap late ");
    assert_string_equal(party_replay(alice, live), "gap late ");
    assert_string_equal(party_read(alice, reader), "");

    assert_ok(party_try_publish(alice, ALICE, &again, 1, 0, &err));
    assert_true(cid_equal(&again.cid, &keyed.cid));
    assert_ok(party_try_delete(alice, ALICE, &keyed.cid, &err));
    assert_string_equal(party_read(alice, reader), "deleted ");
    assert_string_equal(party_replay(alice, resumed), "deleted ");
    replay_close(reader);
}

static void a_copy_has_only_the_time_left_and_revives_nothing(void **state)
{
    (void)state;
    struct publication brief = {.draft.payload = slice_from_text("brief")};
    assert_ok(party_try_publish(alice, ALICE, &brief, 1, 1000, &err));
    struct party *clone = party_clone(alice, 9);
    party_send(clone, bob);
    party_free(clone);
    pass_the_window();
    alice->now.steady_ms += 600;
    carry(alice, 1);
    bob->now.steady_ms += 1000;
    party_settle(bob);
    party_send(alice, bob);
    party_send(alice, owner);
    assert_string_equal(party_log(bob), "old new ");
    assert_string_equal(party_log(owner), "gap new brief ");
    owner->now.steady_ms += 400;
    assert_string_equal(party_log(owner), "gap new ");
}

static void deletions_are_carried_with_their_events(void **state)
{
    (void)state;
    struct publication two[] = {{.draft.payload = slice_from_text("kept")}, {.draft.payload = slice_from_text("gone")}};
    assert_ok(party_try_publish(alice, ALICE, two, 2, 0, &err));
    assert_ok(party_try_delete(alice, ALICE, &two[1].cid, &err));
    pass_the_window();
    carry(alice, 1);
    party_send(alice, owner);
    assert_string_equal(party_log(owner), "gap new kept ");
    assert_int_equal(party_state(owner)->lacking, 0);

    struct cid regretted = party_say(alice, ALICE, "regretted");
    party_send(alice, owner);
    assert_ok(party_try_delete(alice, ALICE, &regretted, &err));
    uint64_t seals = party_state(alice)->seals;
    alice->now.steady_ms += 3600000;
    carry(alice, 1);
    assert_int_equal(party_state(alice)->seals, seals + 1);
    assert_int_equal(party_state(alice)->left_behind, 0);
}

static void an_owner_that_may_not_publish_still_carries_its_deletions(void **state)
{
    (void)state;
    party_update(owner, (struct rules_change){.remove = party_only(OWNER)});
    party_send(owner, alice);
    struct cid event = party_say(alice, ALICE, "regretted");
    party_send(alice, owner);
    assert_ok(party_try_delete(owner, OWNER, &event, &err));
    carry(owner, 1);
    struct own_seal copy;
    assert_ok(history_next_own(owner->history, party_state(owner)->shared_arrival, UINT64_MAX, &copy, &err));
    assert_true(copy.is_copy);
}

static void what_is_too_old_or_no_longer_allowed_is_left_behind(void **state)
{
    (void)state;
    struct publication brief = {.draft.payload = slice_from_text("expired")};
    assert_ok(party_try_publish(alice, ALICE, &brief, 1, 1000, &err));
    party_say(alice, ALICE, "aged");
    alice->now.steady_ms += 3600000;
    struct buffer request = party_request(bob, BOB, "barred");
    struct publication two[] = {{.request = buffer_view(&request)}, {.draft.payload = slice_from_text("late")}};
    assert_ok(party_try_publish(alice, ALICE, two, 2, 0, &err));
    party_update(owner, (struct rules_change){.nobody_requests = true});
    pass_the_window();
    carry(alice, 3);
    assert_int_equal(party_state(alice)->left_behind, 2);
    party_send(alice, owner);
    assert_string_equal(party_log(owner), "gap new late ");
    buffer_free(&request);
}

static void a_backup_does_not_carry_what_its_other_self_has(void **state)
{
    (void)state;
    party_say(alice, ALICE, "late");
    struct party *backup = party_clone(alice, 9);
    pass_the_window();
    carry(alice, 1);
    party_send(alice, backup);
    uint64_t seals = party_state(backup)->seals;
    carry(backup, 1);
    assert_int_equal(party_state(backup)->seals, seals);
    assert_int_equal(party_state(backup)->own_events, party_state(backup)->shared_events);
    assert_int_equal(party_state(backup)->left_behind, 0);
    party_free(backup);
}

static void a_seal_whose_receipt_was_taken_back_is_held_but_not_carried(void **state)
{
    (void)state;
    party_say(alice, ALICE, "delivered");
    party_send(alice, owner);
    assert_ok(history_unmark_shared(alice->history, 0, &err));
    pass_the_window();
    shrink(alice, tiny);
    assert_int_equal(party_state(alice)->own_events - party_state(alice)->shared_events, 1);
    assert_string_equal(party_log(alice), "gap delivered old new ");
    carry(alice, 1);
    party_settle(alice);
    assert_string_equal(party_log(alice), "gap new ");
    assert_int_equal(party_state(alice)->left_behind, 0);
}

static void naming_a_seal_hides_nothing_but_the_same_events(void **state)
{
    (void)state;
    party_say(owner, OWNER, "true");
    struct cid first = party_last_seal(owner).key.cid;
    struct buffer other = party_forge_event(owner, OWNER, OWNER, &(struct cid){{0}}, "other");
    struct slice body = buffer_view(&other);
    struct forgery forgery = {OWNER, .bodies = &body, .body_count = 1, .carried = first};
    assert_int_equal(party_offer_forgery(owner, forgery).verdict, ADMIT_NEW);
    assert_int_equal(party_offer_forgery(owner, forgery).verdict, ADMIT_NEW);
    assert_string_equal(party_log(owner), "true other ");
    buffer_free(&other);
}

static void a_receipt_covers_what_was_dropped_but_not_what_was_passed_over(void **state)
{
    (void)state;
    party_say(alice, ALICE, "late");
    struct seal_key late = party_last_seal(alice).key, from;
    pass_the_window();
    struct history_view view = party_view(owner);
    struct seal_key last = party_last_seal(owner).key;
    assert_ok(history_covers_from(&view, &last, &from, &err));
    assert_true(seal_key_is_zero(&from));

    assert_ok(history_seal_on_top(alice->history, party_person(ALICE), alice->now, &err));
    party_commit(alice);
    party_send(alice, owner);
    party_rebuild(owner);
    view = party_view(owner);
    last = party_last_seal(owner).key;
    assert_ok(history_covers_from(&view, &last, &from, &err));
    assert_true(seal_key_compare(&late, &from) < 0 && seal_key_compare(&from, &view.state.floor) <= 0);
}

static struct store real_store;
static size_t seeks;

static enum alder_status count_seek(struct store *store, enum store_table table, enum store_seek seek, struct slice key,
                                    size_t prefix_len, struct store_row *row, struct alder_error *err_out)
{
    seeks++;
    return real_store.seek(store, table, seek, key, prefix_len, row, err_out);
}

/* The seeks that a member takes to store that many copies of one seal, the first half of them expired. */
static size_t cost_of_copies(struct slice body, size_t count)
{
    struct party *member = party_join(owner, BOB);
    struct store *watched = overlay_view(member->node.overlay);
    real_store = *watched;
    watched->seek = count_seek;
    seeks = 0;
    for (size_t i = 0; i < count; i++) {
        struct forgery copy = {ALICE, .bodies = &body, .body_count = 1, .ttl_ms = i < count / 2,
                               .carried = cid_of(body)};
        assert_int_equal(party_offer_forgery(member, copy).verdict, ADMIT_NEW);
        if (i + 1 == count / 2) {
            member->now.steady_ms += 1;
            party_settle(member);
        }
    }
    assert_string_equal(party_log(member), "again ");
    assert_int_equal(party_verify(member, false).faults, 0);
    party_free(member);
    return seeks;
}

static void many_copies_of_one_seal_cost_in_proportion(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer event = party_forge_event(alice, ALICE, ALICE, NULL, "again"), storage = {0};
    SCOPED(buffer_free) struct buffer request = party_request(bob, BOB, "again");
    struct publication asked = {.request = buffer_view(&request)};
    struct parcel parcel;
    struct bundle bundle;
    struct slice bodies[2] = {buffer_view(&event)};
    assert_ok(party_try_publish(alice, ALICE, &asked, 1, 0, &err));
    struct history_view view = party_view(alice);
    assert_ok(history_read_parcel(&view, party_last_seal(alice).arrival, NULL, 0, &storage, &parcel, &err));
    assert_ok(bundle_decode(&bundle, parcel.bundle, &err));
    assert_true(bundle_next_body(&bundle.bodies, &bodies[1]));
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        size_t few = cost_of_copies(bodies[i], 100);
        assert_in_range(cost_of_copies(bodies[i], 400), few, 6 * few);
    }
}

#define CARRY_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CARRY_TEST(a_copy_is_replayed_only_where_the_first_seal_is_not_held),
        CARRY_TEST(the_copy_takes_over_once_the_first_seal_is_dropped),
        CARRY_TEST(a_copy_has_only_the_time_left_and_revives_nothing),
        CARRY_TEST(deletions_are_carried_with_their_events),
        CARRY_TEST(an_owner_that_may_not_publish_still_carries_its_deletions),
        CARRY_TEST(what_is_too_old_or_no_longer_allowed_is_left_behind),
        CARRY_TEST(a_backup_does_not_carry_what_its_other_self_has),
        CARRY_TEST(a_seal_whose_receipt_was_taken_back_is_held_but_not_carried),
        CARRY_TEST(many_copies_of_one_seal_cost_in_proportion),
        CARRY_TEST(naming_a_seal_hides_nothing_but_the_same_events),
        CARRY_TEST(a_receipt_covers_what_was_dropped_but_not_what_was_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
