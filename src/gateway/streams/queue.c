#include "gateway/streams/queue.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

struct stream_key {
    uint8_t bytes[24];
};

static struct stream_key key_of(struct slice id)
{
    struct stream_key key;
    crypto_generichash(key.bytes, sizeof key.bytes, id.data, id.len, NULL, 0);
    return key;
}

void queues_init(struct queues *queues, const struct gateway_limits *limits, _Atomic size_t *metrics,
                 struct random *random)
{
    *queues = (struct queues){.limits = limits, .metrics = metrics};
    map_init(&queues->all, sizeof(struct stream_key), sizeof(struct stream *), random);
    TAILQ_INIT(&queues->idle);
}

static enum alder_status make_message(struct stream_message **out, struct queues *queues, struct slice text,
                                      struct alder_error *err)
{
    size_t size = sizeof **out + text.len;
    if ((uint64_t)queues->metrics[METRIC_STREAM_BYTES] + size > queues->limits->stream_bytes)
        return error_set(err, ALDER_BUSY, "the streams of this node are at their limit of %" PRIu64 " bytes (%s)",
                         queues->limits->stream_bytes, "max-stream-memory");
    struct stream_message *message = malloc(size);
    if (!message)
        return error_no_memory(err);
    *message = (struct stream_message){.len = text.len};
    if (text.len > 0)
        memcpy(message->text, text.data, text.len);
    queues->metrics[METRIC_STREAM_BYTES] += size;
    queues->metrics[METRIC_STREAM_MESSAGES]++;
    *out = message;
    return ALDER_OK;
}

static void free_message(struct queues *queues, struct stream_message *message)
{
    queues->metrics[METRIC_STREAM_BYTES] -= sizeof *message + message->len;
    queues->metrics[METRIC_STREAM_MESSAGES]--;
    free(message);
}

static struct stream_message *take_first(struct stream_messages *list)
{
    struct stream_message *message = TAILQ_FIRST(list);
    if (message)
        TAILQ_REMOVE(list, message, next);
    return message;
}

static void free_stream_messages(struct queues *queues, struct stream_messages *list)
{
    for (struct stream_message *message; (message = take_first(list));)
        free_message(queues, message);
}

static void set_idle(struct queues *queues, struct stream *stream, bool idle)
{
    if (stream->idle)
        TAILQ_REMOVE(&queues->idle, stream, next_idle);
    if ((stream->idle = idle))
        TAILQ_INSERT_TAIL(&queues->idle, stream, next_idle);
}

static void free_stream(struct queues *queues, struct stream *stream)
{
    struct stream_key key = key_of((struct slice){stream->id, stream->id_len});
    set_idle(queues, stream, false);
    map_remove(&queues->all, &key);
    queues->metrics[METRIC_STREAMS]--;
    free_stream_messages(queues, &stream->queued);
    free(stream);
}

/* An empty stream is only its size, which is kept until another stream needs its place. False if it was freed. */
static bool tidy(struct queues *queues, struct stream *stream)
{
    bool unused = stream->count == 0 && stream->lent == 0 && !stream->moving && TAILQ_EMPTY(&stream->blocked) &&
                  TAILQ_EMPTY(&stream->receivers);
    if (unused && !stream->sized) {
        free_stream(queues, stream);
        return false;
    }
    set_idle(queues, stream, unused);
    return true;
}

static enum alder_status open_stream(struct stream **out, struct queues *queues, struct slice id,
                                     struct alder_error *err)
{
    struct stream_key key = key_of(id);
    if ((*out = map_object(&queues->all, &key)))
        return ALDER_OK;
    if (queues->all.count >= queues->limits->streams && !TAILQ_EMPTY(&queues->idle))
        free_stream(queues, TAILQ_FIRST(&queues->idle));
    if (queues->all.count >= queues->limits->streams)
        return error_set(err, ALDER_BUSY, "too many streams are in use: the limit is %" PRIu64 " (max-streams)",
                         queues->limits->streams);
    struct stream *stream = map_add_object(&queues->all, &key, sizeof *stream + id.len);
    if (!stream)
        return error_no_memory(err);
    TAILQ_INIT(&stream->queued);
    TAILQ_INIT(&stream->blocked);
    TAILQ_INIT(&stream->receivers);
    stream->id_len = id.len;
    memcpy(stream->id, id.data, id.len);
    queues->metrics[METRIC_STREAMS]++;
    *out = stream;
    return ALDER_OK;
}

