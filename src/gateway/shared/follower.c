#include "gateway/shared/follower.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "platform/thread.h"

/* Bounds a job that finds nothing to format, so that closing never waits long. */
enum { EVENTS_A_JOB_MAX = 4096 };

struct follower {
    struct hub *hub;
    const struct follower_port *port;
    void *context;
    struct job job;
    struct watch watch;
    bool working; /* A job, or a call of the port, is under way. */
    bool dry;     /* No read is due. It is set as a read starts, so that news or a pull meanwhile can clear it. */
    bool wanted, closed;

    /* The job's, while there is one. */
    struct caller caller;
    char *topic, *from, *filter;
    struct alder_reader *reader;
    bool of_state; /* Then it has `state` in place of `reader`. */
    struct alder_state *state;
    struct follower_batch batch;
    bool without_repeats, timed_out;
    struct alder_error failure;
    char *judged; /* Under a pattern: the topic of the last event, and whether the caller may read it. */
    bool readable;

    /* A worker's. */
    char *group, *canonical;
    uint64_t in_hand_max;
    LIST_ENTRY(follower) next_working;
};

static struct follower *follower_of(struct job *job)
{
    return CONTAINER_OF(job, struct follower, job);
}

static void release(struct follower *follower)
{
    follower->hub->metrics[METRIC_SUBSCRIPTIONS]--;
    free(follower->topic);
    free(follower->from);
    free(follower->filter);
    free(follower->judged);
    free(follower->group);
    alder_free(follower->canonical);
    free(follower);
}

static void run_close(struct job *job)
{
    alder_state_close(follower_of(job)->state);
    struct follower *follower = follower_of(job);
    if (follower->canonical) {
        SCOPED_LOCK(&follower->hub->working_lock);
        LIST_REMOVE(follower, next_working);
    }
    alder_reader_close(follower->reader);
}

static void after_close(struct job *job)
{
    release(follower_of(job));
}

/* A verdict that cannot be reached ends the subscription, or a passing fault would hide events. */
static enum alder_status judge(struct follower *follower, const char *topic, struct alder_error *err)
{
    if (follower->judged && strcmp(follower->judged, topic) == 0)
        return ALDER_OK;
    free(follower->judged);
    follower->judged = strdup(topic);
    enum alder_status status = admit_canonical(&follower->hub->admission, &follower->caller, ACCESS_READ, topic, err);
    follower->readable = status == ALDER_OK;
    return status == ALDER_REJECTED ? ALDER_OK : status;
}

static enum alder_status read_one(struct follower *follower, struct alder_error *err)
{
    const struct alder_event *event;
    TRY(follower->of_state ? alder_state_next(follower->state, &event, 0, err)
                           : alder_reader_next(follower->reader, &event, 0, err));
    if (follower->batch.pattern && event->kind != ALDER_CAUGHT_UP) {
        TRY(judge(follower, event->topic, err));
        if (!follower->readable)
            return ALDER_OK;
    }
    bool repeats = false;
    if (follower->without_repeats)
        TRY(alder_reader_repeats(follower->reader, follower->batch.ahead, &repeats, err));
    if (!repeats)
        follower->port->format(&follower->batch, event);
    return ALDER_OK;
}

void follower_share(struct follower_batch *batch, size_t at, const struct alder_event *event, payload_encoder *encode)
{
    batch->payload = payloads_take(batch->payloads, event, encode);
    batch->payload_at = at;
    batch->text.failed |= !batch->payload;
}

static bool is_full(const struct follower *follower)
{
    const struct follower_batch *batch = &follower->batch;
    return batch->payload || batch->text.failed || batch->text.len >= follower->port->batch_bytes;
}

static void run_read(struct job *job)
{
    struct follower *follower = follower_of(job);
    struct buffer *text = &follower->batch.text;
    struct alder_error *err = &follower->failure;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && i < EVENTS_A_JOB_MAX && !is_full(follower); i++)
        status = read_one(follower, err);
    if (text->failed) {
        status = error_no_memory(err);
        buffer_clear(text);
    }
    /* The client may stall, and its reader must then hold no event. */
    if (follower->of_state)
        alder_state_rest(follower->state);
    else
        alder_reader_rest(follower->reader);
    follower->timed_out = status == ALDER_TIMEOUT;
    err->status = follower->timed_out ? ALDER_OK : status;
}

