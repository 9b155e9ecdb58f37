/* Files between honest members. */
#include "tests/topic/replicate/trading.h"

static struct guest *sender, *taker;
static struct alder_error err;

static void meet(struct cluster_options options)
{
    club_begin(options);
    sender = club_host(NULL);
    taker = club_add(sender, ORDINARY);
    club_run(2000);
}

static struct guest *add_mirror(const struct guest *peer)
{
    struct guest *mirror = club_add(peer, ORDINARY);
    guest_set_policy(mirror, FILES_POLICY_ALL);
    return mirror;
}

static uint64_t bytes_got(const struct guest *guest)
{
    return guest_counters(guest).block_bytes_received;
}

static void a_file_of_any_shape_is_fetched_once(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {0, 1, LEAVES(1), LEAVES(1) + 1, LEAVES(1024), LEAVES(2048) + 1};
    meet((struct cluster_options){.seed = 1});
    guest_set_policy(taker, FILES_POLICY_NONE);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct sample_file *file = guest_share(sender, sizes[i]);
        uint64_t before = bytes_got(taker);
        guest_want(taker, file);
        assert_soon(5000, guest_stage(taker) == FILE_DONE);
        assert_true(guest_holds(taker, file));
        assert_int_equal(guest_rack(taker)->progress[TICKET].ready_leaf, file_leaf_count(sizes[i]));
        assert_in_range(bytes_got(taker) - before, sizes[i], sizes[i] + sizes[i] / 1000 + 200);
    }
    assert_in_range(guest_rack(taker)->jobs_max, 1, BLOCK_WRITES_MAX);
    assert_in_range(guest_rack(sender)->jobs_max, 1, BLOCK_READS_MAX);
    assert_soon(1000, guest_state(sender).files.only_here == 0);
}

static void only_what_the_policy_takes_comes_unasked(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 2});
    struct sample_file *small = guest_share(sender, 1 << 20), *large = guest_share(sender, (1 << 20) + 1);
    assert_soon(1000, guest_holds(taker, small));
    club_run(1000);
    assert_false(guest_holds(taker, large));
    assert_int_equal(guest_state(sender).files.only_here, 1);
    assert_int_equal(guest_status(sender).files_being_taken + guest_status(taker).files_coming, 0);
    guest_set_policy(taker, FILES_POLICY_ALL);
    assert_soon(1000, guest_holds(taker, large) && guest_state(sender).files.only_here == 0);
}

static void a_newcomer_gets_many_files_and_the_sender_its_receipts(void **state)
{
    (void)state;
    enum { COUNT = 150 };
    club_begin((struct cluster_options){.seed = 3});
    sender = club_host(NULL);
    for (size_t i = 0; i < COUNT; i++)
        guest_share(sender, 100 + i);
    taker = club_add(sender, ORDINARY);
    assert_soon(5000, guest_state(taker).files.count == COUNT);
    assert_soon(5000, guest_status(taker).files_coming == 0);
    assert_int_equal(guest_state(taker).files.lacking, 0);
    assert_soon(1000, guest_state(sender).files.only_here == 0 && guest_status(sender).files_being_taken == 0);
}

static void a_range_takes_only_its_leaves_and_overtakes_a_mirror(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 4, .bandwidth = TEN_MBIT});
    struct sample_file *film = guest_share(sender, LEAVES(3000));
    guest_want_range(taker, film, TICKET, 2047, 2049);
    assert_soon(1000, guest_stage(taker) == FILE_DONE);
    assert_int_equal(rack_count_leaves(guest_rack(taker), film, MARK_DURABLE), 2);
    assert_int_equal(guest_state(taker).files.held_bytes, LEAVES(2));

    guest_set_policy(taker, FILES_POLICY_ALL);
    club_run(2000);
    guest_want_range(taker, film, TICKET, 2500, 2502);
    assert_soon(500, guest_stage(taker) == FILE_DONE);
}

static void a_transfer_resumes_after_a_kill_of_either_end(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 5, .bandwidth = TEN_MBIT});
    guest_set_policy(taker, FILES_POLICY_ALL);
    struct sample_file *file = guest_share(sender, LEAVES(200));
    for (size_t i = 0; i < 2; i++) {
        struct guest *victim = i == 0 ? taker : sender;
        assert_soon(20000, rack_count_leaves(guest_rack(taker), file, MARK_DURABLE) > 60 * (i + 1));
        club_run(500);
        cluster_stop(victim->node, CLUSTER_KILL);
        club_start(victim);
    }
    assert_soon(30000, guest_holds(taker, file));
    assert_in_range(sender->sent[MESSAGE_BLOCK], 201, 230);
}

