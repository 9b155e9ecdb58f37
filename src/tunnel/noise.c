#include "tunnel/noise.h"

#include <assert.h>
#include <sodium.h>
#include <string.h>

enum { NONCE_SIZE = crypto_aead_chacha20poly1305_ietf_NPUBBYTES, TOKENS_MAX = 4 };

enum token { TOKEN_NONE, TOKEN_E, TOKEN_S, TOKEN_EE, TOKEN_ES, TOKEN_SE, TOKEN_PSK };

static const char protocol_name[] = "Noise_XXpsk3_25519_ChaChaPoly_SHA256";

/* With a pre-shared key, `e` also keys the cipher, so every `s` and every payload is encrypted. */
static const enum token pattern[NOISE_HANDSHAKE_MESSAGES][TOKENS_MAX] = {
    {TOKEN_E},
    {TOKEN_E, TOKEN_EE, TOKEN_S, TOKEN_ES},
    {TOKEN_S, TOKEN_SE, TOKEN_PSK},
};

static void next_nonce(struct noise_cipher *cipher, uint8_t nonce[NONCE_SIZE])
{
    memset(nonce, 0, NONCE_SIZE);
    for (size_t i = 0; i < sizeof cipher->nonce; i++)
        nonce[4 + i] = (uint8_t)(cipher->nonce >> (8 * i));
    cipher->nonce++;
}

static void encrypt_with(struct noise_cipher *cipher, struct slice bound, struct slice plain, uint8_t *out)
{
    uint8_t nonce[NONCE_SIZE];
    next_nonce(cipher, nonce);
    crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, plain.len ? plain.data : out, plain.len, bound.data, bound.len,
                                              NULL, nonce, cipher->key);
}

static bool decrypt_with(struct noise_cipher *cipher, struct slice bound, uint8_t *message, size_t len)
{
    uint8_t nonce[NONCE_SIZE];
    next_nonce(cipher, nonce);
    return crypto_aead_chacha20poly1305_ietf_decrypt(message, NULL, NULL, message, len, bound.data, bound.len, nonce,
                                                     cipher->key) == 0;
}

void noise_encrypt(struct noise_cipher *cipher, struct slice plain, uint8_t *out)
{
    encrypt_with(cipher, (struct slice){0}, plain, out);
}

bool noise_decrypt(struct noise_cipher *cipher, uint8_t *message, size_t len)
{
    return decrypt_with(cipher, (struct slice){0}, message, len);
}

/* The framework's HKDF. Outputs may overwrite the inputs. */
static void derive(const uint8_t *chaining_key, struct slice material, uint8_t *const outputs[], size_t count)
{
    uint8_t key[NOISE_KEY_SIZE];
    uint8_t block[NOISE_KEY_SIZE + 1];
    crypto_auth_hmacsha256(key, material.data, material.len, chaining_key);
    for (size_t i = 0; i < count; i++) {
        size_t skip = i == 0 ? NOISE_KEY_SIZE : 0;
        block[NOISE_KEY_SIZE] = (uint8_t)(i + 1);
        crypto_auth_hmacsha256(outputs[i], block + skip, sizeof block - skip, key);
        memcpy(block, outputs[i], NOISE_KEY_SIZE);
    }
    sodium_memzero(key, sizeof key);
    sodium_memzero(block, sizeof block);
}

static void mix_hash(struct noise_handshake *handshake, const uint8_t *data, size_t len)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, handshake->hash, NOISE_KEY_SIZE);
    crypto_hash_sha256_update(&state, data, len);
    crypto_hash_sha256_final(&state, handshake->hash);
}

static void mix_key(struct noise_handshake *handshake, const uint8_t material[NOISE_KEY_SIZE])
{
    uint8_t *outputs[] = {handshake->chaining_key, handshake->cipher.key};
    derive(handshake->chaining_key, (struct slice){material, NOISE_KEY_SIZE}, outputs, 2);
    handshake->cipher.nonce = 0;
}

static void mix_ephemeral(struct noise_handshake *handshake, const uint8_t public_key[NOISE_KEY_SIZE])
{
    mix_hash(handshake, public_key, NOISE_KEY_SIZE);
    mix_key(handshake, public_key);
}

static void mix_psk(struct noise_handshake *handshake)
{
    uint8_t digest[NOISE_KEY_SIZE];
    uint8_t *outputs[] = {handshake->chaining_key, digest, handshake->cipher.key};
    derive(handshake->chaining_key, (struct slice){handshake->psk, NOISE_KEY_SIZE}, outputs, 3);
    mix_hash(handshake, digest, sizeof digest);
    handshake->cipher.nonce = 0;
    sodium_memzero(digest, sizeof digest);
}

/* The tokens that put nothing on the wire. A token's first letter is the initiator's key. */
static enum alder_status mix_secret(struct noise_handshake *handshake, enum token token, struct alder_error *err)
{
    if (token == TOKEN_PSK) {
        mix_psk(handshake);
        return ALDER_OK;
    }
    bool ours_static = token == (handshake->initiator ? TOKEN_SE : TOKEN_ES);
    bool theirs_static = token == (handshake->initiator ? TOKEN_ES : TOKEN_SE);
    uint8_t shared[NOISE_KEY_SIZE];
    if (crypto_scalarmult(shared, ours_static ? handshake->local.secret_key : handshake->ephemeral.secret_key,
                          theirs_static ? handshake->remote_key : handshake->remote_ephemeral) != 0)
        return error_set(err, ALDER_MALFORMED, "the handshake offers a weak key");
    mix_key(handshake, shared);
    sodium_memzero(shared, sizeof shared);
    return ALDER_OK;
}

