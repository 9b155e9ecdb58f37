#include "event/deletion.h"
#include "tests/topic/replicate/club.h"
#include "topic/history/retention/releasing.h"

enum { QUOTA = 256 << 10, SIZE = 16 << 10, EMPTY_BYTES = 4096, MINUTE_MS = 60000 };

static struct guest *owner, *keeper, *reader;

/* Neither member can be dialled, so all goes through the keeper. The reader has the rules, and is stopped. */
static void begin(void)
{
    club_begin((struct cluster_options){.seed = 1});
    club_forbid_relays();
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
    assert_soon(2000, guest_status(owner).only_here == 0);
}

/* The third reader stays away, so the keeper stays full. */
static void a_full_keeper_stops_serving_a_reader_as_soon_as_it_is_removed(void **state)
{
    (void)state;
    begin();
    struct guest *absent = club_add_outsider(keeper, UNDIALLABLE);
    club_update(owner, &(struct rules_change){.add_readers = {guest_id(absent), 1}});
    club_start(reader);
    publish_one_by_one(owner, 20, SIZE);
    club_run(5000);
    assert_int_equal(guest_status(keeper).neighbours, 2);
    club_update(owner, &(struct rules_change){.remove = {guest_id(reader), 1}});
    assert_soon(1000, guest_status(keeper).neighbours == 1 && guest_status(reader).neighbours == 0);
    assert_int_equal(guest_state(keeper).descriptor.rank, 3);
}

static void delete_event(struct guest *guest, struct cid event)
{
    struct replica_publish publish = {
        .ticket = ++guest->tickets, .author = &guest->node->identity, .draft = &(struct draft){.deletes = event}};
    assert_int_equal(replica_publish(guest_replica(guest), &publish, cluster_moment(guest->node), NULL), ALDER_OK);
}

static void a_full_keeper_erases_what_is_deleted_and_claims_no_copy_of_the_rest(void **state)
{
    (void)state;
    begin();
    struct cid small[2];
    for (size_t i = 0; i < 2; i++) {
        guest_say(owner, "regretted");
        club_run(100);
        small[i] = owner->last_cid;
    }
    publish_one_by_one(owner, 20, SIZE);
    club_run(5000);
    struct topic_state before = guest_state(keeper);
    uint64_t only_here = guest_status(owner).only_here;
    delete_event(owner, small[0]);
    assert_soon(1000, guest_state(keeper).events == before.events - 1);

    cluster_stop(keeper->node, CLUSTER_QUIT);
    delete_event(owner, small[1]);
    club_run(1000);
    club_start(keeper);
    assert_soon(MINUTE_MS, guest_state(keeper).events == before.events - 2);
    club_run(5000);
    assert_true(guest_state(keeper).seals == before.seals && guest_state(keeper).lacking == 0);
    assert_true(guest_status(owner).only_here == only_here + 2 && guest_status(owner).copies == 0);

    club_start(reader);
    assert_soon(MINUTE_MS, club_agrees(20) && guest_state(reader).lacking == 0);
}

/* Sends the keeper a deletion of the event, and gives how many events it loses by that. */
static uint64_t erased_by(struct guest *from, const struct guest *signer, const struct cid *topic, struct cid event,
                          bool is_forged)
{
    uint64_t before = guest_state(keeper).events;
    SCOPED(buffer_free) struct buffer deletion = {0};
    SCOPED_LIST struct message_list list = {.count = 1};
    assert_int_equal(deletion_encode(&deletion, topic, &event, &signer->node->identity, NULL), ALDER_OK);
    deletion.data[deletion.len - 1] ^= is_forged;
    dag_write_bytes(&list.items, buffer_view(&deletion));
    guest_inject(from, keeper, &(struct message){.type = MESSAGE_ERASE, .list = message_list_view(&list)});
    club_run(100);
    return before - guest_state(keeper).events;
}

