#include "event/multiformats.h"

#include <assert.h>
#include <string.h>

static const char base32_digits[] = "abcdefghijklmnopqrstuvwxyz234567";
static const char base58_digits[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

void base32_encode(char *out, struct slice bytes)
{
    /* Five bytes at a time, since every event that is printed has up to three CIDs. */
    size_t at = 0;
    for (; at + 5 <= bytes.len; at += 5) {
        const uint8_t *in = bytes.data + at;
        uint64_t group =
            (uint64_t)in[0] << 32 | (uint32_t)in[1] << 24 | (uint32_t)in[2] << 16 | (uint32_t)in[3] << 8 | in[4];
#pragma GCC unroll 8
        for (int shift = 35; shift >= 0; shift -= 5)
            *out++ = base32_digits[group >> shift & 31];
    }
    size_t left = bytes.len - at;
    uint64_t group = bytes_get_uint(bytes.data + at, left) << (40 - 8 * left);
    for (size_t bit = 0; bit < 8 * left; bit += 5)
        *out++ = base32_digits[group >> (35 - bit) & 31];
}

bool base32_decode(uint8_t *out, size_t len, struct slice text)
{
    if (text.len != (8 * len + 4) / 5)
        return false;
    unsigned pending = 0, bits = 0;
    for (size_t i = 0; i < text.len; i++) {
        int lower = text.data[i] >= 'A' && text.data[i] <= 'Z' ? text.data[i] - 'A' + 'a' : text.data[i];
        const char *digit = lower != 0 ? strchr(base32_digits, lower) : NULL;
        if (digit == NULL)
            return false;
        pending = pending << 5 | (unsigned)(digit - base32_digits);
        bits += 5;
        if (bits >= 8) {
            bits -= 8;
            *out++ = (uint8_t)(pending >> bits);
            pending &= (1U << bits) - 1;
        }
    }
    return pending == 0;
}

void base58_encode(char *out, size_t text_len, struct slice bytes)
{
    enum { LIMB_DIGITS = 5, LIMB = 58 * 58 * 58 * 58 * 58 };
    assert(text_len <= BASE58_LEN_MAX);
    uint32_t limbs[BASE58_LEN_MAX / LIMB_DIGITS] = {0}; /* The least significant first. */
    size_t used = 0;
    for (size_t at = 0; at < bytes.len; at += 4) {
        size_t width = min_size(bytes.len - at, 4);
        uint64_t carry = bytes_get_uint(bytes.data + at, width);
        size_t i = 0;
        for (; i < used || carry > 0; i++) {
            assert(i < BASE58_LEN_MAX / LIMB_DIGITS);
            carry += (uint64_t)limbs[i] << (8 * width);
            limbs[i] = (uint32_t)(carry % LIMB);
            carry /= LIMB;
        }
        used = i;
    }
    for (size_t i = 0; i < text_len; i++) {
        out[text_len - 1 - i] = base58_digits[limbs[i / LIMB_DIGITS] % 58];
        limbs[i / LIMB_DIGITS] /= 58;
    }
}

bool base58_decode(uint8_t *out, size_t len, struct slice text)
{
    memset(out, 0, len);
    for (size_t at = 0; at < text.len; at++) {
        const char *digit = text.data[at] != 0 ? strchr(base58_digits, text.data[at]) : NULL;
        if (digit == NULL)
            return false;
        unsigned carry = (unsigned)(digit - base58_digits);
        for (size_t i = len; i-- > 0;) {
            carry += out[i] * 58U;
            out[i] = (uint8_t)carry;
            carry >>= 8;
        }
        if (carry > 0)
            return false;
    }
    return true;
}

enum { VARINT_SIZE_MAX = 9, MORE = 0x80 };

void varint_write(struct buffer *out, uint64_t value)
{
    for (; value >= MORE; value >>= 7)
        buffer_append_byte(out, (uint8_t)(value | MORE));
    buffer_append_byte(out, (uint8_t)value);
}

enum alder_status varint_take(struct slice *rest, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < VARINT_SIZE_MAX; i++) {
        if (i == rest->len)
            return ALDER_END;
        uint8_t byte = rest->data[i];
        *value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte & MORE)
            continue;
        if (byte == 0 && i > 0)
            break;
        *rest = (struct slice){rest->data + i + 1, rest->len - i - 1};
        return ALDER_OK;
    }
    return ALDER_MALFORMED;
}
