#include "tests/support/test.h"

#include "tests/topic/history/scratch.h"

enum { FULL_BYTES = 1000 };

static struct alder_error err;

static enum alder_status put(const char *key, const char *value)
{
    return overlay_put(overlay, STORE_SETTINGS, slice_from_text(key), slice_from_text(value), &err);
}

static bool holds(struct store *store, const char *key, const char *wanted)
{
    struct slice value;
    return store_get(store, STORE_SETTINGS, slice_from_text(key), &value, &err) == ALDER_OK &&
           slice_equal(value, slice_from_text(wanted));
}

static void a_batch_is_sorted_and_holds_each_key_once(void **state)
{
    (void)state;
    assert_ok(put("b", "first"));
    assert_ok(put("a", "only"));
    assert_ok(put("b", "second"));
    const struct store_batch *batch;
    assert_ok(overlay_take_batch(overlay, &batch, &err));
    assert_int_equal(batch->count, 2);
    assert_true(slice_equal(batch->writes[0].value, slice_from_text("only")));
    assert_true(slice_equal(batch->writes[1].value, slice_from_text("second")));
}

static void one_batch_flies_unchanged_while_the_next_fills(void **state)
{
    (void)state;
    const struct store_batch *batch, *next;
    assert_int_equal(overlay_take_batch(overlay, &batch, &err), ALDER_END);
    assert_ok(put("k", "flying"));
    assert_ok(overlay_take_batch(overlay, &batch, &err));
    assert_int_equal(overlay_written_serial(overlay), 1);
    assert_ok(put("k", "filling"));
    assert_int_equal(overlay_written_serial(overlay), 2);
    assert_int_equal(overlay_take_batch(overlay, &next, &err), ALDER_END);

    assert_ok(memory_store_commit(memory, batch, &err));
    overlay_committed(overlay);
    assert_int_equal(overlay_committed_serial(overlay), 1);
    assert_true(holds(overlay_base(overlay), "k", "flying"));
    assert_true(holds(overlay_view(overlay), "k", "filling"));
    assert_false(overlay_is_empty(overlay));
    assert_ok(memory_store_drain(memory, overlay, &err));
    assert_true(overlay_is_empty(overlay));
    assert_int_equal(overlay_committed_serial(overlay), overlay_written_serial(overlay));
}

static void a_discard_forgets_both_batches_and_their_serials(void **state)
{
    (void)state;
    const struct store_batch *batch;
    assert_ok(put("k", "durable"));
    assert_ok(memory_store_drain(memory, overlay, &err));
    assert_ok(put("k", "flying"));
    assert_ok(overlay_take_batch(overlay, &batch, &err));
    assert_ok(put("later", "filling"));
    uint64_t lost = overlay_written_serial(overlay);
    overlay_discard(overlay);
    assert_true(holds(overlay_view(overlay), "k", "durable"));
    assert_false(holds(overlay_view(overlay), "later", "filling"));
    assert_ok(put("k", "again"));
    assert_true(overlay_written_serial(overlay) > lost);
}

static void half_a_change_never_leaves(void **state)
{
    (void)state;
    assert_ok(put("first", "half"));
    struct buffer failed = {.failed = true};
    assert_fails(overlay_put_buffer(overlay, STORE_SETTINGS, slice_from_text("second"), &failed, &err), ALDER_NO_MEMORY,
                 "memory");
    assert_fails(put("third", ""), ALDER_NO_MEMORY, "memory");
    assert_fails(memory_store_drain(memory, overlay, &err), ALDER_NO_MEMORY, "memory");
    assert_int_equal(memory_store_bytes(memory), 0);
    assert_ok(put("fresh", "start"));
}

static void it_is_full_until_a_large_uncopied_value_is_committed(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++)
        assert_ok(put("rewritten", "costs its size once"));
    assert_false(overlay_is_full(overlay));
    struct buffer value = test_from_hex("00");
    while (value.len < 1000)
        buffer_append_byte(&value, 0);
    const uint8_t *bytes = value.data;
    assert_ok(overlay_put_buffer(overlay, STORE_SETTINGS, slice_from_text("large"), &value, &err));
    const struct store_batch *batch;
    assert_ok(overlay_take_batch(overlay, &batch, &err));
    assert_ptr_equal(batch->writes[0].value.data, bytes);
    assert_true(overlay_is_full(overlay));
    overlay_committed(overlay);
    assert_false(overlay_is_full(overlay));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_batch_is_sorted_and_holds_each_key_once, FULL_BYTES),
        SCRATCH_TEST(one_batch_flies_unchanged_while_the_next_fills, FULL_BYTES),
        SCRATCH_TEST(a_discard_forgets_both_batches_and_their_serials, FULL_BYTES),
        SCRATCH_TEST(half_a_change_never_leaves, FULL_BYTES),
        SCRATCH_TEST(it_is_full_until_a_large_uncopied_value_is_committed, FULL_BYTES),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