static void a_deletion_without_its_seal_must_be_permitted_and_come_from_a_refused_member(void **state)
{
    (void)state;
    begin();
    struct guest *absent = club_add_outsider(keeper, UNDIALLABLE);
    club_update(owner, &(struct rules_change){.add_readers = {guest_id(absent), 1}});
    club_start(reader);
    guest_say(reader, "the reader's");
    guest_say(owner, "the owner's");
    assert_soon(MINUTE_MS, guest_state(keeper).events == 2);
    struct cid owners = owner->last_cid, readers = reader->last_cid;
    assert_int_equal(erased_by(owner, owner, club_topic(), owners, false), 0);

    publish_one_by_one(owner, 20, SIZE);
    club_run(5000);
    uint64_t bytes = guest_state(keeper).bytes;
    assert_int_equal(erased_by(owner, reader, club_topic(), owners, false), 0);
    assert_int_equal(erased_by(owner, owner, club_topic(), owners, true), 0);
    assert_int_equal(erased_by(owner, owner, &readers, owners, false), 0);
    assert_int_equal(erased_by(owner, owner, club_topic(), *club_topic(), false), 0);
    club_update(owner, &(struct rules_change){.remove = {guest_id(reader), 1}});
    club_run(1000);
    assert_int_equal(erased_by(owner, reader, club_topic(), readers, false), 0);
    assert_int_equal(guest_state(keeper).bytes, bytes);
    assert_int_equal(erased_by(owner, owner, club_topic(), readers, false), 1);
}

static void a_large_seal_is_sent_only_once_the_keeper_has_room_for_it(void **state)
{
    (void)state;
    enum { COUNT = 6, LARGE = 100 << 10 };
    begin();
    cluster_stop(keeper->node, CLUSTER_QUIT);
    publish_one_by_one(owner, COUNT, LARGE);
    cluster_stop(owner->node, CLUSTER_QUIT);
    club_start(keeper);
    owner->sent_bytes[MESSAGE_SEALS] = 0;
    visit(owner);
    visit(owner);
    assert_in_range(owner->sent_bytes[MESSAGE_SEALS], 2 * LARGE, 2 * LARGE + LARGE / 2);
    club_start(owner);
    club_start(reader);
    assert_soon(MINUTE_MS, guest_state(reader).events == COUNT);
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

static void an_erase_lists_at_most_256_deletions_and_nothing_else(void **state)
{
    (void)state;
    begin();
    SCOPED(buffer_free) struct buffer deletion = {0};
    SCOPED_LIST struct message_list list = {0};
    assert_int_equal(deletion_encode(&deletion, club_topic(), club_topic(), &owner->node->identity, NULL), ALDER_OK);
    while (list.count < 257) {
        assert_int_equal(guest_counters(keeper).messages_malformed, 0);
        dag_write_bytes(&list.items, buffer_view(&deletion));
        list.count++;
        guest_inject(owner, keeper, &(struct message){.type = MESSAGE_ERASE, .list = message_list_view(&list)});
        club_run(20);
    }
    assert_int_equal(guest_counters(keeper).messages_malformed, 1);
    guest_inject(owner, keeper, &(struct message){.type = MESSAGE_ERASE, .list = {1, slice_from_text("\x41x")}});
    assert_soon(1000, guest_counters(keeper).messages_malformed == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(only_an_answer_to_the_open_question_confirms),
        CLUB_TEST(a_reader_confirms_nothing_that_has_not_reached_it),
        CLUB_TEST(removing_an_absent_reader_frees_a_full_keeper),
        CLUB_TEST(a_full_keeper_stops_serving_a_reader_as_soon_as_it_is_removed),
        CLUB_TEST(a_full_keeper_erases_what_is_deleted_and_claims_no_copy_of_the_rest),
        CLUB_TEST(a_deletion_without_its_seal_must_be_permitted_and_come_from_a_refused_member),
        CLUB_TEST(a_large_seal_is_sent_only_once_the_keeper_has_room_for_it),
        CLUB_TEST(a_backlog_of_small_seals_passes_in_turns_and_is_not_carried),
        CLUB_TEST(a_reader_with_a_gap_confirms_too),
        CLUB_TEST(a_check_names_at_most_16_heads),
        CLUB_TEST(an_erase_lists_at_most_256_deletions_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
