/* The store contract, on every implementation: each must answer every read as a plain list of rows does. */
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/database.h"
#include "tests/support/memory_store.h"

struct subject {
    bool on_disk;
    bool through_overlay; /* Reads see uncommitted writes. */
    struct random random;
    struct map pool;
    struct memory_store *memory;
    char *folder;
    struct database *writer, *reader;
    struct overlay *overlay;
    const struct store_batch *flying;
    struct store *store;
};

static int set_up(void **state)
{
    struct subject *subject = *state;
    struct alder_error err;
    random_init_number(&subject->random, 1);
    memory_pool_init(&subject->pool, &subject->random);
    if (subject->on_disk) {
        char path[4096];
        subject->folder = test_make_folder();
        snprintf(path, sizeof path, "%s/store.db", subject->folder);
        assert_ok(database_open(&subject->writer, path, (struct database_options){.mode = DATABASE_WRITE}, &err));
        assert_ok(database_open(&subject->reader, path, (struct database_options){.mode = DATABASE_READ}, &err));
        subject->store = database_store(subject->reader);
    } else {
        subject->memory = memory_store_new(&subject->pool, &subject->random);
        subject->store = memory_store_view(subject->memory);
    }
    subject->overlay = overlay_new(subject->store, 1 << 20);
    if (subject->through_overlay)
        subject->store = overlay_view(subject->overlay);
    return 0;
}

static int tear_down(void **state)
{
    struct subject *subject = *state;
    overlay_free(subject->overlay);
    memory_store_free(subject->memory);
    assert_int_equal(subject->pool.count, 0);
    map_free(&subject->pool);
    database_close(subject->reader);
    database_close(subject->writer);
    if (subject->on_disk)
        test_remove_folder(subject->folder);
    return 0;
}

/* Commits the batch in flight, and puts the next in flight. */
static void advance(struct subject *subject)
{
    struct alder_error err;
    if (subject->flying != NULL) {
        if (subject->on_disk) {
            assert_ok(database_commit(subject->writer, subject->flying, &err));
            database_end_read(subject->reader);
        } else {
            assert_ok(memory_store_commit(subject->memory, subject->flying, &err));
        }
        overlay_committed(subject->overlay);
    }
    if (overlay_take_batch(subject->overlay, &subject->flying, &err) != ALDER_OK)
        subject->flying = NULL;
}

static void make_readable(struct subject *subject)
{
    advance(subject);
    if (!subject->through_overlay)
        advance(subject);
}

static const enum store_table tables[] = {STORE_SETTINGS, STORE_INDEX_RUNS, STORE_INDEX_TAIL};

struct model_row {
    enum store_table table;
    size_t key_len, value_len;
    uint8_t key[12];
    uint8_t fill;
};

struct model {
    struct model_row rows[600];
    size_t count;
};

static struct slice key_of(const struct model_row *row)
{
    return (struct slice){row->key, row->key_len};
}

/* Few distinct keys, so that they collide, prefix each other, and hold the extreme bytes. */
static struct model_row random_row(struct random *random, bool storable)
{
    static const uint8_t alphabet[] = {0x00, 0x01, 0x7f, 0xff};
    static const size_t sizes[] = {0, 1, 40, 200, 5000};
    struct model_row row = {.table = tables[random_below(random, COUNT_OF(tables))]};
    row.value_len = sizes[random_below(random, COUNT_OF(sizes))];
    row.fill = (uint8_t)random_below(random, 3);
    if (store_table_layout(row.table) != STORE_NUMBERED) {
        row.key_len = storable + random_below(random, 3);
        for (size_t i = 0; i < row.key_len; i++)
            row.key[i] = alphabet[random_below(random, 4)];
        return row;
    }
    row.key_len = storable || random_below(random, 2) ? STORE_NUMBER_SIZE : random_below(random, sizeof row.key);
    row.key[0] = alphabet[random_below(random, storable ? 3 : 4)];
    memset(row.key + 1, random_below(random, 2) ? 0 : 0xff, STORE_NUMBER_SIZE - 1);
    row.key[7] = alphabet[random_below(random, 4)];
    return row;
}

static const struct model_row *model_seek(const struct model *model, const struct model_row *from, enum store_seek seek,
                                          size_t prefix_len)
{
    int sign = store_seek_is_forward(seek) ? 1 : -1;
    bool inclusive = seek == STORE_AT_OR_AFTER || seek == STORE_AT_OR_BEFORE;
    const struct model_row *best = NULL;
    for (const struct model_row *row = model->rows; row < model->rows + model->count; row++) {
        int order = sign * slice_compare(key_of(row), key_of(from));
        if (row->table == from->table && (order > 0 || (order == 0 && inclusive)) &&
            slice_starts_with(key_of(row), (struct slice){from->key, prefix_len}) &&
            (best == NULL || sign * slice_compare(key_of(row), key_of(best)) < 0))
            best = row;
    }
    return best;
}

static const struct model_row *model_get(const struct model *model, const struct model_row *wanted)
{
    const struct model_row *row = model_seek(model, wanted, STORE_AT_OR_AFTER, 0);
    return row != NULL && slice_equal(key_of(row), key_of(wanted)) ? row : NULL;
}

