#include "event/cid.h"

#include <nettle/sha2.h>
#include <nettle/version.h>

#include "base/text.h"
#include "event/multiformats.h"

enum { VERSION_1 = 0x01, DAG_CBOR = 0x71, SHA2_256 = 0x12 };

static const uint8_t prefix[CID_BINARY_SIZE - CID_SIZE] = {VERSION_1, DAG_CBOR, SHA2_256, CID_SIZE};

/* Nettle uses the processor's SHA instructions, and libsodium does not. Every stored byte passes through here. */
struct cid cid_of(struct slice encoded)
{
    struct sha256_ctx hash;
    struct cid cid;
    sha256_init(&hash);
    if (encoded.len > 0)
        sha256_update(&hash, encoded.len, encoded.data);
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&hash, cid.bytes);
#else
    sha256_digest(&hash, CID_SIZE, cid.bytes);
#endif
    return cid;
}

struct cid_text cid_format(const struct cid *cid)
{
    uint8_t binary[CID_BINARY_SIZE];
    cid_to_binary(binary, cid);
    struct cid_text out = {"b"};
    base32_encode(out.text + 1, (struct slice){binary, sizeof binary});
    return out;
}

enum alder_status cid_parse(struct cid *out, struct slice text, struct alder_error *err)
{
    text = text_trim(text);
    if (text.len != CID_TEXT_LEN)
        return error_set(err, ALDER_INVALID, "\"%.*s\" is not a CID: it has %zu characters, expected %d",
                         TEXT_QUOTE(text), text.len, CID_TEXT_LEN);
    uint8_t binary[CID_BINARY_SIZE];
    if ((text.data[0] != 'b' && text.data[0] != 'B') ||
        !base32_decode(binary, sizeof binary, (struct slice){text.data + 1, text.len - 1}))
        return error_set(err, ALDER_INVALID, "\"%.*s\" is not a CID: it is not base32", TEXT_QUOTE(text));
    if (!cid_from_binary(out, (struct slice){binary, sizeof binary}))
        return error_set(err, ALDER_INVALID, "\"%.*s\" is not the CID of an alder object, which starts with bafyrei",
                         TEXT_QUOTE(text));
    return ALDER_OK;
}

void cid_to_binary(uint8_t out[CID_BINARY_SIZE], const struct cid *cid)
{
    memcpy(out, prefix, sizeof prefix);
    memcpy(out + sizeof prefix, cid->bytes, CID_SIZE);
}

bool cid_from_binary(struct cid *out, struct slice binary)
{
    if (binary.len != CID_BINARY_SIZE || memcmp(binary.data, prefix, sizeof prefix) != 0)
        return false;
    struct cid cid;
    memcpy(cid.bytes, binary.data + sizeof prefix, CID_SIZE);
    if (cid_is_none(&cid))
        return false;
    *out = cid;
    return true;
}

size_t cid_measure(struct slice bytes)
{
    if (bytes.len >= CID_BINARY_SIZE && memcmp(bytes.data, prefix, sizeof prefix) == 0)
        return CID_BINARY_SIZE;
    if (bytes.len >= 2 + CID_SIZE && bytes.data[0] == SHA2_256 && bytes.data[1] == CID_SIZE)
        return 2 + CID_SIZE; /* Version 0 is a bare multihash. */

    struct slice rest = bytes;
    uint64_t version, codec, hash, digest_len;
    if (varint_take(&rest, &version) != ALDER_OK || version != VERSION_1 || varint_take(&rest, &codec) != ALDER_OK ||
        varint_take(&rest, &hash) != ALDER_OK || varint_take(&rest, &digest_len) != ALDER_OK || digest_len > rest.len)
        return 0;
    return bytes.len - rest.len + (size_t)digest_len;
}
