/* Noise_XXpsk3_25519_ChaChaPoly_SHA256 (revision 34 of the Noise Protocol Framework), free of I/O.
 *
 *     -> e
 *     <- e, ee, s, es
 *     -> s, se, psk
 */
#ifndef ALDER_TUNNEL_NOISE_H
#define ALDER_TUNNEL_NOISE_H

#include "base/bytes.h"

enum {
    NOISE_KEY_SIZE = 32,
    NOISE_TAG_SIZE = 16,
    NOISE_MESSAGE_MAX = 65535,
    NOISE_HANDSHAKE_MESSAGES = 3,
};

struct noise_keypair {
    uint8_t secret_key[NOISE_KEY_SIZE];
    uint8_t public_key[NOISE_KEY_SIZE];
};

/* One direction of a link. */
struct noise_cipher {
    uint8_t key[NOISE_KEY_SIZE];
    uint64_t nonce;
};

/* Holds secrets: wipe it. After a failure it is of no further use. */
struct noise_handshake {
    bool initiator;
    unsigned messages_done;
    struct noise_keypair local;
    struct noise_keypair ephemeral;
    uint8_t remote_key[NOISE_KEY_SIZE];
    uint8_t remote_ephemeral[NOISE_KEY_SIZE];
    uint8_t psk[NOISE_KEY_SIZE];
    uint8_t chaining_key[NOISE_KEY_SIZE];
    uint8_t hash[NOISE_KEY_SIZE];
    struct noise_cipher cipher;
};

struct noise_keypair noise_keypair_from_secret(const uint8_t secret_key[NOISE_KEY_SIZE]);

/* ephemeral_secret is fresh randomness. */
void noise_start(struct noise_handshake *handshake, bool initiator, const struct noise_keypair *local,
                 const uint8_t ephemeral_secret[NOISE_KEY_SIZE], const uint8_t psk[NOISE_KEY_SIZE],
                 struct slice prologue);
/* The size of the next handshake message, not counting its payload. */
size_t noise_overhead(const struct noise_handshake *handshake);
/* Writes our next message: noise_overhead + payload.len bytes. ALDER_MALFORMED if a key of the peer's is weak. */
enum alder_status noise_write(struct noise_handshake *handshake, struct slice payload, uint8_t *out,
                              struct alder_error *err);
/* Reads the peer's next message, decrypting in place; *payload points into it. ALDER_REJECTED if all is well but
 * for the pre-shared key, and ALDER_MALFORMED otherwise. */
enum alder_status noise_read(struct noise_handshake *handshake, uint8_t *message, size_t len, struct slice *payload,
                             struct alder_error *err);
/* After the third message. */
void noise_split(const struct noise_handshake *handshake, struct noise_cipher *sending, struct noise_cipher *receiving);

/* Writes plain.len + NOISE_TAG_SIZE bytes. out may be plain.data. */
void noise_encrypt(struct noise_cipher *cipher, struct slice plain, uint8_t *out);
/* In place: the first len - NOISE_TAG_SIZE bytes become the plaintext. False if the message is not authentic. */
bool noise_decrypt(struct noise_cipher *cipher, uint8_t *message, size_t len);

#endif
