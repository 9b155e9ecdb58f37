#include "gateway/streams/courier.h"

#include <stdlib.h>

struct posted {
    STAILQ_ENTRY(posted) next;
    uint64_t reply_to;
    struct asker *asker;
    struct buffer bytes;
};

enum place courier_place(struct courier *courier, struct slice id)
{
    if (courier->leaving)
        return PLACE_ELSEWHERE;
    bool closest;
    if (courier->exchange.lent ||
        alder_bus_is_closest(courier->exchange.bus, COURIER_ADDRESS, (struct alder_bytes){id.data, id.len}, &closest,
                             NULL) != ALDER_OK)
        return PLACE_UNKNOWN;
    return closest ? PLACE_HERE : PLACE_ELSEWHERE;
}

bool courier_post(struct courier *courier, uint64_t reply_to, const struct letter *letter, struct asker *asker)
{
    struct posted *posted = courier->exchange.closed ? NULL : calloc(1, sizeof *posted);
    if (!posted)
        return false;
    letter_write(&posted->bytes, letter);
    if (posted->bytes.failed) {
        buffer_free(&posted->bytes);
        free(posted);
        return false;
    }
    posted->reply_to = reply_to;
    posted->asker = asker;
    STAILQ_INSERT_TAIL(&courier->outbox, posted, next);
    exchange_wake(&courier->exchange);
    return true;
}

bool courier_read_answer(struct letter *out, const struct alder_bus_message *answer)
{
    return answer->kind == ALDER_BUS_REPLY && letter_read(out, (struct slice){answer->body.data, answer->body.len});
}

static enum alder_status send_posted(struct courier *courier, const struct posted *posted)
{
    struct letter letter = {0};
    letter_read(&letter, buffer_view(&posted->bytes));
    struct alder_bus_send send = {.body = {posted->bytes.data, posted->bytes.len},
                                  .route = ALDER_ROUTE_CLOSEST,
                                  .key = {letter.id.data, letter.id.len},
                                  .timeout_ms = letter.wait_ms + COURIER_PATIENCE_MS};
    return exchange_send(&courier->exchange, posted->reply_to ? NULL : COURIER_ADDRESS, posted->reply_to, send,
                         posted->asker, NULL);
}

void courier_flush(struct courier *courier)
{
    for (struct posted *posted; (posted = STAILQ_FIRST(&courier->outbox));) {
        enum alder_status status = send_posted(courier, posted);
        if (status == ALDER_BUSY)
            return;
        STAILQ_REMOVE_HEAD(&courier->outbox, next);
        if (status != ALDER_OK && posted->asker)
            posted->asker->answered(posted->asker, &(struct alder_bus_message){.kind = ALDER_BUS_FAILURE,
                                                                               .failure = ALDER_BUS_NO_HANDLERS});
        buffer_free(&posted->bytes);
        free(posted);
    }
}
