#include "../support/test.h"
#include "event/bundle.h"
#include "node/verifier_pool.h"

#include <sodium.h>

static void every_check_gets_its_own_answer_batch_after_batch(void **state)
{
    (void)state;
    struct identity signer;
    identity_from_seed(&signer, (uint8_t[IDENTITY_SEED_SIZE]){1});
    struct signature_check good = {.signer = signer.id, .message = slice_from_text("signed")}, checks[24];
    crypto_sign_detached(good.signature, NULL, good.message.data, good.message.len, signer.secret);
    struct verifier_pool *pool = verifier_pool_new();
    const struct verifier *verifier = verifier_pool_verifier(pool);
    for (size_t round = 0; round < 100; round++) {
        size_t count = round % (COUNT_OF(checks) + 1);
        for (size_t i = 0; i < count; i++) {
            checks[i] = good;
            checks[i].holds = (i + round) % 3 == 0;
            checks[i].signature[0] ^= checks[i].holds;
        }
        verifier->verify_many(verifier->context, checks, count);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(checks[i].holds, (i + round) % 3 != 0);
    }
    verifier_pool_free(pool);
}

static void one_altered_body_is_found_wherever_it_lies(void **state)
{
    (void)state;
    enum { BODY_SIZE = 200, ENCODED_SIZE = 2 + BODY_SIZE };
    struct buffer bodies = {0}, links = {0};
    for (size_t i = 0; i < SEAL_EVENTS_MAX; i++) {
        struct slice body = {(uint8_t[BODY_SIZE]){(uint8_t)i}, BODY_SIZE};
        struct cid cid = cid_of(body);
        dag_write_bytes(&bodies, body);
        dag_write_link(&links, &cid);
    }
    struct bundle bundle = {.seal.events = {SEAL_EVENTS_MAX, buffer_view(&links)},
                            .bodies = {SEAL_EVENTS_MAX, buffer_view(&bodies)}};
    struct verifier_pool *pool = verifier_pool_new();
    struct alder_error err;
    for (size_t i = 0; i < SEAL_EVENTS_MAX; i += 15) {
        uint8_t *last_byte = &bodies.data[(i + 1) * ENCODED_SIZE - 1];
        struct cid altered = dag_link_at(bundle.seal.events, i);
        *last_byte = 1;
        assert_int_equal(bundle_check_hashes(&bundle, verifier_pool_verifier(pool), &err), ALDER_MALFORMED);
        assert_non_null(strstr(err.message, cid_format(&altered).text));
        *last_byte = 0;
        assert_int_equal(bundle_check_hashes(&bundle, verifier_pool_verifier(pool), &err), ALDER_OK);
    }
    verifier_pool_free(pool);
    buffer_free(&bodies);
    buffer_free(&links);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_check_gets_its_own_answer_batch_after_batch),
                                       cmocka_unit_test(one_altered_body_is_found_wherever_it_lies)};
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
