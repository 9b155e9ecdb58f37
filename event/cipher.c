#include "event/cipher.h"

#include <sodium.h>

#define KEY_ID_PREFIX "alder/key-id/1"
#define AGREED_KEY_PREFIX "alder/direct-key/1"

static void hash_with_prefix(uint8_t out[crypto_hash_sha256_BYTES], const char *prefix, const uint8_t *data, size_t len)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const uint8_t *)prefix, strlen(prefix));
    crypto_hash_sha256_update(&state, data, len);
    crypto_hash_sha256_final(&state, out);
}

static void name_key(struct cipher_key *key)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    hash_with_prefix(digest, KEY_ID_PREFIX, key->secret, CIPHER_SECRET_SIZE);
    memcpy(key->id, digest, KEY_ID_SIZE);
}

void cipher_key_wipe(struct cipher_key *key)
{
    sodium_memzero(key, sizeof *key);
}

bool key_ids_have_form(struct dag_list list, size_t max)
{
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0; i < list.count; i++)
        if (dag_read_bytes(&reader).len != KEY_ID_SIZE)
            return false;
    return list.count > 0 && list.count <= max;
}

struct key_id key_ids_at(struct dag_list list, size_t index)
{
    return key_id_of(list.items.data + index * (1 + KEY_ID_SIZE) + 1);
}

void cipher_key_from_secret(struct cipher_key *out, const uint8_t secret[CIPHER_SECRET_SIZE])
{
    memcpy(out->secret, secret, CIPHER_SECRET_SIZE);
    name_key(out);
}

void cipher_key_generate(struct cipher_key *out, struct random *random)
{
    random_fill(random, out->secret, CIPHER_SECRET_SIZE);
    name_key(out);
}

static enum alder_status not_a_key(const struct peer_id *peer, struct alder_error *err)
{
    return error_set(err, ALDER_INVALID, "%s is not the key of any identity; check it for typing mistakes",
                     peer_id_format(peer).text);
}

enum alder_status cipher_key_agree(struct cipher_key *out, const struct identity *self, const struct peer_id *other,
                                   const struct cid *topic, struct alder_error *err)
{
    uint8_t secret[crypto_scalarmult_SCALARBYTES], point[crypto_scalarmult_BYTES];
    uint8_t input[crypto_scalarmult_BYTES + CID_SIZE];
    crypto_sign_ed25519_sk_to_curve25519(secret, self->secret);
    bool agreed =
        crypto_sign_ed25519_pk_to_curve25519(point, other->bytes) == 0 && crypto_scalarmult(input, secret, point) == 0;
    if (agreed) {
        memcpy(input + crypto_scalarmult_BYTES, topic->bytes, CID_SIZE);
        hash_with_prefix(out->secret, AGREED_KEY_PREFIX, input, sizeof input);
        name_key(out);
    }
    sodium_memzero(secret, sizeof secret);
    sodium_memzero(input, sizeof input);
    return agreed ? ALDER_OK : not_a_key(other, err);
}

enum alder_status cipher_check_reader(const struct peer_id *reader, struct alder_error *err)
{
    uint8_t point[crypto_scalarmult_BYTES];
    return crypto_sign_ed25519_pk_to_curve25519(point, reader->bytes) == 0 ? ALDER_OK : not_a_key(reader, err);
}

/* The steps of crypto_box_seal, which itself would draw on the system's randomness and so make a simulation
 * unrepeatable. crypto_box_seal_open reads the result. */
enum alder_status cipher_key_wrap(uint8_t out[CIPHER_WRAPPED_SIZE], const struct cipher_key *key,
                                  const struct peer_id *reader, struct random *random, struct alder_error *err)
{
    uint8_t publics[2][crypto_box_PUBLICKEYBYTES], secret[crypto_box_SECRETKEYBYTES], nonce[crypto_box_NONCEBYTES];
    if (crypto_sign_ed25519_pk_to_curve25519(publics[1], reader->bytes) != 0)
        return not_a_key(reader, err);
    random_fill(random, secret, sizeof secret);
    crypto_scalarmult_base(publics[0], secret);
    crypto_generichash(nonce, sizeof nonce, (const uint8_t *)publics, sizeof publics, NULL, 0);
    memcpy(out, publics[0], sizeof publics[0]);
    int result = crypto_box_easy(out + sizeof publics[0], key->secret, CIPHER_SECRET_SIZE, nonce, publics[1], secret);
    sodium_memzero(secret, sizeof secret);
    return result == 0 ? ALDER_OK : not_a_key(reader, err);
}

enum alder_status cipher_key_unwrap(struct cipher_key *out, const uint8_t wrapped[CIPHER_WRAPPED_SIZE],
                                    const struct identity *reader, struct alder_error *err)
{
    uint8_t public[crypto_box_PUBLICKEYBYTES], secret[crypto_box_SECRETKEYBYTES];
    crypto_sign_ed25519_sk_to_curve25519(secret, reader->secret);
    crypto_scalarmult_base(public, secret);
    int result = crypto_box_seal_open(out->secret, wrapped, CIPHER_WRAPPED_SIZE, public, secret);
    sodium_memzero(secret, sizeof secret);
    if (result != 0)
        return error_set(err, ALDER_MALFORMED, "the key wrapped for %s does not open",
                         peer_id_format(&reader->id).text);
    name_key(out);
    return ALDER_OK;
}

size_t cipher_begin(struct buffer *out, struct random *random)
{
    size_t start = out->len;
    uint8_t *nonce = buffer_extend(out, CIPHER_NONCE_SIZE);
    if (nonce != NULL)
        random_fill(random, nonce, CIPHER_NONCE_SIZE);
    return start;
}

void cipher_end(struct buffer *out, size_t start, const struct cipher_key *key, struct slice bound)
{
    uint8_t *tag = buffer_extend(out, CIPHER_OVERHEAD - CIPHER_NONCE_SIZE);
    if (tag == NULL)
        return;
    uint8_t *nonce = out->data + start, *text = nonce + CIPHER_NONCE_SIZE;
    crypto_aead_xchacha20poly1305_ietf_encrypt_detached(text, tag, NULL, text, (size_t)(tag - text), bound.data,
                                                        bound.len, NULL, nonce, key->secret);
}

enum alder_status cipher_decrypt(struct buffer *out, struct slice encrypted, const struct cipher_key *key,
                                 struct slice bound, struct alder_error *err)
{
    if (encrypted.len <= CIPHER_OVERHEAD)
        return error_set(err, ALDER_MALFORMED, "%zu bytes is too short to be encrypted", encrypted.len);
    size_t len = encrypted.len - CIPHER_OVERHEAD;
    uint8_t *text = buffer_extend(out, len);
    if (text == NULL)
        return error_no_memory(err);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(text, NULL, NULL, encrypted.data + CIPHER_NONCE_SIZE,
                                                   encrypted.len - CIPHER_NONCE_SIZE, bound.data, bound.len,
                                                   encrypted.data, key->secret) != 0) {
        out->len -= len;
        return error_set(err, ALDER_MALFORMED, "it does not decrypt under the key that it names");
    }
    return ALDER_OK;
}
