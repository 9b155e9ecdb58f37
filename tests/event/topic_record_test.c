#include "event/limits.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/history/sample_records.h"

static struct alder_error err;

static enum alder_status verify(struct slice encoded)
{
    return topic_record_decode_verified(&(struct topic_record){0}, encoded, NULL, &err);
}

static void assert_holds_unless_changed(const struct topic_record *record)
{
    assert_ok(verify(record->encoded));
    uint8_t *bytes = (uint8_t *)record->encoded.data;
    for (size_t i = 0; i < record->encoded.len; i++) {
        bytes[i] ^= 1;
        assert_int_not_equal(verify(record->encoded), ALDER_OK);
        bytes[i] ^= 1;
    }
}

static void no_byte_of_a_record_can_change(void **state)
{
    (void)state;
    struct identity root = sample_identity(1), phone = sample_device(&root, 1);
    struct cid topic = sample_cid("topic");
    assert_holds_unless_changed(sample_certificate(&root, identity_key(&phone)));
    assert_holds_unless_changed(sample_revocation(&root, identity_key(&phone)));
    assert_holds_unless_changed(sample_record(RECORD_GRANT, &topic, &root, 3, NULL));
    const struct topic_record *cut = sample_record(RECORD_CUT, &topic, &phone, 3, &root.id);
    assert_holds_unless_changed(cut);
    assert_true(peer_id_equal(&cut->peer, &root.id) && peer_id_equal(topic_record_key(cut), identity_key(&phone)));
}

static void a_fact_has_one_encoding_and_only_the_root_signs_it(void **state)
{
    (void)state;
    struct identity root = sample_identity(1), phone = sample_device(&root, 1);
    struct peer_id lost = sample_key(1);
    SCOPED(buffer_free) struct buffer padded = {0};
    dag_write_map_with(&padded, sample_revocation(&root, &lost)->encoded, "x", slice_from_text("\x01"));
    assert_fails(verify(buffer_view(&padded)), ALDER_MALFORMED, "a field that its kind lacks");

    phone.certificate = (struct certificate){0};
    assert_fails(verify(sample_revocation(&phone, &lost)->encoded), ALDER_MALFORMED, "does not hold");
    assert_fails(verify(sample_certificate(&phone, &lost)->encoded), ALDER_MALFORMED, "does not hold");
    buffer_clear(&padded);
    topic_record_write_revocation(&padded, &root, &root.id);
    assert_fails(verify(buffer_view(&padded)), ALDER_MALFORMED, "names no device");
}

static void a_record_has_a_limit(void **state)
{
    (void)state;
    assert_fails(verify(sample_filler(TOPIC_RECORD_SIZE_MAX)), ALDER_MALFORMED, "record");
    assert_fails(verify(sample_filler(TOPIC_RECORD_SIZE_MAX + 1)), ALDER_LIMIT, "over the limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_byte_of_a_record_can_change),
        cmocka_unit_test(a_fact_has_one_encoding_and_only_the_root_signs_it),
        cmocka_unit_test(a_record_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
