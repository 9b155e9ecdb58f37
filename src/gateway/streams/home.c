#include "gateway/streams/home.h"

#include <stdlib.h>

#include "gateway/shared/prefixed.h"

enum { BATCH_BYTES = 1 << 20, GUESTS_MAX = 100000, GUEST_GRACE_MS = 250, TICKETS_A_GENERATION = 100000 };

/* A sender or a receiver on another node. */
struct guest {
    struct waiter waiter;
    struct home *home;
    uint64_t ticket, reply_to, deadline_ms;
    /* A receiver's, while it is offered a message. */
    struct asker asker;
    struct stream *stream;
    struct stream_message *message;
};

struct hand_over {
    struct asker asker;
    struct home *home;
    struct stream *stream;
    struct stream_messages batch;
};

static struct slice id_of(const struct stream *stream)
{
    return (struct slice){stream->id, stream->id_len};
}

static void answer(struct home *home, uint64_t reply_to, enum letter_kind kind)
{
    courier_post(home->courier, reply_to, &(struct letter){.kind = kind}, NULL);
}

static bool says_done(const struct alder_bus_message *message)
{
    struct letter letter;
    return courier_read_answer(&letter, message) && letter.kind == LETTER_DONE;
}

static void place(struct home *home, struct stream *stream);

static void on_handed_over(struct asker *asker, const struct alder_bus_message *message)
{
    struct hand_over *move = CONTAINER_OF(asker, struct hand_over, asker);
    struct home *home = move->home;
    bool taken = says_done(message);
    queue_settle_batch(home->queues, move->stream, &move->batch, taken);
    if (taken)
        place(home, move->stream);
    else
        home->misplaced = true;
    if (home->courier->leaving && message->kind == ALDER_BUS_FAILURE && message->failure == ALDER_BUS_NO_HANDLERS)
        home->alone = true;
    free(move);
}

static void hand_over(struct home *home, struct stream *stream)
{
    struct hand_over *move = malloc(sizeof *move);
    if (!move) {
        home->misplaced = true;
        return;
    }
    *move = (struct hand_over){.asker = {on_handed_over}, .home = home, .stream = stream};
    uint64_t fresh = 1 + random_below(&home->hub->random, UINT64_MAX);
    uint64_t ticket = queue_lend_batch(home->queues, stream, &move->batch, BATCH_BYTES, fresh);
    struct buffer texts = {0};
    for (const struct stream_message *message = TAILQ_FIRST(&move->batch); message; message = TAILQ_NEXT(message, next))
        prefixed_append(&texts, (struct slice){message->text, message->len});
    struct letter letter = {LETTER_HAND_OVER, .ticket = ticket, .size = stream->size, .id = id_of(stream),
                            .text = buffer_view(&texts)};
    if (texts.failed || !courier_post(home->courier, 0, &letter, &move->asker))
        on_handed_over(&move->asker, &(struct alder_bus_message){.kind = ALDER_BUS_REPLY});
    buffer_free(&texts);
}

/* Serves the stream's waiters, or sends them and it away. This may free the stream. */
static void place(struct home *home, struct stream *stream)
{
    if (courier_place(home->courier, id_of(stream)) != PLACE_ELSEWHERE) {
        queue_match(home->queues, stream);
        return;
    }
    if (!queue_evict(home->queues, stream) || stream->moving || home->alone)
        return;
    /* An empty stream still has its size to pass on, but that is not worth delaying a stop. */
    if (stream->count > 0 || (stream->sized && stream->lent == 0 && !home->courier->leaving))
        hand_over(home, stream);
}

void home_rebalance(struct home *home)
{
    home->misplaced = false;
    for (size_t i = home->queues->all.count; i-- > 0;)
        place(home, map_object_at(&home->queues->all, i));
}

static void on_ended(struct waiter *waiter, enum wait_result result)
{
    static const enum letter_kind answers[] = {
        [WAIT_ACCEPTED] = LETTER_DONE, [WAIT_WITHDRAWN] = LETTER_NOT_DONE, [WAIT_MOVED] = LETTER_MOVED};
    struct guest *guest = CONTAINER_OF(waiter, struct guest, waiter);
    map_remove(&guest->home->guests, &guest->ticket);
    answer(guest->home, guest->reply_to, answers[result]);
    free(guest);
}

/* With no answer, the receiver's node has most likely gone, and the message is offered again. */
static void on_offer_answered(struct asker *asker, const struct alder_bus_message *message)
{
    struct guest *guest = CONTAINER_OF(asker, struct guest, asker);
    queue_settle(guest->home->queues, guest->stream, guest->message, says_done(message));
    place(guest->home, guest->stream);
    free(guest);
}

