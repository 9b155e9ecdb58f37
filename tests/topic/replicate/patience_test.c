/* How long a replica waits when its disk is short of room: both sides of each limit in docs/storage.md. */
#include "tests/topic/replicate/club.h"

enum { KIB = 1 << 10, MIB = 1 << 20, SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS };
/* Covers the links' latency, a commit, and the steps in which the test looks. */
enum { SLACK_MS = 100 };

static struct guest *publisher, *receiver;

static void meet(const struct rules_change *rules)
{
    club_begin((struct cluster_options){.seed = 1});
    publisher = club_host(rules);
    receiver = club_add(publisher, ORDINARY);
    assert_soon(5000, guest_status(publisher).caught_up && guest_status(receiver).caught_up);
    club_run(SECOND_MS);
}

static void set_room(struct guest *guest, uint64_t bytes)
{
    core_set_room(cluster_core(guest->node), bytes);
}

/* ---- A publisher that outruns its neighbours ---- */

enum { WINDOW = 64 * KIB, EVENT_SIZE = 32 * KIB };

/* No receipt comes, so retention keeps all that is published. Returns by how much that passes the window. */
static uint64_t outrun(void)
{
    meet(&(struct rules_change){.set_retain = true, .retain.size_bytes = WINDOW});
    receiver->mutes = 1 << MESSAGE_RECEIPT;
    for (size_t i = 1; i <= 8; i++) {
        guest_flood(publisher, 1, EVENT_SIZE);
        assert_soon(SLACK_MS, publisher->published == i);
    }
    club_run(SECOND_MS);
    return guest_state(publisher).bytes - WINDOW;
}

static void a_publisher_waits_only_past_a_quarter_of_the_room(void **state)
{
    (void)state;
    uint64_t excess = outrun();
    set_room(publisher, 4 * excess);
    guest_say(publisher, "at a quarter");
    assert_soon(SLACK_MS, publisher->published == 9);
    guest_say(publisher, "past it");
    club_run(SECOND_MS);
    assert_int_equal(publisher->published, 9);
}

static void expect_a_wait_of_10_s(uint64_t room)
{
    outrun();
    set_room(publisher, room);
    guest_say(publisher, "held");
    club_run(10 * SECOND_MS - SLACK_MS);
    assert_int_equal(publisher->published, 8);
    assert_soon(2 * SLACK_MS, publisher->published == 9);
}

static void a_publisher_waits_10_s_for_neighbours_that_store_nothing(void **state)
{
    (void)state;
    expect_a_wait_of_10_s(WINDOW);
}

static void a_publisher_with_no_room_at_all_waits_as_long(void **state)
{
    (void)state;
    expect_a_wait_of_10_s(0);
}

static void a_publisher_goes_on_once_a_neighbour_has_stored_its_events(void **state)
{
    (void)state;
    outrun();
    set_room(publisher, WINDOW);
    guest_say(publisher, "held");
    club_run(SECOND_MS);
    assert_int_equal(publisher->published, 8);
    receiver->mutes = 0;
    replica_seek_copies(guest_replica(publisher), 1, cluster_moment(publisher->node));
    assert_soon(SECOND_MS, publisher->published == 9);
}

/* ---- A receiver whose commits fail ---- */

static size_t fetches(void)
{
    return receiver->sent[MESSAGE_FETCH];
}

static bool holds_uncommitted_event(void)
{
    return history_state(replica_history(guest_replica(receiver)))->events > guest_state(receiver).events;
}

/* Runs until the receiver loses the event that it has taken in. Its pause counts from then. */
static void await_failure(void)
{
    for (uint64_t end_ms = club_now_ms() + SLACK_MS; !holds_uncommitted_event(); club_run(1))
        assert_true(club_now_ms() < end_ms);
    assert_soon(MINUTE_MS, !holds_uncommitted_event());
}

static void expect_no_fetch_for(uint64_t duration_ms)
{
    size_t before = fetches();
    club_run(duration_ms);
    assert_int_equal(fetches(), before);
}

/* The receiver has just failed. It fetches the event after that pause, and fails again. */
static void expect_pause(uint64_t pause_ms)
{
    expect_no_fetch_for(pause_ms - SLACK_MS);
    size_t before = fetches();
    for (uint64_t end_ms = club_now_ms() + 2 * SLACK_MS; fetches() == before; club_run(1))
        assert_true(club_now_ms() < end_ms);
    await_failure();
}

/* The receiver fails to store a pushed event, and then the same event when it has fetched it. */
static void fail_twice(uint64_t room)
{
    meet(&(struct rules_change){0});
    set_room(receiver, room);
    receiver->node->machine.traits.disk_full = true;
    guest_say(publisher, "too much");
    await_failure();
    expect_pause(SECOND_MS);
}

static void expect_pauses_of_10_minutes(uint64_t room)
{
    fail_twice(room);
    for (int i = 0; i < 3; i++)
        expect_pause(10 * MINUTE_MS);
    receiver->node->machine.traits.disk_full = false;
    assert_soon(10 * MINUTE_MS + SLACK_MS, club_agrees(1));
}

static void a_full_receiver_fetches_again_every_10_minutes(void **state)
{
    (void)state;
    expect_pauses_of_10_minutes(MIB);
}

static void a_receiver_with_no_room_at_all_waits_as_long(void **state)
{
    (void)state;
    expect_pauses_of_10_minutes(0);
}

static void a_receiver_with_just_under_32_mib_waits_as_long(void **state)
{
    (void)state;
    expect_pauses_of_10_minutes(32 * MIB - 1);
}

static void a_full_receiver_fetches_again_once_512_kib_more_is_free(void **state)
{
    (void)state;
    fail_twice(MIB);
    receiver->node->machine.traits.disk_full = false;
    set_room(receiver, MIB + 512 * KIB - 1);
    expect_no_fetch_for(MINUTE_MS);
    set_room(receiver, MIB + 512 * KIB);
    assert_soon(SECOND_MS, club_agrees(1));
}

static void with_32_mib_of_room_the_pause_doubles_from_1_s_to_30_s(void **state)
{
    (void)state;
    static const uint64_t pauses_s[] = {2, 4, 8, 16, 30, 30};
    fail_twice(32 * MIB);
    for (size_t i = 0; i < COUNT_OF(pauses_s); i++)
        expect_pause(pauses_s[i] * SECOND_MS);
}

int main(void)
{
    test_cap_resources(256, 60);
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_publisher_waits_only_past_a_quarter_of_the_room),
        CLUB_TEST(a_publisher_waits_10_s_for_neighbours_that_store_nothing),
        CLUB_TEST(a_publisher_with_no_room_at_all_waits_as_long),
        CLUB_TEST(a_publisher_goes_on_once_a_neighbour_has_stored_its_events),
        CLUB_TEST(a_full_receiver_fetches_again_every_10_minutes),
        CLUB_TEST(a_receiver_with_no_room_at_all_waits_as_long),
        CLUB_TEST(a_receiver_with_just_under_32_mib_waits_as_long),
        CLUB_TEST(a_full_receiver_fetches_again_once_512_kib_more_is_free),
        CLUB_TEST(with_32_mib_of_room_the_pause_doubles_from_1_s_to_30_s),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
