/* What a gateway's clients send. An input is [dialect, bytes...]. Each piece is tried as an event-bus frame, a message
 * to publish and a letter, and all of them in turn are the stream of one connection. */
#include "gateway/bridge/frame.h"
#include "gateway/bridge/wire.h"
#include "gateway/streams/letter.h"
#include "tests/fuzz/fuzz.h"
#include "json/message.h"

enum { FRAME_MAX = 4096 };

static struct alder_error err;

/* Whatever a payload and its headers hold, a client gets one JSON object with the right address. */
static void check_delivery(const struct delivery *delivery)
{
    struct buffer out = {0};
    struct json_document object = {0};
    frame_put_delivery(&out, false, delivery);
    MUST(document_object(&object, buffer_view(&out), &err));
    assert(strcmp(json_text(&object, json_member(object.root, "address")), delivery->address) == 0);
    json_document_free(&object);
    buffer_free(&out);
}

static bool try_frame(struct slice json)
{
    struct frame frame;
    bool valid = frame_read(&frame, json, &err) == ALDER_OK;
    if (valid && frame.address)
        check_delivery(&(struct delivery){frame.address, frame.reply_address, frame.headers.items, frame.headers.count,
                                          .payload = frame.payload});
    frame_free(&frame);
    return valid;
}

static bool try_message(struct slice json)
{
    struct json_message message = {0};
    struct json_document object = {0};
    bool valid = document_object(&object, json, &err) == ALDER_OK &&
                 json_message_read(&message, &object, &(struct alder_message){0}, &err) == ALDER_OK;
    json_message_free(&message);
    json_document_free(&object);
    return valid;
}

static bool try_letter(struct slice bytes)
{
    struct letter letter;
    if (!letter_read(&letter, bytes))
        return false;
    for (struct slice text; prefixed_next(&letter.text, &text);)
        free(fuzz_copy(text));
    return true;
}

static bool try_piece(struct wire *wire, struct slice piece)
{
    uint8_t *copy = fuzz_copy(piece);
    piece.data = copy;
    int valid = try_frame(piece) + try_message(piece) + try_letter(piece);
    check_delivery(&(struct delivery){.address = "a", .payload = {piece.data, piece.len}});
    wire_feed(wire, piece);
    struct slice frames = wire_frames(wire);
    for (struct slice json; prefixed_next(&frames, &json);) {
        assert(json.len <= FRAME_MAX);
        valid += try_frame(json);
    }
    wire_consume(wire, frames);
    free(copy);
    return valid > 0;
}

static bool run(struct slice input)
{
    struct dag_reader reader = dag_reader_of(input, NULL);
    size_t count = dag_read_array(&reader);
    struct wire wire;
    wire_open(&wire, (enum dialect)(dag_read_uint(&reader) % (DIALECT_SOCKJS + 1)), FRAME_MAX);
    bool valid = false;
    for (; count > 1; count--)
        valid |= try_piece(&wire, dag_read_bytes(&reader));
    wire_put_end(&wire);
    wire_close(&wire);
    return valid;
}

static void seed_stream(enum dialect dialect, struct slice head, struct slice body)
{
    struct buffer out = {0};
    dag_write_array(&out, 3);
    dag_write_uint(&out, dialect);
    dag_write_bytes(&out, head);
    dag_write_bytes(&out, body);
    fuzz_take_seed(&out);
}

/* One short frame; a WebSocket's is masked with zeros. */
static void seed_text(enum dialect dialect, const char *text)
{
    struct slice body = slice_from_text(text);
    const uint8_t tcp[] = {0, 0, 0, (uint8_t)body.len}, websocket[] = {0x81, (uint8_t)(0x80 | body.len), 0, 0, 0, 0};
    seed_stream(dialect,
                dialect == DIALECT_TCP ? (struct slice){tcp, sizeof tcp} : (struct slice){websocket, sizeof websocket},
                body);
}

static void seed(void)
{
    seed_text(DIALECT_TCP,
              "{\"type\":\"send\",\"address\":\"a\",\"replyAddress\":\"r\",\"body\":{\"n\":[1e3,\"\\u00e9\\\"\"]},"
              "\"headers\":{\"timeout\":\"5\",\"n\":1,\"alder-json\":\"{}\",\"authorization\":\"t\"}}");
    seed_text(DIALECT_TCP,
              "{ \"type\" : \"send\", \"address\": \"r\", \"failureCode\": -1, \"message\": \"no\", \"headers\": [] }");
    seed_text(DIALECT_TCP,
              "{\"base64\":\"aGk=\",\"subject\":\"a/b\",\"headers\":{\"k\":\"v\"},\"ttl\":1.5,\"id\":\"x\"}");
    seed_text(DIALECT_WEBSOCKET, "{\"type\":\"publish\",\"address\":\"a\",\"body\":\"true\"}");
    seed_text(DIALECT_SOCKJS, "[\"{\\\"type\\\":\\\"ping\\\"}\"]");

    struct buffer batch = {0}, letter = {0};
    prefixed_append(&batch, slice_from_text("{}"));
    letter_write(&letter, &(struct letter){LETTER_HAND_OVER, 1, 2, 3, slice_from_text("id"), buffer_view(&batch)});
    seed_stream(DIALECT_TCP, buffer_view(&letter), (struct slice){0});
    buffer_free(&batch);
    buffer_free(&letter);
}

const struct fuzz_target fuzz_target = {seed, run, 10000};
