#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "tests/support/test.h"
#include "json/headers.h"
#include "json/reader.h"

static void a_fault_has_its_cause_and_its_place(void **state)
{
    (void)state;
    static const struct {
        const char *text, *why;
        size_t line, column;
    } cases[] = {
        {"", "it ends too soon", 1, 1},
        {"[1,\r\n \"é\" 2]", "expected ',' or ']'", 2, 6},
        {"{\"a\":1,}", "expected a key in double quotes", 1, 8},
        {"{\"a\" 1}", "expected ':'", 1, 6},
        {"[1,]", "expected a value", 1, 4},
        {"01", "more follows the value", 1, 2},
        {"1.e3", "expected a digit", 1, 3},
        {"[12e4567]", "the number is too large; write it as a string", 1, 2},
        {"\"\\x\"", "an unknown escape", 1, 3},
        {"\"\\u12g4\"", "\\u needs four hexadecimal digits", 1, 6},
        {"\"a\tb\"", "a control character in a string must be escaped", 1, 3},
        {"\"\xed\xa0\x80\"", "a byte that is not UTF-8", 1, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct json_fault fault;
        assert_false(json_check(slice_from_text(cases[i].text), &fault));
        if (strcmp(fault.why, cases[i].why) != 0 || fault.line != cases[i].line || fault.column != cases[i].column)
            fail_msg("%s: %s at %zu:%zu", cases[i].text, fault.why, fault.line, fault.column);
    }
}

static void nesting_goes_to_2048(void **state)
{
    (void)state;
    uint8_t text[2 * 2049];
    memset(text, '[', 2049);
    memset(text + 2049, ']', 2049);
    assert_true(json_check((struct slice){text + 1, sizeof text - 2}, NULL));
    assert_false(json_check((struct slice){text, sizeof text}, NULL));
}

static void a_lone_surrogate_stays_an_escape(void **state)
{
    (void)state;
    struct slice string = slice_from_text("\"\\ud83d\\ud83d\\ude00\\ude00\"");
    char out[32];
    size_t len;
    assert_true(json_check(string, NULL));
    assert_false(json_decode(out, &len, string));
    assert_string_equal(out, "\\ud83d😀\\ude00");
}

static void there_is_room_for_all_headers_that_an_event_can_have(void **state)
{
    (void)state;
    static char names[ALDER_HEADERS_MAX / 3 + 1][8];
    json_headers headers = {0};
    struct alder_error err;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        (void)snprintf(names[i], sizeof names[i], "%05zu", i);
    for (size_t i = 1; i < COUNT_OF(names); i++)
        assert_ok(json_headers_set(&headers, names[i], "first", &err));
    assert_ok(json_headers_set(&headers, names[7], "second", &err));
    assert_string_equal(headers.items[6].value, "second");
    assert_fails(json_headers_set(&headers, names[0], "", &err), ALDER_LIMIT, "64 KiB");
    free(headers.items);
}

/* The tree that the reader's slices describe. */
static json_t *rebuild(struct json_document *document, struct slice value) /* NOLINT(misc-no-recursion) */
{
    enum json_kind kind = json_kind_of(value);
    json_t *made = kind == JSON_KIND_OBJECT ? json_object() : kind == JSON_KIND_ARRAY ? json_array() : NULL;
    for (struct slice key, item; kind == JSON_KIND_OBJECT && json_next_member(&value, &key, &item);)
        json_object_set_new(made, json_text(document, key), rebuild(document, item));
    for (struct slice item; kind == JSON_KIND_ARRAY && json_next_item(&value, &item);)
        json_array_append_new(made, rebuild(document, item));
    size_t len;
    if (kind == JSON_KIND_STRING && json_decode(json_room(document, value), &len, value))
        return json_stringn(json_room(document, value), len);
    if (kind == JSON_KIND_NUMBER)
        return json_real(json_to_double(value));
    return kind == JSON_KIND_BOOLEAN ? json_boolean(value.data[0] == 't') : made ? made : json_null();
}

static void mutate(struct buffer *text, struct random *random)
{
    static const char bytes[] = "{}[]\",:\\ \n\t01-+.eEudtfn\x01\x7f\xc3\xa9\xff";
    size_t at = random_below(random, text->len);
    uint64_t how = random_below(random, 8);
    if (how == 0)
        text->len = at + 1;
    else if (how < 4 && text->len > 1)
        memmove(text->data + at, text->data + at + 1, --text->len - at);
    else
        text->data[at] = (uint8_t)bytes[random_below(random, sizeof bytes - 1)];
}

static void it_agrees_with_jansson_on_mutated_texts(void **state)
{
    (void)state;
    static const char *const samples[] = {
        " {\"a\" : [1, -0.5e+3, true, false, null, {}, [ ]], \"b\\n\": {\"c\":\"é\\u00e9\\\\\\\"]\"}, \"a\":0 } ",
        "[\"\\ud83d\\ude00\\u0000\\/\\b\\f\\r\\t\", 1E308, [[\"\\\\\"],\"\"], 18446744073709551615]",
        "-10.25e-2",
    };
    struct alder_error err;
    size_t valid_count = 0;
    for (uint64_t seed = 0; seed < test_seed_count(50000, 5000000); seed++) {
        struct random random;
        random_init_number(&random, seed);
        struct buffer text = {0};
        buffer_append_text(&text, samples[seed % COUNT_OF(samples)]);
        for (uint64_t left = random_below(&random, 4); left > 0; left--)
            mutate(&text, &random);
        json_error_t fault;
        json_t *wanted = json_loadb((const char *)text.data, text.len,
                                    JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);
        /* jansson alone refuses a lone surrogate, and U+0000 in a key. */
        bool comparable = wanted || !(strstr(fault.text, "invalid Unicode") || strstr(fault.text, "in object key"));
        bool valid = json_check(buffer_view(&text), NULL);
        struct json_document document = {0};
        assert_ok(json_document_open(&document, buffer_view(&text), &err));
        json_t *got = valid ? rebuild(&document, document.root) : NULL;
        if (comparable && (wanted || got) && !json_equal(wanted, got))
            fail_msg("seed %" PRIu64 ": %.*s", seed, (int)text.len, (const char *)text.data);
        valid_count += valid;
        json_decref(wanted);
        json_decref(got);
        json_document_free(&document);
        buffer_free(&text);
    }
    assert_true(valid_count > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_has_its_cause_and_its_place),
        cmocka_unit_test(nesting_goes_to_2048),
        cmocka_unit_test(a_lone_surrogate_stays_an_escape),
        cmocka_unit_test(there_is_room_for_all_headers_that_an_event_can_have),
        cmocka_unit_test(it_agrees_with_jansson_on_mutated_texts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
