#include "event/headers.h"
#include "event/request.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"

static enum alder_status round_trip(const struct event *event, struct alder_error *err)
{
    struct buffer encoded = {0};
    struct event decoded;
    enum alder_status status = event_encode(&encoded, event, err);
    if (status == ALDER_OK) {
        assert_int_equal(event_decode(&decoded, buffer_view(&encoded), err), ALDER_OK);
        assert_true(slice_equal(decoded.payload, event->payload) && slice_equal(decoded.subject, event->subject) &&
                    slice_equal(decoded.headers, event->headers) && slice_equal(decoded.created, event->created));
        assert_true(cid_equal(&decoded.topic, &event->topic) && cid_equal(&decoded.parent, &event->parent));
        assert_true(peer_id_equal(&decoded.author, &event->author) &&
                    peer_id_equal(&decoded.publisher, &event->publisher));
        assert_memory_equal(decoded.nonce, event->nonce, EVENT_NONCE_SIZE);
    } else {
        assert_int_equal(encoded.len, 0);
    }
    buffer_free(&encoded);
    return status;
}

static void payload_and_subject_stop_at_their_limits(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct identity author = sample_identity(1);
    struct event event = sample_event(sample_cid("topic"), &author, "");
    assert_ok(round_trip(&event, &err));
    event.parent = sample_cid("parent");
    event.payload = sample_filler(PAYLOAD_SIZE_MAX);
    event.subject = sample_filler(SUBJECT_SIZE_MAX);
    assert_ok(round_trip(&event, &err));
    event.subject.len++;
    assert_fails(round_trip(&event, &err), ALDER_LIMIT, "subject: 1025 bytes is over the limit of 1024");
    event.subject = (struct slice){(const uint8_t *)"a\0b", 3};
    assert_fails(round_trip(&event, &err), ALDER_MALFORMED, "NUL");
    event.subject = slice_from_text("\xff");
    assert_fails(round_trip(&event, &err), ALDER_MALFORMED, "UTF-8");
    event.payload = sample_filler(PAYLOAD_SIZE_MAX + 1);
    assert_fails(round_trip(&event, &err), ALDER_LIMIT, "payload: 8388609 bytes is over the limit of 8388608");
}

/* Sets a field of an encoded event to a byte string, as another implementation could. */
static void set_bytes(struct buffer *event, const char *key, struct slice bytes)
{
    struct buffer value = {0}, changed = {0};
    dag_write_bytes(&value, bytes);
    dag_write_map_with(&changed, buffer_view(event), key, buffer_view(&value));
    buffer_free(&value);
    buffer_free(event);
    *event = changed;
}

static void a_receiver_applies_the_limits_too(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct identity author = sample_identity(1);
    struct event event = sample_event(sample_cid("topic"), &author, "");
    struct buffer encoded = {0};
    assert_ok(event_encode(&encoded, &event, &err));
    size_t room = EVENT_SIZE_MAX - encoded.len - strlen("xnovel") - 5;
    set_bytes(&encoded, "novel", sample_filler(room));
    assert_int_equal(encoded.len, EVENT_SIZE_MAX);
    assert_ok(event_decode(&event, buffer_view(&encoded), &err));
    set_bytes(&encoded, "novel", sample_filler(room + 1));
    assert_fails(event_decode(&event, buffer_view(&encoded), &err), ALDER_LIMIT, "over the limit");
    set_bytes(&encoded, "novel", sample_filler(0));
    set_bytes(&encoded, "payload", sample_filler(PAYLOAD_SIZE_MAX + 1));
    assert_fails(event_decode(&event, buffer_view(&encoded), &err), ALDER_LIMIT, "event: payload");
    set_bytes(&encoded, "payload", sample_filler(0));
    set_bytes(&encoded, "headers", sample_filler(1));
    assert_fails(event_decode(&event, buffer_view(&encoded), &err), ALDER_MALFORMED, "event: headers: expected a map");
    buffer_free(&encoded);
}

