#include <glob.h>
#include <jansson.h>
#include <stdio.h>

#include "event/dag.h"
#include "event/schema.h"
#include "tests/event/samples.h"
#include "tests/support/dag_items.h"
#include "tests/support/test.h"

static enum alder_status check(struct slice encoded, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(encoded, err);
    dag_skip(&reader);
    return dag_finish(&reader);
}

static void assert_round_trip(struct slice encoded)
{
    struct buffer copy = {0};
    for (struct dag_reader reader = dag_reader_of(encoded, NULL); reader.rest.len > 0;) {
        struct dag_item item = dag_read(&reader);
        assert_int_equal(reader.status, ALDER_OK);
        dag_write(&copy, &item);
    }
    assert_true(slice_equal(buffer_view(&copy), encoded));
    buffer_free(&copy);
}

static void assert_gives_json(struct slice encoded)
{
    struct alder_error err = {0};
    struct buffer text = {0};
    assert_ok(dag_to_json(&text, encoded, &err));
    json_t *value =
        json_loadb((const char *)text.data, text.len, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    assert_non_null(value);
    json_decref(value);
    buffer_free(&text);
}

static void the_conformance_blocks_decode_and_encode_to_the_same_bytes(void **state)
{
    (void)state;
    struct alder_error err = {0};
    char pattern[4200];
    snprintf(pattern, sizeof pattern, "%s/*.dag-cbor", test_fixture_path("dag-cbor"));
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 103);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct buffer block = test_read_file(found.gl_pathv[i]);
        assert_ok(check(buffer_view(&block), &err));
        assert_round_trip(buffer_view(&block));
        assert_gives_json(buffer_view(&block));
        struct cid cid = cid_of(buffer_view(&block));
        assert_non_null(strstr(found.gl_pathv[i], cid_format(&cid).text));
        for (size_t len = 0; len < block.len; len++)
            assert_int_equal(check((struct slice){block.data, len}, NULL), ALDER_MALFORMED);
        buffer_free(&block);
    }
    globfree(&found);
}

static void the_negative_conformance_case_is_refused(void **state)
{
    (void)state;
    struct alder_error err = {0};
    json_t *cases = json_load_file(test_fixture_path("dag-cbor/negative/duplicate-keys.json"), 0, NULL);
    struct buffer block = test_from_hex(json_string_value(json_object_get(json_array_get(cases, 0), "hex")));
    assert_fails(check(buffer_view(&block), &err), ALDER_MALFORMED, "map key \"foo\" is repeated");
    buffer_free(&block);
    json_decref(cases);
}

