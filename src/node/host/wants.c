#include "node/host/wants.h"

#include <stdlib.h>

enum { UNTAKEN_MAX = 2 * STREAM_TAKEN_SIZE };

struct want {
    struct caller *caller;
    struct cid topic;
    uint64_t ticket;   /* Its caller's number, and a count of that caller's wants. */
    uint64_t sequence; /* The caller's name for it. */
    bool is_with_core, has_news;
    LIST_ENTRY(want) in_news;
    struct control_progress progress;
    struct alder_error cause;
};

static void drop_news(struct want *want)
{
    if (want->has_news)
        LIST_REMOVE(want, in_news);
    want->has_news = false;
}

static void withdraw(struct wants *wants, struct want *want)
{
    struct engine *engine = wants->topics->engine;
    struct replica *replica = want->is_with_core ? core_replica(engine->core, &want->topic) : NULL;
    want->is_with_core = false;
    if (replica)
        replica_unwant_file(replica, want->ticket, engine->now);
    drop_news(want);
}

void wants_forget(struct wants *wants, struct caller *caller)
{
    if (caller->want)
        withdraw(wants, caller->want);
    free(caller->want);
    caller->want = NULL;
}

enum alder_status wants_start(struct wants *wants, struct caller *caller, const struct control_message *message,
                              struct alder_error *err)
{
    if (message->want.first_leaf > message->want.end_leaf)
        return error_set(err, ALDER_MALFORMED, "a wanted range ends before it starts");
    if (!caller->want && !(caller->want = calloc(1, sizeof *caller->want)))
        return error_no_memory(err);
    struct want *want = caller->want;
    struct topic_ref topic;
    struct replica *replica;
    withdraw(wants, want);
    TRY(joined_enter_named(wants->topics, message, &topic, &replica, err));
    uint64_t ticket = (uint64_t)caller->number << SEQUENCE_BITS | (uint32_t)(want->ticket + 1);
    *want = (struct want){caller, topic.id, ticket, message->sequence, .is_with_core = true};
    struct file_want asked = {ticket, message->want.file, message->want.first_leaf, message->want.end_leaf};
    struct alder_error cause;
    cause.status = replica_want_file(replica, &asked, wants->topics->engine->now, &cause);
    if (cause.status != ALDER_OK)
        wants_progress(wants, ticket, &(struct file_progress){FILE_FAILED, .cause = &cause});
    return ALDER_OK;
}

void wants_progress(struct wants *wants, uint64_t ticket, const struct file_progress *progress)
{
    struct caller *caller = callers_find(&wants->topics->engine->callers, (uint32_t)(ticket >> SEQUENCE_BITS));
    struct want *want = caller ? caller->want : NULL;
    if (!want || !want->is_with_core || want->ticket != ticket)
        return;
    want->is_with_core = progress->stage != FILE_DONE && progress->stage != FILE_FAILED;
    want->progress = (struct control_progress){(uint8_t)progress->stage, progress->leaves, progress->ready_leaf,
                                               (uint32_t)progress->sources};
    want->cause.status = ALDER_OK;
    if (progress->cause)
        want->cause = *progress->cause;
    if (!want->has_news)
        LIST_INSERT_HEAD(&wants->with_news, want, in_news);
    want->has_news = true;
}

void wants_send_news(struct wants *wants)
{
    for (struct want *want = LIST_FIRST(&wants->with_news), *next; want; want = next) {
        next = LIST_NEXT(want, in_news);
        if (want->is_with_core && want->caller->untaken > UNTAKEN_MAX)
            continue;
        struct control_message news = {.type = CONTROL_FILE_PROGRESS,
                                       .sequence = want->sequence,
                                       .status = (uint8_t)want->cause.status,
                                       .progress = want->progress};
        if (want->cause.status != ALDER_OK)
            news.text = slice_from_text(want->cause.message);
        caller_send(want->caller, news);
        drop_news(want);
    }
}
