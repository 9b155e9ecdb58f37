#include "store/schema.h"

#include <sodium.h>
#include <stdio.h>

enum { SQL_SIZE = 256 };

enum alder_status schema_create(struct database *database, struct alder_error *err)
{
    /* SQLite reads the whole of a WITHOUT ROWID row to compare its key, so large values go under a rowid. */
    static const char *const columns[] = {
        [STORE_SMALL] = "(k BLOB PRIMARY KEY, v BLOB, pad BLOB) WITHOUT ROWID",
        [STORE_LARGE] = "(k BLOB UNIQUE, v BLOB, pad BLOB)",
        [STORE_NUMBERED] = "(k INTEGER PRIMARY KEY, v BLOB, pad BLOB)",
    };
    char sql[SQL_SIZE];
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        snprintf(sql, sizeof sql, "CREATE TABLE \"%s\" %s", store_table_name(table),
                 columns[store_table_layout(table)]);
        TRY(connection_run(database, sql, err));
    }
    randombytes_buf(database->store.id, STORE_ID_SIZE);
    database->format = FORMAT_VERSION;
    snprintf(sql, sizeof sql,
             "CREATE TABLE store (id INTEGER, residue INTEGER); INSERT INTO store VALUES (0x%llx, %d);"
             "PRAGMA application_id = %d; PRAGMA user_version = %d",
             (unsigned long long)bytes_get_uint(database->store.id, STORE_ID_SIZE), RESIDUE_NONE, APPLICATION_ID,
             FORMAT_VERSION);
    return connection_run(database, sql, err);
}

enum alder_status schema_migrate(struct database *database, struct alder_error *err)
{
    char sql[SQL_SIZE];
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        snprintf(sql, sizeof sql, "ALTER TABLE \"%s\" ADD COLUMN pad BLOB", store_table_name(table));
        TRY(connection_run(database, sql, err));
    }
    snprintf(sql, sizeof sql, "ALTER TABLE store ADD COLUMN residue INTEGER; PRAGMA user_version = %d", FORMAT_VERSION);
    return connection_run(database, sql, err);
}

enum alder_status schema_save_residue(struct database *database, enum residue residue, struct alder_error *err)
{
    char sql[SQL_SIZE];
    snprintf(sql, sizeof sql, "UPDATE store SET residue = %d", residue);
    return connection_run(database, sql, err);
}