static void a_link_that_takes_seconds_for_a_block_will_do(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 17, .bandwidth = 7000});
    struct sample_file *file = guest_share(sender, LEAVES(10));
    assert_soon(110000, guest_holds(taker, file));
    assert_int_equal(sender->sent[MESSAGE_BLOCK], 11);
    assert_in_range(taker->sent[MESSAGE_LOCATE], 0, 8);
}

static void several_holders_serve_at_once(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 6, .bandwidth = TEN_MBIT});
    struct guest *mirrors[] = {add_mirror(sender), add_mirror(sender)};
    struct sample_file *file = guest_share(sender, LEAVES(120));
    assert_soon(30000, guest_holds(mirrors[0], file) && guest_holds(mirrors[1], file));
    guest_want(taker, file);
    assert_soon(file->ref.size * 1000 / TEN_MBIT / 2, guest_stage(taker) == FILE_DONE);
    assert_true(bytes_got(taker) < file->ref.size + LEAVES(1));
}

static void a_distant_holder_serves_a_guest(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 7});
    sender = club_host(&(struct rules_change){.make_private = true});
    taker = club_add_distant(sender, sender);
    struct sample_file *file = guest_share(sender, LEAVES(40));
    guest_want(taker, file);
    assert_soon(300, guest_stage(taker) == FILE_DONE);
    assert_false(guests_are_neighbours(taker, sender));
    assert_soon(100, guest_state(sender).files.only_here == 0);
    size_t steps = sender->sent[MESSAGE_GUEST] + taker->sent[MESSAGE_GUEST];
    assert_soon(21000, sender->sent[MESSAGE_GUEST] + taker->sent[MESSAGE_GUEST] > steps);
}

static void a_holder_that_cannot_be_dialled_is_reached_through_a_relay(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 18});
    struct guest *hub = club_add_outsider(NULL, ORDINARY);
    sender = club_add(hub, UNDIALLABLE);
    do {
        taker = club_add(hub, UNDIALLABLE);
        club_run(3000);
    } while (guests_are_neighbours(taker, sender));
    struct sample_file *file = guest_share(sender, LEAVES(20));
    guest_want(taker, file);
    assert_soon(20000, guest_stage(taker) == FILE_DONE);
    assert_false(guests_are_neighbours(taker, sender));
    assert_true(core_status(cluster_core(hub->node)).counters.relayed_bytes > file->ref.size);
}

static void a_file_that_nobody_has_comes_with_its_holder(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 8});
    struct guest *other = club_add(taker, ORDINARY);
    struct sample_file *file = guest_share(sender, LEAVES(20));
    assert_soon(3000, guest_knows(taker, file) && guest_knows(other, file));
    cluster_stop(sender->node, CLUSTER_QUIT);
    guest_set_policy(other, FILES_POLICY_ALL);
    guest_want(taker, file);
    assert_soon(10000, guest_stage(taker) == FILE_NOBODY && guest_status(other).files_coming == 0);
    club_run(600000);
    assert_int_equal(guest_stage(taker), FILE_NOBODY);
    assert_in_range(other->sent[MESSAGE_LOCATE], 2, 200);
    club_start(sender);
    assert_soon(3000, guest_stage(taker) == FILE_DONE && guest_holds(other, file));
}

static void parts_from_different_members_make_a_whole(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 9});
    struct guest *early = club_add(taker, ORDINARY), *late = club_add(taker, ORDINARY);
    struct sample_file *file = guest_share(sender, LEAVES(2100));
    guest_want_range(early, file, TICKET, 0, 2060);
    guest_want_range(late, file, TICKET, 2060, 2100);
    assert_soon(10000, guest_stage(early) == FILE_DONE && guest_stage(late) == FILE_DONE);
    cluster_stop(sender->node, CLUSTER_QUIT);
    cluster_stop(early->node, CLUSTER_QUIT);
    guest_want(taker, file);
    assert_soon(10000, guest_stage(taker) == FILE_NOBODY);
    assert_soon(2000, rack_count_leaves(guest_rack(taker), file, MARK_DURABLE) == 40);
    assert_int_equal(guest_rack(taker)->progress[TICKET].ready_leaf, 0);
    club_start(early);
    assert_soon(10000, guest_stage(taker) == FILE_DONE && guest_holds(taker, file));
}

