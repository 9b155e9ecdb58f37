/* Catching up on demand, as an owner does before it removes a publisher. */
#include "tests/topic/replicate/club.h"

static void catch_up(struct guest *guest)
{
    core_catch_up(cluster_core(guest->node), club_topic(), cluster_moment(guest->node));
    assert_true(replica_is_catching_up(guest_replica(guest)));
}

/* A member has that many events of 50 KB, and can send one a second. The owner meets it by catching up. */
static struct guest *meet_with_backlog(size_t events)
{
    club_begin((struct cluster_options){.seed = 1, .bandwidth = 50000});
    struct guest *member = club_host(NULL), *owner = club_add(member, ORDINARY);
    club_run(5000);
    cluster_stop(owner->node, CLUSTER_QUIT);
    for (size_t i = 0; i < events; i++) {
        guest_flood(member, 1, 50000);
        club_run(50);
    }
    club_start(owner);
    catch_up(owner);
    return owner;
}

static void it_waits_for_a_backlog_that_takes_under_30_seconds(void **state)
{
    (void)state;
    struct guest *owner = meet_with_backlog(15);
    assert_soon(29000, !replica_is_catching_up(guest_replica(owner)));
    assert_int_equal(guest_state(owner).events, 15);
}

static void it_ends_after_30_seconds_whatever_is_left(void **state)
{
    (void)state;
    struct guest *owner = meet_with_backlog(60);
    club_run(29900);
    assert_true(replica_is_catching_up(guest_replica(owner)));
    club_run(200);
    assert_false(replica_is_catching_up(guest_replica(owner)));
    assert_true(guest_state(owner).events < 60);
}

static void a_silent_member_holds_it_up_for_5_seconds_at_most(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2});
    struct guest *owner = club_host(NULL), *member = club_add(owner, ORDINARY);
    club_run(5000);
    cluster_stop(member->node, CLUSTER_VANISH);
    catch_up(owner);
    assert_soon(5100, !replica_is_catching_up(guest_replica(owner)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(it_waits_for_a_backlog_that_takes_under_30_seconds),
        CLUB_TEST(it_ends_after_30_seconds_whatever_is_left),
        CLUB_TEST(a_silent_member_holds_it_up_for_5_seconds_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