static void headers_are_sorted_found_and_limited(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct buffer encoded = {0};
    struct header headers[] = {{slice_from_text("type"), slice_from_text("t")},
                               {slice_from_text("key"), slice_from_text("k")}};
    assert_ok(headers_encode(&encoded, headers, 2, &err));
    struct slice value;
    assert_true(headers_find(buffer_view(&encoded), "type", &value));
    assert_slice_is(value, "t");
    assert_false(headers_find(buffer_view(&encoded), "t", &value));
    assert_false(headers_find((struct slice){0}, "key", &value));

    buffer_clear(&encoded);
    headers[1].name = headers[0].name;
    assert_fails(headers_encode(&encoded, headers, 2, &err), ALDER_INVALID, "\"key\" is repeated");
    headers[0].value = (struct slice){(const uint8_t *)"", 1};
    assert_fails(headers_encode(&encoded, headers, 1, &err), ALDER_INVALID, "NUL");
    headers[0].value = sample_filler(HEADERS_SIZE_MAX - 7);
    assert_fails(headers_encode(&encoded, headers, 1, &err), ALDER_LIMIT, "65537 bytes is over the limit of 65536");
    headers[0].value.len--;
    assert_ok(headers_encode(&encoded, headers, 1, &err));
    assert_int_equal(encoded.len, HEADERS_SIZE_MAX);

    struct identity author = sample_identity(1);
    struct event event = sample_event(sample_cid("topic"), &author, "hello");
    event.headers = buffer_view(&encoded);
    assert_ok(round_trip(&event, &err));
    buffer_free(&encoded);
}

static bool author_signed(struct slice encoded, enum linking linking)
{
    struct event event;
    if (event_decode(&event, encoded, NULL) != ALDER_OK || !event_is_request(&event))
        return false;
    struct signature_batch batch = {0};
    request_add_check(&batch, encoded, &event, linking);
    return signature_batch_require(&batch, NULL, NULL) == ALDER_OK;
}

static struct buffer make_request(struct cid parent)
{
    struct alder_error err = {0};
    struct identity author = sample_identity(1);
    struct event event = sample_event(sample_cid("topic"), &author, "please");
    event.parent = parent;
    event.subject = slice_from_text("a/b");
    struct buffer request = {0};
    assert_ok(request_encode(&request, &event, &author, &err));
    assert_ok(request_decode(&event, buffer_view(&request), &err));
    return request;
}

static void a_published_request_keeps_its_signature_and_id(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct peer_id publisher = sample_identity(2).id;
    struct cid parent = sample_cid("parent");
    for (enum linking linking = LINKING_LAST_SEEN; linking <= LINKING_CUSTOM; linking++) {
        struct buffer request = make_request(linking == LINKING_CUSTOM ? parent : (struct cid){{0}}), published = {0};
        assert_true(author_signed(buffer_view(&request), linking));
        assert_ok(request_publish(&published, buffer_view(&request), &publisher, &parent, &err));
        assert_true(author_signed(buffer_view(&published), linking));
        /* Under CUSTOM the parent is the author's word, and under LAST_SEEN it is not. */
        assert_false(
            author_signed(buffer_view(&published), linking == LINKING_CUSTOM ? LINKING_LAST_SEEN : LINKING_CUSTOM));

        struct cid id, wanted = cid_of(buffer_view(&request));
        assert_ok(request_id(&id, buffer_view(&published), linking, &err));
        assert_true(cid_equal(&id, &wanted));
        struct event event;
        assert_fails(request_decode(&event, buffer_view(&published), &err), ALDER_MALFORMED, "has a publisher");
        assert_true(peer_id_equal(&event.publisher, &publisher) && cid_equal(&event.parent, &parent));
        buffer_free(&request);
        buffer_free(&published);
    }
}

static void no_byte_of_a_request_can_be_changed_or_added(void **state)
{
    (void)state;
    struct buffer request = make_request(sample_cid("parent"));
    for (size_t i = 0; i < request.len; i++) {
        request.data[i] ^= 1;
        assert_false(author_signed(buffer_view(&request), LINKING_CUSTOM));
        request.data[i] ^= 1;
    }
    set_bytes(&request, "novel", sample_filler(1));
    assert_false(author_signed(buffer_view(&request), LINKING_CUSTOM));
    buffer_free(&request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(payload_and_subject_stop_at_their_limits),
        cmocka_unit_test(a_receiver_applies_the_limits_too),
        cmocka_unit_test(headers_are_sorted_found_and_limited),
        cmocka_unit_test(a_published_request_keeps_its_signature_and_id),
        cmocka_unit_test(no_byte_of_a_request_can_be_changed_or_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
