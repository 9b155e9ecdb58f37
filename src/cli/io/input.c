#include "cli/io/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"

enum alder_status input_fill(struct input *input, struct alder_error *err)
{
    if (input->start > 0)
        buffer_consume(&input->data, input->start);
    input->scanned -= input->start;
    input->start = 0;
    if (!buffer_reserve(&input->data, INPUT_READ_BYTES))
        return error_no_memory(err);
    ssize_t len = read(input->fd, input->data.data + input->data.len, INPUT_READ_BYTES);
    if (len < 0)
        return errno == EINTR || errno == EAGAIN ? ALDER_OK : error_system(err, errno, "cannot read the input");
    input->data.len += (size_t)len;
    input->ended = len == 0;
    return ALDER_OK;
}

enum alder_status input_take(struct input *input, struct slice *record, struct alder_error *err)
{
    const struct buffer *data = &input->data;
    const uint8_t *newline = NULL;
    if (!input->whole && input->scanned < data->len)
        newline = memchr(data->data + input->scanned, '\n', data->len - input->scanned);
    input->scanned = newline ? (size_t)(newline - data->data) : data->len;
    size_t len = input->scanned - input->start;
    if (len > input->record_max)
        return error_set(err, ALDER_LIMIT, "the %s is longer than the limit of %s (%zu bytes)",
                         input->whole ? "input" : "line", value_size_text(input->record_max).text, input->record_max);
    if (!newline && !input->ended)
        return ALDER_BUSY;
    if (!newline && (input->whole ? input->records > 0 : len == 0))
        return ALDER_END;
    *record = (struct slice){data->data + input->start, len};
    input->scanned += newline != NULL;
    input->start = input->scanned;
    input->records++;
    return ALDER_OK;
}

enum alder_status input_wait(struct input *input, struct slice *record, struct alder_error *err)
{
    enum alder_status status;
    while ((status = input_take(input, record, err)) == ALDER_BUSY) {
        TRY(stop_poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, ALDER_FOREVER, err));
        TRY(input_fill(input, err));
    }
    return status;
}

void input_prompt(const char *what)
{
    if (isatty(STDIN_FILENO))
        output_note("type %s; Ctrl-D ends the input", what);
}

void input_wipe_and_free(struct input *input)
{
    buffer_wipe_and_free(&input->data);
}
