#include "tests/event/samples.h"

#include "event/car.h"
#include "tests/support/test.h"

struct identity sample_identity(uint8_t byte)
{
    uint8_t seed[IDENTITY_SEED_SIZE];
    memset(seed, byte, sizeof seed);
    struct identity identity;
    identity_from_seed(&identity, seed);
    return identity;
}

struct cid sample_cid(const char *text)
{
    return cid_of(slice_from_text(text));
}

struct event sample_event(struct cid topic, const struct identity *author, const char *payload)
{
    return (struct event){
        .topic = topic,
        .payload = slice_from_text(payload),
        .author = author->id,
        .publisher = author->id,
        .created = slice_from_text(SAMPLE_TIME),
        .nonce = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11},
    };
}

struct slice sample_filler(size_t len)
{
    static uint8_t filler[CAR_BLOCK_SIZE_MAX + 1];
    assert_true(len <= sizeof filler);
    memset(filler, 'x', len);
    return (struct slice){filler, len};
}

void assert_slice_is(struct slice slice, const char *text)
{
    if (!slice_equal(slice, slice_from_text(text)))
        fail_msg("got \"%.*s\", wanted \"%s\"", (int)slice.len, slice.len ? (const char *)slice.data : "", text);
}

struct identity sample_device(const struct identity *root, uint8_t number)
{
    struct identity device;
    uint8_t seed[IDENTITY_SEED_SIZE];
    memcpy(seed, root->id.bytes, sizeof seed);
    seed[0] ^= number;
    identity_from_seed(&device, seed);
    device.certificate = certificate_make(root, &device.id);
    device.id = root->id;
    return device;
}
