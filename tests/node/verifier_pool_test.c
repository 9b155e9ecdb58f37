#include "../support/test.h"
#include "node/verifier_pool.h"

#include <sodium.h>

enum { CHECKS_MAX = 24, ROUNDS = 100 };

/* Every third check is forged, and each starts with the wrong answer. */
static void fill(struct signature_check *checks, size_t count, size_t round)
{
    struct identity signer;
    identity_from_seed(&signer, (uint8_t[IDENTITY_SEED_SIZE]){1});
    struct signature_check good = {.signer = signer.id, .message = slice_from_text("signed")};
    crypto_sign_detached(good.signature, NULL, good.message.data, good.message.len, signer.secret);
    for (size_t i = 0; i < count; i++) {
        checks[i] = good;
        checks[i].holds = (i + round) % 3 == 0;
        checks[i].signature[0] ^= checks[i].holds;
    }
}

static void expect_answers(const struct verifier *verifier, const struct signature_check *checks, size_t from,
                           size_t to, size_t round)
{
    for (size_t i = from; i < to; i++) {
        verifier->await(verifier->context, &checks[i]);
        assert_int_equal(checks[i].holds, (i + round) % 3 != 0);
    }
}

static void every_check_gets_its_own_answer_though_another_batch_cuts_in(void **state)
{
    (void)state;
    struct signature_check outer[CHECKS_MAX], inner[CHECKS_MAX];
    struct verifier_pool *pool = verifier_pool_new();
    const struct verifier *verifier = verifier_pool_verifier(pool);
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t count = round % (CHECKS_MAX + 1), inner_count = round % 7;
        fill(outer, count, round);
        fill(inner, inner_count, round + 1);
        verifier->verify_many(verifier->context, outer, count);
        expect_answers(verifier, outer, 0, count / 2, round);
        if (inner_count > 0)
            verifier->verify_many(verifier->context, inner, inner_count);
        expect_answers(verifier, inner, 0, inner_count, round + 1);
        expect_answers(verifier, outer, count / 2, count, round);
    }
    verifier_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_check_gets_its_own_answer_though_another_batch_cuts_in)};
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
