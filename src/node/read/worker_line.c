#include "node/read/worker_line.h"

#include <sodium.h>
#include <stdlib.h>

#include "node/client/uplink/conduit.h"
#include "platform/wait.h"

enum { LOOK_MS = 250, PULSE_MS = 2000, PARTING_MS = 4000 };

typedef ARRAY_OF(struct chore) chores;

struct worker_line {
    struct alder_node *node;
    struct line_terms terms;
    pthread_t thread;
    atomic_uint is_ending;

    pthread_mutex_t mutex; /* For all below. */
    struct conduit conduit;
    uint64_t nonce;
    struct line_state state;
    chores starts, in_hand;
    chores unsaved; /* Finishes that the host has not said are on disk. */
    uint64_t saved;
    uint64_t stepped_ms;
    bool has_lapsed; /* The host may have given its starts to others. */
    bool is_stopping, has_stopped;
    struct alder_error failure; /* For the next line_update. */
    bool failure_is_final;
};

static uint64_t now_ms(const struct worker_line *line)
{
    return node_now(line->node).steady_ms;
}

static struct slice bytes_of(const struct chore *items, size_t count)
{
    return (struct slice){(const uint8_t *)items, count * sizeof *items};
}

static enum alder_status post_steps(struct worker_line *line, const struct chore *steps, size_t count,
                                    struct alder_error *err)
{
    line->has_lapsed |= now_ms(line) >= line->stepped_ms + WORKER_SILENCE_MS;
    line->stepped_ms = now_ms(line);
    return conduit_post(&line->conduit,
                        (struct control_message){.type = CONTROL_WORK_STEPS, .bytes = bytes_of(steps, count)}, err);
}

static void begin_session(void *context)
{
    struct worker_line *line = context;
    line->state = (struct line_state){.session = line->state.session + 1};
    line->starts.count = 0;
    line->saved = 0;
    line->stepped_ms = now_ms(line);
    line->has_lapsed = false;
    struct control_message terms = message_about(CONTROL_WORK, &line->terms.topic);
    terms.text = slice_from_text(line->terms.group);
    terms.rules.actor = line->terms.identity;
    terms.session = line->nonce;
    terms.count = line->terms.capacity;
    terms.bytes = bytes_of(line->in_hand.items, line->in_hand.count);
    conduit_post(&line->conduit, terms, NULL);
    if (line->unsaved.count > 0)
        post_steps(line, line->unsaved.items, line->unsaved.count, NULL);
    if (line->is_stopping)
        conduit_post(&line->conduit, (struct control_message){.type = CONTROL_STOP_WORK}, NULL);
    handle_wake(line->conduit.outlet.handle);
}

static enum alder_status take_news(struct worker_line *line, const struct control_message *message,
                                   struct alder_error *err)
{
    const struct control_work *news = &message->work;
    if (message->type == CONTROL_FAILED || news->stage == WORKER_FAILED) {
        line->failure_is_final = line->has_stopped = true;
        return control_failure(message, err);
    }
    line->state.cleared = news->cleared;
    line->state.settled = news->settled;
    line->state.is_working = news->stage == WORKER_WORKING;
    line->has_stopped = news->stage == WORKER_STOPPED;
    size_t saved = (size_t)min_u64(news->saved - line->saved, line->unsaved.count);
    if (saved > 0)
        ARRAY_REMOVE(&line->unsaved, 0, saved);
    line->saved = news->saved;
    for (size_t at = 0; at + sizeof(struct chore) <= message->bytes.len; at += sizeof(struct chore)) {
        struct chore *start = ARRAY_PUSH(&line->starts);
        line->failure_is_final = !start;
        if (!start)
            return error_no_memory(err);
        memcpy(start, message->bytes.data + at, sizeof *start);
    }
    return ALDER_OK;
}

static void listen_to_host(struct worker_line *line)
{
    struct alder_error cause;
    struct control_message message;
    enum alder_status status = line->failure_is_final ? ALDER_END : ALDER_OK;
    while (status == ALDER_OK && (status = conduit_next(&line->conduit, &message, 0, &cause)) == ALDER_OK)
        status = take_news(line, &message, &cause);
    if (status == ALDER_END)
        return;
    line->failure = cause;
    line->failure.status = status;
    handle_wake(line->conduit.outlet.handle);
}

/* A program that neither works nor comes for its work falls silent, so that the other workers take that. */
static bool is_pulse_due(const struct worker_line *line)
{
    bool shirks = line->in_hand.count == 0 && line->starts.count > 0;
    return !shirks && !line->has_stopped && now_ms(line) >= line->stepped_ms + PULSE_MS;
}

static void *keep_alive(void *context)
{
    struct worker_line *line = context;
    for (; !line->is_ending; word_sleep(&line->is_ending, LOOK_MS)) {
        SCOPED_LOCK(&line->mutex);
        listen_to_host(line);
        if (is_pulse_due(line))
            post_steps(line, NULL, 0, NULL);
    }
    return NULL;
}

static void connect_anew(struct worker_line *line, struct alder_handle *handle)
{
    conduit_close(&line->conduit);
    conduit_open(&line->conduit, node_uplink(line->node), handle);
    line->conduit.restore = begin_session;
    line->conduit.context = line;
    line->starts.count = 0;
    randombytes_buf(&line->nonce, sizeof line->nonce);
    listen_to_host(line);
}

