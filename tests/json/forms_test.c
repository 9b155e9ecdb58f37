#include <jansson.h>
#include <string.h>

#include "tests/support/test.h"
#include "json/event.h"
#include "json/message.h"

static void assert_holds(struct buffer *out, const char *wanted)
{
    buffer_append_byte(out, '\0');
    assert_string_equal((const char *)out->data, wanted);
    buffer_free(out);
}

static void payloads_are_text_only_if_they_are_utf8(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "\"text\":\"\""},
        {"a\"b\\c\n\t", "\"text\":\"a\\\"b\\\\c\\n\\t\""},
        {"\x1b[2J\x7f\xc2\x9b\xe2\x80\xae\xe2\x80\xac", "\"text\":\"\\u001b[2J\\u007f\\u009b\\u202e\\u202c\""},
        {"caf\xc3\xa9 \xf0\x9f\x8c\xb3", "\"text\":\"caf\xc3\xa9 \xf0\x9f\x8c\xb3\""},
        {"\xff", "\"base64\":\"/w==\""},
        {"\xc0\x80", "\"base64\":\"wIA=\""},
        {"\xed\xa0\x80", "\"base64\":\"7aCA\""},
        {"ab\xe2\x82", "\"base64\":\"YWLigg==\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        json_put_payload(&out, (struct alder_bytes){cases[i][0], strlen(cases[i][0])});
        assert_holds(&out, cases[i][1]);
    }
}

/* The writer scans eight bytes at a time, so every byte is tried at every place in a word. */
static struct json_document document_of(const char *text)
{
    struct json_document document = {0};
    struct alder_error err;
    assert_true(json_check(slice_from_text(text), NULL));
    assert_ok(json_document_open(&document, slice_from_text(text), &err));
    return document;
}

static void every_byte_at_every_place_comes_back_through_jansson(void **state)
{
    (void)state;
    struct json_message read = {0};
    struct alder_error err;
    for (size_t place = 0; place < 17; place++) {
        for (int byte = 0; byte < 256; byte++) {
            uint8_t payload[17];
            memset(payload, 'x', sizeof payload);
            payload[place] = (uint8_t)byte;
            struct buffer out = {0};
            json_put_open(&out, NULL, '{');
            json_put_payload(&out, (struct alder_bytes){payload, sizeof payload});
            json_put_close(&out, '}');
            for (size_t i = 0; i < out.len; i++)
                assert_in_range(out.data[i], ' ', '~');
            json_t *object = json_loadb((const char *)out.data, out.len, JSON_ALLOW_NUL, NULL);
            assert_non_null(object);
            buffer_append_byte(&out, '\0');
            struct json_document document = document_of((const char *)out.data);
            assert_ok(json_message_read(&read, &document, &(struct alder_message){0}, &err));
            assert_int_equal(read.message.payload.len, sizeof payload);
            assert_memory_equal(read.message.payload.data, payload, sizeof payload);
            if (byte < 0x80)
                assert_memory_equal(json_string_value(json_object_get(object, "text")), payload, sizeof payload);
            json_document_free(&document);
            json_decref(object);
            buffer_free(&out);
        }
    }
    json_message_free(&read);
}

static void assert_cid_member(const json_t *object, const char *key, const struct alder_cid *cid)
{
    char text[ALDER_CID_TEXT_SIZE];
    alder_cid_text(text, cid);
    assert_string_equal(json_string_value(json_object_get(object, key)), text);
}

static void the_cache_never_gives_another_events_text(void **state)
{
    (void)state;
    struct json_event_cache cache = {0};
    for (uint8_t i = 0; i < 12; i++) {
        struct alder_cid parent = {{(uint8_t)(i % 2 ? i - 1 : 0)}};
        struct alder_event event = {.topic = "@open/t",
                                    .cid = {{i}},
                                    .seal = {{(uint8_t)(i / 4)}},
                                    .parent = &parent,
                                    .author = {{(uint8_t)(i / 3)}},
                                    .created = "2026-12-25T08:00:00.000Z"};
        struct buffer out = {0};
        assert_true(json_put_event(&out, &event, &cache));
        json_t *object = json_loadb((const char *)out.data, out.len, 0, NULL);
        assert_cid_member(object, "cid", &event.cid);
        assert_cid_member(object, "seal", &event.seal);
        assert_cid_member(object, "parent", &parent);
        char author[ALDER_PEER_TEXT_SIZE];
        alder_peer_text(author, &event.author);
        assert_string_equal(json_string_value(json_object_get(object, "author")), author);
        json_decref(object);
        buffer_free(&out);
    }
}