static enum offer_result on_offer(struct waiter *waiter, struct stream *stream, struct stream_message *message)
{
    struct guest *guest = CONTAINER_OF(waiter, struct guest, waiter);
    map_remove(&guest->home->guests, &guest->ticket);
    guest->asker.answered = on_offer_answered;
    guest->stream = stream;
    guest->message = message;
    struct letter offer = {LETTER_OFFER, .text = {message->text, message->len}};
    if (courier_post(guest->home->courier, guest->reply_to, &offer, &guest->asker))
        return OFFER_LENT;
    free(guest);
    return OFFER_DECLINED;
}

static void cancel(struct home *home, uint64_t ticket)
{
    struct guest *guest = map_object(&home->guests, &ticket);
    if (guest)
        queue_withdraw(home->queues, &guest->waiter);
}

void home_tick(struct home *home)
{
    for (size_t i = home->guests.count; i-- > 0;) {
        struct guest *guest = map_object_at(&home->guests, i);
        if (guest->deadline_ms <= uv_now(home->hub->loop))
            queue_withdraw(home->queues, &guest->waiter);
    }
    if (home->misplaced)
        home_rebalance(home);
}

static enum alder_status admit_guest(struct home *home, const struct letter *letter, uint64_t reply_to,
                                     struct alder_error *err)
{
    if (home->guests.count >= GUESTS_MAX || map_get(&home->guests, &letter->ticket))
        return error_set(err, ALDER_BUSY, "the stream's node is at its limit of %d waits from others", GUESTS_MAX);
    struct guest *guest = map_add_object(&home->guests, &letter->ticket, sizeof *guest);
    if (!guest)
        return error_no_memory(err);
    *guest = (struct guest){.waiter = {.offer = on_offer, .ended = on_ended},
                            .home = home,
                            .ticket = letter->ticket,
                            .reply_to = reply_to,
                            .deadline_ms = uv_now(home->hub->loop) + letter->wait_ms + GUEST_GRACE_MS};
    struct queue_send send = {letter->id, letter->text, letter->size, letter->kind == LETTER_BLOCKING_SEND};
    enum alder_status status = letter->kind == LETTER_RECEIVE
                                   ? queue_receive(home->queues, letter->id, &guest->waiter, err)
                                   : queue_send(home->queues, &send, &guest->waiter, err);
    if (status != ALDER_OK) {
        map_remove(&home->guests, &letter->ticket);
        free(guest);
    } else if (letter->wait_ms == 0) {
        cancel(home, letter->ticket);
    }
    return status;
}

static void remember_ticket(struct home *home, uint64_t ticket)
{
    if (home->adopted.count == TICKETS_A_GENERATION) {
        struct map emptied = home->adopted_before;
        map_free(&emptied);
        home->adopted_before = home->adopted;
        home->adopted = emptied;
    }
    map_put(&home->adopted, &ticket);
}

static enum alder_status adopt(struct home *home, const struct letter *letter, uint64_t reply_to,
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
        status = queue_adopt(home->queues, letter->id, letter->size, texts.items, texts.count, &stream, err);
    free(texts.items);
    TRY(status);
    if (letter->ticket && letter->text.len > 0)
        remember_ticket(home, letter->ticket);
    answer(home, reply_to, LETTER_DONE);
    /* The sender may be leaving without this node knowing yet, so what belongs elsewhere waits for the next tick. */
    if (courier_place(home->courier, letter->id) == PLACE_ELSEWHERE)
        home->misplaced = true;
    queue_match(home->queues, stream);
    return ALDER_OK;
}

void home_init(struct home *home, struct hub *hub, struct courier *courier, struct queues *queues)
{
    *home = (struct home){.hub = hub, .courier = courier, .queues = queues};
    map_init(&home->guests, sizeof(uint64_t), sizeof(struct guest *), &hub->random);
    map_init(&home->adopted, sizeof(uint64_t), 0, &hub->random);
    home->adopted_before = home->adopted;
}

void home_free(struct home *home)
{
    map_free(&home->guests);
    map_free(&home->adopted);
    map_free(&home->adopted_before);
}

void home_serve(struct home *home, const struct letter *letter, uint64_t reply_to)
{
    if (letter->kind == LETTER_CANCEL)
        cancel(home, letter->ticket);
    if (letter->kind == LETTER_CANCEL || letter->kind > LETTER_HAND_OVER || reply_to == 0)
        return;
    bool adopts = letter->kind == LETTER_HAND_OVER;
    if (adopts && (map_get(&home->adopted, &letter->ticket) || map_get(&home->adopted_before, &letter->ticket))) {
        answer(home, reply_to, LETTER_DONE);
        return;
    }
    if (home->courier->leaving || (!adopts && courier_place(home->courier, letter->id) != PLACE_HERE)) {
        answer(home, reply_to, LETTER_MOVED);
        return;
    }
    struct alder_error err;
    enum alder_status status = (adopts ? adopt : admit_guest)(home, letter, reply_to, &err);
    if (status != ALDER_OK) {
        struct letter refusal = {status == ALDER_INVALID ? LETTER_INVALID : LETTER_BUSY,
                                 .text = slice_from_text(err.message)};
        courier_post(home->courier, reply_to, &refusal, NULL);
    }
}
