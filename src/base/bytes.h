/* Borrowed and owned runs of bytes. */
#ifndef ALDER_BASE_BYTES_H
#define ALDER_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/number.h"
#include "base/scope.h"

/* Borrowed: copy it to keep it past the call. data may be NULL when len is 0. */
struct slice {
    const uint8_t *data;
    size_t len;
};

/* Owned and growable; zeroed is empty. A failed allocation sets `failed` and makes later appends do nothing,
 * so an encoder appends freely and asks buffer_status once at the end. */
struct buffer {
    uint8_t *data;
    size_t len;
    size_t capacity;
    bool failed;
};

/* The characters of a C string, without its terminator. NULL gives the empty slice. */
struct slice slice_from_text(const char *text);
bool slice_equal(struct slice a, struct slice b);
/* Byte order, a prefix first: negative, zero or positive. */
int slice_compare(struct slice a, struct slice b);
bool slice_starts_with(struct slice whole, struct slice prefix);

/* Makes room for `extra` bytes after len. False if the buffer has failed. */
bool buffer_reserve(struct buffer *buffer, size_t extra);
/* Adds len unwritten bytes and returns where they start, or NULL if the buffer has failed. */
uint8_t *buffer_extend(struct buffer *buffer, size_t len);
/* data must not point into the buffer. */
void buffer_append(struct buffer *buffer, const void *data, size_t len);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
/* Without its NUL. */
void buffer_append_text(struct buffer *buffer, const char *text);
/* ALDER_NO_MEMORY if any append since the last buffer_clear failed. */
enum alder_status buffer_status(const struct buffer *buffer, struct alder_error *err);
/* Removes the first len bytes. */
void buffer_consume(struct buffer *buffer, size_t len);
/* Empties it and forgets a failure, keeping the allocation. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
void buffer_wipe_and_free(struct buffer *buffer);

static inline struct slice buffer_view(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->len};
}

/* Big-endian in `width` bytes (1 to 8), so that byte order is numeric order. */
static inline void bytes_put_uint(uint8_t *out, size_t width, uint64_t value)
{
    for (size_t i = 0; i < width; i++)
        out[i] = (uint8_t)(value >> (8 * (width - 1 - i)));
}

static inline uint64_t bytes_get_uint(const uint8_t *in, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | in[i];
    return value;
}

#endif
