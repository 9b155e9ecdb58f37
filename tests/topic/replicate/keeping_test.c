#include "tests/topic/replicate/club.h"
#include "topic/history/retention/releasing.h"

enum { QUOTA = 256 << 10, SIZE = 16 << 10, EMPTY_BYTES = 4096, MINUTE_MS = 60000 };

static struct guest *owner, *keeper, *reader;

/* Neither member can be dialled, so all goes through the keeper. The reader has the rules, and is stopped. */
static void begin(void)
{
    club_begin((struct cluster_options){.seed = 1});
    keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = QUOTA});
    owner = club_host_at(keeper, UNDIALLABLE, &(struct rules_change){.make_private = true, .anyone_publishes = true});
    reader = club_add_outsider(keeper, UNDIALLABLE);
    club_update(owner, &(struct rules_change){.add_readers = {guest_id(reader), 1}});
    club_run(1000);
    club_join(reader);
    assert_soon(MINUTE_MS, guest_state(reader).descriptor.rank == 2);
    cluster_stop(reader->node, CLUSTER_QUIT);
}

static uint64_t pinned_bytes(void)
{
    return core_status(cluster_core(keeper->node)).kept_pinned_bytes;
}

static void publish_one_by_one(struct guest *guest, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        guest_flood(guest, 1, size);
        club_run(20);
    }
}

static void visit(struct guest *guest)
{
    club_start(guest);
    club_run(10000);
    cluster_stop(guest->node, CLUSTER_QUIT);
}

static void only_an_answer_to_the_open_question_confirms(void **state)
{
    (void)state;
    begin();
    publish_one_by_one(owner, 2, SIZE);
    reader->mutes = 1U << MESSAGE_CONFIRM;
    club_start(reader);
    assert_soon(MINUTE_MS, guest_state(reader).events == 2);
    club_run(1000);
    reader->mutes = 0;
    uint64_t asked = guest_state(keeper).last_arrival;
    guest_inject(reader, keeper, &(struct message){.type = MESSAGE_CONFIRM, .mark = asked + 1});
    guest_inject(owner, keeper, &(struct message){.type = MESSAGE_CONFIRM, .mark = asked});
    club_run(1000);
    assert_true(pinned_bytes() > 2 * SIZE);
    guest_inject(reader, keeper, &(struct message){.type = MESSAGE_CONFIRM, .mark = asked});
    assert_soon(1000, pinned_bytes() == EMPTY_BYTES);
}

static void a_reader_confirms_nothing_that_has_not_reached_it(void **state)
{
    (void)state;
    begin();
    publish_one_by_one(owner, 2, SIZE);
    keeper->mutes = 1U << MESSAGE_SEALS;
    reader->sent[MESSAGE_CONFIRM] = 0;
    visit(reader);
    assert_int_equal(reader->sent[MESSAGE_CONFIRM], 0);
    assert_true(pinned_bytes() > 2 * SIZE);
}

static void removing_an_absent_reader_frees_a_full_keeper(void **state)
{
    (void)state;
    begin();
    publish_one_by_one(owner, 20, SIZE);
    assert_true(guest_status(owner).only_here > 0);
    club_update(owner, &(struct rules_change){.remove = {guest_id(reader), 1}});
    club_run(1000);
    cluster_stop(owner->node, CLUSTER_QUIT);
    club_start(owner);
    assert_soon(MINUTE_MS, guest_status(owner).only_here == 0);
}

/* The keeper's floor rises here, since stubs alone would not make room. */
static void a_backlog_of_small_seals_passes_in_turns_and_is_not_carried(void **state)
{
    (void)state;
    enum { COUNT = 1000 };
    begin();
    publish_one_by_one(owner, COUNT, 10);
    uint64_t seals = guest_state(owner).seals;
    cluster_stop(owner->node, CLUSTER_QUIT);
    for (int turn = 0; turn < 6; turn++) {
        visit(reader);
        assert_in_range(core_status(cluster_core(keeper->node)).kept_bytes, 0, QUOTA);
        visit(owner);
    }
    club_start(owner);
    club_start(reader);
    assert_soon(MINUTE_MS, guest_state(reader).events == COUNT && guest_status(owner).only_here == 0);
    assert_int_equal(guest_state(owner).seals, seals);
    assert_true(guest_state(keeper).floor.clock != 0 && guest_state(reader).gap.clock == 0);
}

static void a_reader_with_a_gap_confirms_too(void **state)
{
    (void)state;
    begin();
    publish_one_by_one(owner, 1, SIZE);
    cluster_stop(owner->node, CLUSTER_QUIT);
    club_run(UINT64_C(31) * 24 * 60 * MINUTE_MS);
    club_start(owner);
    publish_one_by_one(owner, 1, 4 * SIZE);
    club_run(1000);
    assert_int_equal(history_shed(replica_history(guest_replica(keeper)), SIZE / 2, cluster_moment(keeper->node), NULL),
                     ALDER_OK);
    club_start(reader);
    assert_soon(MINUTE_MS, guest_state(reader).events == 1 && guest_state(reader).gap.clock != 0);
    publish_one_by_one(owner, 40, SIZE);
    assert_soon(MINUTE_MS, guest_state(reader).events == 41 && pinned_bytes() == EMPTY_BYTES);
}

static void a_check_names_at_most_16_heads(void **state)
{
    (void)state;
    begin();
    struct message_list heads = {0};
    while (heads.count < 17) {
        assert_int_equal(guest_counters(owner).messages_malformed, 0);
        dag_write_array(&heads.items, 2);
        message_write_key(&heads.items, &(struct seal_key){.clock = ++heads.count});
        dag_write_bool(&heads.items, true);
        guest_inject(keeper, owner,
                     &(struct message){.type = MESSAGE_CHECK, .mark = 1, .list = message_list_view(&heads)});
        club_run(100);
    }
    assert_int_equal(guest_counters(owner).messages_malformed, 1);
    message_list_free(&heads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(only_an_answer_to_the_open_question_confirms),
        CLUB_TEST(a_reader_confirms_nothing_that_has_not_reached_it),
        CLUB_TEST(removing_an_absent_reader_frees_a_full_keeper),
        CLUB_TEST(a_backlog_of_small_seals_passes_in_turns_and_is_not_carried),
        CLUB_TEST(a_reader_with_a_gap_confirms_too),
        CLUB_TEST(a_check_names_at_most_16_heads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
