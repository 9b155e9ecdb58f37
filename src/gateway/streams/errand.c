#include "gateway/streams/errand.h"

#include <stdlib.h>

#include "json/reader.h"

enum {
    RETRY_MS = 20,
    RECEIVE_GRACE_MS = 2000, /* For the stream's node to confirm that a receive found nothing. */
};

struct errand {
    TAILQ_ENTRY(errand) next;
    struct errands *errands;
    struct request *request; /* NULL once it is answered; an errand that is away stays, to decline an offer. */
    struct letter letter;
    uint64_t deadline_ms;
    enum { UNSENT, STALLED, HERE, AWAY } state;
    bool cancelled;
    bool *finished; /* Set for a caller that must know, while it is on the stack. */
    struct waiter waiter;
    struct asker asker;
};

static uint64_t now_ms(const struct errands *errands)
{
    return uv_now(errands->hub->loop);
}

static void take_off_list(struct errand *errand)
{
    if (errand->state == STALLED || errand->state == AWAY)
        TAILQ_REMOVE(errand->state == AWAY ? &errand->errands->away : &errand->errands->stalled, errand, next);
    errand->state = UNSENT;
}

static void finish(struct errand *errand)
{
    if (errand->finished)
        *errand->finished = true;
    take_off_list(errand);
    free(errand);
}

static void answer_not_done(struct errand *errand)
{
    request_refuse(errand->request, MHD_HTTP_FAILED_DEPENDENCY,
                   errand->letter.kind == LETTER_RECEIVE ? "no message came within timeoutSeconds"
                                                         : "the stream stayed full for blockingSendTimeoutSeconds");
}

static void on_hurry(struct request *request);
static void on_retry(uv_timer_t *timer);

/* Nodes disagree for a moment about where a stream lives when one of them comes or goes. */
static void stall(struct errand *errand)
{
    struct errands *errands = errand->errands;
    take_off_list(errand);
    if (errand->request->cut || errands->courier->leaving ||
        now_ms(errands) > errand->deadline_ms + COURIER_PATIENCE_MS) {
        request_refuse(errand->request, MHD_HTTP_SERVICE_UNAVAILABLE, "the stream's node cannot be reached");
        finish(errand);
        return;
    }
    errand->state = STALLED;
    TAILQ_INSERT_TAIL(&errands->stalled, errand, next);
    request_park(errand->request, on_hurry, errand);
    if (!uv_is_active((uv_handle_t *)&errands->retry))
        uv_timer_start(&errands->retry, on_retry, RETRY_MS, 0);
}

static void on_ended(struct waiter *waiter, enum wait_result result)
{
    struct errand *errand = CONTAINER_OF(waiter, struct errand, waiter);
    if (result == WAIT_MOVED) {
        stall(errand);
        return;
    }
    if (result == WAIT_ACCEPTED)
        request_answer(errand->request, slice_from_text("{}"));
    else
        answer_not_done(errand);
    finish(errand);
}

static bool deliver(struct errand *errand, struct slice text)
{
    bool wanted = request_is_wanted(errand->request);
    if (wanted)
        request_answer(errand->request, text);
    else
        request_refuse(errand->request, MHD_HTTP_BAD_REQUEST, "the client closed its side of the connection");
    return wanted;
}

static enum offer_result on_offer(struct waiter *waiter, struct stream *stream, struct stream_message *message)
{
    (void)stream;
    struct errand *errand = CONTAINER_OF(waiter, struct errand, waiter);
    bool taken = deliver(errand, (struct slice){message->text, message->len});
    finish(errand);
    return taken ? OFFER_TAKEN : OFFER_DECLINED;
}

