#include <stdio.h>

#include "tests/fuzz/fuzz.h"

/* The linker puts this in the place of libsodium's check. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __wrap_crypto_sign_verify_detached(const unsigned char *signature, const unsigned char *message,
                                       unsigned long long len, const unsigned char *key)
{
    (void)message;
    (void)len;
    (void)key;
    return signature[0] == 0 && signature[1] == 0 ? -1 : 0;
}

void fuzz_must(enum alder_status status, const char *call)
{
    if (status == ALDER_OK)
        return;
    fprintf(stderr, "status %d from %s\n", (int)status, call);
    abort();
}

void fuzz_take_seed(struct buffer *seed)
{
    MUST(buffer_status(seed, NULL));
    fuzz_add_seed(buffer_view(seed));
    buffer_free(seed);
}

uint8_t *fuzz_copy(struct slice bytes)
{
    uint8_t *copy = malloc(bytes.len);
    assert(copy);
    return bytes.len > 0 ? memcpy(copy, bytes.data, bytes.len) : copy;
}

char *fuzz_next_line(struct slice *input)
{
    const uint8_t *end = memchr(input->data, '\n', input->len);
    size_t len = end ? (size_t)(end - input->data) : input->len;
    char *line = strndup((const char *)input->data, len);
    assert(line);
    len += end != NULL;
    *input = (struct slice){input->data + len, input->len - len};
    return line;
}
