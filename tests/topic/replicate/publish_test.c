/* The publish queue, receipts and ephemeral topics. */
#include <stdio.h>

#include "tests/topic/replicate/club.h"

static void a_lone_event_is_sealed_at_once_and_a_burst_shares_seals(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1});
    struct guest *host = club_host(NULL);
    club_add(host, ORDINARY);
    club_run(3000);
    guest_say(host, "lone");
    club_run(4);
    assert_int_equal(host->published, 1);

    struct buffer wanted = {0};
    buffer_append(&wanted, "lone ", 5);
    for (int i = 0; i < 10240; i++) {
        char text[16];
        buffer_append(&wanted, text, (size_t)snprintf(text, sizeof text, "%d", i));
        buffer_append_byte(&wanted, ' ');
        guest_say(host, text);
    }
    buffer_append_byte(&wanted, 0);
    assert_soon(5000, club_agrees(10241));
    assert_int_equal(guest_state(host).seals, 41);
    assert_int_equal(host->published, 10241);
    assert_false(host->out_of_order);
    assert_string_equal(guest_log(club_guest(1)), (const char *)wanted.data);
    buffer_free(&wanted);
}

static void lingering_events_share_a_seal_until_a_flush(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2});
    struct guest *host = club_host(NULL);
    for (int i = 0; i < 9; i++) {
        guest_publish(host, (struct replica_publish){.linger_ms = 1000}, "reading");
        club_run(110);
    }
    assert_int_equal(host->published, 0);
    club_run(20);
    assert_int_equal(host->published, 9);
    assert_int_equal(guest_state(host).seals, 1);

    guest_publish(host, (struct replica_publish){.linger_ms = 60000}, "last");
    club_run(100);
    replica_flush(guest_replica(host));
    assert_soon(20, host->published == 10);
}

static void a_newcomer_catches_up_before_it_seals(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 3, .latency_ms = 40});
    struct guest *host = club_host(NULL);
    guest_say(host, "first");
    assert_soon(50, host->published == 1); /* With nobody to ask, it does not wait. */
    guest_say(club_add(host, ORDINARY), "second");
    assert_soon(2000, club_agrees(2));
    assert_int_equal(guest_state(host).forks, 0);
}

static void a_member_that_does_not_answer_holds_sealing_up_for_two_seconds(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 4});
    struct guest *host = club_host(NULL);
    guest_say(host, "first");
    host->mutes = 1 << MESSAGE_RANGES;
    struct guest *late = club_add(host, ORDINARY);
    guest_say(late, "second");
    club_run(1990);
    assert_int_equal(late->published, 0);
    club_run(20);
    assert_int_equal(late->published, 1);
}

static void refusals_name_their_cause_and_spare_the_rest(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 5});
    struct guest *host = club_host(&(struct rules_change){0});
    struct guest *stranger = club_add(host, ORDINARY);
    struct guest *lost = club_add(NULL, ORDINARY);
    guest_say(stranger, "no");
    guest_say(lost, "no");
    guest_say(host, "before");
    guest_publish(host, (struct replica_publish){.author = &stranger->node->identity}, "no");
    guest_say(host, "after");
    assert_soon(3000, stranger->failed == 1 && lost->failed == 1 && host->published == 2);
    assert_int_equal(stranger->last_failure.status, ALDER_REJECTED);
    assert_int_equal(lost->last_failure.status, ALDER_NOT_FOUND);
    assert_int_equal(host->failed, 1);
    assert_string_equal(guest_log(host), "before after ");
}

static void copies_are_counted_through_a_keeper_and_across_restarts(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 6});
    club_forbid_relays();
    struct guest *keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = 1 << 20});
    struct guest *author = club_add(NULL, UNDIALLABLE);
    guest_say(author, "one");
    guest_say(author, "two");
    club_run(100);
    assert_int_equal(guest_status(author).only_here, 2);
    assert_int_equal(guest_status(author).copies, 0);

    replica_seek_copies(guest_replica(author), 3, cluster_moment(author->node));
    assert_int_equal(cluster_introduce(author->node, keeper->node, NULL), ALDER_OK);
    assert_soon(3000, guest_status(author).copies == 1);
    assert_int_equal(guest_status(author).only_here, 0);
    struct guest *reader = club_add(keeper, UNDIALLABLE);
    assert_soon(6000, replica_copies(guest_replica(author), author->last_arrival) == 2);
    assert_int_equal(guest_status(author).neighbours, 1);

    cluster_stop(reader->node, CLUSTER_QUIT);
    club_start(reader);
    club_run(20000);
    assert_int_equal(guest_status(author).copies, 2);

    cluster_stop(author->node, CLUSTER_KILL);
    struct alder_error err;
    struct history_view view;
    struct replica_status stored;
    assert_ok(history_view_open(&view, cluster_store(author->node), club_topic(), &err));
    assert_ok(replica_stored_status(&stored, &view, &err));
    assert_int_equal(stored.copies, 2);
    assert_int_equal(stored.only_here, 0);
    assert_int_not_equal(stored.caught_up_ms, 0);
}

