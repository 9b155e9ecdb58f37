/* What becomes of the work of a revoked device: what a cut keeps, what is void, and what is in doubt until then. */
#include <stdio.h>
#include <stdlib.h>

#include "event/cut.h"
#include "tests/topic/history/party.h"
#include "topic/history/tables/topic_records.h"
#include "topic/history/write/records.h"
#include "topic/history/write/sweep.h"

static struct alder_error err;
static const struct replay_options live = {.live = true};

/* Alice and Bob publish, and anyone may ask. Alice has her root at home, a phone and a tablet. */
static struct party *owner, *alice, *phone, *tablet, *bob;
static struct party **const parties[] = {&owner, &alice, &phone, &tablet, &bob};
static const enum person signers[] = {OWNER, ALICE, ALICE_PHONE, ALICE_TABLET, BOB};

static int set_up(void **state)
{
    (void)state;
    struct peer_id listed[] = {party_person(ALICE)->id, party_person(BOB)->id};
    owner = party_create((struct rules_change){.add_publishers = {listed, 2}, .anyone_requests = true});
    for (size_t i = 1; i < COUNT_OF(parties); i++)
        *parties[i] = party_join(owner, signers[i]);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(parties); i++) {
        assert_int_equal(party_verify(*parties[i], false).faults, 0);
        party_free(*parties[i]);
    }
    return 0;
}

/* The replay, with "?" before what is marked as a revoked device's. */
static const char *shown(struct party *party)
{
    static char text[4096];
    struct replay *replay = party_follow(party, (struct replay_options){0});
    struct replay_item item;
    size_t len = 0;
    while (replay_next(replay, party->now.steady_ms, &item, &err) == ALDER_OK)
        if (item.kind == REPLAY_EVENT)
            len += (size_t)snprintf(text + len, sizeof text - len, "%s%.*s ", item.in_doubt ? "?" : "",
                                    (int)item.event.payload.len, (const char *)item.event.payload.data);
    text[len] = 0;
    replay_close(replay);
    return text;
}

/* Alice revokes the device at home, and then syncs with `with`, which makes her cut. */
static void revoke_and_cut(enum person device, struct party *with)
{
    party_revoke(alice, device);
    party_send(with, alice);
}

static void devices_that_write_at_once_make_no_fork_and_a_copied_one_does(void **state)
{
    (void)state;
    struct party *copy = party_clone(phone, 7);
    party_say(alice, ALICE, "home");
    party_say(phone, ALICE_PHONE, "phone");
    party_say(tablet, ALICE_TABLET, "tablet");
    for (size_t i = 1; i < 4; i++)
        party_send(*parties[i], bob);
    assert_int_equal(party_state(bob)->heads.count, 3);
    assert_int_equal(party_state(bob)->forks, 0);
    party_say(copy, ALICE_PHONE, "copy");
    party_send(copy, bob);
    assert_int_equal(party_state(bob)->forks, 1);
    party_free(copy);
}

static void what_precedes_the_cut_stays_and_what_follows_is_taken_back(void **state)
{
    (void)state;
    party_say(phone, ALICE_PHONE, "mine");
    party_send(phone, bob);
    revoke_and_cut(ALICE_PHONE, bob);
    party_say(phone, ALICE_PHONE, "stolen");
    party_send(phone, bob);
    struct replay *subscriber = party_follow(bob, live);
    assert_string_equal(party_read(bob, subscriber), "mine stolen ");

    party_send(alice, bob);
    assert_string_equal(party_read(bob, subscriber), "-stolen ");
    assert_string_equal(shown(bob), "mine ");
    assert_string_equal(party_replay(bob, (struct replay_options){.withdrawn = true}), "stolen ");
    party_say(phone, ALICE_PHONE, "again");
    party_send(phone, bob);
    assert_string_equal(party_read(bob, subscriber), "");
    party_assert_agree(alice, bob);
    replay_close(subscriber);
}

static void until_there_is_a_cut_the_work_is_marked(void **state)
{
    (void)state;
    party_say(phone, ALICE_PHONE, "mine");
    party_say(bob, BOB, "his");
    party_meet(phone, bob);
    party_revoke(bob, ALICE_PHONE);
    assert_non_null(strstr(shown(bob), "?mine "));
    assert_null(strstr(shown(bob), "?his "));

    /* The tablet hears of it from Bob, and needs no root to cut. */
    party_meet(bob, tablet);
    assert_null(strchr(shown(bob), '?'));
    assert_non_null(strstr(shown(bob), "mine "));
    party_assert_agree(tablet, bob);
}