static void a_failing_disk_is_told_of_and_outlasted(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 10});
    struct rack *rack = guest_rack(taker);
    bool *faults[] = {&rack->is_full, &rack->fails_syncs};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sample_file *file = guest_share(sender, LEAVES(20));
        *faults[i] = true;
        guest_want(taker, file);
        assert_soon(1000, guest_stage(taker) == FILE_NO_ROOM);
        assert_int_equal(rack->causes[TICKET].status, ALDER_IO);
        uint64_t before = bytes_got(taker);
        club_run(10000);
        assert_true(bytes_got(taker) - before <= 11 * file->ref.size / (i == 0 ? 20 : 1) + LEAVES(1));
        assert_int_not_equal(guest_stage(taker), FILE_DONE);
        *faults[i] = false;
        assert_soon(3000, guest_stage(taker) == FILE_DONE && guest_holds(taker, file));
    }
}

static void a_want_ends_only_once_the_books_are_committed(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 11});
    struct sample_file *file = guest_share(sender, LEAVES(20));
    guest_want(taker, file);
    taker->node->machine.traits.disk_full = true;
    club_run(3000);
    assert_int_not_equal(guest_stage(taker), FILE_DONE);
    assert_int_equal(guest_state(sender).files.only_here, 1);
    taker->node->machine.traits.disk_full = false;
    assert_soon(30000, guest_stage(taker) == FILE_DONE && guest_holds(taker, file));
}

static void a_damaged_block_is_fetched_again(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 12});
    struct sample_file *file = guest_share(sender, LEAVES(8));
    assert_soon(1000, guest_holds(taker, file));
    *rack_mark(guest_rack(sender), file, (struct file_block){0, 3}) = MARK_DAMAGED;
    *rack_mark(guest_rack(taker), file, (struct file_block){0, 5}) = MARK_DAMAGED;
    for (size_t i = 0; i < 2; i++) {
        struct guest *absent = i == 0 ? taker : sender, *present = i == 0 ? sender : taker;
        cluster_set_side(absent->node, 1);
        struct guest *newcomer = club_add(present, ORDINARY);
        assert_soon(20000, rack_count_leaves(guest_rack(present), file, MARK_DAMAGED) == 0);
        cluster_stop(newcomer->node, CLUSTER_QUIT);
        cluster_set_side(absent->node, 0);
        assert_soon(60000, rack_count_leaves(guest_rack(present), file, MARK_DURABLE) == 8);
    }
}

static void a_deletion_ends_a_transfer(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 13, .bandwidth = TEN_MBIT});
    struct sample_file *file = guest_share(sender, LEAVES(200));
    guest_want(taker, file);
    club_run(1000);
    guest_publish(sender, (struct replica_publish){.draft = &(struct draft){.deletes = sender->last_cid}}, "");
    assert_soon(1000, guest_stage(taker) == FILE_FAILED);
    assert_int_equal(guest_rack(taker)->causes[TICKET].status, ALDER_NOT_FOUND);
}

static void a_want_that_is_given_up_keeps_what_came(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 14, .bandwidth = TEN_MBIT});
    struct sample_file *file = guest_share(sender, LEAVES(200));
    guest_want(taker, file);
    club_run(700);
    assert_int_equal(guest_status(sender).files_being_taken, 1);
    replica_unwant_file(guest_replica(taker), TICKET, cluster_moment(taker->node));
    club_run(3000);
    uint32_t held = rack_count_leaves(guest_rack(taker), file, MARK_DURABLE);
    assert_in_range(held, 5, 15);
    assert_int_equal(guest_state(taker).files.held_bytes, LEAVES(held));
    assert_int_equal(guest_status(sender).files_being_taken, 0);

    guest_want(taker, file);
    club_run(300);
    assert_ok(core_leave(cluster_core(taker->node), club_topic(), false, cluster_moment(taker->node), &err));
    assert_int_equal(guest_stage(taker), FILE_FAILED);
    club_run(300);
}

