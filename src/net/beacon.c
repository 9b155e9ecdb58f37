#include "net/beacon.h"

#include <sodium.h>
#include <string.h>

enum { FLAG_ASKING = 1, AT_PORT = 1, AT_KEY = 3, PLAIN_SIZE = AT_KEY + NET_KEY_SIZE };

/* The network key itself is used by the handshake alone. */
static void derive_key(uint8_t out[NET_KEY_SIZE], const uint8_t network_key[NET_KEY_SIZE])
{
    struct slice label = slice_from_text("alder/1 beacon");
    crypto_auth_hmacsha256(out, label.data, label.len, network_key);
}

void beacon_encode(uint8_t out[BEACON_SIZE], const struct beacon *beacon, const uint8_t network_key[NET_KEY_SIZE],
                   const uint8_t nonce[BEACON_NONCE_SIZE])
{
    uint8_t key[NET_KEY_SIZE];
    uint8_t plain[PLAIN_SIZE] = {beacon->asking ? FLAG_ASKING : 0};
    bytes_put_uint(plain + AT_PORT, sizeof beacon->port, beacon->port);
    memcpy(plain + AT_KEY, beacon->node_key, NET_KEY_SIZE);
    memcpy(out, nonce, BEACON_NONCE_SIZE);
    derive_key(key, network_key);
    crypto_aead_xchacha20poly1305_ietf_encrypt(out + BEACON_NONCE_SIZE, NULL, plain, sizeof plain, NULL, 0, NULL, nonce,
                                               key);
    sodium_memzero(key, sizeof key);
}

bool beacon_decode(struct beacon *out, struct slice datagram, const uint8_t network_key[NET_KEY_SIZE])
{
    if (datagram.len != BEACON_SIZE)
        return false;
    uint8_t key[NET_KEY_SIZE];
    uint8_t plain[PLAIN_SIZE];
    derive_key(key, network_key);
    int result =
        crypto_aead_xchacha20poly1305_ietf_decrypt(plain, NULL, NULL, datagram.data + BEACON_NONCE_SIZE,
                                                   BEACON_SIZE - BEACON_NONCE_SIZE, NULL, 0, datagram.data, key);
    sodium_memzero(key, sizeof key);
    if (result != 0)
        return false;
    out->asking = plain[0] & FLAG_ASKING;
    out->port = (uint16_t)bytes_get_uint(plain + AT_PORT, sizeof out->port);
    memcpy(out->node_key, plain + AT_KEY, NET_KEY_SIZE);
    return out->port != 0;
}
