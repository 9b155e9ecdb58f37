/* Files among members that are killed, cut off and short of disk, by a seed. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/topic/replicate/trading.h"

enum { MEMBERS = 14, FILES = 12, STEPS = 150 };

static struct sample_file *files[FILES];

static uint64_t below(uint64_t bound)
{
    return random_below(&cluster_of(club_guest(0)->node)->caller_random, bound);
}

static void meddle(struct guest *guest, const struct sample_file *file)
{
    struct rack *rack = guest_rack(guest);
    uint64_t ticket = 1 + below(RACK_TICKETS - 1);
    uint32_t first = (uint32_t)below(file_leaf_count(file->ref.size) + 2);
    switch (below(8)) {
    case 0:
        cluster_stop(guest->node, (enum cluster_ending)below(3));
        club_start(guest);
        break;
    case 1:
        cluster_break_link(guest->node);
        break;
    case 2:
        cluster_set_side(guest->node, below(3) == 0);
        break;
    case 3:
        rack->is_full = below(3) == 0;
        rack->fails_syncs = below(4) == 0;
        guest->node->machine.traits.disk_full = below(6) == 0;
        break;
    default:
        replica_unwant_file(guest_replica(guest), ticket, cluster_moment(guest->node));
        if (guest_knows(guest, file) && below(4) > 0)
            guest_want_range(guest, file, ticket, below(2) == 0 ? 0 : first, first + (uint32_t)below(60));
    }
}

static bool all_is_held(void)
{
    for (size_t i = 0; i < MEMBERS; i++) {
        const struct guest *guest = club_guest(i);
        for (size_t j = 0; i % 3 == 0 && j < FILES; j++)
            if (!guest_holds(guest, files[j]))
                return false;
        const struct block_traffic *traffic = &replica_node(guest_replica(guest))->blocks;
        struct replica_status status = guest_status(guest);
        if (traffic->asks + traffic->reads + traffic->writes + status.files_coming + status.files_being_taken > 0 ||
            guest_state(guest).files.only_here > 0)
            return false;
    }
    return true;
}

static void mirrors_end_with_every_file_and_senders_with_receipts(void **state)
{
    for (uint64_t seed = 0; seed < (getenv("ALDER_SOAK") != NULL ? 50U : 1U); seed++) {
        printf("seed %d\n", (int)seed);
        club_begin((struct cluster_options){.seed = seed, .latency_ms = 15, .jitter_ms = 10, .bandwidth = TEN_MBIT});
        for (size_t i = 0; i < MEMBERS; i++) {
            struct guest *guest = i == 0 ? club_host(NULL) : club_add(club_guest(below(i)), ORDINARY);
            guest_set_policy(guest, i % 3 == 0 ? FILES_POLICY_ALL : i % 3 == 1 ? FILES_POLICY_NONE : 1 << 20);
            guest_rack(guest)->job_us = 1 + below(30000);
            club_run(300);
        }
        for (size_t i = 0; i < FILES; i++)
            files[i] = guest_share(club_guest(below(MEMBERS)), below(LEAVES(i % 2 == 0 ? 4 : 100)));
        club_run(50);
        for (size_t step = 0; step < STEPS; step++) {
            meddle(club_guest(below(MEMBERS)), files[below(FILES)]);
            club_run(below(300));
        }
        for (size_t i = 0; i < MEMBERS; i++) {
            struct guest *guest = club_guest(i);
            guest_rack(guest)->is_full = guest_rack(guest)->fails_syncs = guest->node->machine.traits.disk_full = false;
            cluster_set_side(guest->node, 0);
        }
        for (size_t seconds = 0; !all_is_held(); seconds++, club_run(1000))
            assert_true(seconds < 600);
        club_end(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CLUB_TEST(mirrors_end_with_every_file_and_senders_with_receipts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