static void line_free(struct worker_line *line)
{
    conduit_close(&line->conduit);
    free(line->starts.items);
    free(line->in_hand.items);
    free(line->unsaved.items);
    free(line);
}

enum alder_status line_open(struct worker_line **out, struct alder_node *node, struct alder_handle *handle,
                            const struct line_terms *terms, struct alder_error *err)
{
    struct worker_line *line = malloc(sizeof *line);
    if (!line)
        return error_no_memory(err);
    *line = (struct worker_line){.node = node, .terms = *terms, .mutex = PTHREAD_MUTEX_INITIALIZER};
    connect_anew(line, handle);
    enum alder_status status = thread_start(&line->thread, "alder-worker", keep_alive, line, err);
    if (status == ALDER_OK)
        *out = line;
    else
        line_free(line);
    return status;
}

void line_close(struct worker_line *line, struct line_state *last)
{
    line->is_ending = 1;
    word_wake(&line->is_ending);
    pthread_join(line->thread, NULL);
    line->is_stopping = true;
    line->in_hand.count = 0;
    conduit_post(&line->conduit, (struct control_message){.type = CONTROL_STOP_WORK}, NULL);
    uint64_t deadline_ms = node_deadline_ms(line->node, PARTING_MS);
    do {
        line->failure.status = ALDER_OK;
        listen_to_host(line);
    } while (!line->has_stopped && line->failure.status == ALDER_OK && now_ms(line) < deadline_ms &&
             handle_sleep(line->conduit.outlet.handle, deadline_ms));
    *last = line->state;
    line_free(line);
}

enum alder_status line_update(struct worker_line *line, struct line_state *out, struct alder_error *err)
{
    SCOPED_LOCK(&line->mutex);
    listen_to_host(line);
    line->has_lapsed |= now_ms(line) >= line->stepped_ms + WORKER_SILENCE_MS;
    if (line->has_lapsed && line->in_hand.count == 0 && line->failure.status == ALDER_OK)
        connect_anew(line, line->conduit.outlet.handle);
    *out = line->state;
    enum alder_status status = line->failure.status;
    if (!line->failure_is_final)
        line->failure.status = ALDER_OK;
    return status == ALDER_OK ? status : error_set(err, status, "%s", line->failure.message);
}

enum alder_status line_offer(struct worker_line *line, uint64_t session, const struct chore *offers, size_t count,
                             struct alder_error *err)
{
    SCOPED_LOCK(&line->mutex);
    if (session != line->state.session || count == 0)
        return ALDER_OK;
    line->state.offers += count;
    return post_steps(line, offers, count, err);
}

enum alder_status line_take_start(struct worker_line *line, struct chore *out, struct alder_error *err)
{
    SCOPED_LOCK(&line->mutex);
    if (line->starts.count == 0)
        return ALDER_END;
    *out = line->starts.items[0];
    out->step = CHORE_HOLD;
    TRY(ARRAY_APPEND(&line->in_hand, *out, err));
    ARRAY_REMOVE(&line->starts, 0, 1);
    return ALDER_OK;
}

void line_put_back(struct worker_line *line)
{
    SCOPED_LOCK(&line->mutex);
    struct chore *first = line->in_hand.count > 0 ? ARRAY_INSERT(&line->starts, 0) : NULL;
    if (first)
        *first = line->in_hand.items[--line->in_hand.count];
}

bool line_has_in_hand(struct worker_line *line, const struct cid *event)
{
    SCOPED_LOCK(&line->mutex);
    for (size_t i = 0; i < line->in_hand.count; i++)
        if (cid_equal(&line->in_hand.items[i].event, event))
            return true;
    return false;
}

static enum alder_status end_at(struct worker_line *line, size_t index, enum chore_step step, struct alder_error *err)
{
    struct chore chore = line->in_hand.items[index];
    chore.step = step;
    if (step == CHORE_FINISH)
        TRY(ARRAY_APPEND(&line->unsaved, chore, err));
    ARRAY_REMOVE(&line->in_hand, index, 1);
    return post_steps(line, &chore, 1, err);
}

enum alder_status line_end(struct worker_line *line, const struct cid *event, enum chore_step step,
                           struct alder_error *err)
{
    SCOPED_LOCK(&line->mutex);
    for (size_t i = 0; i < line->in_hand.count; i++)
        if (cid_equal(&line->in_hand.items[i].event, event))
            return end_at(line, i, step, err);
    return error_set(err, ALDER_NOT_FOUND, "this worker does not have event %s in hand", cid_format(event).text);
}

static bool is_among(const struct cid *event, const struct cid *held, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cid_equal(event, &held[i]))
            return true;
    return false;
}

enum alder_status line_finish_except(struct worker_line *line, const struct cid *held, size_t count,
                                     struct alder_error *err)
{
    SCOPED_LOCK(&line->mutex);
    if (line->failure_is_final)
        return error_set(err, line->failure.status, "%s", line->failure.message);
    for (size_t i = 0; i < line->in_hand.count;) {
        if (is_among(&line->in_hand.items[i].event, held, count))
            i++;
        else
            TRY(end_at(line, i, CHORE_FINISH, err));
    }
    return ALDER_OK;
}
