#include "tests/topic/replicate/club.h"
#include "topic/rules/policy.h"

enum { READERS = 14, OUTSIDERS = 4 };

static size_t leaks;

/* Counts what a node tells one that its own rules do not list. */
static void watch_for_leaks(struct guest *from, struct guest *to, const struct message *message)
{
    const struct descriptor *rules = replica_rules(guest_replica(from));
    bool is_harmless = message->type == MESSAGE_PROVE || message->type == MESSAGE_PROOF ||
                       (message->type == MESSAGE_LEAVE && message->list.count == 0);
    leaks += !is_harmless && rules != NULL && !policy_may_read(rules, guest_id(to));
}

static bool readers_hold(size_t count, uint64_t events)
{
    for (size_t i = 0; i < count; i++)
        if (guest_state(club_guest(i)).events != events)
            return false;
    return true;
}

static void remove_in_mid_stream(uint64_t seed)
{
    club_begin((struct cluster_options){.seed = seed});
    struct guest *owner = club_host(&(struct rules_change){.make_private = true});
    for (size_t i = 1; i < READERS + OUTSIDERS; i++) {
        struct guest *guest = club_add(club_guest(i / 2), i % 5 == 0 && i > 9 ? UNDIALLABLE : ORDINARY);
        if (i < READERS)
            club_update(owner, &(struct rules_change){.add_readers = {guest_id(guest), 1}});
    }
    club_tap(watch_for_leaks);
    guest_say(owner, "before");
    assert_soon(10000, readers_hold(READERS, 1));

    struct guest *removed = club_guest(READERS - 1);
    for (int i = 0; i < 20; i++) {
        if (i == 10)
            club_update(owner, &(struct rules_change){.remove = {guest_id(removed), 1}});
        guest_say(owner, "during");
        club_run(3);
    }
    /* The tree is still being pruned, and is cut here and there. */
    assert_soon(4000, readers_hold(READERS - 1, 21) && guest_status(removed).excluded);
    club_run(120000);
    club_tap(NULL);
    assert_int_equal(leaks, 0);
    assert_in_range(guest_state(removed).events, 1, 11);
    for (size_t i = 0; i < READERS + OUTSIDERS; i++) {
        assert_int_equal(guest_status(club_guest(i)).excluded, i >= READERS - 1);
        assert_int_equal(guest_state(club_guest(i)).seals > 0, i < READERS);
        /* Being kept out must not turn into asking without end. */
        assert_in_range(club_guest(i)->sent[MESSAGE_PROVE], 0, 400);
    }
}

static void a_removal_in_mid_stream_cuts_off_only_the_removed(void **state)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        remove_in_mid_stream(seed);
        club_end(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CLUB_TEST(a_removal_in_mid_stream_cuts_off_only_the_removed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
