#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/store/faulty_disk.h"
#include "tests/store/rows.h"

static const struct database_options options = {.mode = DATABASE_WRITE, .vfs = FAULTY_DISK};
static struct faulty_disk *disk;
static struct random chance;
static char *folder, path[1024];
static struct alder_error err;

static void begin(uint64_t seed)
{
    random_init_number(&chance, seed);
    disk = faulty_disk_start();
    folder = test_make_folder();
    snprintf(path, sizeof path, "%s/store.db", folder);
}

static void end(void)
{
    faulty_disk_reboot(&chance, 100);
    test_remove_folder(folder);
}

/* Gives the last batch that was acknowledged. */
static uint64_t commit_until_the_power_fails(uint64_t held, uint64_t operations, unsigned keep_percent)
{
    disk->operations_left = operations;
    struct database *database = NULL;
    if (database_open(&database, path, options, &err) == ALDER_OK)
        while (rows_commit(database, held + 1, 0, &err) == ALDER_OK)
            held++;
    assert_int_equal(disk->operations_left, 0);
    assert_true(err.status == ALDER_IO || err.status == ALDER_UNKNOWN);
    database_close(database);
    faulty_disk_reboot(&chance, keep_percent);
    return held;
}

static uint64_t batches_held(void)
{
    struct database *database;
    assert_ok(database_open(&database, path, options, &err));
    assert_ok(database_check(database, &err));
    uint64_t held = rows_count(database);
    database_close(database);
    return held;
}

static void power_loss_keeps_every_acknowledged_batch(void **state)
{
    (void)state;
    /* While the database is being made, among the first commits, and around the first checkpoint. */
    static const uint64_t spans[][2] = {{0, 90}, {0, 90}, {90, 400}, {2100, 3100}};
    static const unsigned keep_percents[] = {0, 50, 99};
    for (uint64_t seed = 0; seed < test_seed_count(60, 2000); seed++) {
        begin(seed);
        const uint64_t *span = spans[seed % COUNT_OF(spans)];
        unsigned keep_percent = keep_percents[seed % COUNT_OF(keep_percents)];
        uint64_t acknowledged =
            commit_until_the_power_fails(0, span[0] + random_below(&chance, span[1] - span[0]), keep_percent);
        bool in_doubt = err.status == ALDER_UNKNOWN;
        uint64_t held = batches_held();
        if (held != acknowledged && held != acknowledged + in_doubt)
            fail_msg("seed %d: %d batches were acknowledged, and %d are held", (int)seed, (int)acknowledged, (int)held);
        acknowledged = commit_until_the_power_fails(held, random_below(&chance, 100), keep_percent);
        in_doubt = err.status == ALDER_UNKNOWN;
        assert_in_range(batches_held(), acknowledged, acknowledged + in_doubt);
        end();
    }
}

static void the_test_notices_a_disk_that_ignores_syncs(void **state)
{
    (void)state;
    begin(1);
    disk->ignores_syncs = true;
    uint64_t acknowledged = commit_until_the_power_fails(0, 400, 0);
    assert_true(batches_held() < acknowledged);
    end();
}

static void a_full_disk_is_named_and_commits_resume_when_there_is_room(void **state)
{
    (void)state;
    begin(1);
    struct database *database;
    disk->full = true;
    assert_fails(database_open(&database, path, options, &err), ALDER_IO, "store.db: the disk is full");
    disk->full = false;
    assert_ok(database_open(&database, path, options, &err));
    assert_ok(rows_commit(database, 1, 0, &err));
    disk->full = true;
    assert_fails(rows_commit(database, 2, 0, &err), ALDER_IO, "store.db: the disk is full");
    assert_int_equal(rows_count(database), 1);
    disk->full = false;
    assert_ok(rows_commit(database, 2, 0, &err));
    database_close(database);
    assert_int_equal(batches_held(), 2);
    end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_loss_keeps_every_acknowledged_batch),
        cmocka_unit_test(the_test_notices_a_disk_that_ignores_syncs),
        cmocka_unit_test(a_full_disk_is_named_and_commits_resume_when_there_is_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
