/* Prints, as JSON, what one core of this machine does in a second of its own CPU time. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static unsigned char message[1 << 16];
static unsigned char public_key[crypto_sign_PUBLICKEYBYTES];
static unsigned char signature[crypto_sign_BYTES];
enum { SIGNED_SIZE = 300 };

static void verify(void)
{
    if (crypto_sign_verify_detached(signature, message, SIGNED_SIZE, public_key) != 0)
        abort();
}

static void hash(void)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, message, sizeof message);
}

static double per_second(void (*work)(void))
{
    clock_t start = clock();
    long count = 0;
    while (clock() - start < CLOCKS_PER_SEC)
        for (int i = 0; i < 100; i++, count++)
            work();
    return (double)count * CLOCKS_PER_SEC / (double)(clock() - start);
}

int main(void)
{
    unsigned char secret_key[crypto_sign_SECRETKEYBYTES];
    if (sodium_init() < 0)
        return 1;
    crypto_sign_keypair(public_key, secret_key);
    crypto_sign_detached(signature, NULL, message, SIGNED_SIZE, secret_key);
    printf("{\"verifications\":%.0f,\"sha256_bytes\":%.0f}\n", per_second(verify), per_second(hash) * sizeof message);
    return 0;
}