static void a_thief_gains_nothing_by_backdating_or_forking(void **state)
{
    (void)state;
    struct party *thief = party_clone(phone, 7);
    for (int i = 0; i < 3; i++)
        party_say(phone, ALICE_PHONE, "mine");
    party_send(phone, bob);
    revoke_and_cut(ALICE_PHONE, bob);
    party_send(alice, bob);

    thief->now.wall_us -= UINT64_C(3600000000);
    party_say(thief, ALICE_PHONE, "backdated");
    assert_true(party_last_seal(thief).key.clock < party_last_seal(bob).key.clock);
    party_send(thief, bob);
    assert_string_equal(shown(bob), "mine mine mine ");
    /* One who hears the thief first comes to the same. */
    party_send(thief, owner);
    party_send(bob, owner);
    party_assert_agree(owner, bob);
    party_free(thief);
}

static void an_accomplice_who_builds_on_void_work_does_not_save_it(void **state)
{
    (void)state;
    revoke_and_cut(ALICE_PHONE, owner);
    party_say(phone, ALICE_PHONE, "stolen");
    party_send(phone, bob);
    party_say(bob, BOB, "reply");
    party_send(alice, owner);
    party_meet(bob, owner);
    party_meet(alice, owner);
    assert_string_equal(shown(owner), "reply ");
    party_assert_agree(owner, bob);
    party_assert_agree(owner, alice);
}

static void publish_request(struct party *party, enum person publisher, struct buffer request)
{
    struct publication both[] = {{.request = buffer_view(&request)}, {.draft.payload = slice_from_text("own")}};
    assert_ok(party_try_publish(party, publisher, both, COUNT_OF(both), 0, &err));
    buffer_free(&request);
}

static void a_request_is_void_by_itself_and_the_rest_of_its_seal_stays(void **state)
{
    (void)state;
    publish_request(bob, BOB, party_request(phone, ALICE_PHONE, "asked"));
    revoke_and_cut(ALICE_PHONE, bob);
    publish_request(bob, BOB, party_request(phone, ALICE_PHONE, "stolen"));
    assert_string_equal(shown(bob), "asked own stolen own ");
    party_meet(alice, bob);
    assert_string_equal(shown(bob), "asked own own ");
    party_assert_agree(alice, bob);
}

static void what_a_thief_deleted_comes_back(void **state)
{
    (void)state;
    struct cid regretted = party_say(alice, ALICE, "regretted"), dear = party_say(alice, ALICE, "dear");
    party_send(alice, phone);
    assert_ok(party_try_delete(phone, ALICE_PHONE, &regretted, &err));
    revoke_and_cut(ALICE_PHONE, phone);
    assert_ok(party_try_delete(phone, ALICE_PHONE, &dear, &err));
    party_send(phone, bob);
    assert_string_equal(shown(bob), "");

    party_meet(alice, bob);
    assert_string_equal(shown(alice), "dear ");
    assert_string_equal(shown(bob), "dear ");
    assert_int_equal(party_state(bob)->lacking, 0);
}

static void cut_by_hand(struct party *party, enum person signer, enum person revoked)
{
    SCOPED(buffer_free) struct buffer heads = {0}, fields = {0};
    uint8_t key[SEAL_KEY_SIZE];
    struct held_seal last = party_last_seal(party);
    seal_key_to_bytes(key, &last.key);
    dag_write_bytes(&heads, (struct slice){key, sizeof key});
    cut_write_fields(&fields, &(struct cut){.revoked = party_person(revoked)->certificate.device,
                                            .heads = {1, buffer_view(&heads)}});
    assert_ok(history_write_record(party->history, RECORD_CUT, buffer_view(&fields), party_person(signer), NULL, &err));
    party_commit(party);
}

static void only_the_root_and_surviving_devices_cut(void **state)
{
    (void)state;
    revoke_and_cut(ALICE_PHONE, owner);
    party_say(phone, ALICE_PHONE, "stolen");
    party_send(phone, bob);
    cut_by_hand(phone, ALICE_PHONE, ALICE_PHONE);
    cut_by_hand(bob, BOB, ALICE_PHONE);
    party_send(phone, bob);
    party_meet(alice, bob);
    assert_string_equal(shown(bob), "");
    assert_string_equal(shown(alice), "");
}