static void only_canonical_cbor_is_accepted(void **state)
{
    (void)state;
    static const struct {
        const char *name, *hex, *cause; /* No cause: accepted. */
    } cases[] = {
        {"23 in one byte", "17", NULL},
        {"23 in two", "1817", "shortest"},
        {"24 in two", "1818", NULL},
        {"255 in three", "1900ff", "shortest"},
        {"256 in three", "190100", NULL},
        {"65535 in five", "1a0000ffff", "shortest"},
        {"2^32 - 1 in nine", "1b00000000ffffffff", "shortest"},
        {"2^32 in nine", "1b0000000100000000", NULL},
        {"padded negative", "3800", "shortest"},
        {"padded length of bytes", "580100", "shortest"},
        {"padded length of an array", "9800", "shortest"},
        {"padded tag", "d9002a450001550000", "shortest"},
        {"link of another kind", "d82a450001550000", NULL},
        {"link without its zero", "d82a4401550000", "zero byte"},
        {"link with a short digest", "d82a46000171122000", "well-formed"},
        {"link to text", "d82a6100", "zero byte"},
        {"date tag", "c100", "tag"},
        {"indefinite array", "9fff", "does not allow"},
        {"indefinite map", "bfff", "does not allow"},
        {"indefinite text", "7fff", "does not allow"},
        {"lone break", "ff", "does not allow"},
        {"reserved head", "1c", "does not allow"},
        {"undefined", "f7", "does not allow"},
        {"simple value", "f820", "does not allow"},
        {"half float", "f93c00", "does not allow"},
        {"single float", "fa3f800000", "does not allow"},
        {"double", "fb3ff0000000000000", NULL},
        {"NaN", "fb7ff8000000000000", "does not allow"},
        {"infinity", "fb7ff0000000000000", "does not allow"},
        {"shorter key first", "a2 616200 62616100", NULL},
        {"longer key first", "a2 62616100 616200", "out of order"},
        {"repeated empty key", "a2 6000 6000", "repeated"},
        {"number as key", "a10000", "expected text"},
        {"text that is not UTF-8", "61ff", "UTF-8"},
        {"overlong UTF-8", "62c080", "UTF-8"},
        {"surrogate", "63eda080", "UTF-8"},
        {"a second value", "0000", "left over"},
        {"nothing", "", "ends"},
        {"enormous bytes", "5bffffffffffffffff00", "ends"},
        {"enormous text", "7bfffffffffffffff700", "ends"},
        {"enormous array", "9b7fffffffffffffff00", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err = {0};
        struct buffer block = test_from_hex(cases[i].hex);
        enum alder_status status = check(buffer_view(&block), &err);
        if (cases[i].cause ? status != ALDER_MALFORMED || !strstr(err.message, cases[i].cause) : status != ALDER_OK)
            fail_msg("%s: got status %d, \"%s\"", cases[i].name, (int)status, err.message);
        if (status == ALDER_OK)
            assert_round_trip(buffer_view(&block));
        buffer_free(&block);
    }
}

static void nesting_stops_at_its_limit(void **state)
{
    (void)state;
    struct alder_error err = {0};
    uint8_t arrays[NESTING_DEPTH_MAX + 1];
    memset(arrays, 0x81, sizeof arrays);
    arrays[NESTING_DEPTH_MAX] = 0x80;
    assert_ok(check((struct slice){arrays + 1, NESTING_DEPTH_MAX}, &err));
    assert_fails(check((struct slice){arrays, sizeof arrays}, &err), ALDER_LIMIT, "limit of 64");
}

struct point {
    uint8_t x;
    bool seen;
};

struct record {
    struct slice label;
    uint64_t count;
    struct point at;
};

static const struct schema_field point_fields[] = {
    FIELD_OPTIONAL(struct point, seen, "seen", FIELD_BOOL),
    FIELD(struct point, x, "x", FIELD_UINT),
};
static const struct schema point_schema = SCHEMA(point_fields);
static const struct schema_field record_fields[] = {
    FIELD_OPTIONAL(struct record, label, "label", FIELD_TEXT),
    FIELD_STRUCT(struct record, at, "at", &point_schema),
    FIELD(struct record, count, "n", FIELD_UINT),
};
static const struct schema record_schema = SCHEMA(record_fields);

static void assert_json_is(struct slice encoded, const char *wanted)
{
    struct alder_error err = {0};
    struct buffer text = {0};
    assert_ok(dag_to_json(&text, encoded, &err));
    assert_slice_is(buffer_view(&text), wanted);
    buffer_free(&text);
}

static void a_schema_writes_in_canonical_order_and_leaves_out_empty_options(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct buffer encoded = {0};
    schema_write(&encoded, &record_schema, &(struct record){.at = {7, true}});
    assert_json_is(buffer_view(&encoded), "{\"n\":0,\"at\":{\"x\":7,\"seen\":true}}");

    struct record read = {.label = slice_from_text("stale"), .count = 9};
    assert_ok(schema_decode(&read, &record_schema, buffer_view(&encoded), &err));
    assert_true(read.label.len == 0 && read.count == 0 && read.at.x == 7 && read.at.seen);
    buffer_free(&encoded);
}

static void a_schema_names_the_field_that_is_wrong(void **state)
{
    (void)state;
    static const struct {
        const char *hex, *message;
    } cases[] = {
        {"a2 616e00 626174 a1617818ff", ""},
        {"a3 616e00 617a820102 626174 a1617801", ""},
        {"a2 616e00 626174 a16178190100", "at: x: 256 is too great"},
        {"a2 616e00 626174 a0", "at: x is missing"},
        {"a2 616e60 626174 a1617801", "n: expected an unsigned integer, found text"},
        {"a3 616e00 617a1800 626174 a1617801", "a number or length is not in its shortest form"},
        {"a2 626174 a1617801 616e00", "map key \"n\" is out of order"},
        {"a3 616e00 616e00 626174 a1617801", "map key \"n\" is repeated"},
        {"a2 78016e00 626174 a1617801", "a number or length is not in its shortest form"},
        {"a2 616e00 6261", "the data ends in the middle of a value"},
        {"80", "expected a map, found an array"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err = {0};
        struct record read;
        struct buffer block = test_from_hex(cases[i].hex);
        assert_int_equal(schema_decode(&read, &record_schema, buffer_view(&block), &err),
                         *cases[i].message ? ALDER_MALFORMED : ALDER_OK);
        assert_string_equal(err.message, cases[i].message);
        buffer_free(&block);
    }
}

static void a_map_is_copied_with_one_key_changed(void **state)
{
    (void)state;
    static const uint8_t map[] = {0xa2, 0x61, 'b', 1, 0x61, 'd', 2}, nine[] = {9};
    static const struct {
        const char *key;
        size_t len;
        const char *json;
    } cases[] = {
        {"a", 1, "{\"a\":9,\"b\":1,\"d\":2}"},
        {"c", 1, "{\"b\":1,\"c\":9,\"d\":2}"},
        {"aa", 1, "{\"b\":1,\"d\":2,\"aa\":9}"},
        {"b", 1, "{\"b\":9,\"d\":2}"},
        {"b", 0, "{\"d\":2}"},
        {"d", 0, "{\"b\":1}"},
        {"c", 0, "{\"b\":1,\"d\":2}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer copy = {0};
        dag_write_map_with(&copy, (struct slice){map, sizeof map}, cases[i].key, (struct slice){nine, cases[i].len});
        assert_json_is(buffer_view(&copy), cases[i].json);
        assert_int_equal(dag_map_get(buffer_view(&copy), cases[i].key).len, cases[i].len);
        buffer_free(&copy);
    }
}

static void json_escapes_controls_and_spells_out_bytes_and_links(void **state)
{
    (void)state;
    struct buffer block =
        test_from_hex("86 67221b5cc29bc3a9 43010203 3bffffffffffffffff 20 f6"
                      "d82a5823001220 0000000000000000000000000000000000000000000000000000000000000000");
    assert_json_is(buffer_view(&block), "[\"\\\"\\u001b\\\\\\u009b\xc3\xa9\",\"AQID\",-18446744073709551616,-1,null,"
                                        "\"QmNLei78zWmzUdbeRB3CiUfAizWUrbeeZh5K1rhAQKCh51\"]");
    buffer_free(&block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_conformance_blocks_decode_and_encode_to_the_same_bytes),
        cmocka_unit_test(the_negative_conformance_case_is_refused),
        cmocka_unit_test(only_canonical_cbor_is_accepted),
        cmocka_unit_test(nesting_stops_at_its_limit),
        cmocka_unit_test(a_schema_writes_in_canonical_order_and_leaves_out_empty_options),
        cmocka_unit_test(a_schema_names_the_field_that_is_wrong),
        cmocka_unit_test(a_map_is_copied_with_one_key_changed),
        cmocka_unit_test(json_escapes_controls_and_spells_out_bytes_and_links),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