static void accept_message(struct queues *queues, struct stream_message *message)
{
    struct waiter *sender = message->sender;
    if (!sender)
        return;
    message->sender = NULL;
    queues->metrics[METRIC_SENT]++;
    sender->ended(sender, WAIT_ACCEPTED);
}

static void enqueue(struct queues *queues, struct stream *stream, struct stream_message *message)
{
    TAILQ_INSERT_TAIL(&stream->queued, message, next);
    stream->count++;
    accept_message(queues, message);
}

/* For a message that is on no list. */
static void turn_away(struct queues *queues, struct stream_message *message, enum wait_result result)
{
    struct waiter *sender = message->sender;
    free_message(queues, message);
    sender->ended(sender, result);
}

void queue_settle(struct queues *queues, struct stream *stream, struct stream_message *message, bool taken)
{
    stream->lent--;
    if (taken) {
        queues->metrics[METRIC_RECEIVED]++;
        accept_message(queues, message);
        free_message(queues, message);
    } else if (!message->sender) {
        TAILQ_INSERT_HEAD(&stream->queued, message, next);
        stream->count++;
    } else if (message->sender->withdrawn) {
        turn_away(queues, message, WAIT_WITHDRAWN);
    } else {
        message->sender->lent = false;
        TAILQ_INSERT_HEAD(&stream->blocked, message, next);
    }
}

/* False if there was no receiver, or no message. */
static bool offer_first(struct queues *queues, struct stream *stream)
{
    struct waiter *receiver = TAILQ_FIRST(&stream->receivers);
    struct stream_message *message =
        receiver ? take_first(stream->count > 0 ? &stream->queued : &stream->blocked) : NULL;
    if (!message)
        return false;
    TAILQ_REMOVE(&stream->receivers, receiver, next);
    if (message->sender)
        message->sender->lent = true;
    else
        stream->count--;
    stream->lent++;
    message->ticket = 0; /* The rest of its batch may be taken while it is away. */
    enum offer_result result = receiver->offer(receiver, stream, message);
    if (result != OFFER_LENT)
        queue_settle(queues, stream, message, result == OFFER_TAKEN);
    return true;
}

void queue_match(struct queues *queues, struct stream *stream)
{
    do {
        while (stream->count < stream->size && !TAILQ_EMPTY(&stream->blocked))
            enqueue(queues, stream, take_first(&stream->blocked));
    } while (offer_first(queues, stream));
    tidy(queues, stream);
}

static enum alder_status add_message(struct queues *queues, struct stream *stream, const struct queue_send *send,
                                     struct waiter *sender, struct alder_error *err)
{
    uint32_t size = stream->sized ? stream->size : send->size;
    if (size == 0 && !send->blocking)
        return error_set(err, ALDER_INVALID, "the stream has size 0, so a send needs blockingSendTimeoutSeconds");
    /* The oldest goes first, so that a full stream goes on turning at the limit on memory. */
    while (!send->blocking && stream->count >= size) {
        free_message(queues, take_first(&stream->queued));
        stream->count--;
        queues->metrics[METRIC_DROPPED]++;
    }
    struct stream_message *message = NULL;
    TRY(make_message(&message, queues, send->text, err));
    stream->sized = true;
    stream->size = size;
    message->sender = sender;
    *sender = (struct waiter){.ended = sender->ended, .stream = stream, .message = message};
    if (send->blocking)
        TAILQ_INSERT_TAIL(&stream->blocked, message, next);
    else
        enqueue(queues, stream, message);
    return ALDER_OK;
}

enum alder_status queue_send(struct queues *queues, const struct queue_send *send, struct waiter *sender,
                             struct alder_error *err)
{
    struct stream *stream = NULL;
    TRY(open_stream(&stream, queues, send->id, err));
    enum alder_status status = add_message(queues, stream, send, sender, err);
    queue_match(queues, stream);
    return status;
}

enum alder_status queue_receive(struct queues *queues, struct slice id, struct waiter *receiver,
                                struct alder_error *err)
{
    TRY(open_stream(&receiver->stream, queues, id, err));
    TAILQ_INSERT_TAIL(&receiver->stream->receivers, receiver, next);
    queue_match(queues, receiver->stream);
    return ALDER_OK;
}