static void a_cut_outlives_the_device_that_made_it(void **state)
{
    (void)state;
    party_say(phone, ALICE_PHONE, "mine");
    party_send(phone, tablet);
    party_revoke(bob, ALICE_PHONE);
    party_meet(bob, tablet);
    party_say(phone, ALICE_PHONE, "stolen");
    party_send(phone, bob);
    party_say(bob, BOB, "reply");
    party_send(phone, owner);
    party_say(owner, OWNER, "unaware");
    party_meet(owner, bob);
    party_send(bob, alice);
    assert_null(strstr(shown(alice), "stolen"));

    revoke_and_cut(ALICE_TABLET, bob);
    party_meet(alice, bob);
    assert_memory_equal(shown(bob), "mine ", 5);
    assert_null(strstr(shown(bob), "stolen"));
    party_assert_agree(alice, bob);
}

/* The phone is stolen, and signs a cut that leaves out all that the tablet has written. */
static void plant_cut_of_tablet(void)
{
    party_say(tablet, ALICE_TABLET, "mine");
    party_send(tablet, bob);
    cut_by_hand(phone, ALICE_PHONE, ALICE_TABLET);
    party_send(phone, bob);
    party_send(bob, alice);
}

static void a_cut_that_a_thief_left_behind_voids_nothing_when_its_target_is_revoked_later(void **state)
{
    (void)state;
    plant_cut_of_tablet();
    revoke_and_cut(ALICE_PHONE, bob);
    party_say(tablet, ALICE_TABLET, "later");
    party_send(tablet, bob);
    revoke_and_cut(ALICE_TABLET, bob);
    party_meet(alice, bob);
    assert_string_equal(shown(bob), "mine later ");
}

static void what_a_thiefs_cut_voided_comes_back_when_the_thief_is_revoked(void **state)
{
    (void)state;
    plant_cut_of_tablet();
    revoke_and_cut(ALICE_TABLET, bob);
    party_meet(alice, bob);
    assert_string_equal(shown(bob), "");
    revoke_and_cut(ALICE_PHONE, bob);
    party_meet(alice, bob);
    assert_string_equal(shown(bob), "mine ");
}

static void a_recovered_root_cuts_provisionally_and_a_survivor_adds_what_it_held(void **state)
{
    (void)state;
    party_say(phone, ALICE_PHONE, "shared");
    party_send(phone, bob);
    party_say(phone, ALICE_PHONE, "at home");
    party_send(phone, tablet);

    struct party *recovered = party_new(OWNER, ALICE, 9);
    party_revoke(recovered, ALICE_PHONE);
    party_meet(bob, recovered);
    assert_string_equal(shown(bob), "shared ");
    party_say(phone, ALICE_PHONE, "stolen");
    party_send(phone, bob);
    assert_string_equal(shown(bob), "shared ");

    struct replay *subscriber = party_follow(bob, live);
    assert_string_equal(party_read(bob, subscriber), "shared ");
    party_meet(bob, tablet);
    assert_string_equal(party_read(bob, subscriber), "at home ");
    party_meet(bob, recovered);
    party_assert_agree(recovered, tablet);
    replay_close(subscriber);
    party_free(recovered);
}

static void work_below_a_head_that_has_not_come_is_in_doubt(void **state)
{
    (void)state;
    party_say(phone, ALICE_PHONE, "first");
    party_send(phone, bob);
    party_say(phone, ALICE_PHONE, "second");
    revoke_and_cut(ALICE_PHONE, phone);
    party_send_records(alice, bob);
    party_settle(bob);
    assert_string_equal(shown(bob), "?first ");
    party_restart(bob);
    party_send(alice, bob);
    assert_string_equal(shown(bob), "first second ");
}

