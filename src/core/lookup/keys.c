#include "core/lookup/keys.h"

#include <sodium.h>

#include "topic/select/pattern.h"

struct node_id keys_of_text(const char *prefix, struct slice text)
{
    struct node_id key;
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    crypto_hash_sha256_update(&hash, (const uint8_t *)prefix, strlen(prefix));
    crypto_hash_sha256_update(&hash, text.data, text.len);
    crypto_hash_sha256_final(&hash, key.bytes);
    return key;
}

struct node_id keys_of_name(struct slice name)
{
    const uint8_t *dot = memchr(name.data, PATTERN_TOPICS, name.len);
    return keys_of_text("alder names:", (struct slice){name.data, dot ? (size_t)(dot - name.data) : name.len});
}

struct node_id keys_of_cid(const struct cid *cid)
{
    struct node_id key;
    memcpy(key.bytes, cid->bytes, NODE_ID_SIZE);
    return key;
}

static bool is_key_of(const struct node_id *key, const struct cid *cid)
{
    return memcmp(key->bytes, cid->bytes, NODE_ID_SIZE) == 0;
}

bool keys_read_name(struct topic_name *out, const struct node_id *key, const struct record *record)
{
    if (record->rank != 0 || name_decode(out, record->value, NULL) != ALDER_OK ||
        name_split(out->text).kind != NAME_PLAIN)
        return false;
    struct node_id home = keys_of_name(record->value);
    struct cid id = topic_id_of(NULL, out->text);
    return node_id_equal(&home, key) && is_key_of(&record->contact.id, &id);
}

struct descriptor *keys_read_descriptor(const struct verifier *verifier, const struct node_id *key,
                                        const struct record *record)
{
    struct descriptor *descriptor = NULL;
    if (descriptor_decode_verified(&descriptor, record->value, verifier, NULL) != ALDER_OK)
        return NULL;
    if (!descriptor_is_derived(descriptor) && !descriptor_is_private(descriptor) && descriptor->rank == record->rank &&
        is_key_of(key, &descriptor->topic))
        return descriptor;
    descriptor_release(descriptor);
    return NULL;
}
