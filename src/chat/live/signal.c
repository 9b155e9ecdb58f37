#include "chat/live/signal.h"

#include <inttypes.h>
#include <stdio.h>

#include "chat/record.h"

static const char *const state_headers[] = {[SIGNAL_PRESENCE] = "present", [SIGNAL_TYPING] = "typing"};

enum alder_status signal_send(struct alder_publisher *publisher, const char *as, enum signal_kind kind,
                              const struct signal *signal, struct alder_error *err)
{
    enum alder_status status;
    do
        status = alder_publisher_next(publisher, NULL, 0, NULL);
    while (status != ALDER_END && status != ALDER_TIMEOUT && status != ALDER_INTERRUPTED);
    char lasts[RECORD_NUMBER_SIZE];
    (void)snprintf(lasts, sizeof lasts, "%" PRIu32, signal->lasts_ms);
    const struct alder_header headers[] = {
        {state_headers[kind], signal->active ? "true" : "false"}, {"lasts", lasts}, {"status", signal->status}};
    size_t count = !signal->active ? 1 : *signal->status ? 3 : 2;
    struct alder_message message = ALDER_OPTIONS(alder_message, .as = as, .headers = headers, .header_count = count);
    status = alder_publisher_add(publisher, &message, false, err);
    return status == ALDER_BUSY ? ALDER_OK : status;
}

bool signal_decode(struct signal *out, enum signal_kind kind, struct slice headers)
{
    struct slice state = record_text(headers, state_headers[kind]);
    *out = (struct signal){.active = slice_equal(state, slice_from_text("true"))};
    if (!out->active)
        return slice_equal(state, slice_from_text("false"));
    uint64_t lasts_ms;
    struct slice status = kind == SIGNAL_PRESENCE ? record_text(headers, "status") : (struct slice){0};
    if (!record_number(headers, "lasts", &lasts_ms) || status.len > ALDER_STATUS_MAX)
        return false;
    out->lasts_ms = lasts_ms < SIGNAL_LASTS_MAX_MS ? (uint32_t)lasts_ms : SIGNAL_LASTS_MAX_MS;
    if (status.len > 0)
        memcpy(out->status, status.data, status.len);
    return true;
}
