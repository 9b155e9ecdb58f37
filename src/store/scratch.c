#include "store/scratch.h"

#include <assert.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

struct scratch {
    sqlite3 *db;
    sqlite3_stmt *put, *get, *next;
};

static enum alder_status outcome(const struct scratch *scratch, int code, struct alder_error *err)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return ALDER_OK;
    if (code == SQLITE_NOMEM)
        return error_no_memory(err);
    return error_set(err, ALDER_IO, "cannot keep a temporary index (TMPDIR says where): %s",
                     sqlite3_errmsg(scratch->db));
}

enum alder_status scratch_open(struct scratch **out, struct alder_error *err)
{
    static const char setup[] = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192; BEGIN;"
                                "CREATE TABLE t (k BLOB PRIMARY KEY, v BLOB) WITHOUT ROWID";
    struct scratch *scratch = *out = calloc(1, sizeof *scratch);
    if (!scratch)
        return error_no_memory(err);
    TRY(outcome(scratch, sqlite3_open_v2("", &scratch->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL), err));
    sqlite3 *db = scratch->db;
    int code = sqlite3_exec(db, setup, NULL, NULL, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(db, "REPLACE INTO t VALUES (?, ?)", -1, &scratch->put, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(db, "SELECT k, v FROM t WHERE k = ?", -1, &scratch->get, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(db, "SELECT k, v FROM t WHERE k > ? ORDER BY k LIMIT 1", -1, &scratch->next, NULL);
    return outcome(scratch, code, err);
}

void scratch_close(struct scratch *scratch)
{
    if (!scratch)
        return;
    sqlite3_finalize(scratch->put);
    sqlite3_finalize(scratch->get);
    sqlite3_finalize(scratch->next);
    sqlite3_close(scratch->db);
    free(scratch);
}

enum alder_status scratch_put(struct scratch *scratch, struct slice key, struct slice value, struct alder_error *err)
{
    sqlite3_bind_blob64(scratch->put, 1, key.data, key.len, SQLITE_STATIC);
    sqlite3_bind_blob64(scratch->put, 2, value.data, value.len, SQLITE_STATIC);
    enum alder_status status = outcome(scratch, sqlite3_step(scratch->put), err);
    sqlite3_reset(scratch->put);
    return status;
}

/* found_key may be NULL, or the bytes of `key`. */
static enum alder_status read_row(struct scratch *scratch, sqlite3_stmt *query, struct slice key, uint8_t *found_key,
                                  void *value, size_t size, struct alder_error *err)
{
    sqlite3_bind_blob64(query, 1, key.data, key.len, SQLITE_STATIC);
    int code = sqlite3_step(query);
    enum alder_status status = outcome(scratch, code, err);
    const uint8_t *k = code == SQLITE_ROW ? sqlite3_column_blob(query, 0) : NULL;
    const void *v = code == SQLITE_ROW ? sqlite3_column_blob(query, 1) : NULL;
    if (k && v && k[0] == key.data[0]) {
        assert((size_t)sqlite3_column_bytes(query, 0) == key.len && (size_t)sqlite3_column_bytes(query, 1) == size);
        memcpy(value, v, size);
        if (found_key)
            memcpy(found_key, k, key.len);
    } else if (status == ALDER_OK) {
        status = code == SQLITE_ROW && !(k && v) ? error_no_memory(err) : ALDER_END;
    }
    sqlite3_reset(query);
    return status;
}

enum alder_status scratch_get(struct scratch *scratch, struct slice key, void *value, size_t size,
                              struct alder_error *err)
{
    return read_row(scratch, scratch->get, key, NULL, value, size, err);
}

enum alder_status scratch_next(struct scratch *scratch, uint8_t *key, size_t key_len, void *value, size_t size,
                               struct alder_error *err)
{
    return read_row(scratch, scratch->next, (struct slice){key, key_len}, key, value, size, err);
}
