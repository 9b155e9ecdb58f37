#include "cli/io/output.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/characters.h"
#include "cli/io/stop.h"

enum { GATHER_BYTES = 60 << 10 };

static struct buffer waiting;
static uint64_t flushed_bytes, written_bytes; /* They part once a write has failed. */
static struct alder_error failure;

static pthread_mutex_t stderr_lock = PTHREAD_MUTEX_INITIALIZER;
static bool transient_shown;

void output_escape(struct buffer *out, struct slice text)
{
    for (size_t at = 0, len; at < text.len; at += len) {
        struct slice rest = {text.data + at, text.len - at};
        len = characters_plain_run(rest);
        int32_t character = len > 0 ? ' ' : characters_first(rest, &len);
        if (!characters_is_control(character)) {
            buffer_append(out, rest.data, len);
            continue;
        }
        char escape[12];
        if (character == '\n' || character == '\r' || character == '\t')
            (void)snprintf(escape, sizeof escape, "\\%c", character == '\n' ? 'n' : character == '\r' ? 'r' : 't');
        else if (len == 1)
            (void)snprintf(escape, sizeof escape, "\\x%02x", rest.data[0]);
        else
            (void)snprintf(escape, sizeof escape, "\\u%04x", (unsigned)character);
        buffer_append_text(out, escape);
    }
}

__attribute__((format(printf, 2, 0))) static void append_escaped(struct buffer *out, const char *format,
                                                                 va_list arguments)
{
    char *text;
    int len = vasprintf(&text, format, arguments);
    if (len < 0) {
        out->failed = true;
        return;
    }
    output_escape(out, (struct slice){(const uint8_t *)text, (size_t)len});
    free(text);
}

struct buffer *output_buffer(void)
{
    return &waiting;
}

void output_end_record(void)
{
    if (waiting.len >= GATHER_BYTES)
        output_flush(NULL);
}

void output_end_line(void)
{
    buffer_append_byte(&waiting, '\n');
    output_end_record();
}

void output_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_escaped(&waiting, format, arguments);
    va_end(arguments);
}

struct buffer *output_open_object(void)
{
    json_put_open(&waiting, NULL, '{');
    return &waiting;
}

void output_close_object(void)
{
    json_put_close(&waiting, '}');
    output_end_line();
}

void output_result(bool json, const char *key, const char *text)
{
    enum { FRAMING_MAX = 64 };
    buffer_reserve(&waiting, strlen(text) + FRAMING_MAX); /* So that growing leaves no copy of a secret. */
    if (json)
        json_put_lone_member(&waiting, key, text);
    else
        output_escape(&waiting, slice_from_text(text));
    output_end_line();
}

void output_bytes(struct slice bytes)
{
    if (!output_is_terminal()) {
        buffer_append(&waiting, bytes.data, bytes.len);
        output_end_record();
        return;
    }
    for (size_t at = 0, len; at < bytes.len; at += len + 1) {
        const uint8_t *end = memchr(bytes.data + at, '\n', bytes.len - at);
        len = end ? (size_t)(end - bytes.data) - at : bytes.len - at;
        output_escape(&waiting, (struct slice){bytes.data + at, len});
        output_end_line();
    }
}

/* After a stop, writes only what the reader takes at once, so that a full pipe cannot hold the exit up. */
static enum alder_status write_waiting(struct alder_error *err)
{
    enum { ATOMIC_WRITE_MAX = 4096 };
    struct pollfd room = {.fd = STDOUT_FILENO, .events = POLLOUT};
    for (size_t done = 0; done < waiting.len;) {
        size_t len = waiting.len - done;
        if (stop_requested()) {
            if (poll(&room, 1, 0) != 1)
                return stop_check(err);
            len = min_size(len, ATOMIC_WRITE_MAX);
        }
        ssize_t written = write(STDOUT_FILENO, waiting.data + done, len);
        written_bytes += written > 0 ? (size_t)written : 0;
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            TRY(stop_poll(&room, 1, ALDER_FOREVER, err));
        else if (errno == EPIPE || errno == ECONNRESET)
            return error_set(err, ALDER_END, "the reader of the output has gone");
        else if (errno != EINTR)
            return error_system(err, errno, "cannot write the output");
    }
    return ALDER_OK;
}

enum alder_status output_flush(struct alder_error *err)
{
    if (waiting.len > 0 && output_is_terminal())
        output_transient(NULL);
    if (!output_failed() && buffer_status(&waiting, &failure) == ALDER_OK)
        write_waiting(&failure);
    flushed_bytes += waiting.len;
    buffer_clear(&waiting);
    if (output_failed() && err)
        *err = failure;
    return failure.status;
}

bool output_failed(void)
{
    return failure.status != ALDER_OK;
}

uint64_t output_offset(void)
{
    return waiting.failed ? UINT64_MAX : flushed_bytes + waiting.len;
}

uint64_t output_written(void)
{
    return written_bytes;
}

bool output_is_terminal(void)
{
    static int is_terminal = -1;
    if (is_terminal < 0)
        is_terminal = isatty(STDOUT_FILENO);
    return is_terminal;
}

static void write_stderr(struct slice text, bool is_transient)
{
    pthread_mutex_lock(&stderr_lock);
    if (transient_shown)
        (void)fputs("\r\033[K", stderr);
    if (text.len > 0)
        (void)fwrite(text.data, 1, text.len, stderr);
    transient_shown = is_transient && text.len > 0;
    pthread_mutex_unlock(&stderr_lock);
}

void output_plain_note(const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    append_escaped(&line, format, arguments);
    va_end(arguments);
    buffer_append_byte(&line, '\n');
    write_stderr(line.failed ? slice_from_text("alder: out of memory\n") : buffer_view(&line), false);
    buffer_free(&line);
}

void output_transient(const char *text)
{
    if (!text || isatty(STDERR_FILENO))
        write_stderr(slice_from_text(text), true);
}
