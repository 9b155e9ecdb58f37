/* When a node carries its seals, and when it does not: windows of several sizes, floods, and neighbours that lie. */
#include "tests/topic/replicate/club.h"

#include "tests/event/samples.h"
#include "topic/history/write/records.h"

enum { WINDOW_BYTES = 64 << 10 };

static struct alder_error err;
static struct guest *home, *box;
static struct message last_watch; /* From the box, for a seal. */

static void note_watch(struct guest *from, struct guest *to, const struct message *message)
{
    (void)to;
    if (from == box && message->type == MESSAGE_WATCH && message->mark != 0)
        last_watch = *message;
}

static void begin(uint64_t seed)
{
    club_begin((struct cluster_options){.seed = seed});
    home = club_host(
        &(struct rules_change){.anyone_publishes = true, .set_retain = true, .retain.size_bytes = WINDOW_BYTES});
    box = club_add(home, (struct cluster_traits){.clock_offset_us = -3600000000});
    last_watch = (struct message){0};
    club_tap(note_watch);
    club_run(3000);
}

static struct guest *add_retaining(uint64_t size_bytes)
{
    struct guest *guest = club_add(home, ORDINARY);
    assert_ok(history_set_retention(replica_history(guest_replica(guest)), (struct retention){.size_bytes = size_bytes},
                                    &err));
    replica_history_written(guest_replica(guest), cluster_moment(guest->node));
    club_run(3000);
    return guest;
}

static void write_at_home(size_t bytes)
{
    for (size_t i = 0; i < bytes / 4000; i++) {
        guest_flood(home, 1, 4000);
        club_run(50);
    }
    club_run(4000);
}

/* The box writes while it is cut off, and the others go on. */
static void be_away(size_t seals, size_t home_bytes)
{
    cluster_set_side(box->node, 1);
    club_run(30000);
    guest_seal(box, seals);
    write_at_home(home_bytes);
    cluster_stop(box->node, CLUSTER_QUIT);
    cluster_set_side(box->node, 0);
    club_start(box);
    assert_ok(cluster_introduce(box->node, home->node, &err));
}

static size_t count_from_box(const struct guest *guest)
{
    size_t count = 0;
    for (const char *at = guest_log(guest); (at = strchr(at, 's')) != NULL; at++)
        count++;
    return count;
}

static void no_copy_is_claimed_until_the_carried_one_is_stored(void **state)
{
    (void)state;
    begin(1);
    be_away(1, 2 * WINDOW_BYTES);
    uint64_t arrival = guest_state(box).last_arrival;
    replica_seek_copies(guest_replica(box), 1, cluster_moment(box->node));
    for (size_t ms = 0; replica_copies(guest_replica(box), arrival) == 0; ms++) {
        assert_in_range(ms, 0, 5000);
        struct topic_state stored = guest_state(box);
        assert_true(topic_state_stored_arrival(&stored) < arrival || count_from_box(home) == 1);
        club_run(1);
    }
    assert_int_equal(count_from_box(home), 1);
    assert_int_equal(guest_status(box).only_here, 0);
}

static void a_member_that_keeps_everything_does_not_stop_the_carrying(void **state)
{
    (void)state;
    begin(2);
    struct guest *archive = add_retaining(UINT64_MAX);
    be_away(3, 2 * WINDOW_BYTES);
    assert_ok(cluster_introduce(box->node, archive->node, &err));
    assert_soon(5000, guest_status(box).only_here == 0 && count_from_box(home) == 3);
    assert_int_equal(count_from_box(archive), 3);
}

static void a_neighbour_that_keeps_little_causes_none(void **state)
{
    (void)state;
    begin(3);
    struct guest *small = add_retaining(8 << 10);
    be_away(3, WINDOW_BYTES / 2);
    assert_ok(cluster_introduce(box->node, small->node, &err));
    assert_soon(5000, guest_status(box).only_here == 0 && count_from_box(home) == 3);
    assert_int_equal(guest_state(box).own_events, 3);
}

static void a_silent_neighbour_only_delays_it(void **state)
{
    (void)state;
    begin(4);
    struct guest *silent = add_retaining(UINT64_MAX);
    be_away(3, 0);
    cluster_stop(box->node, CLUSTER_QUIT);
    write_at_home(2 * WINDOW_BYTES);
    silent->mutes = 1 << MESSAGE_RECEIPT;
    club_start(box);
    assert_ok(cluster_introduce(box->node, silent->node, &err));
    assert_soon(20000, guest_status(box).only_here == 0 && count_from_box(home) == 3);
}

static void a_long_backlog_arrives_though_the_others_keep_overtaking_it(void **state)
{
    (void)state;
    begin(5);
    struct guest *archive = add_retaining(UINT64_MAX);
    be_away(600, 2 * WINDOW_BYTES);
    for (size_t i = 0; guest_status(box).only_here > 0; i++) {
        assert_in_range(i, 0, 2000);
        if (i < 40) {
            cluster_set_side(box->node, i % 4 != 0);
            guest_flood(home, 10, 4000);
        } else {
            cluster_set_side(box->node, 0);
        }
        club_run(37);
    }
    assert_soon(5000, count_from_box(archive) == 600);
    assert_int_equal(guest_status(box).left_behind, 0);
    assert_in_range(guest_state(box).own_events, 1200, 2400);
}