static void write_at_random(struct subject *subject, struct model *model)
{
    struct alder_error err;
    struct model_row row = random_row(&subject->random, true);
    const struct model_row *old = model_get(model, &row);
    if (old != NULL)
        model->rows[old - model->rows] = model->rows[--model->count];
    if (random_below(&subject->random, 5) < 2) {
        assert_ok(overlay_delete(subject->overlay, row.table, key_of(&row), &err));
        return;
    }
    model->rows[model->count++] = row;
    struct buffer value = {0};
    for (size_t i = 0; i < row.value_len; i++)
        buffer_append_byte(&value, row.fill);
    if (random_below(&subject->random, 2))
        assert_ok(overlay_put(subject->overlay, row.table, key_of(&row), buffer_view(&value), &err));
    else
        assert_ok(overlay_put_buffer(subject->overlay, row.table, key_of(&row), &value, &err));
    buffer_free(&value);
}

static void assert_answer(enum alder_status status, const struct store_row *got, const struct model_row *wanted)
{
    assert_int_equal(status, wanted == NULL ? ALDER_END : ALDER_OK);
    if (wanted == NULL)
        return;
    assert_true(slice_equal(got->key, key_of(wanted)));
    assert_int_equal(got->value.len, wanted->value_len);
    assert_true(got->value.len == 0 || got->value.data[got->value.len - 1] == wanted->fill);
}

static void read_at_random(struct subject *subject, const struct model *model)
{
    struct model_row from = random_row(&subject->random, false);
    struct store_row row = {.key = key_of(&from)};
    assert_answer(store_get(subject->store, from.table, row.key, &row.value, NULL), &row, model_get(model, &from));

    enum store_seek seek = (enum store_seek)random_below(&subject->random, 4);
    size_t prefix_len = random_below(&subject->random, 2) * random_below(&subject->random, from.key_len + 1);
    const struct model_row *wanted = model_seek(model, &from, seek, prefix_len);
    assert_answer(store_seek(subject->store, from.table, seek, key_of(&from), prefix_len, &row, NULL), &row, wanted);
    for (int steps = 0; wanted != NULL && steps < 6; steps++) {
        bool forward = store_seek_is_forward(seek) == (random_below(&subject->random, 4) > 0);
        wanted = model_seek(model, wanted, forward ? STORE_AFTER : STORE_BEFORE, prefix_len);
        assert_answer(forward ? store_next(subject->store, from.table, prefix_len, &row, NULL)
                              : store_seek(subject->store, from.table, STORE_BEFORE, row.key, prefix_len, &row, NULL),
                      &row, wanted);
    }

    struct slice prefix = {from.key, prefix_len};
    struct model_row edge = from;
    memset(edge.key + prefix_len, 0xff, sizeof edge.key - prefix_len);
    edge.key_len = sizeof edge.key;
    assert_answer(store_last(subject->store, from.table, prefix, &row, NULL), &row,
                  model_seek(model, &edge, STORE_AT_OR_BEFORE, prefix_len));
    edge.key_len = prefix_len;
    assert_answer(store_first(subject->store, from.table, prefix, &row, NULL), &row,
                  model_seek(model, &edge, STORE_AT_OR_AFTER, prefix_len));
}

static void reads_agree_with_a_plain_list(struct subject *subject)
{
    static struct model model;
    model.count = 0;
    for (int round = 0; round < 120; round++) {
        for (int i = 0; i < 20; i++) {
            if (i == 12)
                advance(subject);
            write_at_random(subject, &model);
        }
        if (!subject->through_overlay)
            make_readable(subject);
        for (int i = 0; i < 30; i++)
            read_at_random(subject, &model);
    }
}

static void the_largest_row_outlasts_reads_of_other_tables(struct subject *subject)
{
    struct alder_error err;
    static uint8_t key_bytes[STORE_KEY_MAX], value_bytes[9 << 20];
    memset(key_bytes, 0xff, sizeof key_bytes);
    random_fill(&subject->random, value_bytes, sizeof value_bytes);
    struct slice key = {key_bytes, sizeof key_bytes}, value = {value_bytes, sizeof value_bytes};
    assert_ok(overlay_put(subject->overlay, STORE_INDEX_RUNS, key, value, &err));
    assert_ok(overlay_put(subject->overlay, STORE_SETTINGS, key, key, &err));
    make_readable(subject);
    struct store_row large, other;
    assert_ok(store_last(subject->store, STORE_INDEX_RUNS, (struct slice){0}, &large, &err));
    assert_ok(store_get(subject->store, STORE_SETTINGS, large.key, &other.value, &err));
    assert_true(slice_equal(other.value, key));
    assert_true(slice_equal(large.value, value));
    assert_ok(store_get(subject->store, STORE_INDEX_RUNS, large.key, &large.value, &err));
    assert_true(slice_equal(large.value, value));
}

static void keeps_the_contract(void **state)
{
    reads_agree_with_a_plain_list(*state);
    the_largest_row_outlasts_reads_of_other_tables(*state);
}

int main(void)
{
    static struct subject memory, sqlite = {.on_disk = true}, over_memory = {.through_overlay = true},
                                  over_sqlite = {.on_disk = true, .through_overlay = true};
    const struct CMUnitTest tests[] = {
        {"memory keeps the contract", keeps_the_contract, set_up, tear_down, &memory},
        {"SQLite keeps the contract", keeps_the_contract, set_up, tear_down, &sqlite},
        {"an overlay on memory keeps the contract", keeps_the_contract, set_up, tear_down, &over_memory},
        {"an overlay on SQLite keeps the contract", keeps_the_contract, set_up, tear_down, &over_sqlite},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
