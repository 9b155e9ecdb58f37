/* Reads, and the transaction that gives them one snapshot. */
#include <string.h>

#include "store/connection.h"

static void leave_row(struct table_cursor *cursor)
{
    if (cursor->standing != NULL)
        sqlite3_reset(cursor->standing);
    cursor->standing = NULL;
}

void database_end_read(struct database *database)
{
    if (!database->reading)
        return;
    for (size_t table = 0; table < STORE_TABLE_COUNT; table++)
        leave_row(&database->tables[table]);
    if (connection_step(database, STEP_COMMIT, NULL) != ALDER_OK)
        connection_roll_back(database, NULL);
    database->reading = false;
}

void database_limit_wait(struct database *database, int wait_ms)
{
    database->wait_max_ms = wait_ms < 0 ? DATABASE_WAIT_MAX_MS : wait_ms;
}

static enum alder_status start_query(struct database *database, enum store_table table, int query, struct slice key,
                                     struct alder_error *err)
{
    leave_row(&database->tables[table]);
    if (sqlite3_get_autocommit(database->sqlite))
        TRY(connection_step(database, STEP_BEGIN_READ, err));
    database->reading = true;
    return connection_query(&database->tables[table].standing, database, table, query, key, err);
}

static struct slice column(sqlite3_stmt *statement, int index)
{
    const uint8_t *data = sqlite3_column_blob(statement, index);
    return (struct slice){data, (size_t)sqlite3_column_bytes(statement, index)};
}

static enum alder_status step(struct database *database, struct table_cursor *cursor, struct slice *value,
                              struct alder_error *err)
{
    int result = sqlite3_step(cursor->standing);
    if (result == SQLITE_ROW) {
        *value = column(cursor->standing, 0);
        return ALDER_OK;
    }
    enum alder_status status = result == SQLITE_DONE ? ALDER_END : connection_error(database, result, err);
    leave_row(cursor);
    return status;
}

static enum alder_status get(struct store *store, enum store_table table, struct slice key, struct slice *value,
                             struct alder_error *err)
{
    struct database *database = (struct database *)store;
    if (store_table_layout(table) == STORE_NUMBERED && (key.len != STORE_NUMBER_SIZE || key.data[0] > INT8_MAX))
        return ALDER_END;
    uint8_t copy[STORE_KEY_MAX]; /* The key may be the row that this read leaves. */
    if (key.len > 0)
        memcpy(copy, key.data, key.len);
    TRY(start_query(database, table, QUERY_GET, (struct slice){copy, key.len}, err));
    return step(database, &database->tables[table], value, err);
}

/* Restates a seek from any bytes as one from a number that SQLite can hold. */
static enum store_seek seek_from_number(uint8_t number[STORE_NUMBER_SIZE], enum store_seek seek, struct slice key)
{
    bytes_put_uint(number, STORE_NUMBER_SIZE, 0);
    memcpy(number, key.data, key.len < STORE_NUMBER_SIZE ? key.len : STORE_NUMBER_SIZE);
    if (number[0] > INT8_MAX)
        store_number(number, INT64_MAX);
    int order = slice_compare((struct slice){number, STORE_NUMBER_SIZE}, key);
    if (order == 0)
        return seek;
    if (store_seek_is_forward(seek))
        return order > 0 ? STORE_AT_OR_AFTER : STORE_AFTER;
    return order < 0 ? STORE_AT_OR_BEFORE : STORE_BEFORE;
}

static bool continues(const struct table_cursor *cursor, enum store_seek seek, struct slice key)
{
    if (cursor->standing == NULL || (seek != STORE_AFTER && seek != STORE_BEFORE))
        return false;
    enum store_seek inclusive = seek == STORE_AFTER ? STORE_AT_OR_AFTER : STORE_AT_OR_BEFORE;
    return (cursor->standing == cursor->queries[seek] || cursor->standing == cursor->queries[inclusive]) &&
           slice_equal(cursor->key, key);
}

/* A damaged page can give any key, and a walk over keys that do not advance would never end. */
static bool answers(struct slice found, enum store_seek seek, struct slice key)
{
    int order = store_seek_is_forward(seek) ? slice_compare(found, key) : slice_compare(key, found);
    return found.len > 0 && found.len <= STORE_KEY_MAX &&
           (order > 0 || (order == 0 && (seek == STORE_AT_OR_AFTER || seek == STORE_AT_OR_BEFORE)));
}

static enum alder_status seek_row(struct store *store, enum store_table table, enum store_seek seek, struct slice key,
                                  size_t prefix_len, struct store_row *row, struct alder_error *err)
{
    struct database *database = (struct database *)store;
    struct table_cursor *cursor = &database->tables[table];
    bool numbered = store_table_layout(table) == STORE_NUMBERED;
    if (!continues(cursor, seek, key)) {
        uint8_t number[STORE_NUMBER_SIZE];
        enum store_seek query = numbered ? seek_from_number(number, seek, key) : seek;
        TRY(start_query(database, table, (int)query, numbered ? (struct slice){number, sizeof number} : key, err));
    }
    struct slice value = {0};
    TRY(step(database, cursor, &value, err));
    cursor->key = numbered ? store_number(cursor->number, (uint64_t)sqlite3_column_int64(cursor->standing, 1))
                           : column(cursor->standing, 1);
    if (!answers(cursor->key, seek, key) || (numbered && cursor->number[0] > INT8_MAX)) {
        leave_row(cursor);
        return error_set(err, ALDER_CORRUPT, "%s is damaged: the rows of %s are out of order", database->path,
                         store_table_name(table));
    }
    if (!slice_starts_with(cursor->key, (struct slice){key.data, prefix_len}))
        return ALDER_END;
    *row = (struct store_row){cursor->key, value};
    return ALDER_OK;
}

struct store *database_store(struct database *database)
{
    database->store.get = get;
    database->store.seek = seek_row;
    return &database->store;
}
