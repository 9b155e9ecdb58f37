#include "tunnel/noise.h"

#include <jansson.h>
#include <sodium.h>
#include <string.h>

#include "tests/support/test.h"

static struct buffer hex_of(const json_t *object, const char *format, const char *side)
{
    char key[32];
    snprintf(key, sizeof key, format, side);
    const json_t *value = json_object_get(object, key);
    return test_from_hex(json_string_value(json_is_array(value) ? json_array_get(value, 0) : value));
}

static void start_from_vector(struct noise_handshake *handshake, const json_t *vector, const char *side)
{
    struct buffer parts[] = {hex_of(vector, "%s_static", side), hex_of(vector, "%s_ephemeral", side),
                             hex_of(vector, "%s_psks", side), hex_of(vector, "%s_prologue", side)};
    struct noise_keypair local = noise_keypair_from_secret(parts[0].data);
    noise_start(handshake, strcmp(side, "init") == 0, &local, parts[1].data, parts[2].data, buffer_view(&parts[3]));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buffer_free(&parts[i]);
}

static void both_sides_reproduce_the_published_vector(void **state)
{
    (void)state;
    struct alder_error err;
    json_t *file = json_load_file(test_fixture_path("noise/Noise_XXpsk3_25519_ChaChaPoly_SHA256.json"), 0, NULL);
    const json_t *vector = json_array_get(json_object_get(file, "vectors"), 0);
    const json_t *messages = json_object_get(vector, "messages");
    assert_int_equal(json_array_size(messages), 6);
    struct noise_handshake sides[2];
    struct noise_cipher sending[2], receiving[2];
    start_from_vector(&sides[0], vector, "init");
    start_from_vector(&sides[1], vector, "resp");

    for (size_t i = 0; i < json_array_size(messages); i++) {
        struct buffer payload = hex_of(json_array_get(messages, i), "%s", "payload");
        struct buffer expected = hex_of(json_array_get(messages, i), "%s", "ciphertext");
        size_t from = i % 2, to = 1 - from;
        uint8_t wire[256];
        struct slice heard = {wire, payload.len};
        if (i < NOISE_HANDSHAKE_MESSAGES) {
            assert_int_equal(noise_overhead(&sides[from]) + payload.len, expected.len);
            assert_ok(noise_write(&sides[from], buffer_view(&payload), wire, &err));
            assert_memory_equal(wire, expected.data, expected.len);
            assert_ok(noise_read(&sides[to], wire, expected.len, &heard, &err));
        } else {
            noise_encrypt(&sending[from], buffer_view(&payload), wire);
            assert_memory_equal(wire, expected.data, expected.len);
            assert_true(noise_decrypt(&receiving[to], wire, expected.len));
        }
        assert_true(slice_equal(heard, buffer_view(&payload)));
        for (size_t side = 0; i + 1 == NOISE_HANDSHAKE_MESSAGES && side < 2; side++)
            noise_split(&sides[side], &sending[side], &receiving[side]);
        buffer_free(&payload);
        buffer_free(&expected);
    }
    struct buffer hash = hex_of(vector, "%s", "handshake_hash");
    assert_memory_equal(sides[0].hash, hash.data, NOISE_KEY_SIZE);
    assert_memory_equal(sides[0].remote_key, sides[1].local.public_key, NOISE_KEY_SIZE);
    assert_memory_equal(sides[1].remote_key, sides[0].local.public_key, NOISE_KEY_SIZE);
    buffer_free(&hash);
    json_decref(file);
}

static void start_pair(struct noise_handshake sides[2])
{
    for (uint8_t side = 0; side < 2; side++) {
        struct noise_keypair local = noise_keypair_from_secret((uint8_t[NOISE_KEY_SIZE]){0, 1, side});
        noise_start(&sides[side], side == 0, &local, (uint8_t[NOISE_KEY_SIZE]){0, 2, side},
                    (uint8_t[NOISE_KEY_SIZE]){0}, slice_from_text("test"));
    }
}

static void a_change_to_any_handshake_byte_is_refused(void **state)
{
    (void)state;
    struct alder_error err;
    struct noise_handshake sides[2];
    start_pair(sides);
    for (size_t i = 0; i < NOISE_HANDSHAKE_MESSAGES; i++) {
        uint8_t wire[128], changed[sizeof wire];
        struct slice payload;
        size_t len = noise_overhead(&sides[i % 2]);
        assert_ok(noise_write(&sides[i % 2], (struct slice){0}, wire, &err));
        for (size_t at = 0; at <= len; at++) {
            struct noise_handshake hearer = sides[1 - i % 2];
            memcpy(changed, wire, len);
            changed[at % len] ^= at < len;
            assert_int_not_equal(noise_read(&hearer, changed, at < len ? len : len - 1, &payload, &err), ALDER_OK);
        }
        assert_ok(noise_read(&sides[1 - i % 2], wire, len, &payload, &err));
    }
}

static void a_low_order_key_is_refused(void **state)
{
    (void)state;
    struct alder_error err;
    struct noise_handshake sides[2];
    uint8_t wire[128];
    struct slice payload;
    start_pair(sides);
    memset(sides[0].ephemeral.public_key, 0, NOISE_KEY_SIZE);
    assert_ok(noise_write(&sides[0], (struct slice){0}, wire, &err));
    assert_ok(noise_read(&sides[1], wire, noise_overhead(&sides[1]), &payload, &err));
    assert_fails(noise_write(&sides[1], (struct slice){0}, wire, &err), ALDER_MALFORMED, "weak key");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_reproduce_the_published_vector),
        cmocka_unit_test(a_change_to_any_handshake_byte_is_refused),
        cmocka_unit_test(a_low_order_key_is_refused),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
