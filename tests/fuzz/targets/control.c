/* The control socket of a real host, which is offline and so dials no address that an input names. An input is tried
 * as a raw frame; if it is an array, its items are also sent as the frames of one connection, and those of one or two
 * bytes as marks. */
#include <sys/socket.h>
#include <unistd.h>

#include "alder.h"
#include "node/control/envelope.h"
#include "node/control/stream.h"
#include "node/folder/lock.h"
#include "node/folder/secrets.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/samples.h"
#include "tests/support/test.h"
#include "topic/replicate/common/chores.h"

enum { INPUTS_PER_HOST = 256 }; /* Then the folder is replaced, so that it does not grow without end. */

static struct alder_error err;
static struct alder_node *node;
static struct folder folder;
static char *path;

static void stop_host(void)
{
    alder_close(node);
    folder_close(&folder);
    test_remove_folder(path);
}

static void ensure_host(void)
{
    static unsigned inputs;
    if (inputs++ % INPUTS_PER_HOST != 0)
        return;
    if (node)
        stop_host();
    else
        atexit(stop_host);
    path = test_make_folder();
    struct key_text key;
    key_text_write(&key, KEY_IDENTITY, sample_cast()->owner.secret);
    MUST(alder_open(&node,
                    &(struct alder_options)ALDER_OPTIONS(alder_options, .folder = path, .offline = true, .serve = true),
                    &err));
    MUST(alder_identity_import(node, "owner", key.text, &(struct alder_peer){{0}}, &err));
    MUST(folder_open(&folder, path, &err));
}

/* Sends the frames and hangs up. All that comes back must decode. */
static void converse(struct slice frames)
{
    struct stream stream = {0};
    MUST(lock_connect(&folder, &stream.fd, &err));
    if (send(stream.fd, frames.data, frames.len, MSG_NOSIGNAL) >= 0)
        shutdown(stream.fd, SHUT_WR);
    uint8_t chunk[4096];
    for (ssize_t len; (len = read(stream.fd, chunk, sizeof chunk)) > 0;)
        buffer_append(&stream.in.buffer, chunk, (size_t)len);
    struct stream_item item;
    struct control_message answer;
    enum alder_status status;
    for (; (status = stream_next(&stream, &item, &err)) == ALDER_OK; stream_pop(&stream))
        if (item.kind == STREAM_FRAME)
            MUST(control_decode(&answer, &(size_t){0}, item.frame, &err));
    assert(status == ALDER_END);
    stream_close(&stream);
}

static bool run(struct slice input)
{
    struct control_message message;
    size_t size;
    control_decode(&message, &size, input, &err);

    struct buffer frames = {0};
    struct dag_reader reader = dag_reader_of(input, NULL);
    bool valid = true;
    for (size_t count = dag_read_array(&reader); count > 0; count--) {
        struct slice frame = dag_skip(&reader);
        if (frame.len == 1 || frame.len == 2) {
            uint8_t bits = frame.data[frame.len - 1];
            buffer_append(&frames, (uint8_t[]){(uint8_t)(0x80 + bits % 4), 0, 0, bits / 4 % 4}, CONTROL_LENGTH_SIZE);
            continue;
        }
        size_t start = frames.len;
        bytes_put_uint(buffer_extend(&frames, CONTROL_LENGTH_SIZE), CONTROL_LENGTH_SIZE, frame.len);
        buffer_append(&frames, frame.data, frame.len);
        valid &=
            control_decode(&message, &size, (struct slice){frames.data + start, frames.len - start}, &err) == ALDER_OK;
    }
    if (frames.len > 0) {
        ensure_host();
        converse(buffer_view(&frames));
        assert(alder_is_host(node));
    }
    buffer_free(&frames);
    return valid && dag_finish(&reader) == ALDER_OK;
}

static void add_frame(struct buffer *out, const struct control_message *message)
{
    struct buffer frame = {0};
    control_encode(&frame, message);
    buffer_append(out, frame.data + CONTROL_LENGTH_SIZE, frame.len - CONTROL_LENGTH_SIZE);
    buffer_free(&frame);
}

/* For each type that a host takes: a connection that has joined the topic, and sends that type with every field. */
static void seed_types(struct control_message message, struct slice file)
{
    static const struct chore steps[] = {{.id = {{1}}}, {.step = CHORE_HOLD}, {.step = CHORE_FINISH}};
    struct slice bytes = message.bytes;
    for (enum control_type type = CONTROL_YIELD; type < CONTROL_WELCOME; type++) {
        enum control_type before = type == CONTROL_PUBLISH || type == CONTROL_FLUSH          ? CONTROL_PUBLISH_TO
                                   : type == CONTROL_SEND || type == CONTROL_UNREGISTER      ? CONTROL_REGISTER
                                   : type == CONTROL_VERDICT                                 ? CONTROL_VET
                                   : type == CONTROL_WORK_STEPS || type == CONTROL_STOP_WORK ? CONTROL_WORK
                                                                                             : CONTROL_JOIN;
        const enum control_type types[] = {CONTROL_HELLO, before, type};
        struct buffer out = {0};
        dag_write_array(&out, COUNT_OF(types) + 2);
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            message.type = types[i];
            message.call = types[i] == CONTROL_HELLO || (types[i] >= CONTROL_ASK_NODE && types[i] <= CONTROL_REPAIR);
            bool works = types[i] == CONTROL_WORK || types[i] == CONTROL_WORK_STEPS;
            message.bytes = works ? (struct slice){(const uint8_t *)steps, sizeof steps} : bytes;
            if (types[i] == CONTROL_PUBLISH)
                message.draft =
                    (struct control_draft){message.owner, message.text, message.text,      .key = message.text,
                                           .file = file,  .ttl_ms = 9,  .write = WRITE_SET};
            else if (types[i] == CONTROL_WANT_FILE)
                message.want = (struct control_want){{{1}}, 1, 2};
            else
                message.rules = (struct control_rules){.requesters = {sample_cast()->guest.id.bytes, PEER_ID_SIZE}};
            add_frame(&out, &message);
            if (i == 0)
                dag_write_uint(&out, 4 + STREAM_SWITCH);
        }
        dag_write_uint(&out, 4 + STREAM_CLOSE);
        fuzz_take_seed(&out);
    }
}

static void seed(void)
{
    const struct sample_cast *cast = sample_cast();
    struct sample sample = sample_make(NULL, (struct rules_change){.anyone_requests = true}, 0);
    struct buffer parcel = {0}, envelope = {0}, file = {0};
    file_description_write(&file, &(struct file_description){cast->topic, 1, .name = slice_from_text("a")});
    schema_write(&parcel, &control_parcel_schema, &(struct control_parcel){.bundle = buffer_view(&sample.bundle)});
    envelope_write(&envelope,
                   &(struct envelope){.body = slice_from_text("hi"), .from_bus = 1, .id = 1, .timeout_ms = 9});
    seed_types(
        (struct control_message){
            .version = CONTROL_VERSION,
            .count = 1,
            .session = 1,
            .sequence = 1,
            .tag = 1,
            .timeout_ms = 1,
            .owner = cast->owner.id,
            .topic = cast->topic,
            .request = cast->topic,
            .name = slice_from_text(SAMPLE_NAME),
            .text = slice_from_text("127.0.0.1:1"),
            .bytes = buffer_view(&envelope),
            .items = {1, buffer_view(&parcel)},
        },
        buffer_view(&file));
    buffer_free(&file);
    buffer_free(&envelope);
    buffer_free(&parcel);
    sample_free(&sample);
}

const struct fuzz_target fuzz_target = {seed, run, 700};