static void a_notice_has_no_cid(void **state)
{
    (void)state;
    struct buffer out = {0};
    struct json_event_cache cache = {0};
    assert_false(json_put_event(&out, &(struct alder_event){.kind = ALDER_CAUGHT_UP}, &cache));
    assert_true(json_put_event(
        &out, &(struct alder_event){.kind = ALDER_GAP, .topic = "@open/t", .created = "1970-01-01T00:00:00.001Z"},
        &cache));
    assert_holds(&out, "{\"gap\":\"1970-01-01T00:00:00.001Z\",\"topic\":\"@open/t\"}");
}

static void a_message_is_laid_over_the_defaults(void **state)
{
    (void)state;
    const struct alder_header headers[] = {{"a", "default"}, {"b", "default"}};
    struct alder_message defaults = {.subject = "s", .as = "me", .headers = headers, .header_count = 2};
    struct json_document object =
        document_of("{\"base64\":\"aGk\",\"as\":\"bob\",\"subject\":null,\"headers\":{\"b\":\"own\"},"
                    "\"ttl\":1.5,\"cid\":\"x\"}");
    struct json_message read = {0};
    struct alder_error err;
    assert_ok(json_message_read(&read, &object, &defaults, &err));
    assert_memory_equal(read.message.payload.data, "hi", 2);
    assert_string_equal(read.message.as, "bob");
    assert_string_equal(read.message.subject, "s");
    assert_int_equal(read.message.ttl_ms, 1500);
    struct buffer out = {0};
    json_put_headers(&out, NULL, read.message.headers, read.message.header_count);
    assert_holds(&out, "{\"a\":\"default\",\"b\":\"own\"}");
    json_message_free(&read);
    json_document_free(&object);
}

static void a_bad_message_names_its_member(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "expected an object"},
        {"{}", "needs \"text\" or \"base64\""},
        {"{\"text\":\"\",\"base64\":\"\"}", "has both"},
        {"{\"text\":\"a\",\"text\":\"b\"}", "\"text\": is given twice"},
        {"{\"text\":\"\\ud83d\"}", "\"text\": holds a lone surrogate"},
        {"{\"text\":1}", "\"text\": must be a string"},
        {"{\"txt\":\"\"}", "unknown member \"txt\""},
        {"{\"base64\":\"a!b=\"}", "\"base64\": is not base64"},
        {"{\"text\":\"\",\"parent\":\"x\"}", "\"parent\": is not a CID"},
        {"{\"text\":\"\",\"subject\":\"a\\u0000b\"}", "\"subject\": cannot hold U+0000"},
        {"{\"text\":\"\",\"headers\":{\"n\":1}}", "\"headers\": \"n\": must be a string"},
        {"{\"text\":\"\",\"ttl\":-1}", "\"ttl\": must be a number of seconds"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct json_document object = document_of(cases[i][0]);
        struct json_message read = {0};
        struct alder_error err;
        assert_fails(json_message_read(&read, &object, &(struct alder_message){0}, &err), ALDER_INVALID, cases[i][1]);
        json_message_free(&read);
        json_document_free(&object);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(payloads_are_text_only_if_they_are_utf8),
        cmocka_unit_test(every_byte_at_every_place_comes_back_through_jansson),
        cmocka_unit_test(the_cache_never_gives_another_events_text),
        cmocka_unit_test(a_notice_has_no_cid),
        cmocka_unit_test(a_message_is_laid_over_the_defaults),
        cmocka_unit_test(a_bad_message_names_its_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
