#include "tests/support/test.h"

#include <stdlib.h>

#include "tests/topic/history/scratch.h"
#include "topic/history/tables/index.h"

enum { SEAL_HASHES = 100, HASH_SIZE = 8, ENTRY_SIZE = 12, FULL_BYTES = 1 << 20 };

static struct alder_error err;

/* The hashes of the seal with that arrival; valid until the next call. */
static struct index_hashes hashes_of(uint64_t arrival)
{
    static uint8_t bytes[SEAL_HASHES * HASH_SIZE];
    struct random random;
    random_init_number(&random, arrival);
    random_fill(&random, bytes, sizeof bytes);
    return (struct index_hashes){bytes, HASH_SIZE, SEAL_HASHES};
}

static void assert_found(struct store *store, uint64_t arrival)
{
    uint64_t found;
    assert_ok(
        index_find(store, hashes_of(arrival).first + HASH_SIZE * random_below(&chance, SEAL_HASHES), 0, &found, &err));
    assert_int_equal(found, arrival);
}

struct counter {
    struct store store;
    size_t reads;
};

static enum alder_status counted_get(struct store *store, enum store_table table, struct slice key, struct slice *value,
                                     struct alder_error *error)
{
    ((struct counter *)store)->reads++;
    return store_get(memory_store_view(memory), table, key, value, error);
}

static enum alder_status counted_seek(struct store *store, enum store_table table, enum store_seek seek,
                                      struct slice key, size_t prefix_len, struct store_row *row,
                                      struct alder_error *error)
{
    ((struct counter *)store)->reads++;
    return store_seek(memory_store_view(memory), table, seek, key, prefix_len, row, error);
}

static void steps_and_look_ups_stay_bounded_as_it_grows(void **state)
{
    (void)state;
    uint64_t seals = getenv("ALDER_SOAK") ? 100000 : 6000;
    for (uint64_t arrival = 1; arrival <= seals; arrival++) {
        assert_ok(index_add(overlay, hashes_of(arrival), arrival, &err));
        assert_found(overlay_view(overlay), arrival);
        assert_false(overlay_is_full(overlay));
        assert_ok(memory_store_drain(memory, overlay, &err));
        struct counter counter = {.store = {.get = counted_get, .seek = counted_seek}};
        assert_found(&counter.store, 1 + random_below(&chance, arrival));
        assert_in_range(counter.reads, 1, 50);
    }
    uint64_t found;
    assert_int_equal(index_find(memory_store_view(memory), hashes_of(seals + 1).first, 0, &found, &err), ALDER_END);
    assert_in_range(memory_store_bytes(memory), seals * SEAL_HASHES * ENTRY_SIZE,
                    seals * SEAL_HASHES * (ENTRY_SIZE + 1));
}

static void every_seal_that_holds_a_hash_is_found_in_order(void **state)
{
    (void)state;
    enum { SEALS = 200 };
    const uint8_t hash[INDEX_PREFIX_SIZE] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    for (uint64_t seal = SEALS; seal > 0; seal--)
        assert_ok(index_add(overlay, (struct index_hashes){hash, 0, seal == 7 ? 1000 : 200},
                            INDEX_ARRIVAL_MAX - 2 * (seal - 1), &err));
    uint64_t from = 0, found;
    for (uint64_t seal = SEALS; seal > 0; seal--, from = found + 1) {
        assert_ok(index_find(overlay_view(overlay), hash, from, &found, &err));
        assert_int_equal(found, INDEX_ARRIVAL_MAX - 2 * (seal - 1));
    }
    assert_int_equal(index_find(overlay_view(overlay), hash, from, &found, &err), ALDER_END);
}

static void a_sliding_window_takes_bounded_space(void **state)
{
    (void)state;
    enum { WINDOW = 500 };
    for (uint64_t arrival = 1; arrival <= 10 * WINDOW; arrival++) {
        assert_ok(index_add(overlay, hashes_of(arrival), arrival, &err));
        if (arrival > WINDOW) {
            assert_ok(index_remove(overlay, hashes_of(arrival - WINDOW), arrival - WINDOW, &err));
            assert_found(overlay_view(overlay), arrival - random_below(&chance, WINDOW));
        }
        assert_ok(memory_store_drain(memory, overlay, &err));
        assert_in_range(memory_store_bytes(memory), 0, 2 * WINDOW * SEAL_HASHES * ENTRY_SIZE);
    }
}

static void discarded_steps_of_a_merge_lose_nothing(void **state)
{
    (void)state;
    uint64_t durable = 0;
    while (durable < 3000) {
        for (uint64_t arrival = durable + 1; arrival <= durable + 50; arrival++)
            assert_ok(index_add(overlay, hashes_of(arrival), arrival, &err));
        if (random_below(&chance, 3) == 0) {
            overlay_discard(overlay);
        } else {
            assert_ok(memory_store_drain(memory, overlay, &err));
            durable += 50;
        }
    }
    for (uint64_t arrival = 1; arrival <= durable; arrival++)
        assert_found(memory_store_view(memory), arrival);
}

static void damage_is_named_and_spoils_the_overlay(void **state)
{
    (void)state;
    uint8_t key[STORE_NUMBER_SIZE];
    assert_ok(overlay_put(overlay, STORE_INDEX_TAIL, store_number(key, 0), slice_from_text("short"), &err));
    uint64_t found;
    assert_fails(index_find(overlay_view(overlay), hashes_of(1).first, 0, &found, &err), ALDER_CORRUPT, "CID index");
    assert_fails(index_add(overlay, hashes_of(1), 1, &err), ALDER_CORRUPT, "CID index");
    assert_fails(overlay_status(overlay, &err), ALDER_CORRUPT, "CID index");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(steps_and_look_ups_stay_bounded_as_it_grows, FULL_BYTES),
        SCRATCH_TEST(every_seal_that_holds_a_hash_is_found_in_order, FULL_BYTES),
        SCRATCH_TEST(a_sliding_window_takes_bounded_space, FULL_BYTES),
        SCRATCH_TEST(discarded_steps_of_a_merge_lose_nothing, FULL_BYTES),
        SCRATCH_TEST(damage_is_named_and_spoils_the_overlay, FULL_BYTES),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
