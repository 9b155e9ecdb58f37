/* The side of the node where a stream lives: other nodes' senders and receivers, and handing the stream over. */
#include <stdlib.h>

#include "gateway/prefixed.h"
#include "gateway/streams/streams.h"

enum { BATCH_BYTES = 1 << 20, GUESTS_MAX = 100000, GUEST_GRACE_MS = 250, TICKETS_A_GENERATION = 100000 };

/* A sender or a receiver on another node. */
struct guest {
    struct waiter waiter;
    struct streams *streams;
    uint64_t ticket, reply_to, deadline_ms;
    /* A receiver's, while it is offered a message. */
    struct asker asker;
    struct stream *stream;
    struct parcel *parcel;
};

struct hand_over {
    struct asker asker;
    struct streams *streams;
    struct stream *stream;
    struct parcels batch;
};

static struct slice id_of(const struct stream *stream)
{
    return (struct slice){stream->id, stream->id_len};
}

static void answer(struct streams *streams, uint64_t reply_to, enum letter_kind kind)
{
    streams_post(streams, reply_to, &(struct letter){.kind = kind}, NULL);
}

static bool says_done(const struct alder_bus_message *message)
{
    struct letter letter;
    return streams_read_answer(&letter, message) && letter.kind == LETTER_DONE;
}

static void place(struct streams *streams, struct stream *stream);

static void on_handed_over(struct asker *asker, const struct alder_bus_message *message)
{
    struct hand_over *move = CONTAINER_OF(asker, struct hand_over, asker);
    struct streams *streams = move->streams;
    bool taken = says_done(message);
    queue_settle_batch(&streams->queues, move->stream, &move->batch, taken);
    if (taken)
        place(streams, move->stream);
    else
        streams->misplaced = true;
    if (streams->leaving && message->kind == ALDER_BUS_FAILURE && message->failure == ALDER_BUS_NO_HANDLERS)
        streams->alone = true;
    free(move);
}

static void hand_over(struct streams *streams, struct stream *stream)
{
    struct hand_over *move = malloc(sizeof *move);
    if (!move) {
        streams->misplaced = true;
        return;
    }
    *move = (struct hand_over){.asker = {on_handed_over}, .streams = streams, .stream = stream};
    uint64_t fresh = 1 + random_below(&streams->gateway->random, UINT64_MAX);
    uint64_t ticket = queue_lend_batch(&streams->queues, stream, &move->batch, BATCH_BYTES, fresh);
    struct buffer texts = {0};
    for (const struct parcel *parcel = TAILQ_FIRST(&move->batch); parcel; parcel = TAILQ_NEXT(parcel, next))
        prefixed_append(&texts, (struct slice){parcel->text, parcel->len});
    struct letter letter = {LETTER_HAND_OVER, .ticket = ticket, .size = stream->size, .id = id_of(stream),
                            .text = buffer_view(&texts)};
    if (texts.failed || !streams_post(streams, 0, &letter, &move->asker))
        on_handed_over(&move->asker, &(struct alder_bus_message){.kind = ALDER_BUS_REPLY});
    buffer_free(&texts);
}

/* Serves the stream's waiters, or sends them and it away. This may free the stream. */
static void place(struct streams *streams, struct stream *stream)
{
    if (streams_place(streams, id_of(stream)) != PLACE_ELSEWHERE) {
        queue_match(&streams->queues, stream);
        return;
    }
    if (!queue_evict(&streams->queues, stream) || stream->moving || streams->alone)
        return;
    /* An empty stream still has its size to pass on, but that is not worth delaying a stop. */
    if (stream->count > 0 || (stream->sized && stream->lent == 0 && !streams->leaving))
        hand_over(streams, stream);
}

void home_rebalance(struct streams *streams)
{
    streams->misplaced = false;
    for (size_t i = streams->queues.all.count; i-- > 0;)
        place(streams, *(struct stream **)map_value_at(&streams->queues.all, i));
}

static void on_ended(struct waiter *waiter, enum wait_result result)
{
    static const enum letter_kind answers[] = {
        [WAIT_ACCEPTED] = LETTER_DONE, [WAIT_WITHDRAWN] = LETTER_NOT_DONE, [WAIT_MOVED] = LETTER_MOVED};
    struct guest *guest = CONTAINER_OF(waiter, struct guest, waiter);
    map_remove(&guest->streams->guests, &guest->ticket);
    answer(guest->streams, guest->reply_to, answers[result]);
    free(guest);
}

/* With no answer, the receiver's node has most likely gone, and the message is offered again. */
static void on_offer_answered(struct asker *asker, const struct alder_bus_message *message)
{
    struct guest *guest = CONTAINER_OF(asker, struct guest, asker);
    queue_settle(&guest->streams->queues, guest->stream, guest->parcel, says_done(message));
    place(guest->streams, guest->stream);
    free(guest);
}

static enum offer_result on_offer(struct waiter *waiter, struct stream *stream, struct parcel *parcel)
{
    struct guest *guest = CONTAINER_OF(waiter, struct guest, waiter);
    map_remove(&guest->streams->guests, &guest->ticket);
    guest->asker.answered = on_offer_answered;
    guest->stream = stream;
    guest->parcel = parcel;
    struct letter offer = {LETTER_OFFER, .text = {parcel->text, parcel->len}};
    if (streams_post(guest->streams, guest->reply_to, &offer, &guest->asker))
        return OFFER_LENT;
    free(guest);
    return OFFER_DECLINED;
}

