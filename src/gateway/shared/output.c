#include "gateway/shared/output.h"

#include <stdlib.h>

struct splice {
    size_t at; /* Where among the client's own bytes the payload goes. */
    struct payload *payload;
};

void output_append(struct output *output, struct spliced text)
{
    buffer_append(&output->own, text.before.data, text.before.len);
    struct splice *splice = text.payload ? ARRAY_PUSH(&output->splices) : NULL;
    if (splice) {
        *splice = (struct splice){output->own.len, text.payload};
        payload_hold(text.payload);
        output->shared += payload_len(text.payload);
    } else if (text.payload) {
        output->own.failed = true;
    }
    buffer_append(&output->own, text.after.data, text.after.len);
}

size_t output_unsent(const struct output *output)
{
    return output->own.len - output->own_sent + output->shared - output->shared_sent;
}

static enum alder_status send_in_order(struct output *output, payload_sink *sink, void *context)
{
    for (;;) {
        const struct splice *splice = output->splices.count > 0 ? output->splices.items : NULL;
        size_t end = splice ? splice->at : output->own.len;
        if (output->own_sent < end)
            output->own_sent +=
                sink(context, (struct slice){output->own.data + output->own_sent, end - output->own_sent});
        if (output->own_sent < end || !splice)
            return ALDER_OK;
        TRY(payload_send(splice->payload, &output->shared_sent, sink, context));
        if (output->shared_sent < payload_len(splice->payload))
            return ALDER_OK;
        output->shared -= output->shared_sent;
        output->shared_sent = 0;
        payload_stop_waiting(&output->waiter);
        payload_release(splice->payload);
        ARRAY_REMOVE(&output->splices, 0, 1);
    }
}

enum alder_status output_send(struct output *output, payload_sink *sink, void *context)
{
    TRY(buffer_status(&output->own, NULL));
    enum alder_status status = send_in_order(output, sink, context);
    if (output_unsent(output) == 0) {
        output_free(output);
    } else if (output->own_sent > output->own.len / 2) {
        buffer_consume(&output->own, output->own_sent);
        for (size_t i = 0; i < output->splices.count; i++)
            output->splices.items[i].at -= output->own_sent;
        output->own_sent = 0;
    }
    return status;
}

void output_await(struct output *output)
{
    payload_await(output->splices.items[0].payload, &output->waiter);
}

void output_free(struct output *output)
{
    payload_stop_waiting(&output->waiter);
    for (size_t i = 0; i < output->splices.count; i++)
        payload_release(output->splices.items[i].payload);
    free(output->splices.items);
    buffer_free(&output->own);
    *output = (struct output){.waiter = output->waiter};
}
