#include "store/salvage.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/connection.h"
#include "tests/store/rows.h"

enum { PAGE = 8192, NOBODY = 65534 };

static const struct database_options reading = {.mode = DATABASE_READ}, writing = {.mode = DATABASE_WRITE};
static char *folder, path[1024], wal_path[1024], copy_path[1024];
static struct alder_error err;

static int set_up(void **state)
{
    (void)state;
    folder = test_make_folder();
    snprintf(path, sizeof path, "%s/store.db", folder);
    snprintf(wal_path, sizeof wal_path, "%s/store.db-wal", folder);
    snprintf(copy_path, sizeof copy_path, "%s/copy.db", folder);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    test_remove_folder(folder);
    return 0;
}

static struct database *open_at(const char *at, struct database_options options)
{
    struct database *database;
    assert_ok(database_open(&database, at, options, &err));
    return database;
}

static void fill(uint64_t batches)
{
    struct database *database = open_at(path, writing);
    for (uint64_t number = 1; number <= batches; number++)
        assert_ok(rows_commit(database, number, 0, &err));
    database_close(database);
}

static struct stat stat_of(const char *of)
{
    struct stat info;
    assert_int_equal(stat(of, &info), 0);
    return info;
}

static void run_sql(const char *sql)
{
    sqlite3 *sqlite;
    assert_int_equal(sqlite3_open(path, &sqlite), SQLITE_OK);
    assert_int_equal(sqlite3_exec(sqlite, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(sqlite);
}

static void overwrite(off_t offset, size_t len)
{
    uint8_t junk[PAGE];
    memset(junk, 0xa5, sizeof junk);
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, junk, len, offset), len);
    close(fd);
}

static void assert_child_succeeds(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_reader_finds_nothing_until_a_writer_makes_a_private_file(void **state)
{
    (void)state;
    struct database *database;
    assert_fails(database_open(&database, path, reading, &err), ALDER_NOT_FOUND, "store.db");
    close(creat(copy_path, 0600));
    assert_fails(database_open(&database, copy_path, reading, &err), ALDER_NOT_FOUND, "holds nothing yet");
    fill(1);
    assert_int_equal(stat_of(path).st_mode & 0777, 0600);
    assert_int_equal(stat_of(wal_path).st_mode & 0777, 0600);
    assert_in_range(stat_of(path).st_size + stat_of(wal_path).st_size, 1, 32 * PAGE);
    database = open_at(path, reading);
    assert_fails(rows_commit(database, 2, 0, &err), ALDER_IO, "read-only");
    database_close(database);
}

static void a_reader_keeps_its_snapshot_until_it_ends_the_read(void **state)
{
    (void)state;
    struct database *writer = open_at(path, writing), *reader = open_at(path, reading);
    assert_memory_equal(database_store(writer)->id, database_store(reader)->id, STORE_ID_SIZE);
    assert_false(rows_present(reader, 1));
    assert_ok(rows_commit(writer, 1, 0, &err));
    assert_false(rows_present(reader, 1));
    database_end_read(reader);
    assert_true(rows_present(reader, 1));
    database_close(reader);
    database_close(writer);
}

/* The id that it saw goes down the pipe. */
static int open_and_commit(uint64_t number, int start, int ids)
{
    char unused;
    struct database *database = NULL;
    enum alder_status status = read(start, &unused, 1) == 0 ? ALDER_BUSY : ALDER_IO;
    while (status == ALDER_BUSY && (status = database_open(&database, path, writing, &err)) == ALDER_BUSY)
        usleep(5000);
    bool done = status == ALDER_OK && rows_commit(database, number, 0, &err) == ALDER_OK &&
                write(ids, database_store(database)->id, STORE_ID_SIZE) == STORE_ID_SIZE;
    if (!done)
        print_error("%s\n", err.message);
    database_close(database);
    return !done;
}

static void a_second_writer_is_refused_until_the_first_has_closed(void **state)
{
    (void)state;
    struct database *first = open_at(path, writing), *second;
    assert_fails(database_open(&second, path, writing, &err), ALDER_BUSY, "store.db is locked");
    /* Neither a commit, a checkpoint nor the closing of another connection lets go of the writer's lock. */
    for (uint64_t number = 1; number <= (5 << 20) / ROWS_VALUE_SIZE; number++)
        assert_ok(rows_commit(first, number, 0, &err));
    assert_ok(database_checkpoint(first, &err));
    database_close(open_at(path, reading));
    assert_fails(database_open(&second, path, writing, &err), ALDER_BUSY, "store.db is locked");
    database_close(first);
    database_close(open_at(path, writing));
}

static void twenty_processes_make_one_database(void **state)
{
    (void)state;
    pid_t children[20];
    int start[2], ids[2];
    assert_int_equal(pipe(start) | pipe(ids), 0);
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        children[i] = fork();
        if (children[i] == 0) {
            close(start[1]);
            _exit(open_and_commit(i + 1, start[0], ids[1]));
        }
    }
    close(start[1]);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        assert_child_succeeds(children[i]);
    struct database *database = open_at(path, reading);
    assert_int_equal(rows_count(database), COUNT_OF(children));
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        uint8_t id[STORE_ID_SIZE];
        assert_int_equal(read(ids[0], id, sizeof id), sizeof id);
        assert_memory_equal(id, database_store(database)->id, sizeof id);
    }
    database_close(database);
}

