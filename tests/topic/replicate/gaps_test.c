/* A member that was given a window of a topic which does not retain, and has to find the rest. */
#include "tests/topic/replicate/club.h"

static struct alder_error err;
static const struct rules_change anyone_publishes = {.anyone_publishes = true};
static const uint32_t news = 1U << MESSAGE_SEALS | 1U << MESSAGE_HAVE;

static struct guest *add_narrow(const struct guest *peer)
{
    struct guest *guest = club_add(peer, ORDINARY);
    struct replica *replica = guest_replica(guest);
    assert_ok(history_set_retention(replica_history(replica), (struct retention){.size_bytes = 1}, &err));
    replica_history_written(replica, cluster_moment(guest->node));
    return guest;
}

static void a_gap_is_filled_from_a_neighbour_that_was_met_before_it_opened(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1});
    struct guest *owner = club_host(&anyone_publishes), *narrow = add_narrow(owner);
    struct guest *reader = club_add(owner, ORDINARY);
    assert_soon(30000, guest_status(reader).neighbours == 2 && guest_status(narrow).neighbours == 2);
    club_run(5000);
    guest_inject(reader, owner, &(struct message){.type = MESSAGE_PRUNE});
    guest_inject(narrow, owner, &(struct message){.type = MESSAGE_GRAFT});
    club_run(100);
    owner->mutes = 1U << MESSAGE_HAVE | 1U << MESSAGE_SURVEY;
    narrow->mutes = news;
    guest_seal(owner, 3);
    assert_soon(5000, guest_state(narrow).events == 1 && guest_state(narrow).last_arrival >= 4);
    assert_int_equal(guest_state(reader).events, 0);

    narrow->mutes = 0;
    struct message have = {.type = MESSAGE_HAVE, .skipped = true, .summary.latest = guest_state(narrow).highest};
    guest_inject(narrow, reader, &have);
    assert_soon(2000, guest_state(reader).events == 3);
    assert_true(guest_state(reader).gap.clock != 0);
}

static struct guest *visitor;
static size_t visits, refusals;

static void count_visits(struct guest *from, struct guest *to, const struct message *message)
{
    static const struct guest *visited;
    if (from == visitor && message->type == MESSAGE_JOIN && message->reason == JOIN_VISIT) {
        visits++;
        visited = to;
    } else if (from == visited && to == visitor) {
        refusals += message->type == MESSAGE_LEAVE;
        visited = NULL;
    }
}

static void a_visitor_with_a_gap_is_not_sent_away_for_its_heads(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2});
    club_forbid_relays();
    struct guest *owner = club_host(&anyone_publishes);
    for (size_t i = 0; i < 9; i++)
        add_narrow(club_guest(i));
    club_run(5000);
    guest_seal(owner, 3);
    club_run(20000);
    cluster_stop(owner->node, CLUSTER_QUIT);
    visitor = club_add(club_guest(1), UNDIALLABLE);
    assert_soon(10000, guest_state(visitor).gap.clock != 0);
    club_tap(count_visits);
    assert_soon(3600000, visits == 2);
    club_run(1000);
    assert_int_equal(refusals, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_gap_is_filled_from_a_neighbour_that_was_met_before_it_opened),
        CLUB_TEST(a_visitor_with_a_gap_is_not_sent_away_for_its_heads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
