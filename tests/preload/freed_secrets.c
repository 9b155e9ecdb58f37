/* Says on stderr when memory that holds a secret is freed or reallocated. The secrets are the words of $SECRETS, and
 * the seeds and topic keys that pass through libsodium. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEY_SIZE = 32, SEALED_KEY_SIZE = KEY_SIZE + 48, BOXED_KEY_SIZE = KEY_SIZE + 16, KEYS_MAX = 256 };

void __libc_free(void *block);
void *__libc_realloc(void *block, size_t size);

static unsigned char keys[KEYS_MAX][KEY_SIZE];
static _Atomic size_t key_count;

static void say(const char *line)
{
    (void)!write(STDERR_FILENO, line, strlen(line));
}

static void learn(const unsigned char *key, const char *line)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    if (key_count < KEYS_MAX && !memmem(keys, key_count * KEY_SIZE, key, KEY_SIZE)) {
        memcpy(keys[key_count], key, KEY_SIZE);
        key_count++;
        say(line);
    }
    pthread_mutex_unlock(&mutex);
}

int crypto_sign_seed_keypair(unsigned char *public_key, unsigned char *secret_key, const unsigned char *seed)
{
    __typeof__(crypto_sign_seed_keypair) *real = dlsym(RTLD_NEXT, __func__);
    learn(seed, "watching a seed\n");
    return real(public_key, secret_key, seed);
}

int crypto_box_seal_open(unsigned char *out, const unsigned char *box, unsigned long long len,
                         const unsigned char *public_key, const unsigned char *secret_key)
{
    __typeof__(crypto_box_seal_open) *real = dlsym(RTLD_NEXT, __func__);
    int result = real(out, box, len, public_key, secret_key);
    if (result == 0 && len == SEALED_KEY_SIZE)
        learn(out, "watching a topic key\n");
    return result;
}

int crypto_box_open_easy(unsigned char *out, const unsigned char *box, unsigned long long len,
                         const unsigned char *nonce, const unsigned char *public_key, const unsigned char *secret_key)
{
    __typeof__(crypto_box_open_easy) *real = dlsym(RTLD_NEXT, __func__);
    int result = real(out, box, len, nonce, public_key, secret_key);
    if (result == 0 && len == BOXED_KEY_SIZE)
        learn(out, "watching a topic key\n");
    return result;
}

static void inspect(void *block)
{
    size_t size = malloc_usable_size(block);
    for (size_t i = 0; i < key_count; i++)
        if (size > 0 && memmem(block, size, keys[i], KEY_SIZE))
            say("a key was left in freed memory\n");
    for (const char *word = getenv("SECRETS"); word && *word; word += strspn(word, " ")) {
        size_t len = strcspn(word, " ");
        if (size > 0 && memmem(block, size, word, len))
            say("a key's text was left in freed memory\n");
        word += len;
    }
}

void free(void *block)
{
    inspect(block);
    __libc_free(block);
}

void *realloc(void *block, size_t size)
{
    inspect(block);
    return __libc_realloc(block, size);
}