static void a_neighbour_that_lies_causes_neither_loss_nor_endless_writing(void **state)
{
    (void)state;
    begin(6);
    home->mutes = 1 << MESSAGE_RECEIPT;
    guest_seal(box, 2);
    club_run(100);
    uint64_t first = guest_state(box).last_arrival;
    /* Of each seal it says that its window starts just above; of an empty one, that it starts there. */
    for (uint64_t end_ms = club_now_ms() + 3600000, serial = 0; club_now_ms() < end_ms; club_run(100)) {
        if (last_watch.serial == serial)
            continue;
        serial = last_watch.serial;
        struct message lie = last_watch;
        bool is_empty = lie.mark > max_u64(first, guest_state(box).carrying.last_copy);
        lie.type = MESSAGE_RECEIPT;
        lie.hops = 0;
        lie.reason = is_empty ? RECEIPT_HELD : RECEIPT_TOO_OLD;
        lie.summary.floor = is_empty ? lie.summary.latest : seal_key_successor(&lie.summary.latest);
        guest_inject(home, box, &lie);
    }
    assert_in_range(guest_state(box).own_events, 4, 40);
    assert_in_range(guest_state(box).seals, 5, 60);
    assert_int_equal(guest_status(box).only_here, 2);
    assert_int_equal(guest_status(box).left_behind, 0);
    assert_string_equal(guest_log(box), "s s ");
}

/* Whether the box gets above a floor that lies beyond all that it holds, and beyond its wall clock. */
static bool follows_a_floor_from_the_future(void)
{
    home->mutes = 1 << MESSAGE_RECEIPT;
    guest_seal(box, 1);
    assert_soon(10000, last_watch.mark == guest_state(box).last_arrival);
    struct message answer = last_watch;
    answer.type = MESSAGE_RECEIPT;
    answer.hops = 0;
    answer.reason = RECEIPT_TOO_OLD;
    answer.summary.floor.clock = (uint64_t)1 << 51;
    guest_inject(home, box, &answer);
    club_run(1000);
    return guest_state(box).highest.clock > answer.summary.floor.clock;
}

static void a_floor_moves_the_clock_only_where_anyone_could(void **state)
{
    (void)state;
    begin(9);
    club_update(home, &(struct rules_change){.add_publishers = {guest_id(box), 1}});
    club_run(1000);
    assert_false(follows_a_floor_from_the_future());
    club_update(home, &(struct rules_change){.anyone_publishes = true});
    club_run(1000);
    assert_true(follows_a_floor_from_the_future());
}

static void seals_that_a_flood_has_pushed_out_are_not_carried(void **state)
{
    (void)state;
    begin(7);
    home->mutes = 1 << MESSAGE_RECEIPT;
    guest_seal(box, 1);
    club_run(100);
    write_at_home(4 * WINDOW_BYTES);
    home->mutes = 0;
    assert_soon(30000, guest_status(box).only_here == 0);
    guest_flood(box, 5000, 500);
    assert_soon(30000, box->published == 5000 && guest_status(box).only_here == 0);
    assert_int_equal(guest_state(box).own_events, 5001);
    assert_int_equal(guest_status(box).left_behind, 0);
}

static void a_removed_reader_no_longer_counts_as_a_copy(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    home = club_host(&(struct rules_change){.make_private = true});
    struct guest *reader = club_add(NULL, ORDINARY);
    club_update(home, &(struct rules_change){.add_readers = {guest_id(reader), 1}});
    assert_ok(cluster_introduce(reader->node, home->node, &err));
    guest_say(home, "secret");
    assert_soon(20000, home->published == 1 && guest_status(home).only_here == 0 && guest_status(home).copies == 1);
    cluster_stop(reader->node, CLUSTER_QUIT);
    cluster_stop(home->node, CLUSTER_QUIT);
    club_start(home);
    club_update(home, &(struct rules_change){.remove = {guest_id(reader), 1}});
    assert_soon(1000, guest_status(home).only_here == 1);
}

static void a_reader_that_has_lost_a_device_counts_only_once_it_answers_again(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    home = club_host(&(struct rules_change){.make_private = true});
    struct guest *reader = club_add(NULL, ORDINARY);
    club_update(home, &(struct rules_change){.add_readers = {guest_id(reader), 1}});
    assert_ok(cluster_introduce(reader->node, home->node, &err));
    guest_say(home, "secret");
    assert_soon(20000, home->published == 1 && guest_status(home).only_here == 0);
    cluster_stop(reader->node, CLUSTER_QUIT);

    SCOPED(buffer_free) struct buffer encoded = {0};
    struct topic_record record;
    struct identity phone = sample_device(&reader->node->identity, 1);
    topic_record_write_revocation(&encoded, &reader->node->identity, &phone.certificate.device);
    assert_ok(topic_record_decode(&record, buffer_view(&encoded), &err));
    assert_ok(history_add_record(replica_history(guest_replica(home)), &record, RECORD_OF_OTHERS, &err));
    replica_history_written(guest_replica(home), cluster_moment(home->node));
    assert_soon(1000, guest_status(home).only_here == 1);
    club_start(reader);
    assert_soon(60000, guest_status(home).only_here == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(no_copy_is_claimed_until_the_carried_one_is_stored),
        CLUB_TEST(a_member_that_keeps_everything_does_not_stop_the_carrying),
        CLUB_TEST(a_neighbour_that_keeps_little_causes_none),
        CLUB_TEST(a_silent_neighbour_only_delays_it),
        CLUB_TEST(a_long_backlog_arrives_though_the_others_keep_overtaking_it),
        CLUB_TEST(a_neighbour_that_lies_causes_neither_loss_nor_endless_writing),
        CLUB_TEST(a_floor_moves_the_clock_only_where_anyone_could),
        CLUB_TEST(seals_that_a_flood_has_pushed_out_are_not_carried),
        CLUB_TEST(a_removed_reader_no_longer_counts_as_a_copy),
        CLUB_TEST(a_reader_that_has_lost_a_device_counts_only_once_it_answers_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
