/* The handshake, the frames and lanes after it, and beacons. An input is [mode, bytes...]. */
#include "net/beacon.h"
#include "tests/fuzz/fuzz.h"
#include "tunnel/tunnel.h"

enum mode {
    TO_LISTENER,
    TO_DIALLER,
    AS_PLAINTEXT, /* Each piece is encrypted as one frame of a link that is up. */
    AS_BEACON,
};

static const uint8_t network_key[NET_KEY_SIZE];
static struct alder_error err;

static bool on_up(void *context)
{
    (void)context;
    return true;
}

static bool on_message(void *context, enum net_lane lane, struct slice message)
{
    assert(lane < NET_LANE_COUNT && message.len <= NET_MESSAGE_MAX);
    free(fuzz_copy(message));
    return on_up(context);
}

static void start(struct tunnel *tunnel, bool dialler)
{
    struct noise_keypair key = noise_keypair_from_secret((uint8_t[NET_KEY_SIZE]){0, 1, dialler});
    MUST(tunnel_start(tunnel, dialler, &key, (uint8_t[NET_KEY_SIZE]){0, 2, dialler}, network_key, &err));
}

/* In two reads, so that frames are cut. */
static enum alder_status hear(struct tunnel *tunnel, struct slice bytes)
{
    const struct tunnel_sink sink = {NULL, on_up, on_message};
    uint8_t *copy = fuzz_copy(bytes);
    size_t cut = bytes.len % 2 ? bytes.len / 3 : bytes.len;
    enum alder_status status = tunnel_read(tunnel, copy, cut, &sink, &err);
    if (status == ALDER_OK)
        status = tunnel_read(tunnel, copy + cut, bytes.len - cut, &sink, &err);
    free(copy);
    return status;
}

static struct slice said_by(struct tunnel *tunnel)
{
    static uint8_t wire[TUNNEL_FRAME_MAX];
    return (struct slice){wire, tunnel_write(tunnel, wire, sizeof wire)};
}

/* Both are indexed by mode: the two ends after a handshake, and the flights that each heard. */
static struct tunnel linked[2];
static struct buffer flights[2];

static void shake_hands_once(void)
{
    if (linked[TO_LISTENER].stage == TUNNEL_UP)
        return;
    start(&linked[TO_LISTENER], false);
    start(&linked[TO_DIALLER], true);
    for (int flight = 0; flight < 4; flight++) {
        struct slice bytes = said_by(&linked[!(flight % 2)]);
        dag_write_bytes(&flights[flight % 2], bytes);
        MUST(hear(&linked[flight % 2], bytes));
    }
}

static enum alder_status hear_encrypted(struct tunnel *tunnel, struct noise_cipher *cipher, struct slice plain)
{
    static uint8_t frame[TUNNEL_FRAME_MAX];
    if (plain.len + NOISE_TAG_SIZE > NOISE_MESSAGE_MAX)
        return ALDER_LIMIT;
    bytes_put_uint(frame, 2, plain.len + NOISE_TAG_SIZE);
    noise_encrypt(cipher, plain, frame + 2);
    return hear(tunnel, (struct slice){frame, 2 + plain.len + NOISE_TAG_SIZE});
}

static bool run(struct slice input)
{
    shake_hands_once();
    struct dag_reader reader = dag_reader_of(input, NULL);
    size_t count = dag_read_array(&reader);
    uint64_t mode = dag_read_uint(&reader);
    if (count == 0 || mode >= AS_BEACON)
        return beacon_decode(&(struct beacon){0}, dag_read_bytes(&reader), network_key);

    struct noise_cipher cipher = linked[TO_DIALLER].sending;
    struct tunnel tunnel = {.stage = TUNNEL_UP, .receiving = cipher};
    if (mode != AS_PLAINTEXT)
        start(&tunnel, mode == TO_DIALLER);
    enum alder_status status = ALDER_OK;
    while (--count > 0 && status == ALDER_OK) {
        struct slice piece = dag_read_bytes(&reader);
        status = mode == AS_PLAINTEXT ? hear_encrypted(&tunnel, &cipher, piece) : hear(&tunnel, piece);
        said_by(&tunnel);
    }
    /* An announced length reserves nothing. */
    assert(tunnel_partial_bytes(&tunnel) <= 4 * input.len + 1024);
    bool valid = status == ALDER_OK && tunnel.stage == TUNNEL_UP;
    tunnel_free(&tunnel);
    return valid;
}

static void seed_pieces(enum mode mode, struct dag_list pieces)
{
    struct buffer out = {0};
    dag_write_array(&out, 1 + pieces.count);
    dag_write_uint(&out, mode);
    buffer_append(&out, pieces.items.data, pieces.items.len);
    fuzz_take_seed(&out);
}

static void seed(void)
{
    static const uint8_t plaintexts[] = {0x4b, 0, 0, 0, 0, 1,    0xf6, 0,    0,    0, 2, 0x81,
                                         0x44, 1, 0, 0, 0, 0x42, 0,    0xf6, 0x43, 1, 1, 0xf6};
    shake_hands_once();
    seed_pieces(TO_LISTENER, (struct dag_list){2, buffer_view(&flights[TO_LISTENER])});
    seed_pieces(TO_DIALLER, (struct dag_list){2, buffer_view(&flights[TO_DIALLER])});
    seed_pieces(AS_PLAINTEXT, (struct dag_list){4, {plaintexts, sizeof plaintexts}});
    uint8_t beacon[2 + BEACON_SIZE] = {0x58, BEACON_SIZE};
    beacon_encode(beacon + 2, &(struct beacon){true, 4817, {1}}, network_key, (uint8_t[BEACON_NONCE_SIZE]){1});
    seed_pieces(AS_BEACON, (struct dag_list){1, {beacon, sizeof beacon}});
}

const struct fuzz_target fuzz_target = {seed, run, 1500};
