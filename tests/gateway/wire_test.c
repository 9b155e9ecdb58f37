/* WebSocket input, cut at every place. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_parser_is_kept_only_inside_a_message)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
