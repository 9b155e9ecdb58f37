#include <jansson.h>

#include "event/car.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"

struct summary {
    size_t root_count, count;
    struct cid root;
    struct car_block blocks[8]; /* Only their lengths outlive the reader. */
};

static enum alder_status read_archive(struct summary *out, struct slice archive, size_t step, struct alder_error *err)
{
    struct car_reader reader = {0};
    *out = (struct summary){0};
    enum alder_status status = ALDER_END;
    for (size_t at = 0; at < archive.len && status == ALDER_END; at += step) {
        assert_int_equal(car_feed(&reader,
                                  (struct slice){archive.data + at, archive.len - at < step ? archive.len - at : step},
                                  err),
                         ALDER_OK);
        for (struct car_block block; (status = car_next(&reader, &block, err)) == ALDER_OK;) {
            assert_true(out->count < COUNT_OF(out->blocks));
            out->blocks[out->count++] = block;
        }
    }
    if (status == ALDER_END)
        status = car_finish(&reader, err);
    out->root_count = reader.roots.len / CID_SIZE;
    if (out->root_count > 0)
        memcpy(&out->root, reader.roots.data, CID_SIZE);
    car_reader_free(&reader);
    return status;
}

static void the_public_archive_is_read_however_it_is_cut(void **state)
{
    (void)state;
    struct alder_error err = {0};
    json_t *description = json_load_file(test_fixture_path("car/carv1-basic.json"), 0, NULL);
    struct buffer archive = test_read_file(test_fixture_path("car/carv1-basic.car"));
    for (size_t step = 1; step < 2 * archive.len; step *= 3) {
        struct summary read;
        assert_ok(read_archive(&read, buffer_view(&archive), step, &err));
        assert_int_equal(read.root_count, 2);
        assert_int_equal(read.count, 8);
        for (size_t i = 0; i < read.count; i++) {
            json_t *wanted = json_array_get(json_object_get(description, "blocks"), i);
            const char *cid = json_string_value(json_object_get(json_object_get(wanted, "cid"), "/"));
            assert_int_equal(read.blocks[i].offset, json_integer_value(json_object_get(wanted, "offset")));
            assert_int_equal(read.blocks[i].data.len, json_integer_value(json_object_get(wanted, "blockLength")));
            if (strncmp(cid, "bafyrei", 7) == 0)
                assert_string_equal(cid_format(&read.blocks[i].cid).text, cid);
            else
                assert_true(cid_is_none(&read.blocks[i].cid));
        }
    }
    buffer_free(&archive);
    json_decref(description);
}

static struct buffer archive_of(struct slice data, struct cid *cid)
{
    struct buffer archive = {0};
    *cid = cid_of(data);
    car_write_header(&archive, cid, 1);
    car_write_block(&archive, cid, data);
    return archive;
}

static void a_cut_or_altered_archive_names_the_block(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct cid cid;
    struct buffer archive = archive_of(sample_filler(200), &cid);
    struct summary read;
    assert_ok(read_archive(&read, buffer_view(&archive), 50, &err));
    assert_true(read.count == 1 && cid_equal(&read.root, &cid) && cid_equal(&read.blocks[0].cid, &cid));

    size_t header_len = (size_t)read.blocks[0].offset;
    for (size_t len = 0; len < archive.len; len++)
        if (len != header_len)
            assert_fails(read_archive(&read, (struct slice){archive.data, len}, 50, &err), ALDER_MALFORMED,
                         len < header_len ? "not a CAR" : "cut short");
    assert_non_null(strstr(err.message, cid_format(&cid).text));

    archive.data[archive.len - 1] ^= 1;
    assert_fails(read_archive(&read, buffer_view(&archive), 50, &err), ALDER_MALFORMED, "at byte 59: it does not hash");
    assert_non_null(strstr(err.message, cid_format(&cid).text));
    buffer_free(&archive);
}

static void a_block_past_the_limit_is_refused_before_it_is_read(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct cid cid;
    struct summary read;
    struct buffer largest = archive_of(sample_filler(CAR_BLOCK_SIZE_MAX), &cid),
                  over = archive_of(sample_filler(CAR_BLOCK_SIZE_MAX + 1), &cid);
    assert_ok(read_archive(&read, buffer_view(&largest), 65536, &err));
    assert_fails(read_archive(&read, (struct slice){over.data, 100}, 100, &err), ALDER_LIMIT, "over the limit");
    buffer_free(&largest);
    buffer_free(&over);
}

static void version_2_is_read_between_its_padding_and_its_index(void **state)
{
    (void)state;
    enum { HEADERS_SIZE = 51, PADDING = 70, INDEX_SIZE = 300 };
    struct alder_error err = {0};
    struct cid cid;
    struct summary read;
    struct buffer inner = archive_of(sample_filler(100), &cid), outer = {0};
    assert_true(inner.len < 256);
    uint8_t header[40 + PADDING] = {[16] = HEADERS_SIZE + PADDING, [24] = (uint8_t)inner.len};
    buffer_append_text(&outer, "\x0a\xa1\x67version\x02");
    buffer_append(&outer, header, sizeof header);
    buffer_append(&outer, inner.data, inner.len);
    size_t data_end = outer.len;
    buffer_append(&outer, sample_filler(INDEX_SIZE).data, INDEX_SIZE);
    for (size_t step = 1; step < 2 * outer.len; step *= 3) {
        assert_ok(read_archive(&read, buffer_view(&outer), step, &err));
        assert_true(read.count == 1 && cid_equal(&read.root, &cid) && cid_equal(&read.blocks[0].cid, &cid));
    }
    for (size_t len = 0; len < data_end; len++)
        assert_fails(read_archive(&read, (struct slice){outer.data, len}, 50, &err), ALDER_MALFORMED, "");
    outer.data[11 + 16] = HEADERS_SIZE - 1;
    assert_fails(read_archive(&read, buffer_view(&outer), 50, &err), ALDER_MALFORMED, "data at byte 50");
    buffer_free(&inner);
    buffer_free(&outer);
}

static void a_header_holds_the_most_roots_and_no_more(void **state)
{
    (void)state;
    static struct cid roots[CAR_ROOTS_MAX + 1];
    struct alder_error err = {0};
    struct summary read;
    struct buffer most = {0}, over = {0};
    memset(roots, 1, sizeof roots);
    car_write_header(&most, roots, CAR_ROOTS_MAX);
    car_write_header(&over, roots, CAR_ROOTS_MAX + 1);
    assert_ok(read_archive(&read, buffer_view(&most), 1 << 20, &err));
    assert_int_equal(read.root_count, CAR_ROOTS_MAX);
    assert_fails(read_archive(&read, (struct slice){over.data, 100}, 100, &err), ALDER_MALFORMED, "over the limit");
    buffer_free(&most);
    buffer_free(&over);
}

static void other_files_are_named_as_such(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct summary read;
    assert_fails(read_archive(&read, slice_from_text("\x0a\xa1\x67version\x03"), 64, &err), ALDER_MALFORMED,
                 "version is 3");
    assert_fails(read_archive(&read, sample_filler(500), 64, &err), ALDER_MALFORMED, "not a CAR archive");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_public_archive_is_read_however_it_is_cut),
        cmocka_unit_test(a_cut_or_altered_archive_names_the_block),
        cmocka_unit_test(a_block_past_the_limit_is_refused_before_it_is_read),
        cmocka_unit_test(version_2_is_read_between_its_padding_and_its_index),
        cmocka_unit_test(a_header_holds_the_most_roots_and_no_more),
        cmocka_unit_test(other_files_are_named_as_such),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
