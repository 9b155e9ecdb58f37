#include "event/file_tree.h"

#include <assert.h>
#include <inttypes.h>
#include <sodium.h>

enum { CODEC_PLACE = 1, CODEC_RAW = 0x55, LINK_PREFIX_SIZE = DAG_LINK_SIZE - CID_SIZE };

/* The most plain text under a block of that level. */
static uint64_t level_span(uint32_t level)
{
    uint64_t span = FILE_LEAF_SIZE;
    while (level-- > 0)
        span *= FILE_FANOUT;
    return span;
}

static uint32_t parts_of(uint64_t size, uint64_t part)
{
    return (uint32_t)((size + part - 1) / part);
}

struct file_block file_root_block(uint64_t size)
{
    assert(size <= FILE_SIZE_MAX);
    uint32_t level = 1;
    while (level_span(level) < size)
        level++;
    return (struct file_block){level, 0};
}

uint32_t file_level_width(uint64_t size, uint32_t level)
{
    uint32_t top = file_root_block(size).level;
    return level >= top ? level == top : parts_of(size, level_span(level));
}

uint64_t file_block_span(uint64_t size, struct file_block block)
{
    uint64_t full = level_span(block.level);
    return min_u64(full, size - block.index * full);
}

uint32_t file_block_children(uint64_t size, struct file_block block)
{
    return parts_of(file_block_span(size, block), level_span(block.level - 1));
}

/* Of a CBOR number, or the head of an array. */
static size_t head_len(uint64_t value)
{
    return value < 24 ? 1 : value <= UINT8_MAX ? 2 : value <= UINT16_MAX ? 3 : value <= UINT32_MAX ? 5 : 9;
}

size_t file_block_len(const struct file_ref *file, struct file_block block)
{
    uint64_t span = file_block_span(file->size, block);
    if (block.level == 0)
        return (size_t)span + (file->encrypted ? FILE_LEAF_TAG_SIZE : 0);
    size_t count = file_block_children(file->size, block);
    return 1 + head_len(span) + head_len(count) + count * DAG_LINK_SIZE;
}

void file_block_cid(uint8_t out[CID_BINARY_SIZE], uint32_t level, const struct cid *digest)
{
    cid_to_binary(out, digest);
    if (level == 0)
        out[CODEC_PLACE] = CODEC_RAW;
}

static void make_link(uint8_t out[DAG_LINK_SIZE], uint32_t level, const struct cid *digest)
{
    memcpy(out, DAG_LINK_HEAD, DAG_LINK_HEAD_SIZE); // NOLINT(bugprone-not-null-terminated-result): these are bytes.
    file_block_cid(out + DAG_LINK_HEAD_SIZE, level, digest);
}

/* The block's length is right already. */
static bool inner_has_form(uint64_t size, struct file_block block, struct slice bytes)
{
    size_t count = file_block_children(size, block);
    struct dag_reader reader = dag_reader_of(bytes, NULL);
    if (dag_read_array(&reader) != 2 || dag_read_uint(&reader) != file_block_span(size, block) ||
        dag_read_array(&reader) != count || reader.status != ALDER_OK)
        return false;
    uint8_t model[DAG_LINK_SIZE];
    make_link(model, block.level - 1, &(struct cid){{0}});
    for (size_t i = 0; i < count; i++)
        if (memcmp(reader.rest.data + i * DAG_LINK_SIZE, model, LINK_PREFIX_SIZE) != 0)
            return false;
    return true;
}

enum alder_status file_block_check(const struct file_ref *file, struct file_block block, const struct cid *digest,
                                   struct slice bytes, struct alder_error *err)
{
    const char *fault = NULL;
    if (!file_has_block(file->size, block))
        fault = "is not in the file";
    else if (!cid_names(*digest, bytes))
        fault = "does not match its hash";
    else if (bytes.len != file_block_len(file, block) || (block.level > 0 && !inner_has_form(file->size, block, bytes)))
        fault = "does not fit the file's size";
    if (!fault)
        return ALDER_OK;
    return error_set(err, ALDER_MALFORMED, "block %" PRIu32 " of level %" PRIu32 " %s", block.index, block.level,
                     fault);
}

struct cid file_inner_link(uint64_t size, struct slice parent, struct file_block child)
{
    size_t from_end = file_block_children(size, file_block_parent(child)) - child.index % FILE_FANOUT;
    struct cid digest;
    memcpy(digest.bytes, parent.data + parent.len - from_end * DAG_LINK_SIZE + LINK_PREFIX_SIZE, CID_SIZE);
    return digest;
}

void file_inner_write(struct buffer *out, uint32_t level, uint64_t span, const struct cid *children, size_t count)
{
    dag_write_array(out, 2);
    dag_write_uint(out, span);
    dag_write_array(out, count);
    for (size_t i = 0; i < count; i++) {
        uint8_t link[DAG_LINK_SIZE];
        make_link(link, level - 1, &children[i]);
        buffer_append(out, link, sizeof link);
    }
}

struct leaf_nonce {
    uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

static struct leaf_nonce nonce_of(uint32_t index)
{
    struct leaf_nonce nonce = {{0}};
    bytes_put_uint(nonce.bytes + sizeof nonce.bytes - 4, 4, index);
    return nonce;
}

void file_leaf_encrypt(uint8_t *out, struct slice plain, uint32_t index, const uint8_t key[FILE_KEY_SIZE])
{
    crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, plain.data, plain.len, NULL, 0, NULL, nonce_of(index).bytes,
                                              key);
}

enum alder_status file_leaf_decrypt(uint8_t *leaf, size_t len, uint32_t index, const uint8_t key[FILE_KEY_SIZE],
                                    struct alder_error *err)
{
    if (crypto_aead_chacha20poly1305_ietf_decrypt(leaf, NULL, NULL, leaf, len, NULL, 0, nonce_of(index).bytes, key) !=
        0)
        return error_set(err, ALDER_MALFORMED, "leaf %" PRIu32 " does not decrypt under the key that its event gives",
                         index);
    return ALDER_OK;
}
