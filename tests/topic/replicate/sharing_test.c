/* How transfers share a link: with events, with each other, and among a sender's mirrors. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/topic/replicate/trading.h"

enum { MIRRORS = 10 };

static size_t seed_count(void)
{
    return getenv("ALDER_SOAK") != NULL ? 20 : 1;
}

static bool all_hold(struct guest **guests, const struct sample_file *file)
{
    for (size_t i = 0; i < MIRRORS; i++)
        if (!guest_holds(guests[i], file))
            return false;
    return true;
}

/* Every node's link is as slow as the sender's. */
static void ten_mirrors_cost_a_sender_at_most_twice_the_file(void **state)
{
    static const struct {
        const char *name;
        uint32_t leaves;
        uint64_t latency_ms;
        size_t bystanders; /* For each mirror. */
        bool are_wants;
    } cases[] = {
        {"mirrors", 256, 5, 0, false},
        {"a short file, far away", 80, 60, 0, false},
        {"among other members", 160, 20, 4, false},
        {"readers, who go in order", 160, 20, 0, true},
    };
    for (size_t run = 0; run < COUNT_OF(cases) * seed_count(); run++) {
        size_t c = run % COUNT_OF(cases);
        club_begin((struct cluster_options){.seed = run, .latency_ms = cases[c].latency_ms, .bandwidth = TEN_MBIT});
        struct guest *sender = club_host(NULL), *mirrors[MIRRORS];
        for (size_t i = 0; i < MIRRORS; i++) {
            for (size_t j = 0; j <= cases[c].bystanders; j++) {
                mirrors[i] = club_add(club_guest(club_size() - 1), ORDINARY);
                club_run(200);
            }
            guest_set_policy(mirrors[i], cases[c].are_wants ? FILES_POLICY_NONE : FILES_POLICY_ALL);
        }
        club_run(5000);
        struct sample_file *file = guest_share(sender, LEAVES(cases[c].leaves));
        uint64_t start_ms = club_now_ms(), before = sender->node->traffic.bytes;
        for (size_t i = 0; cases[c].are_wants && i < MIRRORS; i++)
            guest_want(mirrors[i], file);
        assert_soon(120000, all_hold(mirrors, file));
        double copies = (double)(sender->node->traffic.bytes - before) / (double)file->ref.size;
        double time = (double)(club_now_ms() - start_ms) / 1000 * TEN_MBIT / (double)file->ref.size;
        printf("%s: %.2f copies, in %.2f times the time of one\n", cases[c].name, copies, time);
        if (copies > 2)
            fail_msg("seed %zu", run);
        club_end(state);
    }
}

static uint64_t slowest_of_messages(struct guest *from, const struct guest *to, size_t count)
{
    uint64_t slowest_ms = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t events = guest_state(to).events, start_ms = club_now_ms();
        guest_say(from, "hello");
        assert_soon(10000, guest_state(to).events > events);
        slowest_ms = max_u64(slowest_ms, club_now_ms() - start_ms);
        club_run(170);
    }
    return slowest_ms;
}

/* The simulated link queues up to 1 MiB, which at this rate takes 0.8 s. */
static void a_transfer_fills_its_link_and_holds_up_no_event(void **state)
{
    static const uint64_t latencies_ms[] = {1, 20, 60};
    for (size_t i = 0; i < COUNT_OF(latencies_ms); i++) {
        club_begin((struct cluster_options){.seed = i, .latency_ms = latencies_ms[i], .bandwidth = TEN_MBIT});
        struct guest *sender = club_host(NULL), *taker = club_add(sender, ORDINARY);
        guest_set_policy(taker, FILES_POLICY_ALL);
        club_run(3000);
        for (size_t files = 0; files < 3; files++)
            guest_share(sender, LEAVES(1000));
        club_run(1000);
        uint64_t start_ms = club_now_ms(), before = guest_counters(taker).block_bytes_received;
        uint64_t slowest_ms = slowest_of_messages(sender, taker, 150);
        uint64_t rate = (guest_counters(taker).block_bytes_received - before) * 1000 / (club_now_ms() - start_ms);
        printf("%d ms away: %d ms at most, %d bytes a second\n", (int)latencies_ms[i], (int)slowest_ms, (int)rate);
        assert_in_range(slowest_ms, 0, 249);
        assert_in_range(rate, TEN_MBIT * 85 / 100, TEN_MBIT);
        club_end(state);
    }
}

static void a_fast_and_distant_link_is_filled_too(void **state)
{
    (void)state;
    enum { RATE = 20 * TEN_MBIT };
    club_begin((struct cluster_options){.seed = 1, .latency_ms = 10, .jitter_ms = 3, .bandwidth = RATE});
    struct guest *sender = club_host(NULL), *taker = club_add(sender, ORDINARY);
    struct sample_file *file = guest_share(sender, LEAVES(2000));
    guest_want(taker, file);
    assert_soon(file->ref.size * 1200 / RATE, guest_stage(taker) == FILE_DONE);
}

static void two_topics_share_one_window(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1, .bandwidth = TEN_MBIT});
    struct guest *guests[] = {club_host(NULL), NULL};
    struct guest *sender = guests[0], *taker = guests[1] = club_add(sender, ORDINARY);
    struct sample_file *files[6] = {guest_share(sender, LEAVES(1000))};
    guest_want(taker, files[0]);
    struct alder_error err;
    for (size_t i = 1; i < COUNT_OF(files); i++) {
        struct topic_name name = {{(char)('a' + i)}};
        struct cid topic;
        for (size_t j = 0; j < COUNT_OF(guests); j++)
            assert_ok(
                core_join(cluster_core(guests[j]->node), NULL, &name, &topic, cluster_moment(sender->node), &err));
        files[i] = racks_make_file(guest_rack(sender)->all, sender->node, &topic, LEAVES(16), false);
        struct replica_publish publish = {.author = &sender->node->identity,
                                          .draft = &(struct draft){.file = buffer_view(&files[i]->description)}};
        assert_ok(replica_publish(core_replica(cluster_core(sender->node), &topic), &publish,
                                  cluster_moment(sender->node), &err));
    }
    assert_in_range(slowest_of_messages(sender, taker, 40), 0, 249);
    for (size_t i = 1; i < COUNT_OF(files); i++)
        assert_int_equal(rack_count_leaves(guest_rack(taker), files[i], MARK_DURABLE), 16);
    assert_int_equal(guest_stage(taker), FILE_FETCHING);
}

static void small_files_spread_through_the_mesh_without_a_search(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1, .latency_ms = 30, .bandwidth = TEN_MBIT});
    struct guest *sender = club_host(NULL);
    while (club_size() < 40) {
        club_add(club_guest(club_size() - 1), ORDINARY);
        club_run(300);
    }
    club_run(5000);
    struct sample_file *file = guest_share(sender, LEAVES(5));
    for (size_t i = 1; i < club_size(); i++) {
        assert_soon(6000, guest_holds(club_guest(i), file));
        assert_int_equal(club_guest(i)->sent[MESSAGE_LOCATE] + club_guest(i)->sent[MESSAGE_GUEST], 0);
        assert_in_range(guest_counters(club_guest(i)).block_bytes_received, LEAVES(5), LEAVES(6));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(ten_mirrors_cost_a_sender_at_most_twice_the_file),
        CLUB_TEST(a_transfer_fills_its_link_and_holds_up_no_event),
        CLUB_TEST(a_fast_and_distant_link_is_filled_too),
        CLUB_TEST(two_topics_share_one_window),
        CLUB_TEST(small_files_spread_through_the_mesh_without_a_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
