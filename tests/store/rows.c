#include "tests/store/rows.h"

#include "tests/support/test.h"

static const enum store_table large_table = STORE_BODIES, small_table = STORE_ORDER;

static struct slice value_of(uint8_t bytes[ROWS_VALUE_SIZE], uint64_t number)
{
    for (size_t at = 0; at < ROWS_VALUE_SIZE; at += 8)
        bytes_put_uint(bytes + at, 8, number << 32 | at);
    return (struct slice){bytes, ROWS_VALUE_SIZE};
}

enum alder_status rows_commit(struct database *database, uint64_t number, uint64_t drop, struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE], dropped[STORE_NUMBER_SIZE], bytes[ROWS_VALUE_SIZE];
    struct slice value = value_of(bytes, number);
    const struct store_write writes[] = {
        {large_table, true, store_number(dropped, drop), {0}},
        {large_table, false, store_number(key, number), value},
        {small_table, true, store_number(dropped, drop), {0}},
        {small_table, false, store_number(key, number), {value.data, 200}},
    };
    return database_commit(database, &(struct store_batch){writes, COUNT_OF(writes), number}, err);
}

bool rows_present(struct database *database, uint64_t number)
{
    uint8_t key[STORE_NUMBER_SIZE], bytes[ROWS_VALUE_SIZE];
    struct slice wanted = value_of(bytes, number), large, small;
    struct store *store = database_store(database);
    return store_get(store, large_table, store_number(key, number), &large, NULL) == ALDER_OK &&
           store_get(store, small_table, store_number(key, number), &small, NULL) == ALDER_OK &&
           slice_equal(large, wanted) && slice_equal(small, (struct slice){bytes, 200});
}

uint64_t rows_count(struct database *database)
{
    uint64_t count = 0;
    while (rows_present(database, count + 1))
        count++;
    uint8_t key[STORE_NUMBER_SIZE];
    struct store_row row;
    struct store *store = database_store(database);
    assert_int_equal(store_seek(store, large_table, STORE_AFTER, store_number(key, count), 0, &row, NULL), ALDER_END);
    assert_int_equal(store_seek(store, small_table, STORE_AFTER, store_number(key, count), 0, &row, NULL), ALDER_END);
    database_end_read(database);
    return count;
}