static void cancel(struct streams *streams, uint64_t ticket)
{
    struct guest **guest = map_get(&streams->guests, &ticket);
    if (guest)
        queue_withdraw(&streams->queues, &(*guest)->waiter);
}

void home_expire_guests(struct streams *streams)
{
    for (size_t i = streams->guests.count; i-- > 0;) {
        struct guest *guest = *(struct guest **)map_value_at(&streams->guests, i);
        if (guest->deadline_ms <= uv_now(&streams->gateway->loop))
            queue_withdraw(&streams->queues, &guest->waiter);
    }
}

static enum alder_status admit_guest(struct streams *streams, const struct letter *letter, uint64_t reply_to,
                                     struct alder_error *err)
{
    if (streams->guests.count >= GUESTS_MAX || map_get(&streams->guests, &letter->ticket))
        return error_set(err, ALDER_BUSY, "the stream's node is at its limit of %d waits from others", GUESTS_MAX);
    struct guest *guest = malloc(sizeof *guest);
    struct guest **slot = guest ? map_put(&streams->guests, &letter->ticket) : NULL;
    if (!slot) {
        free(guest);
        return error_no_memory(err);
    }
    *slot = guest;
    *guest = (struct guest){.waiter = {.offer = on_offer, .ended = on_ended},
                            .streams = streams,
                            .ticket = letter->ticket,
                            .reply_to = reply_to,
                            .deadline_ms = uv_now(&streams->gateway->loop) + letter->wait_ms + GUEST_GRACE_MS};
    struct queue_send send = {letter->id, letter->text, letter->size, letter->kind == LETTER_BLOCKING_SEND};
    enum alder_status status = letter->kind == LETTER_RECEIVE
                                   ? queue_receive(&streams->queues, letter->id, &guest->waiter, err)
                                   : queue_send(&streams->queues, &send, &guest->waiter, err);
    if (status != ALDER_OK) {
        map_remove(&streams->guests, &letter->ticket);
        free(guest);
    } else if (letter->wait_ms == 0) {
        cancel(streams, letter->ticket);
    }
    return status;
}

static void remember_ticket(struct streams *streams, uint64_t ticket)
{
    if (streams->adopted.count == TICKETS_A_GENERATION) {
        struct map emptied = streams->adopted_before;
        map_free(&emptied);
        streams->adopted_before = streams->adopted;
        streams->adopted = emptied;
    }
    map_put(&streams->adopted, &ticket);
}

static enum alder_status adopt(struct streams *streams, const struct letter *letter, uint64_t reply_to,
                               struct alder_error *err)
{
    ARRAY_OF(struct slice) texts = {0};
    enum alder_status status = ALDER_OK;
    struct slice rest = letter->text;
    for (struct slice text; status == ALDER_OK && prefixed_next(&rest, &text);) {
        struct slice *slot = ARRAY_PUSH(&texts);
        if (slot)
            *slot = text;
        else
            status = error_no_memory(err);
    }
    if (status == ALDER_OK && rest.len > 0)
        status = error_set(err, ALDER_INVALID, "the batch is cut short");
    struct stream *stream = NULL;
    if (status == ALDER_OK)
        status = queue_adopt(&streams->queues, letter->id, letter->size, texts.items, texts.count, &stream, err);
    free(texts.items);
    TRY(status);
    if (letter->ticket && letter->text.len > 0)
        remember_ticket(streams, letter->ticket);
    answer(streams, reply_to, LETTER_DONE);
    /* The sender may be leaving without this node knowing yet, so what belongs elsewhere waits for the next tick. */
    if (streams_place(streams, letter->id) == PLACE_ELSEWHERE)
        streams->misplaced = true;
    queue_match(&streams->queues, stream);
    return ALDER_OK;
}

void home_serve(struct streams *streams, const struct letter *letter, uint64_t reply_to)
{
    if (letter->kind == LETTER_CANCEL)
        cancel(streams, letter->ticket);
    if (letter->kind == LETTER_CANCEL || letter->kind > LETTER_HAND_OVER || reply_to == 0)
        return;
    bool adopts = letter->kind == LETTER_HAND_OVER;
    if (adopts && (map_get(&streams->adopted, &letter->ticket) || map_get(&streams->adopted_before, &letter->ticket))) {
        answer(streams, reply_to, LETTER_DONE);
        return;
    }
    if (streams->leaving || (!adopts && streams_place(streams, letter->id) != PLACE_HERE)) {
        answer(streams, reply_to, LETTER_MOVED);
        return;
    }
    struct alder_error err;
    enum alder_status status = (adopts ? adopt : admit_guest)(streams, letter, reply_to, &err);
    if (status != ALDER_OK) {
        struct letter refusal = {status == ALDER_INVALID ? LETTER_INVALID : LETTER_BUSY,
                                 .text = slice_from_text(err.message)};
        streams_post(streams, reply_to, &refusal, NULL);
    }
}
