/* The sizes in the specification's table, as a receiver judges them: both sides of each. */
#include "event/request.h"
#include "event/seal.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"
#include "topic/replicate/requests/refusal.h"
#include "topic/rules/descriptor.h"

static struct alder_error err;

static enum alder_status read_event(struct slice encoded)
{
    return event_decode(&(struct event){0}, encoded, &err);
}

static enum alder_status read_request(struct slice encoded)
{
    return request_decode(&(struct event){0}, encoded, &err);
}

static enum alder_status read_seal(struct slice encoded)
{
    return seal_decode(&(struct seal){0}, encoded, &err);
}

static enum alder_status read_refusal(struct slice encoded)
{
    return refusal_decode(&(struct refusal){0}, encoded, &err);
}

static enum alder_status read_descriptor(struct slice encoded)
{
    struct descriptor *descriptor = NULL;
    enum alder_status status = descriptor_decode(&descriptor, encoded, &err);
    descriptor_release(descriptor);
    return status;
}

/* The object with a field of a later version, which is a byte string of that length. */
static struct buffer with_field(struct slice object, size_t len)
{
    struct buffer value = {0}, grown = {0};
    dag_write_bytes(&value, sample_filler(len));
    dag_write_map_with(&grown, object, "novel", buffer_view(&value));
    buffer_free(&value);
    return grown;
}

static void assert_limit(enum alder_status (*read)(struct slice), struct buffer object, size_t limit)
{
    struct buffer sample = with_field(buffer_view(&object), limit / 2);
    size_t len = limit - (sample.len - limit / 2);
    struct buffer largest = with_field(buffer_view(&object), len), over = with_field(buffer_view(&object), len + 1);
    assert_int_equal(largest.len, limit);
    assert_ok(read(buffer_view(&largest)));
    assert_int_equal(read(buffer_view(&over)), ALDER_LIMIT);
    struct buffer *made[] = {&object, &sample, &largest, &over};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        buffer_free(made[i]);
}

static void an_event_has_8459520_bytes_and_a_request_85_fewer(void **state)
{
    (void)state;
    struct identity author = sample_identity(1);
    struct event event = sample_event(sample_cid("topic"), &author, "");
    struct buffer published = {0}, request = {0};
    assert_ok(event_encode(&published, &event, &err));
    assert_limit(read_event, published, 8459520);
    assert_ok(request_encode(&request, &event, &author, &err));
    assert_limit(read_request, request, 8459520 - 85);
}

static void encrypted_content_has_8455424_bytes(void **state)
{
    (void)state;
    struct identity author = sample_identity(1);
    struct event event = sample_event(sample_cid("topic"), &author, "");
    event.key_id = sample_filler(KEY_ID_SIZE);
    event.payload = sample_filler(8455424);
    struct buffer encoded = {0};
    assert_ok(event_encode(&encoded, &event, &err));
    assert_ok(read_event(buffer_view(&encoded)));
    event.payload.len++;
    assert_fails(event_encode(&encoded, &event, &err), ALDER_LIMIT, "payload");
    buffer_free(&encoded);
}

static void a_seal_has_16384_bytes_and_a_refusal_1024(void **state)
{
    (void)state;
    struct identity publisher = sample_identity(1);
    struct cid topic = sample_cid("topic");
    struct buffer seal = {0}, refusal = {0};
    struct seal_draft draft = {.topic = topic, .descriptor = sample_cid("rules"), .clock = SAMPLE_TIME_US};
    assert_ok(seal_encode(&seal, &draft, &publisher, &err));
    assert_limit(read_seal, seal, 16384);
    assert_ok(refusal_encode(&refusal, &topic, &topic, "no", &publisher, &err));
    assert_limit(read_refusal, refusal, 1024);
}

static void a_descriptor_has_4194304_bytes(void **state)
{
    (void)state;
    struct descriptor *descriptor = cast_create("news", NO_CHANGE);
    struct buffer encoded = {0};
    buffer_append(&encoded, descriptor->encoded.data, descriptor->encoded.len);
    assert_limit(read_descriptor, encoded, 4194304);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_has_8459520_bytes_and_a_request_85_fewer),
        cmocka_unit_test(encrypted_content_has_8455424_bytes),
        cmocka_unit_test(a_seal_has_16384_bytes_and_a_refusal_1024),
        cmocka_unit_test(a_descriptor_has_4194304_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
