/* When a sender counts as in touch, and so shares its key. */
#include "tests/topic/replicate/club.h"
#include "topic/history/write/keys/granting.h"

static const uint32_t SYNC_ANSWERS = 1U << MESSAGE_RANGES | 1U << MESSAGE_SEALS;

static struct guest *owner, *carol, *dave;

/* Carol is cut off, and the owner publishes what she will have to fetch. */
static void gather(uint64_t owner_keeps_bytes)
{
    club_begin((struct cluster_options){.seed = 1});
    owner = club_host_at(NULL, (struct cluster_traits){.core.keep_bytes = owner_keeps_bytes},
                         &(struct rules_change){.make_private = true, .anyone_publishes = true});
    struct guest **readers[] = {&carol, &dave};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        *readers[i] = club_add(owner, ORDINARY);
        club_update(owner, &(struct rules_change){.add_readers = {guest_id(*readers[i]), 1}});
    }
    assert_soon(120000, guest_status(carol).neighbours == 2 && guest_status(dave).neighbours == 2);
    club_run(10000);
    cluster_set_side(carol->node, 1);
    club_run(30000);
    guest_say(owner, "news");
    club_run(1000);
}

static bool owes_keys(void)
{
    return history_owes_keys(replica_history(guest_replica(carol)));
}

static void a_sender_gets_its_cid_but_no_receipt_while_its_first_neighbours_stall(void **state)
{
    (void)state;
    gather(0);
    owner->mutes = dave->mutes = SYNC_ANSWERS;
    cluster_set_side(carol->node, 0);
    assert_soon(120000, guest_status(carol).neighbours > 0);
    guest_say(carol, "secret");
    assert_soon(1000, carol->published == 1);
    club_run(120000);
    assert_true(owes_keys());
    assert_int_equal(guest_status(carol).only_here, 1);
    owner->mutes = dave->mutes = 0;
    assert_soon(300000, guest_status(carol).only_here == 0);
    assert_false(owes_keys());
}

static struct guest *first_met(void)
{
    struct contact contact;
    bool eager;
    assert_true(replica_neighbour(guest_replica(carol), 0, &contact, &eager));
    return node_id_equal(&contact.id, &owner->node->contact.id) ? owner : dave;
}

static void a_round_with_a_later_neighbour_does_not_stand_in_for_the_first(void **state)
{
    (void)state;
    gather(0);
    guest_say(carol, "secret");
    owner->mutes = dave->mutes = SYNC_ANSWERS;
    cluster_set_side(carol->node, 0);
    assert_soon(120000, guest_status(carol).neighbours == 1);
    struct guest *slow = first_met();
    slow->mutes = UINT32_MAX; /* Or its digest would come to show that it has nothing more. */
    assert_soon(120000, guest_status(carol).neighbours == 2);
    (slow == owner ? dave : owner)->mutes = 0;
    assert_soon(10000, guest_state(carol).events == 2);
    club_run(200);
    assert_true(owes_keys());
    slow->mutes = 0;
    assert_soon(60000, !owes_keys());
}

static void a_configured_keeper_that_has_answered_is_awaited_for_minutes_but_not_for_ever(void **state)
{
    (void)state;
    gather(1 << 20);
    guest_say(carol, "secret");
    owner->mutes = dave->mutes = SYNC_ANSWERS;
    guest_say(owner, "what only the keeper has");
    cluster_set_side(carol->node, 0);
    assert_soon(120000, guest_status(carol).neighbours == 2);
    dave->mutes = 0;
    club_run(40000);
    cluster_set_side(owner->node, 1);
    club_run(300000);
    assert_int_equal(guest_state(carol).events, 2);
    assert_true(owes_keys());
    assert_soon(400000, !owes_keys());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_sender_gets_its_cid_but_no_receipt_while_its_first_neighbours_stall),
        CLUB_TEST(a_round_with_a_later_neighbour_does_not_stand_in_for_the_first),
        CLUB_TEST(a_configured_keeper_that_has_answered_is_awaited_for_minutes_but_not_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