static void foreign_and_newer_files_are_refused_untouched(void **state)
{
    (void)state;
    static const struct {
        const char *sql;
        enum alder_status status;
        const char *cause;
    } cases[] = {
        {"PRAGMA user_version = 3", ALDER_UNSUPPORTED, "has format 3, and this release reads format 2"},
        {"PRAGMA application_id = 0; PRAGMA user_version = 0", ALDER_CORRUPT, "not an alder database"},
        {NULL, ALDER_CORRUPT, "store.db is damaged"},
    };
    fill(2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (cases[i].sql != NULL)
            run_sql(cases[i].sql);
        else
            overwrite(0, 100);
        struct buffer before = test_read_file(path);
        struct database *database;
        assert_fails(database_open(&database, path, writing, &err), cases[i].status, cases[i].cause);
        assert_fails(database_open(&database, path, reading, &err), cases[i].status, cases[i].cause);
        assert_ok(salvage_rows(path, copy_path, (bool[STORE_TABLE_COUNT]){0}, &err));
        struct buffer after = test_read_file(path);
        assert_true(slice_equal(buffer_view(&before), buffer_view(&after)));
        buffer_free(&before);
        buffer_free(&after);
    }
}

static bool reads_but_cannot_write(void)
{
    struct database *database = NULL;
    bool reads = database_open(&database, path, reading, &err) == ALDER_OK && rows_present(database, 3);
    database_close(database);
    return reads && database_open(&database, path, writing, &err) == ALDER_IO && strstr(err.message, "read-only") &&
           database_open(&database, copy_path, writing, &err) == ALDER_IO && strstr(err.message, "Permission denied");
}

static void a_read_only_folder_can_be_read_and_says_why_it_cannot_be_written(void **state)
{
    (void)state;
    fill(3);
    char shm_path[1100];
    snprintf(shm_path, sizeof shm_path, "%s-shm", path);
    assert_int_equal(chmod(path, 0444) | chmod(wal_path, 0444) | chmod(shm_path, 0444) | chmod(folder, 0555), 0);
    pid_t child = fork();
    if (child == 0) {
        bool done = (geteuid() != 0 || setuid(NOBODY) == 0) && reads_but_cannot_write();
        if (!done)
            print_error("%s\n", err.message);
        _exit(!done);
    }
    assert_child_succeeds(child);
    assert_int_equal(chmod(folder, 0700), 0);
}

static void space_is_reused_and_the_log_stays_short_beside_a_reader(void **state)
{
    (void)state;
    enum { WINDOW = 100 };
    struct database *writer = open_at(path, writing), *reader = open_at(path, reading);
    for (uint64_t number = 1; number <= 10 * WINDOW; number++) {
        assert_ok(rows_commit(writer, number, number > WINDOW ? number - WINDOW : 0, &err));
        assert_true(rows_present(reader, number));
        database_end_read(reader);
        assert_in_range(stat_of(wal_path).st_size, 0, 5 << 20);
    }
    assert_in_range(stat_of(path).st_size, 0, WINDOW * ROWS_VALUE_SIZE * 5 / 4);
    database_close(reader);
    database_close(writer);
}

static void the_log_shrinks_once_a_long_read_ends(void **state)
{
    (void)state;
    struct database *writer = open_at(path, writing), *reader = open_at(path, reading);
    assert_false(rows_present(reader, 1));
    uint64_t number = 0;
    while (number == 0 || stat_of(wal_path).st_size < 13 << 20)
        assert_ok(rows_commit(writer, ++number, 0, &err));
    database_end_read(reader);
    for (int i = 0; i < 150; i++)
        assert_ok(rows_commit(writer, ++number, 0, &err));
    assert_in_range(stat_of(wal_path).st_size, 0, 12 << 20);
    database_close(reader);
    database_close(writer);
}

static void a_backup_is_one_snapshot_in_one_file_under_a_new_id(void **state)
{
    (void)state;
    fill(300);
    struct database *writer = open_at(path, writing), *reader = open_at(path, reading);
    assert_ok(rows_commit(writer, 301, 0, &err));
    assert_true(rows_present(reader, 301));
    assert_ok(rows_commit(writer, 302, 1, &err));
    assert_ok(database_backup(reader, copy_path, &err));
    assert_fails(database_backup(reader, copy_path, &err), ALDER_EXISTS, "copy.db exists already");
    assert_fails(database_backup(reader, "/no/such/folder/x", &err), ALDER_IO, "No such file");
    struct database *copy = open_at(copy_path, reading);
    assert_int_equal(rows_count(copy), 301);
    assert_memory_not_equal(database_store(copy)->id, database_store(reader)->id, STORE_ID_SIZE);
    database_close(copy);
    copy = open_at(copy_path, writing);
    assert_ok(rows_commit(copy, 302, 0, &err));
    assert_ok(database_check(copy, &err));
    database_close(copy);
    database_close(reader);
    database_close(writer);
}

