/* A device signs as its peer, and only with that peer's certificate. */
#include "event/request.h"
#include "event/seal.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"

static struct alder_error err;

/* How many of a seal, a deletion and a request by this signer hold. */
static size_t count_holding(const struct identity *signer)
{
    SCOPED(buffer_free) struct buffer sealed = {0}, deleted = {0}, asked = {0}, published = {0};
    SCOPED(signature_batch_free) struct signature_batch batch = {0};
    struct cid topic = sample_cid("topic");
    struct seal seal;
    struct deletion deletion;
    struct event event = sample_event(topic, signer, "hello");
    assert_ok(seal_encode(&sealed, &(struct seal_draft){topic, topic, .clock = 1}, signer, &err));
    assert_ok(seal_decode(&seal, buffer_view(&sealed), &err));
    assert_ok(deletion_encode(&deleted, &topic, &topic, signer, &err));
    assert_ok(deletion_decode(&deletion, buffer_view(&deleted), &err));
    assert_ok(request_encode(&asked, &event, signer, &err));
    assert_ok(request_publish(&published, buffer_view(&asked), &signer->id, &topic, &err));
    assert_ok(event_decode(&event, buffer_view(&published), &err));
    assert_true(peer_id_equal(&seal.publisher, &signer->id));
    assert_true(peer_id_equal(&seal.device, &signer->certificate.device));
    assert_true(peer_id_equal(&deletion.device, &signer->certificate.device));

    seal_add_check(&batch, &seal);
    deletion_add_check(&batch, &deletion);
    request_add_check(&batch, buffer_view(&published), &event, LINKING_LAST_SEEN);
    assert_ok(signature_batch_run(&batch, NULL, &err));
    size_t count = 0;
    for (size_t i = 0; i < batch.checks.count; i++)
        count += batch.checks.items[i].holds;
    return count;
}

static void a_device_signs_every_object_as_its_peer(void **state)
{
    (void)state;
    struct identity root = sample_identity(1), device = sample_device(&root, 1);
    assert_int_equal(count_holding(&root), 3);
    assert_int_equal(count_holding(&device), 3);
}

static void a_certificate_serves_one_peer_and_one_key_and_only_the_root_makes_it(void **state)
{
    (void)state;
    struct identity root = sample_identity(1), other = sample_identity(2), first = sample_device(&root, 1);
    struct identity of_another = sample_device(&other, 1), borrowed = sample_device(&root, 2), self_made = borrowed;
    of_another.id = root.id;
    borrowed.certificate = first.certificate;
    first.certificate = (struct certificate){0}; /* It poses as the root. */
    self_made.certificate = certificate_make(&first, &self_made.certificate.device);
    assert_int_equal(count_holding(&of_another) + count_holding(&borrowed) + count_holding(&self_made), 0);
    assert_int_equal(count_holding(&first), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_signs_every_object_as_its_peer),
        cmocka_unit_test(a_certificate_serves_one_peer_and_one_key_and_only_the_root_makes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