static void encrypt_and_hash(struct noise_handshake *handshake, struct slice plain, uint8_t *out)
{
    encrypt_with(&handshake->cipher, (struct slice){handshake->hash, NOISE_KEY_SIZE}, plain, out);
    mix_hash(handshake, out, plain.len + NOISE_TAG_SIZE);
}

static bool decrypt_and_hash(struct noise_handshake *handshake, uint8_t *message, size_t len)
{
    uint8_t before[NOISE_KEY_SIZE];
    memcpy(before, handshake->hash, sizeof before);
    mix_hash(handshake, message, len);
    return decrypt_with(&handshake->cipher, (struct slice){before, sizeof before}, message, len);
}

static size_t token_size(enum token token)
{
    return token == TOKEN_E ? NOISE_KEY_SIZE : token == TOKEN_S ? NOISE_KEY_SIZE + NOISE_TAG_SIZE : 0;
}

struct noise_keypair noise_keypair_from_secret(const uint8_t secret_key[NOISE_KEY_SIZE])
{
    struct noise_keypair pair;
    memcpy(pair.secret_key, secret_key, NOISE_KEY_SIZE);
    crypto_scalarmult_base(pair.public_key, secret_key);
    return pair;
}

void noise_start(struct noise_handshake *handshake, bool initiator, const struct noise_keypair *local,
                 const uint8_t ephemeral_secret[NOISE_KEY_SIZE], const uint8_t psk[NOISE_KEY_SIZE],
                 struct slice prologue)
{
    *handshake = (struct noise_handshake){
        .initiator = initiator, .local = *local, .ephemeral = noise_keypair_from_secret(ephemeral_secret)};
    memcpy(handshake->psk, psk, NOISE_KEY_SIZE);
    crypto_hash_sha256(handshake->hash, (const uint8_t *)protocol_name, strlen(protocol_name));
    memcpy(handshake->chaining_key, handshake->hash, NOISE_KEY_SIZE);
    mix_hash(handshake, prologue.data, prologue.len);
}

size_t noise_overhead(const struct noise_handshake *handshake)
{
    assert(handshake->messages_done < NOISE_HANDSHAKE_MESSAGES);
    size_t size = NOISE_TAG_SIZE;
    for (size_t i = 0; i < TOKENS_MAX; i++)
        size += token_size(pattern[handshake->messages_done][i]);
    return size;
}

enum alder_status noise_write(struct noise_handshake *handshake, struct slice payload, uint8_t *out,
                              struct alder_error *err)
{
    assert(handshake->messages_done < NOISE_HANDSHAKE_MESSAGES);
    const enum token *tokens = pattern[handshake->messages_done++];
    for (size_t i = 0; i < TOKENS_MAX && tokens[i] != TOKEN_NONE; out += token_size(tokens[i++])) {
        if (tokens[i] == TOKEN_E) {
            memcpy(out, handshake->ephemeral.public_key, NOISE_KEY_SIZE);
            mix_ephemeral(handshake, out);
        } else if (tokens[i] == TOKEN_S) {
            encrypt_and_hash(handshake, (struct slice){handshake->local.public_key, NOISE_KEY_SIZE}, out);
        } else {
            TRY(mix_secret(handshake, tokens[i], err));
        }
    }
    encrypt_and_hash(handshake, payload, out);
    return ALDER_OK;
}

enum alder_status noise_read(struct noise_handshake *handshake, uint8_t *message, size_t len, struct slice *payload,
                             struct alder_error *err)
{
    size_t overhead = noise_overhead(handshake);
    if (len < overhead)
        return error_set(err, ALDER_MALFORMED, "handshake message is %zu bytes, expected %zu", len, overhead);
    const enum token *tokens = pattern[handshake->messages_done++];
    for (size_t i = 0; i < TOKENS_MAX && tokens[i] != TOKEN_NONE; message += token_size(tokens[i++])) {
        if (tokens[i] == TOKEN_E) {
            memcpy(handshake->remote_ephemeral, message, NOISE_KEY_SIZE);
            mix_ephemeral(handshake, message);
        } else if (tokens[i] == TOKEN_S) {
            if (!decrypt_and_hash(handshake, message, token_size(TOKEN_S)))
                return error_set(err, ALDER_MALFORMED, "the handshake does not decrypt");
            memcpy(handshake->remote_key, message, NOISE_KEY_SIZE);
        } else {
            TRY(mix_secret(handshake, tokens[i], err));
        }
    }
    *payload = (struct slice){message, len - overhead};
    if (decrypt_and_hash(handshake, message, payload->len + NOISE_TAG_SIZE))
        return ALDER_OK;
    if (handshake->messages_done == NOISE_HANDSHAKE_MESSAGES)
        return error_set(err, ALDER_REJECTED, "the pre-shared keys differ");
    return error_set(err, ALDER_MALFORMED, "the handshake does not decrypt");
}

void noise_split(const struct noise_handshake *handshake, struct noise_cipher *sending, struct noise_cipher *receiving)
{
    assert(handshake->messages_done == NOISE_HANDSHAKE_MESSAGES);
    struct noise_cipher *first = handshake->initiator ? sending : receiving;
    struct noise_cipher *second = handshake->initiator ? receiving : sending;
    uint8_t *outputs[] = {first->key, second->key};
    derive(handshake->chaining_key, (struct slice){handshake->hash, 0}, outputs, 2);
    first->nonce = second->nonce = 0;
}