void queue_withdraw(struct queues *queues, struct waiter *waiter)
{
    struct stream *stream = waiter->stream;
    if (waiter->lent) {
        waiter->withdrawn = true;
    } else if (waiter->message) {
        TAILQ_REMOVE(&stream->blocked, waiter->message, next);
        turn_away(queues, waiter->message, WAIT_WITHDRAWN);
    } else {
        TAILQ_REMOVE(&stream->receivers, waiter, next);
        waiter->ended(waiter, WAIT_WITHDRAWN);
    }
    tidy(queues, stream);
}

static void end_waits(struct queues *queues, struct stream *stream, enum wait_result result)
{
    for (struct stream_message *message; (message = take_first(&stream->blocked));)
        turn_away(queues, message, result);
    for (struct waiter *receiver; (receiver = TAILQ_FIRST(&stream->receivers));) {
        TAILQ_REMOVE(&stream->receivers, receiver, next);
        receiver->ended(receiver, result);
    }
}

bool queue_evict(struct queues *queues, struct stream *stream)
{
    end_waits(queues, stream, WAIT_MOVED);
    return tidy(queues, stream);
}

uint64_t queue_lend_batch(struct queues *queues, struct stream *stream, struct stream_messages *batch, size_t bytes,
                          uint64_t fresh)
{
    TAILQ_INIT(batch);
    stream->moving = true;
    set_idle(queues, stream, false);
    uint64_t earlier = stream->count > 0 ? TAILQ_FIRST(&stream->queued)->ticket : 0;
    uint64_t ticket = earlier ? earlier : fresh;
    size_t total = 0;
    for (struct stream_message *message = TAILQ_FIRST(&stream->queued), *next; message; message = next) {
        next = TAILQ_NEXT(message, next);
        total += sizeof *message + message->len;
        if (!earlier && !TAILQ_EMPTY(batch) && (message->ticket || total > bytes))
            break;
        if (message->ticket != earlier)
            continue;
        message->ticket = ticket;
        TAILQ_REMOVE(&stream->queued, message, next);
        TAILQ_INSERT_TAIL(batch, message, next);
        stream->count--;
    }
    return ticket;
}

void queue_settle_batch(struct queues *queues, struct stream *stream, struct stream_messages *batch, bool taken)
{
    stream->moving = false;
    for (struct stream_message *message; (message = TAILQ_LAST(batch, stream_messages));) {
        TAILQ_REMOVE(batch, message, next);
        if (taken) {
            queues->metrics[METRIC_HANDED_OVER]++;
            free_message(queues, message);
        } else {
            TAILQ_INSERT_HEAD(&stream->queued, message, next);
            stream->count++;
        }
    }
    if (taken && stream->count == 0 && stream->lent == 0)
        stream->sized = false;
}

static enum alder_status make_batch(struct stream_messages *batch, struct queues *queues, const struct slice *texts,
                                    size_t count, struct alder_error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct stream_message *message = NULL;
        TRY(make_message(&message, queues, texts[i], err));
        message->handed_over = true;
        TAILQ_INSERT_TAIL(batch, message, next);
    }
    return ALDER_OK;
}

enum alder_status queue_adopt(struct queues *queues, struct slice id, uint32_t size, const struct slice *texts,
                              size_t count, struct stream **out, struct alder_error *err)
{
    struct stream_messages batch = TAILQ_HEAD_INITIALIZER(batch);
    struct stream *stream = NULL;
    enum alder_status status = make_batch(&batch, queues, texts, count, err);
    if (status == ALDER_OK)
        status = open_stream(&stream, queues, id, err);
    if (status != ALDER_OK) {
        free_stream_messages(queues, &batch);
        return status;
    }
    struct stream_message *first_own = TAILQ_FIRST(&stream->queued);
    while (first_own && first_own->handed_over)
        first_own = TAILQ_NEXT(first_own, next);
    for (struct stream_message *message; (message = take_first(&batch)); stream->count++) {
        if (first_own)
            TAILQ_INSERT_BEFORE(first_own, message, next);
        else
            TAILQ_INSERT_TAIL(&stream->queued, message, next);
    }
    stream->sized = true;
    stream->size = size;
    *out = stream;
    return ALDER_OK;
}

size_t queues_free(struct queues *queues)
{
    size_t lost = 0;
    while (queues->all.count > 0) {
        struct stream *stream = map_object_at(&queues->all, queues->all.count - 1);
        lost += stream->count;
        end_waits(queues, stream, WAIT_WITHDRAWN);
        free_stream(queues, stream);
    }
    map_free(&queues->all);
    return lost;
}