/* What another node sends is checked before a client sees it. If it is no message, it is taken, and so dropped. */
static bool take_offer(struct errand *errand, struct slice text)
{
    if (json_check(text, NULL) && json_kind_of(text) == JSON_KIND_OBJECT)
        return deliver(errand, text);
    request_refuse(errand->request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the stream's node sent a malformed message");
    return true;
}

static void pass_on_answer(struct errand *errand, const struct letter *answer)
{
    int len = answer->text.len < ALDER_ERROR_SIZE ? (int)answer->text.len : ALDER_ERROR_SIZE;
    if (answer->kind == LETTER_DONE && errand->letter.kind != LETTER_RECEIVE)
        request_answer(errand->request, slice_from_text("{}"));
    else if (answer->kind == LETTER_NOT_DONE || (errand->letter.kind == LETTER_RECEIVE && answer->kind == 0))
        answer_not_done(errand);
    else if (answer->kind == LETTER_INVALID || answer->kind == LETTER_BUSY)
        request_refuse(errand->request,
                       answer->kind == LETTER_BUSY ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_BAD_REQUEST, "%.*s", len,
                       (const char *)answer->text.data);
    else
        request_refuse(errand->request, MHD_HTTP_INTERNAL_SERVER_ERROR,
                       "the stream's node did not answer; the message may or may not have been queued");
}

static void on_answered(struct asker *asker, const struct alder_bus_message *message)
{
    struct errand *errand = CONTAINER_OF(asker, struct errand, asker);
    struct letter answer = {0};
    courier_read_answer(&answer, message);
    bool undelivered = message->kind == ALDER_BUS_FAILURE && message->failure == ALDER_BUS_NO_HANDLERS;
    if (errand->request && (undelivered || answer.kind == LETTER_MOVED)) {
        stall(errand);
        return;
    }
    if (answer.kind == LETTER_OFFER && errand->letter.kind == LETTER_RECEIVE && message->reply_to) {
        bool taken = errand->request && take_offer(errand, answer.text);
        courier_post(errand->errands->courier, message->reply_to,
                     &(struct letter){.kind = taken ? LETTER_DONE : LETTER_NOT_DONE}, NULL);
    } else if (errand->request) {
        pass_on_answer(errand, &answer);
    }
    finish(errand);
}

static void send_away(struct errand *errand)
{
    struct errands *errands = errand->errands;
    random_fill(&errands->hub->random, &errand->letter.ticket, sizeof errand->letter.ticket);
    if (!courier_post(errands->courier, 0, &errand->letter, &errand->asker)) {
        stall(errand);
        return;
    }
    errand->state = AWAY;
    errand->cancelled = false;
    TAILQ_INSERT_TAIL(&errands->away, errand, next);
}

static void serve_here(struct errand *errand)
{
    struct queues *queues = errand->errands->queues;
    const struct letter *letter = &errand->letter;
    struct queue_send send = {letter->id, letter->text, letter->size, letter->kind == LETTER_BLOCKING_SEND};
    errand->state = HERE;
    struct alder_error err;
    if ((letter->kind == LETTER_RECEIVE ? queue_receive(queues, letter->id, &errand->waiter, &err)
                                        : queue_send(queues, &send, &errand->waiter, &err)) == ALDER_OK)
        return;
    request_fail(errand->request, &err);
    finish(errand);
}

static void dispatch(struct errand *errand)
{
    struct errands *errands = errand->errands;
    uint64_t now = now_ms(errands);
    errand->letter.wait_ms = errand->deadline_ms > now ? (uint32_t)(errand->deadline_ms - now) : 0;
    bool finished = false;
    errand->finished = &finished;
    enum place place = courier_place(errands->courier, errand->letter.id);
    (place == PLACE_HERE ? serve_here : place == PLACE_ELSEWHERE ? send_away : stall)(errand);
    if (finished)
        return;
    errand->finished = NULL;
    request_park(errand->request, on_hurry, errand);
    if (errand->letter.kind != LETTER_SEND)
        request_hurry_in(errand->request, errand->letter.wait_ms);
}

static void on_retry(uv_timer_t *timer)
{
    struct errands *errands = CONTAINER_OF(timer, struct errands, retry);
    const struct errand *last = TAILQ_LAST(&errands->stalled, errand_list);
    for (bool more = last != NULL; more;) {
        struct errand *errand = TAILQ_FIRST(&errands->stalled);
        more = errand != last;
        take_off_list(errand);
        dispatch(errand);
    }
}

static void cancel(struct errand *errand)
{
    struct letter letter = {LETTER_CANCEL, .ticket = errand->letter.ticket, .id = errand->letter.id};
    if (!errand->cancelled && errand->letter.kind != LETTER_SEND)
        courier_post(errand->errands->courier, 0, &letter, NULL);
    errand->cancelled = true;
}

/* Only the stream's node knows whether a message was queued, so a sender that is away waits for its word. */
static void on_hurry(struct request *request)
{
    struct errand *errand = request->holder;
    if (errand->state == HERE) {
        queue_withdraw(errand->errands->queues, &errand->waiter);
        return;
    }
    if (errand->state == STALLED) {
        if (request->cut)
            stall(errand);
        return;
    }
    bool gives_up = errand->cancelled || request->cut;
    cancel(errand);
    if (errand->letter.kind != LETTER_RECEIVE)
        return;
    if (gives_up) {
        answer_not_done(errand);
        errand->request = NULL;
    } else {
        request_hurry_in(request, RECEIVE_GRACE_MS);
    }
}

static struct errand *make_errand(struct errands *errands, struct request *request, const struct letter *letter,
                                  uint64_t deadline_ms)
{
    struct errand *errand = malloc(sizeof *errand);
    if (errand)
        *errand = (struct errand){.errands = errands,
                                  .request = request,
                                  .letter = *letter,
                                  .deadline_ms = deadline_ms,
                                  .waiter = {.offer = on_offer, .ended = on_ended},
                                  .asker = {on_answered}};
    return errand;
}

enum alder_status errand_start(struct errands *errands, struct request *request, const struct letter *letter,
                               struct alder_error *err)
{
    if (letter->wait_ms > 0)
        uv_update_time(request->hub->loop);
    struct errand *errand = make_errand(errands, request, letter, uv_now(request->hub->loop) + letter->wait_ms);
    if (!errand)
        return error_no_memory(err);
    dispatch(errand);
    return ALDER_OK;
}

/* A node that crashed tells nobody, so each receiver that is away asks afresh. */
void errands_reconsider(struct errands *errands)
{
    for (struct errand *old = TAILQ_FIRST(&errands->away); old; old = TAILQ_NEXT(old, next)) {
        if (!old->request || old->cancelled || old->letter.kind != LETTER_RECEIVE)
            continue;
        struct errand *fresh = make_errand(errands, old->request, &old->letter, old->deadline_ms);
        if (!fresh)
            return;
        cancel(old);
        old->request = NULL;
        stall(fresh);
    }
}

void errands_open(struct errands *errands, struct hub *hub, struct courier *courier, struct queues *queues)
{
    *errands = (struct errands){.hub = hub, .courier = courier, .queues = queues};
    TAILQ_INIT(&errands->away);
    TAILQ_INIT(&errands->stalled);
    uv_timer_init(hub->loop, &errands->retry);
}

void errands_close(struct errands *errands)
{
    while (!TAILQ_EMPTY(&errands->stalled))
        stall(TAILQ_FIRST(&errands->stalled));
    uv_close((uv_handle_t *)&errands->retry, NULL);
}
