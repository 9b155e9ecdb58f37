/* Which shared payloads stay in memory. */
#include "gateway/shared/payloads.h"
#include "tests/support/test.h"

enum { BYTES = 8 << 20, FITTING = 4 };

static void encode(struct buffer *out, struct alder_bytes payload)
{
    (void)payload;
    buffer_extend(out, BYTES);
}

static size_t take_nothing(void *context, struct slice bytes)
{
    (void)context, (void)bytes;
    return 0;
}

static struct payload *take(struct payloads *payloads, size_t number)
{
    return payloads_take(payloads, &(struct alder_event){.cid = {{(uint8_t)number}}}, encode);
}

static enum alder_status try_sending(struct payload *payload)
{
    return payload_send(payload, &(size_t){0}, take_nothing, NULL);
}

static void only_held_payloads_push_out_one_that_is_held(void **state)
{
    (void)state;
    uv_loop_t loop;
    struct random random;
    struct payloads payloads;
    uv_loop_init(&loop);
    random_init(&random, (uint8_t[RANDOM_SEED_SIZE]){0});
    assert_int_equal(payloads_open(&payloads, &loop, NULL, &random, NULL), ALDER_OK);
    struct payload *held[FITTING + 1] = {take(&payloads, 0)};
    for (size_t i = 0; i < FITTING; i++)
        payload_release(take(&payloads, 100 + i));
    for (size_t i = 1; i <= FITTING; i++) {
        assert_int_equal(try_sending(held[0]), ALDER_OK);
        held[i] = take(&payloads, i);
    }
    assert_int_equal(try_sending(held[0]), ALDER_BUSY);
    for (size_t i = 0; i <= FITTING; i++)
        payload_release(held[i]);
    payloads_close(&payloads);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_held_payloads_push_out_one_that_is_held)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