static void after_read(struct job *job);

static void submit(struct follower *follower, struct workers *workers, void (*run)(struct job *),
                   void (*done)(struct job *))
{
    follower->working = true;
    follower->job = (struct job){.run = run, .done = done};
    workers_submit(workers, &follower->job);
}

static void go_on(struct follower *follower)
{
    if (follower->working)
        return;
    if (follower->closed) {
        /* A worker waits for the network as it closes. */
        submit(follower, follower->group ? &follower->hub->writers : &follower->hub->readers, run_close, after_close);
    } else if (follower->wanted && !follower->dry) {
        follower->dry = true;
        submit(follower, &follower->hub->followers, run_read, after_read);
    }
}

static void end_job(struct follower *follower)
{
    if (follower->failure.status == ALDER_NO_MEMORY || follower->failure.status == ALDER_BUSY)
        hub_log_refusal(follower->hub, follower->failure.message);
    if (!follower->closed && follower->failure.status != ALDER_OK)
        follower->port->failed(follower->context, &follower->failure);
    follower->working = false;
    go_on(follower);
}

static void after_read(struct job *job)
{
    struct follower *follower = follower_of(job);
    struct follower_batch *batch = &follower->batch;
    struct slice text = buffer_view(&batch->text);
    struct spliced spliced = {.before = text};
    if (batch->payload && text.len > 0)
        spliced = (struct spliced){{text.data, batch->payload_at},
                                   batch->payload,
                                   {text.data + batch->payload_at, text.len - batch->payload_at}};
    /* A read that breaks off with work left times out too, but has made its handle ready. */
    hub_take_ready(follower->hub);
    follower->dry &= follower->timed_out;
    follower->wanted = text.len == 0;
    if (!follower->closed && (text.len > 0 || follower->dry))
        follower->port->deliver(follower->context, spliced);
    if (batch->payload)
        payload_release(batch->payload);
    batch->payload = NULL;
    buffer_free(&batch->text);
    end_job(follower);
}

static enum alder_status subscribe(struct follower *follower, struct alder_error *err)
{
    const struct caller *caller = &follower->caller;
    char *topic = NULL;
    if (!follower->batch.pattern)
        TRY(admit_topic(&follower->hub->admission, caller, ACCESS_READ, follower->topic, &topic, err));
    struct alder_principal principal = caller_principal(caller);
    struct alder_read_options options =
        ALDER_OPTIONS(alder_read_options, .as = caller_identity(caller), .pattern = follower->batch.pattern,
                      .filter = follower->filter, .principal = &principal, .from = follower->from,
                      .rewind_foreign_cursor = true, .group = follower->group, .shared = follower->in_hand_max);
    /* A worker takes events away from the others, which is more than reading. */
    enum alder_status status =
        follower->group ? admit_canonical(&follower->hub->admission, caller, ACCESS_WRITE, topic, err) : ALDER_OK;
    if (status == ALDER_OK)
        status = alder_subscribe(&follower->reader, follower->hub->options.node, topic ? topic : follower->topic,
                                 &options, err);
    if (status != ALDER_OK || !follower->group) {
        alder_free(topic);
        return status;
    }
    SCOPED_LOCK(&follower->hub->working_lock);
    follower->canonical = topic;
    LIST_INSERT_HEAD(&follower->hub->working, follower, next_working);
    return ALDER_OK;
}

static bool has_work(const struct follower *follower, const struct work_item *item)
{
    const char *own = caller_identity(&follower->caller), *asking = caller_identity(item->caller);
    return follower->caller.kind == item->caller->kind && strcmp(own ? own : "", asking ? asking : "") == 0 &&
           strcmp(follower->canonical, item->topic) == 0 && strcmp(follower->group, item->group) == 0 &&
           alder_reader_has_in_hand(follower->reader, &item->cid);
}

