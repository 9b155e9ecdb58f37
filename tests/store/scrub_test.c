/* What is removed from a store leaves its files, wherever SQLite had put or copied it. */
#include "tests/support/test.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "store/database.h"
#include "topic/history/store/overlay.h"

enum { MARK_SIZE = 16, ROWS = 600, ROUNDS = 8, CHANGES = 250, VALUE_MAX = 40000 };

static char *folder;
static const enum store_table tables[] = {STORE_BODIES, STORE_REQUESTS, STORE_CHAT};

/* Each value repeats a mark of its own, so any 31 bytes of it show whose they are. */
struct workload {
    char path[512];
    struct random random;
    struct row {
        unsigned mark; /* 0 if there is no such row. */
        size_t len;
    } rows[ROWS];
    unsigned marks;
    size_t len_max;
    bool only_adds;
    bool is_live[ROUNDS * CHANGES * 2 + 1];
};

static struct slice value_of(struct row row)
{
    static char value[VALUE_MAX + MARK_SIZE + 1];
    for (size_t at = 0; at < row.len; at += MARK_SIZE)
        (void)snprintf(value + at, MARK_SIZE + 1, "<<mark %07u>>", row.mark % 10000000);
    return (struct slice){(const uint8_t *)value, row.len};
}

static struct store_write write_of(const struct workload *w, size_t index, uint8_t key[STORE_NUMBER_SIZE])
{
    return (struct store_write){tables[index % 3], w->rows[index].mark == 0, store_number(key, index + 1),
                                value_of(w->rows[index])};
}

static struct store_write change(struct workload *w, uint8_t key[STORE_NUMBER_SIZE])
{
    static const size_t bounds[] = {200, 200, 1500, 1500, 9000, VALUE_MAX};
    size_t index = (size_t)random_below(&w->random, ROWS);
    while (w->only_adds && w->rows[index].mark != 0)
        index = (index + 1) % ROWS;
    struct row *row = &w->rows[index];
    w->is_live[row->mark] = false;
    row->len = (size_t)random_below(&w->random, min_size(bounds[random_below(&w->random, 6)], w->len_max));
    row->mark = random_below(&w->random, 3) == 0 ? 0 : ++w->marks;
    w->is_live[row->mark] = true;
    return write_of(w, index, key);
}

static size_t count_dead_marks_in(const struct workload *w, const char *suffix)
{
    char path[sizeof w->path + 8];
    (void)snprintf(path, sizeof path, "%s%s", w->path, suffix);
    /* Closing a descriptor drops the process's locks on the file, which no other process wants here. */
    int fd = open(path, O_RDONLY);
    size_t size = (size_t)lseek(fd, 0, SEEK_END), count = 0;
    char *bytes = calloc(1, size + MARK_SIZE);
    assert_int_equal(pread(fd, bytes, size, 0), size);
    for (char *at = bytes; (at = memchr(at, '<', size - (size_t)(at - bytes))); at++) {
        if (memcmp(at, "<<mark ", 7) != 0)
            continue;
        char *end;
        unsigned long mark = strtoul(at + 7, &end, 10);
        count += end == at + MARK_SIZE - 2 && end[0] == '>' && mark <= w->marks && !w->is_live[mark];
    }
    free(bytes);
    close(fd);
    return count;
}

static size_t count_dead_marks(const struct workload *w)
{
    return count_dead_marks_in(w, "") + count_dead_marks_in(w, "-wal");
}

static struct workload *workload_new(uint8_t seed)
{
    struct workload *w = calloc(1, sizeof *w);
    (void)snprintf(w->path, sizeof w->path, "%s/%u.db", folder, seed);
    w->len_max = VALUE_MAX;
    random_init(&w->random, (uint8_t[RANDOM_SEED_SIZE]){seed});
    return w;
}

static struct database *open_as(const struct workload *w, enum database_mode mode)
{
    struct database *database;
    struct alder_error err;
    assert_ok(database_open(&database, w->path, (struct database_options){.mode = mode}, &err));
    return database;
}

