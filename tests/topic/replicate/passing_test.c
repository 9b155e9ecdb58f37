/* Members that pass by, as a plain `pub` or `sub` does: how soon they are heard, and what they owe when they go. */
#include "tests/topic/replicate/club.h"

enum { ROUND_TRIP_MS = 200, SECOND_MS = 1000, SEEDS = 8 };

#define PASSING ((struct cluster_traits){.undiallable = true, .core.transient = true})

/* Up to four to link to the hub and one to look up. Then four to link to the reader, two to join and one to push, since
 * a relayed round trip counts twice. The seeds differ in which ends choose the links. */
static void a_first_event_crosses_a_relay_in_twelve_round_trips(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        club_begin((struct cluster_options){.seed = seed, .latency_ms = ROUND_TRIP_MS / 2});
        struct guest *hub = club_add_outsider(NULL, ORDINARY);
        struct guest *reader = club_add(hub, PASSING);
        club_run(10 * SECOND_MS);
        guest_say(club_add(hub, PASSING), "hello");
        assert_soon(12 * ROUND_TRIP_MS + ROUND_TRIP_MS / 4, guest_state(reader).events == 1);
        club_end(state);
    }
}

static bool owes_receipt(const struct guest *guest)
{
    return core_owes_receipt(cluster_core(guest->node), cluster_moment(guest->node));
}

static void a_reader_owes_a_receipt_until_it_has_given_one_or_is_not_asked(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1});
    struct guest *writer = club_host(NULL), *reader = club_add(writer, PASSING);
    club_run(5 * SECOND_MS);
    guest_say(writer, "asked about at once");
    assert_soon(100, guest_state(reader).events == 1);
    club_run(10);
    assert_false(owes_receipt(reader) || owes_receipt(writer));

    guest_say(writer, "asked about late");
    club_run(100);
    assert_true(owes_receipt(reader));
    replica_seek_copies(guest_replica(writer), 1, cluster_moment(writer->node));
    assert_soon(100, !owes_receipt(reader));
    replica_seek_copies(guest_replica(writer), 0, cluster_moment(writer->node));

    guest_say(writer, "not asked about");
    club_run(100);
    assert_true(owes_receipt(reader));
    assert_soon(SECOND_MS, !owes_receipt(reader));
}

int main(void)
{
    test_cap_resources(256, 60);
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_first_event_crosses_a_relay_in_twelve_round_trips),
        CLUB_TEST(a_reader_owes_a_receipt_until_it_has_given_one_or_is_not_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
