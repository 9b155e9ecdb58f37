/* WebSocket input, cut at every place, and its breaches of RFC 6455. */
#include "gateway/bridge/wire.h"
#include "tests/support/test.h"

/* Masked with zeros, and with the length in its shortest form. */
static void put_frame(struct buffer *out, uint8_t first, struct slice text)
{
    uint8_t head[8] = {first, (uint8_t)(0x80 | min_size(text.len, 126))};
    bytes_put_uint(head + 2, text.len < 126 ? 0 : 2, text.len);
    buffer_append(out, head, text.len < 126 ? 6 : 8);
    buffer_append(out, text.data, text.len);
}

static void the_parser_is_kept_only_inside_a_message(void **state)
{
    (void)state;
    static const uint8_t zeros[126], pong[] = {0x8a, 1, 'p'};
    struct buffer input = {0}, expected = {0};
    put_frame(&input, 0x01, slice_from_text("frag"));
    put_frame(&input, 0x89, slice_from_text("p"));
    put_frame(&input, 0x80, slice_from_text("ment"));
    prefixed_append(&expected, slice_from_text("fragment"));
    static const size_t lengths[] = {125, 0, 126};
    for (size_t i = 0; i < 3; i++) {
        put_frame(&input, 0x81, (struct slice){zeros, lengths[i]});
        prefixed_append(&expected, (struct slice){zeros, lengths[i]});
    }
    for (size_t step = 1; step <= input.len; step++) {
        struct wire wire;
        wire_open(&wire, DIALECT_WEBSOCKET, 1000);
        for (size_t at = 0; at < input.len; at += step)
            wire_feed(&wire, (struct slice){input.data + at, min_size(step, input.len - at)});
        if (!slice_equal(wire_frames(&wire), buffer_view(&expected)) || wire.websocket || wire.input_ended ||
            !slice_equal(buffer_view(&wire.out.own), (struct slice){pong, sizeof pong}))
            fail_msg("in pieces of %zu bytes", step);
        wire_close(&wire);
    }
    buffer_free(&input);
    buffer_free(&expected);
}

#define BYTES(text)                                                                                                    \
    {                                                                                                                  \
        (const uint8_t *)(text), sizeof(text) - 1                                                                      \
    }

static void a_breach_is_answered_with_its_status(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        struct slice input;
        uint16_t status; /* 0 if the connection goes on. */
    } cases[] = {
        {"no mask", BYTES("\x81\x01x"), 1002},
        {"a reserved bit", BYTES("\xc1\x81\0\0\0\0x"), 1002},
        {"an unknown opcode", BYTES("\x83\x81\0\0\0\0x"), 1002},
        {"a continuation of nothing", BYTES("\x80\x81\0\0\0\0x"), 1002},
        {"a message inside a message", BYTES("\x01\x81\0\0\0\0x\x81\x81\0\0\0\0x"), 1002},
        {"a fragment of a ping", BYTES("\x09\x81\0\0\0\0x"), 1002},
        {"a ping of 126 bytes", BYTES("\x89\xfe\0\x7e\0\0\0\0x"), 1002},
        {"a length in a longer form", BYTES("\x81\xfe\0\x01\0\0\0\0x"), 1002},
        {"a length with its top bit", BYTES("\x81\xff\x80\0\0\0\0\0\0\0\0\0\0\0x"), 1002},
        {"a character across fragments", BYTES("\x01\x81\0\0\0\0\xc3\x80\x81\0\0\0\0\xa9"), 0},
        {"half a character", BYTES("\x81\x81\0\0\0\0\xc3"), 1007},
        {"fragments at the limit, around a pong", BYTES("\x01\x84\0\0\0\0xxxx\x8a\x81\0\0\0\0x\x80\x80\0\0\0\0"), 0},
        {"fragments past the limit", BYTES("\x01\x84\0\0\0\0xxxx\x80\x81\0\0\0\0x"), 1009},
        {"a length of 2^62", BYTES("\x81\xff\x40\0\0\0\0\0\0\0\0\0\0\0x"), 1009},
        {"a close inside a message", BYTES("\x01\x81\0\0\0\0x\x88\x82\0\0\0\0\x03\xe8"), 1000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice input = cases[i].input;
        uint16_t status = cases[i].status;
        const uint8_t close[] = {0x88, 2, (uint8_t)(status >> 8), (uint8_t)status};
        for (size_t step = 1; step <= input.len; step++) {
            struct wire wire;
            wire_open(&wire, DIALECT_WEBSOCKET, 4);
            for (size_t at = 0; at < input.len; at += step)
                wire_feed(&wire, (struct slice){input.data + at, min_size(step, input.len - at)});
            if (wire.input_ended != (status != 0) || (wire_frames(&wire).len == 0) != (status != 0) ||
                wire.out.own.failed || !slice_equal(buffer_view(&wire.out.own), (struct slice){close, status ? 4 : 0}))
                fail_msg("%s, in pieces of %zu bytes", cases[i].name, step);
            wire_close(&wire);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_parser_is_kept_only_inside_a_message),
                                       cmocka_unit_test(a_breach_is_answered_with_its_status)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