static void commit_changes(struct workload *w, struct database *database, size_t count)
{
    struct alder_error err;
    struct overlay *overlay = overlay_new(database_store(database), SIZE_MAX);
    for (size_t i = 1; i <= count; i++) {
        uint8_t key[STORE_NUMBER_SIZE];
        struct store_write write = change(w, key);
        assert_ok(write.deletes ? overlay_delete(overlay, write.table, write.key, &err)
                                : overlay_put(overlay, write.table, write.key, write.value, &err));
        if (i % 50 == 0 || i == count)
            assert_ok(database_commit_overlay(database, overlay, &err));
    }
    overlay_free(overlay);
}

static void assert_only_rows_remain(const struct workload *w, struct database *database)
{
    struct alder_error err;
    assert_int_equal(database_residue(database), RESIDUE_NONE);
    assert_int_equal(count_dead_marks(w), 0);
    assert_ok(database_check(database, &err));
    for (size_t i = 0; i < ROWS; i++) {
        uint8_t key[STORE_NUMBER_SIZE];
        struct store_write write = write_of(w, i, key);
        struct slice value = {0};
        enum alder_status status = store_get(database_store(database), write.table, write.key, &value, &err);
        assert_int_equal(status, write.deletes ? ALDER_END : ALDER_OK);
        assert_true(write.deletes || slice_equal(value, write.value));
    }
    database_end_read(database);
}

static void a_scrub_leaves_nothing_of_removed_rows(void **state)
{
    (void)state;
    struct alder_error err;
    for (uint8_t seed = 1; seed <= 2; seed++) {
        struct workload *w = workload_new(seed);
        struct database *database = open_as(w, DATABASE_WRITE);
        for (size_t round = 0; round < ROUNDS; round++) {
            commit_changes(w, database, CHANGES);
            assert_true(round == 0 || count_dead_marks(w) > 0);
            if (round % 4 == 3) {
                database_close(database);
                database = open_as(w, DATABASE_WRITE);
            }
            assert_int_equal(database_residue(database), RESIDUE_ERASED);
            assert_ok(database_scrub(database, &err));
            assert_only_rows_remain(w, database);
        }
        database_close(database);
        free(w);
    }
}

/* These rows are small enough for all their pages to stay in the writer's cache. */
static void later_commits_bring_nothing_back_into_the_log(void **state)
{
    (void)state;
    struct alder_error err;
    struct workload *w = workload_new(6);
    struct database *database = open_as(w, DATABASE_WRITE);
    w->len_max = 1500;
    for (size_t round = 0; round < ROUNDS; round++) {
        w->only_adds = false;
        commit_changes(w, database, CHANGES);
        assert_ok(database_scrub(database, &err));
        w->only_adds = true;
        commit_changes(w, database, 50);
        assert_int_equal(count_dead_marks(w), 0);
    }
    database_close(database);
    free(w);
}

static void appending_leaves_no_residue(void **state)
{
    (void)state;
    struct alder_error err;
    struct workload *w = workload_new(3);
    struct database *database = open_as(w, DATABASE_WRITE);
    for (uint64_t arrival = 1; arrival <= 3; arrival++) {
        uint8_t key[STORE_NUMBER_SIZE];
        struct store_write write = {STORE_BODIES, false, store_number(key, min_u64(arrival, 2)), slice_from_text("x")};
        assert_ok(database_commit(database, &(struct store_batch){&write, .count = 1}, &err));
        assert_int_equal(database_residue(database), arrival < 3 ? RESIDUE_NONE : RESIDUE_ERASED);
    }
    database_close(database);
    free(w);
}

static void a_reader_keeps_its_snapshot_and_delays_the_scrub(void **state)
{
    (void)state;
    struct alder_error err;
    struct workload *w = workload_new(4);
    struct database *database = open_as(w, DATABASE_WRITE), *reader = open_as(w, DATABASE_READ);
    commit_changes(w, database, CHANGES);
    assert_ok(store_first(database_store(reader), STORE_BODIES, (struct slice){0}, &(struct store_row){0}, &err));
    commit_changes(w, database, CHANGES);
    assert_int_equal(database_scrub(database, &err), ALDER_BUSY);
    assert_ok(database_check(reader, &err));
    database_end_read(reader);
    assert_ok(database_scrub(database, &err));
    assert_only_rows_remain(w, database);
    database_close(reader);
    database_close(database);
    free(w);
}