static void verdicts_survive_a_restart_in_mid_sweep_and_a_rebuild(void **state)
{
    (void)state;
    party_say(phone, ALICE_PHONE, "mine");
    revoke_and_cut(ALICE_PHONE, phone);
    for (int i = 0; i < 700; i++)
        party_say(phone, ALICE_PHONE, "x");
    party_send(phone, bob);
    party_say(bob, BOB, "reply");
    party_send_records(alice, bob);
    assert_ok(history_tick(bob->history, bob->now, &err));
    assert_true(history_has_standing_work(bob->history));
    party_commit(bob);
    party_restart(bob);
    party_settle(bob);
    assert_string_equal(shown(bob), "mine reply ");
    party_rebuild(bob);
    assert_string_equal(shown(bob), "mine reply ");
    assert_string_equal(shown(bob), "mine reply ");
}

static size_t count_cuts(struct party *party)
{
    struct history_view view = party_view(party);
    size_t count = 0;
    for (struct held_record held = {0}; records_next_of(&view, RECORD_CUT, NULL, &held, &err) == ALDER_OK;)
        count++;
    return count;
}

static void a_survivor_that_finds_a_cut_writes_none(void **state)
{
    (void)state;
    party_say(phone, ALICE_PHONE, "mine");
    revoke_and_cut(ALICE_PHONE, phone);
    party_say(phone, ALICE_PHONE, "stolen");
    party_send(phone, tablet);
    party_meet(alice, tablet);
    assert_int_equal(count_cuts(tablet), 1);
    assert_string_equal(shown(tablet), "mine ");
}

/* Everyone writes and meets at random while first the phone and then the tablet is revoked. Revoked devices never hear
 * of it, as a thief's would not. */
static void run_at_random(uint64_t seed)
{
    struct random random;
    random_init_number(&random, seed);
    for (unsigned step = 0; step < 60; step++) {
        size_t a = (size_t)random_below(&random, COUNT_OF(parties)), b = (size_t)random_below(&random, 5);
        char text[16];
        snprintf(text, sizeof text, "%u", step);
        bool is_revoked = signers[b] == ALICE_PHONE ? step >= 20 : signers[b] == ALICE_TABLET && step >= 40;
        if (step == 20 || step == 40)
            party_revoke(alice, step == 20 ? ALICE_PHONE : ALICE_TABLET);
        else if (a == b || random_below(&random, 3) == 0)
            party_say(*parties[a], signers[a], text);
        else if (!is_revoked)
            party_send(*parties[a], *parties[b]);
    }
    for (int round = 0; round < 2; round++) {
        party_meet(alice, bob);
        party_meet(bob, owner);
    }
    char *agreed = strdup(shown(alice));
    assert_null(strchr(agreed, '?'));
    party_say(phone, ALICE_PHONE, "late");
    party_send(phone, owner);
    struct party *newcomer = party_join(owner, STRANGER);
    party_rebuild(bob);
    struct party *all[] = {owner, bob, newcomer};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (strcmp(shown(all[i]), agreed) != 0)
            fail_msg("seed %u, party %zu: %s, not %s", (unsigned)seed, i, shown(all[i]), agreed);
    }
    free(agreed);
    party_free(newcomer);
}

static void members_agree_whatever_the_order(void **state)
{
    for (uint64_t seed = 1; seed <= 25; seed++) {
        run_at_random(seed);
        tear_down(state);
        set_up(state);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(devices_that_write_at_once_make_no_fork_and_a_copied_one_does),
        TEST(what_precedes_the_cut_stays_and_what_follows_is_taken_back),
        TEST(until_there_is_a_cut_the_work_is_marked),
        TEST(a_thief_gains_nothing_by_backdating_or_forking),
        TEST(an_accomplice_who_builds_on_void_work_does_not_save_it),
        TEST(a_request_is_void_by_itself_and_the_rest_of_its_seal_stays),
        TEST(what_a_thief_deleted_comes_back),
        TEST(only_the_root_and_surviving_devices_cut),
        TEST(a_cut_outlives_the_device_that_made_it),
        TEST(a_cut_that_a_thief_left_behind_voids_nothing_when_its_target_is_revoked_later),
        TEST(what_a_thiefs_cut_voided_comes_back_when_the_thief_is_revoked),
        TEST(a_recovered_root_cuts_provisionally_and_a_survivor_adds_what_it_held),
        TEST(work_below_a_head_that_has_not_come_is_in_doubt),
        TEST(verdicts_survive_a_restart_in_mid_sweep_and_a_rebuild),
        TEST(a_survivor_that_finds_a_cut_writes_none),
        TEST(members_agree_whatever_the_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