static uint64_t count_rows(struct database *database)
{
    uint64_t count = 0;
    struct store *store = database_store(database);
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        struct store_row row;
        enum alder_status status = store_first(store, table, (struct slice){0}, &row, &err);
        for (; status == ALDER_OK; status = store_next(store, table, 0, &row, &err))
            count++;
    }
    return count;
}

static uint64_t batches_salvaged(uint64_t batches)
{
    bool has_gaps[STORE_TABLE_COUNT];
    assert_ok(salvage_rows(path, copy_path, has_gaps, &err));
    assert_non_null(memchr(has_gaps, true, sizeof has_gaps));
    struct database *copy = open_at(copy_path, reading);
    assert_ok(database_check(copy, &err));
    uint64_t whole = 0;
    for (uint64_t number = 1; number <= batches; number++)
        whole += rows_present(copy, number);
    assert_in_range(count_rows(copy), 2 * whole, 2 * batches);
    database_close(copy);
    salvage_remove(copy_path);
    return whole;
}

static void damage_is_named_and_salvage_keeps_the_rows_around_it(void **state)
{
    (void)state;
    fill(300);
    off_t pages = stat_of(path).st_size / PAGE;
    for (off_t page = pages / 3; page < pages / 3 + 12; page++)
        overwrite(page * PAGE, PAGE);
    struct database *database = open_at(path, reading);
    assert_fails(database_check(database, &err), ALDER_CORRUPT, "store.db is damaged: ");
    assert_fails(database_backup(database, copy_path, &err), ALDER_CORRUPT, "store.db is damaged");
    assert_int_not_equal(access(copy_path, F_OK), 0);
    database_close(database);
    assert_in_range(batches_salvaged(300), 270, 299);

    assert_int_equal(truncate(path, pages * 2 / 3 * PAGE), 0);
    assert_fails(database_open(&database, path, writing, &err), ALDER_CORRUPT, "store.db is damaged");
    uint64_t left = batches_salvaged(300);
    assert_in_range(left, 150, 200);
    overwrite(0, PAGE);
    assert_int_equal(batches_salvaged(300), left);
    assert_int_equal(truncate(path, 100), 0);
    assert_int_equal(batches_salvaged(300), 0);
}

/* SQLite keeps the keys of a table of large values in an index, whose pages look like those of a table of small ones.
 */
static void salvage_takes_no_index_for_a_table_that_has_lost_its_root(void **state)
{
    (void)state;
    struct database *database = open_at(path, writing);
    const struct store_write write = {STORE_DESCRIPTORS, .key = slice_from_text("key"), .value = slice_from_text("v")};
    assert_ok(database_commit(database, &(struct store_batch){&write, 1, 1}, &err));
    database_close(database);
    struct buffer sound = test_read_file(path);
    for (off_t page = 1; page < (off_t)sound.len / PAGE; page++) {
        FILE *file = fopen(path, "w");
        assert_int_equal(fwrite(sound.data, 1, sound.len, file), sound.len);
        fclose(file);
        overwrite(page * PAGE, PAGE);
        assert_ok(salvage_rows(path, copy_path, (bool[STORE_TABLE_COUNT]){0}, &err));
        database = open_at(copy_path, reading);
        assert_in_range(count_rows(database), 0, 1);
        database_close(database);
    }
    buffer_free(&sound);
}

/* A rebuild writes through such a connection, which has whatever setting SQLite was built with. */
static void a_bare_connection_keeps_a_commit_that_it_does_not_sync(void **state)
{
    (void)state;
    fill(1);
    struct database *database;
    assert_ok(connection_open(&database, path, writing, &err));
    assert_ok(connection_run(database, "PRAGMA synchronous = NORMAL; UPDATE store SET id = 7", &err));
    database_close(database);
    database = open_at(path, reading);
    assert_int_equal(bytes_get_uint(database_store(database)->id, STORE_ID_SIZE), 7);
    database_close(database);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_reader_finds_nothing_until_a_writer_makes_a_private_file),
        TEST(a_reader_keeps_its_snapshot_until_it_ends_the_read),
        TEST(twenty_processes_make_one_database),
        TEST(a_second_writer_is_refused_until_the_first_has_closed),
        TEST(foreign_and_newer_files_are_refused_untouched),
        TEST(a_read_only_folder_can_be_read_and_says_why_it_cannot_be_written),
        TEST(space_is_reused_and_the_log_stays_short_beside_a_reader),
        TEST(the_log_shrinks_once_a_long_read_ends),
        TEST(a_backup_is_one_snapshot_in_one_file_under_a_new_id),
        TEST(damage_is_named_and_salvage_keeps_the_rows_around_it),
        TEST(salvage_takes_no_index_for_a_table_that_has_lost_its_root),
        TEST(a_bare_connection_keeps_a_commit_that_it_does_not_sync),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