static void run_sql(sqlite3 *sqlite, const char *format, const char *name)
{
    char *sql = sqlite3_mprintf(format, name);
    assert_int_equal(sqlite3_exec(sqlite, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_free(sql);
}

/* Writes as format 1 did: with two columns, and nothing between SQLite and the file. */
static void make_format_1(struct workload *w)
{
    static const char *const tables_sql[] = {
        [STORE_SMALL] = "CREATE TABLE %s (k BLOB PRIMARY KEY, v BLOB) WITHOUT ROWID",
        [STORE_LARGE] = "CREATE TABLE %s (k BLOB UNIQUE, v BLOB)",
        [STORE_NUMBERED] = "CREATE TABLE %s (k INTEGER PRIMARY KEY, v BLOB)",
    };
    sqlite3 *sqlite;
    assert_int_equal(sqlite3_open(w->path, &sqlite), SQLITE_OK);
    run_sql(sqlite, "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA secure_delete = FAST; BEGIN", "");
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        run_sql(sqlite, tables_sql[store_table_layout(table)], store_table_name(table));
    run_sql(sqlite, "CREATE TABLE store (id INTEGER); INSERT INTO store VALUES (7)", "");
    run_sql(sqlite, "PRAGMA application_id = 0x616c6472; PRAGMA user_version = 1", "");
    for (size_t i = 1; i <= (size_t)ROUNDS * CHANGES; i++) {
        uint8_t key[STORE_NUMBER_SIZE];
        struct store_write write = change(w, key);
        char *sql = sqlite3_mprintf(write.deletes ? "DELETE FROM %s WHERE k = ?" : "REPLACE INTO %s VALUES (?, ?)",
                                    store_table_name(write.table));
        sqlite3_stmt *statement;
        assert_int_equal(sqlite3_prepare_v2(sqlite, sql, -1, &statement, NULL), SQLITE_OK);
        if (write.table == STORE_BODIES)
            sqlite3_bind_int64(statement, 1, (int64_t)bytes_get_uint(key, sizeof key));
        else
            sqlite3_bind_blob(statement, 1, key, sizeof key, SQLITE_STATIC);
        if (!write.deletes)
            sqlite3_bind_blob(statement, 2, write.value.data, (int)write.value.len, SQLITE_STATIC);
        assert_int_equal(sqlite3_step(statement), SQLITE_DONE);
        sqlite3_finalize(statement);
        sqlite3_free(sql);
    }
    run_sql(sqlite, "COMMIT", "");
    sqlite3_close(sqlite);
}

static void the_first_scrub_takes_what_format_1_left(void **state)
{
    (void)state;
    struct alder_error err;
    struct workload *w = workload_new(5);
    make_format_1(w);
    struct database *database = open_as(w, DATABASE_WRITE);
    commit_changes(w, database, 20);
    database_close(database);
    database = open_as(w, DATABASE_WRITE);
    assert_int_equal(database_residue(database), RESIDUE_INHERITED);
    for (size_t round = 0; round < 3; round++) {
        assert_ok(database_scrub(database, &err));
        assert_only_rows_remain(w, database);
        commit_changes(w, database, CHANGES);
    }
    database_close(database);
    free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scrub_leaves_nothing_of_removed_rows),
        cmocka_unit_test(later_commits_bring_nothing_back_into_the_log),
        cmocka_unit_test(appending_leaves_no_residue),
        cmocka_unit_test(a_reader_keeps_its_snapshot_and_delays_the_scrub),
        cmocka_unit_test(the_first_scrub_takes_what_format_1_left),
    };
    folder = test_make_folder();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_remove_folder(folder);
    return failures;
}