static void a_keeper_carries_a_file_between_readers_who_never_meet(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 15, .bandwidth = TEN_MBIT});
    struct guest *keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = 64 << 20});
    taker = club_add_outsider(keeper, ORDINARY);
    sender = club_host_at(keeper, ORDINARY, &(struct rules_change){.add_readers = {guest_id(taker), 1}});
    club_run(3000);
    struct sample_file *file = guest_share(sender, LEAVES(40));
    assert_soon(1000, guest_state(sender).files.only_here == 1);
    /* What `pub --wait` relies on: at no moment is the file only here and not being taken. */
    while (guest_state(sender).files.only_here > 0 && guest_status(sender).files_being_taken > 0)
        club_run(1);
    assert_true(guest_holds(keeper, file));
    struct sample_file *huge = guest_share(sender, LEAVES(1100));
    assert_soon(1000, guest_knows(keeper, huge) && guest_status(sender).files_being_taken == 0);
    cluster_stop(sender->node, CLUSTER_QUIT);

    club_join(taker);
    assert_soon(10000, guest_knows(taker, file));
    club_run(3000);
    assert_true(guest_state(keeper).files.pinned_bytes >= file->ref.size);
    guest_want(taker, file);
    assert_soon(5000, guest_stage(taker) == FILE_DONE && guest_state(keeper).files.pinned_bytes == 0);
}

static void a_receipt_is_checked_at_each_meeting(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 16});
    struct sample_file *file = guest_share(sender, LEAVES(2));
    assert_soon(1000, guest_holds(taker, file) && guest_state(sender).files.only_here == 0);
    cluster_stop(sender->node, CLUSTER_QUIT);
    guest_set_policy(taker, FILES_POLICY_NONE);
    *rack_mark(guest_rack(taker), file, (struct file_block){0, 1}) = MARK_ABSENT;
    guest_want(taker, file);
    assert_soon(20000, guest_state(taker).files.lacking == 1);
    replica_unwant_file(guest_replica(taker), TICKET, cluster_moment(taker->node));
    club_start(sender);
    assert_soon(10000, guest_state(sender).files.only_here == 1);
}

/* A publisher that sees nothing being taken reads the committed books, reports them, and leaves. */
static void a_file_counts_as_being_taken_until_its_receipt_is_committed(void **state)
{
    (void)state;
    meet((struct cluster_options){.seed = 17, .commit_ms = 20});
    const struct sample_file *file = guest_share(sender, LEAVES(2));
    for (size_t ms = 0; ms < 2000 && !(guest_knows(sender, file) && guest_state(sender).files.only_here == 0); ms++) {
        if (history_state(replica_history(guest_replica(sender)))->files.count > 0)
            assert_int_equal(guest_status(sender).files_being_taken, 1);
        club_run(1);
    }
    assert_true(guest_holds(taker, file) && guest_status(sender).files_being_taken == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_file_of_any_shape_is_fetched_once),
        CLUB_TEST(only_what_the_policy_takes_comes_unasked),
        CLUB_TEST(a_newcomer_gets_many_files_and_the_sender_its_receipts),
        CLUB_TEST(a_range_takes_only_its_leaves_and_overtakes_a_mirror),
        CLUB_TEST(a_transfer_resumes_after_a_kill_of_either_end),
        CLUB_TEST(a_link_that_takes_seconds_for_a_block_will_do),
        CLUB_TEST(several_holders_serve_at_once),
        CLUB_TEST(a_distant_holder_serves_a_guest),
        CLUB_TEST(a_holder_that_cannot_be_dialled_is_reached_through_a_relay),
        CLUB_TEST(a_file_that_nobody_has_comes_with_its_holder),
        CLUB_TEST(parts_from_different_members_make_a_whole),
        CLUB_TEST(a_failing_disk_is_told_of_and_outlasted),
        CLUB_TEST(a_want_ends_only_once_the_books_are_committed),
        CLUB_TEST(a_damaged_block_is_fetched_again),
        CLUB_TEST(a_deletion_ends_a_transfer),
        CLUB_TEST(a_want_that_is_given_up_keeps_what_came),
        CLUB_TEST(a_keeper_carries_a_file_between_readers_who_never_meet),
        CLUB_TEST(a_receipt_is_checked_at_each_meeting),
        CLUB_TEST(a_file_counts_as_being_taken_until_its_receipt_is_committed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
