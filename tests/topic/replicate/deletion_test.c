/* Deletions among members: those that travel as requests, and the events that a withdrawn one leaves lacking. */
#include "tests/topic/replicate/club.h"

static struct alder_error err;
static const struct rules_change anyone_asks = {.anyone_requests = true};

static void guest_delete(struct guest *guest, struct cid cid)
{
    struct replica_publish publish = {++guest->tickets, &guest->node->identity,
                                      .draft = &(struct draft){.deletes = cid}};
    assert_ok(replica_publish(guest_replica(guest), &publish, cluster_moment(guest->node), &err));
}

static size_t waiting(const struct guest *guest)
{
    return guest_status(guest).requests_own + guest_status(guest).requests_held;
}

static void an_author_who_may_only_ask_deletes_through_a_publisher_that_vets_and_is_away(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1});
    struct guest *owner = club_host(&anyone_asks), *relay = club_add(owner, ORDINARY);
    struct guest *author = club_add(relay, ORDINARY);
    club_run(3000);
    guest_say(author, "regretted");
    assert_soon(10000, author->published == 1 && club_agrees(1));
    struct cid event = author->last_cid;
    guest_delete(relay, event);
    assert_soon(5000, relay->failed == 1);
    assert_int_equal(relay->last_failure.status, ALDER_REJECTED);

    cluster_stop(owner->node, CLUSTER_KILL);
    guest_delete(author, event);
    assert_soon(10000, waiting(relay) == 1);
    cluster_stop(author->node, CLUSTER_KILL);
    assert_string_equal(guest_log(relay), "regretted ");
    club_start(owner);
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    assert_soon(30000, club_agrees(0) && waiting(relay) == 0);
    club_start(author);
    assert_soon(30000, club_agrees(0) && waiting(author) == 0);
    assert_int_equal(owner->to_vet.count, 0);
    guest_delete(author, event);
    assert_soon(5000, author->published == 2);
}

static void a_request_that_is_deleted_while_it_waits_is_never_published(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2});
    struct guest *owner = club_host(&anyone_asks), *relay = club_add(owner, ORDINARY);
    struct guest *author = club_add(relay, ORDINARY);
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    guest_say(author, "regretted");
    guest_say(author, "meant");
    assert_soon(10000, owner->to_vet.count == 2 && waiting(relay) == 2);
    guest_delete(author, owner->to_vet.items[0]);
    assert_soon(10000, author->failed == 1 && waiting(owner) == 1 && waiting(relay) == 1);
    replica_set_vetting(guest_replica(owner), false, cluster_moment(owner->node));
    assert_soon(30000, club_agrees(1) && waiting(author) == 0);
    assert_string_equal(guest_log(relay), "meant ");
}

static void a_request_that_is_taken_back_while_the_publisher_is_away_never_reaches_it(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 4});
    struct guest *owner = club_host(&anyone_asks), *relay = club_add(owner, ORDINARY);
    struct guest *author = club_add(relay, ORDINARY);
    club_run(3000);
    cluster_stop(owner->node, CLUSTER_KILL);
    guest_say(author, "first");
    guest_say(author, "regretted");
    assert_soon(5000, author->requested == 2);
    struct cid regretted = author->last_request;
    guest_say(author, "last");
    assert_soon(10000, waiting(relay) == 3);
    guest_delete(author, regretted);
    assert_soon(5000, author->failed == 1);
    club_run(5000);
    assert_int_equal(waiting(relay), 3); /* Two requests and the deletion. */

    /* The order of the others must not depend on the author, or on the relay's memory. */
    cluster_stop(author->node, CLUSTER_KILL);
    cluster_stop(relay->node, CLUSTER_KILL);
    club_start(relay);
    club_start(owner);
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    assert_soon(30000, owner->to_vet.count == 2 && waiting(relay) == 2);
    replica_set_vetting(guest_replica(owner), false, cluster_moment(owner->node));
    assert_soon(30000, club_agrees(2) && waiting(relay) == 0);
    assert_string_equal(guest_log(relay), "first last ");
    club_start(author);
    assert_soon(30000, club_agrees(2) && waiting(author) == 0);
}

static void deletions_that_erase_nothing_cannot_fill_a_vetted_topic(void **state)
{
    (void)state;
    enum { ASKED = 100 };
    club_begin((struct cluster_options){.seed = 4});
    struct guest *owner = club_host(&anyone_asks), *author = club_add(owner, ORDINARY);
    club_run(3000);
    guest_say(author, "regretted");
    assert_soon(10000, author->published == 1 && club_agrees(1));
    struct cid event = author->last_cid;
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    for (size_t i = 0; i < ASKED; i++)
        guest_say(author, "unwanted");
    assert_soon(10000, owner->to_vet.count == ASKED);
    for (size_t i = 0; i < ASKED; i++)
        guest_delete(author, owner->to_vet.items[i]);
    club_run(60000);
    assert_in_range(guest_state(owner).seals, 10, ASKED / 2);

    guest_delete(author, event);
    assert_soon(5000, club_agrees(0));
    uint64_t seals = guest_state(owner).seals;
    assert_soon(400000, guest_state(owner).seals > seals);
}

static void members_get_an_event_back_when_its_deleter_turns_out_to_have_been_removed(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 3});
    struct guest *owner = club_host(&(struct rules_change){0}), *deputy = club_add(owner, ORDINARY);
    struct guest *reader = club_add(deputy, ORDINARY);
    club_update(owner, &(struct rules_change){.add_publishers = {guest_id(deputy), 1}});
    assert_soon(10000, guest_state(deputy).descriptor.rank == 2);
    guest_say(deputy, "on record");
    assert_soon(10000, club_agrees(1));

    cluster_set_side(owner->node, 1);
    club_update(owner, &(struct rules_change){.remove = {guest_id(deputy), 1}});
    guest_delete(deputy, deputy->last_cid);
    assert_soon(10000, guest_state(reader).events == 0);
    cluster_set_side(owner->node, 0);
    assert_soon(120000, club_agrees(1) && guest_state(reader).descriptor.rank == 3);
    assert_string_equal(guest_log(reader), "on record ");
    assert_int_equal(guest_state(deputy).lacking + club_counters().seals_refused, 0);

    guest_delete(deputy, deputy->last_cid);
    assert_soon(5000, deputy->failed == 1);
    assert_int_equal(deputy->last_failure.status, ALDER_REJECTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(an_author_who_may_only_ask_deletes_through_a_publisher_that_vets_and_is_away),
        CLUB_TEST(a_request_that_is_deleted_while_it_waits_is_never_published),
        CLUB_TEST(a_request_that_is_taken_back_while_the_publisher_is_away_never_reaches_it),
        CLUB_TEST(deletions_that_erase_nothing_cannot_fill_a_vetted_topic),
        CLUB_TEST(members_get_an_event_back_when_its_deleter_turns_out_to_have_been_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
