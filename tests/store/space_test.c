/* The disk that a database takes: free pages, the reserve and the log's limit. */
#include "tests/support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/store/rows.h"

enum { MIB = 1 << 20, PAGE = 8192, HEADER_FREE_COUNT_AT = 36 };

static char *folder, path[1024], log_path[1024];
static struct database *writer;
static struct alder_error err;

static void open_writer(void)
{
    assert_ok(database_open(&writer, path, (struct database_options){.mode = DATABASE_WRITE}, &err));
}

static int set_up(void **state)
{
    (void)state;
    folder = test_make_folder();
    snprintf(path, sizeof path, "%s/store.db", folder);
    snprintf(log_path, sizeof log_path, "%s/store.db-wal", folder);
    open_writer();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    database_close(writer);
    test_remove_folder(folder);
    return 0;
}

static struct stat stat_of(const char *of)
{
    struct stat info;
    assert_int_equal(stat(of, &info), 0);
    return info;
}

static uint64_t taken_by(const char *file)
{
    return (uint64_t)stat_of(file).st_blocks * 512;
}

/* Writes or deletes rows of one MiB. */
static enum alder_status change(uint64_t first, uint64_t count, bool deletes)
{
    static uint8_t value[MIB];
    for (uint64_t number = first; number < first + count; number++) {
        uint8_t key[STORE_NUMBER_SIZE];
        struct store_write write = {STORE_BODIES, deletes, store_number(key, number), {value, sizeof value}};
        TRY(database_commit(writer, &(struct store_batch){.writes = &write, .count = 1}, &err));
    }
    return ALDER_OK;
}

static void free_pages_become_holes_and_are_used_again(void **state)
{
    (void)state;
    assert_ok(rows_commit(writer, 1, 0, &err));
    assert_ok(change(100, 8, false));
    assert_false(database_has_space_to_give(writer));
    assert_ok(change(102, 3, true));
    assert_true(database_has_space_to_give(writer));
    database_give_back(writer);
    assert_false(database_has_space_to_give(writer));
    off_t size = stat_of(path).st_size;
    assert_in_range(size, 8 * MIB, 9 * MIB);
    assert_in_range(taken_by(path), 5 * MIB, 6 * MIB);
    assert_ok(database_check(writer, &err));

    database_close(writer);
    open_writer();
    assert_false(database_has_space_to_give(writer));
    assert_ok(change(200, 2, false)); /* No checkpoint has followed, yet the blocks are taken. */
    assert_in_range(taken_by(path), 7 * MIB, 8 * MIB);
    assert_int_equal(stat_of(path).st_size, size);
    assert_true(rows_present(writer, 1));
}

static void a_file_that_is_mostly_free_is_made_short_unless_much_is_left(void **state)
{
    (void)state;
    assert_ok(change(1, 20, false));
    assert_ok(change(1, 12, true));
    database_give_back(writer);
    assert_in_range(stat_of(path).st_size, 20 * MIB, 21 * MIB);
    assert_ok(change(13, 1, true));
    database_give_back(writer);
    assert_in_range(stat_of(path).st_size, 7 * MIB, 8 * MIB);
    assert_ok(database_check(writer, &err));
}

static void a_free_list_that_does_not_add_up_is_left_alone(void **state)
{
    (void)state;
    assert_ok(change(1, 8, false));
    assert_ok(change(1, 2, true));
    database_close(writer);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, (uint8_t[]){0, 0, 0, 200}, 4, HEADER_FREE_COUNT_AT), 4);
    close(fd);
    open_writer();
    assert_true(database_has_space_to_give(writer));
    database_give_back(writer);
    assert_in_range(taken_by(path), 8 * MIB, 9 * MIB);
}

static void the_log_keeps_its_reserve_while_the_database_is_closed(void **state)
{
    (void)state;
    assert_ok(change(1, 3, false));
    database_close(writer);
    writer = NULL;
    assert_int_equal(stat_of(log_path).st_size, 0);
    assert_in_range(taken_by(log_path), MIB, MIB + PAGE);
}

static void a_reader_lets_the_log_grow_as_large_as_the_database(void **state)
{
    (void)state;
    assert_ok(change(100, 30, false));
    database_close(writer);
    open_writer();
    struct database *reader;
    assert_ok(database_open(&reader, path, (struct database_options){.mode = DATABASE_READ}, &err));
    assert_false(rows_present(reader, 1));
    assert_ok(change(200, 15, false));
    assert_ok(database_checkpoint(writer, &err));
    assert_ok(change(215, 2, false));
    assert_fails(database_checkpoint(writer, &err), ALDER_BUSY, "in the middle of a read");
    assert_ok(change(217, 12, false));
    assert_fails(change(229, 3, false), ALDER_IO, "in the middle of a read");
    assert_in_range(stat_of(log_path).st_size, 30 * MIB, 32 * MIB);
    database_close(reader);
    assert_ok(change(229, 3, false));
    assert_ok(database_checkpoint(writer, &err));
}

static void change_small(uint64_t number, bool deletes)
{
    static const uint8_t value[PAGE * 3 / 4]; /* One to a page. */
    uint8_t key[STORE_NUMBER_SIZE];
    struct store_write write = {STORE_BODIES, deletes, store_number(key, number), {value, sizeof value}};
    assert_ok(database_commit(writer, &(struct store_batch){.writes = &write, .count = 1}, &err));
}

static void free_pages_are_given_back_from_256_kib(void **state)
{
    (void)state;
    for (uint64_t number = 1; number <= 40; number++)
        change_small(number, false);
    for (uint64_t number = 1; number <= 256 * 1024 / PAGE; number++) {
        assert_false(database_has_space_to_give(writer));
        change_small(number, true);
    }
    assert_true(database_has_space_to_give(writer));
}

static void a_small_file_is_made_short_once_half_of_it_is_free(void **state)
{
    (void)state;
    assert_ok(change(1, 4, false));
    assert_ok(change(1, 2, true)); /* The tables' own pages keep it just over half full. */
    database_give_back(writer);
    assert_in_range(stat_of(path).st_size, 4 * MIB, 5 * MIB);
    assert_ok(change(5, 3, false));
    assert_ok(change(5, 3, true));
    database_give_back(writer);
    assert_in_range(stat_of(path).st_size, 2 * MIB, 3 * MIB);
}

static void the_reserve_is_a_64th_of_the_file_from_1_to_4_mib(void **state)
{
    (void)state;
    static const struct {
        off_t file_mib;
        uint64_t reserve_kib;
    } cases[] = {{63, 1024}, {64, 1024}, {65, 1040}, {255, 4080}, {256, 4096}, {257, 4096}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        database_close(writer);
        assert_int_equal(truncate(path, cases[i].file_mib * MIB), 0);
        open_writer();
        assert_in_range(taken_by(log_path), cases[i].reserve_kib * 1024, cases[i].reserve_kib * 1024 + PAGE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(free_pages_become_holes_and_are_used_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_that_is_mostly_free_is_made_short_unless_much_is_left, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_free_list_that_does_not_add_up_is_left_alone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_log_keeps_its_reserve_while_the_database_is_closed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_reader_lets_the_log_grow_as_large_as_the_database, set_up, tear_down),
        cmocka_unit_test_setup_teardown(free_pages_are_given_back_from_256_kib, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_small_file_is_made_short_once_half_of_it_is_free, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_reserve_is_a_64th_of_the_file_from_1_to_4_mib, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