static void no_receipt_comes_from_a_node_that_could_not_store(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 7});
    struct guest *host = club_host(NULL);
    struct guest *full = club_add(host, ORDINARY);
    club_run(5000);
    full->node->machine.traits.disk_full = true;
    replica_seek_copies(guest_replica(host), 1, cluster_moment(host->node));
    guest_say(host, "precious");
    club_run(10000);
    assert_int_equal(guest_status(host).copies, 0);
    assert_int_equal(guest_status(host).only_here, 1);
    full->node->machine.traits.disk_full = false;
    assert_soon(30000, guest_status(host).copies == 1);
}

static void copies_and_agreement_are_sought_beyond_the_neighbours(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    struct guest *host = club_host(NULL);
    for (size_t i = 1; i < 30; i++)
        club_add(club_guest(i / 2), ORDINARY);
    club_run(5000);
    guest_say(host, "everywhere");
    replica_seek_copies(guest_replica(host), 29, cluster_moment(host->node));
    assert_soon(5000, guest_status(host).copies == 29 && host->published == 1);
    replica_seek_agreement(guest_replica(host), 29, cluster_moment(host->node));
    assert_soon(5000, guest_status(host).agreeing == 29);
}

static void agreement_waits_for_both_directions_even_in_a_busy_topic(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 9, .latency_ms = 30});
    struct guest *host = club_host(NULL);
    struct guest *visitor = club_add(NULL, ORDINARY);
    guest_seal(host, 50);
    guest_seal(visitor, 50);
    club_run(100);
    replica_seek_agreement(guest_replica(visitor), 1, cluster_moment(visitor->node));
    assert_int_equal(cluster_introduce(visitor->node, host->node, NULL), ALDER_OK);
    for (size_t said = 0; guest_status(visitor).agreeing == 0; said++) {
        assert_in_range(said, 0, 300);
        guest_say(host, "chatter");
        club_run(10);
    }
    assert_true(guest_state(host).events - guest_state(host).own_events == 50);
    assert_true(guest_state(visitor).events >= 100);
}

static void ephemeral_events_arrive_once_are_limited_and_leave_nothing(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 10});
    club_forbid_relays();
    struct guest *host = club_host(&(struct rules_change){.ephemeral = true});
    for (size_t i = 1; i < 8; i++)
        club_add(host, i % 2 == 0 ? ORDINARY : UNDIALLABLE);
    club_run(3000);
    for (size_t i = 0; i < 10; i++) {
        guest_say(host, "typing");
        club_run(100);
    }
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(club_guest(i)->ephemeral, 10);

    for (size_t i = 0; i < 2000; i++) {
        guest_say(host, "typing");
        club_run(1);
    }
    assert_soon(1000, host->published == 2010);
    club_run(100);
    assert_in_range(host->ephemeral, 10 + 100, 10 + 155);
    assert_int_equal(club_guest(7)->ephemeral, host->ephemeral);
    assert_true(club_agrees(0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_lone_event_is_sealed_at_once_and_a_burst_shares_seals),
        CLUB_TEST(lingering_events_share_a_seal_until_a_flush),
        CLUB_TEST(a_newcomer_catches_up_before_it_seals),
        CLUB_TEST(a_member_that_does_not_answer_holds_sealing_up_for_two_seconds),
        CLUB_TEST(refusals_name_their_cause_and_spare_the_rest),
        CLUB_TEST(copies_are_counted_through_a_keeper_and_across_restarts),
        CLUB_TEST(no_receipt_comes_from_a_node_that_could_not_store),
        CLUB_TEST(copies_and_agreement_are_sought_beyond_the_neighbours),
        CLUB_TEST(agreement_waits_for_both_directions_even_in_a_busy_topic),
        CLUB_TEST(ephemeral_events_arrive_once_are_limited_and_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