enum alder_status follower_find_work(struct hub *hub, const struct work_item *item, bool finishes,
                                     struct alder_error *err)
{
    SCOPED_LOCK(&hub->working_lock);
    for (struct follower *follower = LIST_FIRST(&hub->working); follower; follower = LIST_NEXT(follower, next_working))
        if (has_work(follower, item))
            return finishes ? alder_reader_finish(follower->reader, &item->cid, err) : ALDER_OK;
    return error_set(err, ALDER_NOT_FOUND, "no open stream of this caller has that event in hand for the group");
}

static enum alder_status follow_state(struct follower *follower, struct alder_error *err)
{
    const struct caller *caller = &follower->caller;
    char *topic;
    TRY(admit_topic(&follower->hub->admission, caller, ACCESS_READ, follower->topic, &topic, err));
    struct alder_principal principal = caller_principal(caller);
    struct alder_state_options options =
        ALDER_OPTIONS(alder_state_options, .as = caller_identity(caller), .filter = follower->filter,
                      .principal = &principal, .follow = true);
    enum alder_status status = alder_state_open(&follower->state, follower->hub->options.node, topic, &options, err);
    alder_free(topic);
    return status;
}

static void run_open(struct job *job)
{
    struct follower *follower = follower_of(job);
    follower->failure.status = (follower->of_state ? follow_state : subscribe)(follower, &follower->failure);
}

static void after_open(struct job *job)
{
    struct follower *follower = follower_of(job);
    bool is_open = follower->reader || follower->state;
    if (is_open)
        alder_handle_watch(follower->state ? alder_state_handle(follower->state)
                                           : alder_reader_handle(follower->reader),
                           &follower->watch);
    if (is_open && !follower->closed && follower->port->opened)
        follower->port->opened(follower->context);
    end_job(follower);
}

static void on_ready(struct watch *watch)
{
    struct follower *follower = CONTAINER_OF(watch, struct follower, watch);
    follower->dry = false;
    go_on(follower);
}

static bool copy_text(char **out, const char *text)
{
    return !text || (*out = strdup(text));
}

static enum alder_status check_room(struct hub *hub, struct alder_error *err)
{
    uint64_t limit = hub->options.limits.subscriptions;
    if (hub->metrics[METRIC_SUBSCRIPTIONS] >= limit)
        return error_set(err, ALDER_BUSY, "too many subscriptions: the limit is %" PRIu64 " (max-subscriptions)",
                         limit);
    return hub_check_memory(hub, err);
}

enum alder_status follower_open(struct follower **out, struct hub *hub, const struct follower_options *options,
                                struct alder_error *err)
{
    if (check_room(hub, err) != ALDER_OK) {
        hub_log_refusal(hub, err->message);
        return err->status;
    }
    struct follower *follower = malloc(sizeof *follower);
    if (!follower)
        return error_no_memory(err);
    *follower =
        (struct follower){.hub = hub,
                          .port = options->port,
                          .watch = {on_ready},
                          .context = options->context,
                          .caller = *options->caller,
                          .of_state = options->of_state,
                          .in_hand_max = options->in_hand_max,
                          .without_repeats = options->ahead != NULL,
                          .batch = {.pattern = options->pattern, .form = options->form, .payloads = &hub->payloads}};
    hub->metrics[METRIC_SUBSCRIPTIONS]++;
    if (!copy_text(&follower->topic, options->topic) || !copy_text(&follower->from, options->from) ||
        !copy_text(&follower->filter, options->filter) || !copy_text(&follower->group, options->group)) {
        release(follower);
        return error_no_memory(err);
    }
    follower->batch.typed = follower->topic;
    follower->batch.from = follower->from;
    (void)snprintf(follower->batch.ahead, sizeof follower->batch.ahead, "%s", options->ahead ? options->ahead : "");
    submit(follower, &hub->readers, run_open, after_open);
    *out = follower;
    return ALDER_OK;
}

void follower_pull(struct follower *follower)
{
    follower->wanted = true;
    follower->dry = false;
    go_on(follower);
}

void follower_close(struct follower *follower)
{
    if (!follower)
        return;
    follower->closed = true;
    go_on(follower);
}
