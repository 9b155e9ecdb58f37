/* One loop feeds the publisher from the input and prints its results, so that neither waits for the other. */
#include "cli/commands/pub/publishing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/pub/copies.h"
#include "cli/commands/pub/outcome.h"
#include "cli/commands/pub/source.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

enum { FAILURES_SHOWN_MAX = 10, REQUESTS_SHOWN_MAX = 10 };

struct line {
    uint64_t number;
    bool is_copy;
    struct alder_cid original;
    bool has_id;
    uint64_t ttl_ms;
};

struct publishing {
    struct cli *cli;
    char *topic;
    struct pub_source source;
    struct alder_publisher *publisher;
    const struct alder_message *held; /* Read, but the pipeline had no room for it, or still has its parent. */
    bool held_is_linked;
    struct pub_copies copies;
    bool reading;
    bool input_left;             /* It stopped reading before the end. */
    ARRAY_OF(struct line) lines; /* The input line of each message in the pipeline, oldest first. */
    uint64_t last_line;          /* Of the last message that entered it. */
    uint64_t reached_line;       /* Of the results so far, none after this line's was published. */
    bool last_failed;            /* The latest result. */
    uint64_t published, failures;
    struct alder_error failure; /* The first. */
    struct outcome outcome;
};

static void stop_reading(struct publishing *pub, bool at_end)
{
    if (!pub->reading)
        return;
    pub->reading = false;
    pub->input_left = !at_end;
    pub->held = NULL;
    outcome_restart_clock(&pub->outcome);
    alder_publisher_flush(pub->publisher, NULL); /* If this fails, so do the results. */
}

/* The first failure ends the input. What is in the pipeline still gets its result. */
static void record_failure(struct publishing *pub, const struct alder_error *failure)
{
    if (pub->failures++ == 0)
        pub->failure = *failure;
    else if (pub->failures <= FAILURES_SHOWN_MAX)
        output_note("%s", failure->message);
    if (failure->status == ALDER_UNKNOWN)
        pub->failure.status = ALDER_UNKNOWN;
    stop_reading(pub, false);
}

static void record_line_failure(struct publishing *pub, uint64_t line, struct alder_error *failure)
{
    if (!pub->source.input.whole)
        error_wrap(failure, failure->status, "line %" PRIu64, line);
    record_failure(pub, failure);
}

/* Puts the next message in the pipeline. ALDER_BUSY if that is full, or the input has no whole message. */
static enum alder_status add_message(struct publishing *pub, struct alder_error *err)
{
    struct pub_source *source = &pub->source;
    if (!pub->held)
        TRY(pub_source_next(source, &pub->held, err));
    if (source->current.is_copy && !pub->held_is_linked)
        TRY(pub_copies_link(&pub->copies, &source->current, err));
    enum alder_status status = alder_publisher_add(pub->publisher, pub->held, true, err);
    pub->held_is_linked = status == ALDER_BUSY;
    TRY(status);
    struct line line = {source->line_number, source->current.is_copy, source->current.original, pub->held->id != NULL,
                        pub->held->ttl_ms};
    pub->last_line = line.number;
    pub->held = NULL;
    return ARRAY_APPEND(&pub->lines, line, err);
}

static void add_messages(struct publishing *pub)
{
    struct alder_error failure;
    for (enum alder_status status; pub->reading && (status = add_message(pub, &failure)) != ALDER_BUSY;) {
        if (status == ALDER_END)
            stop_reading(pub, true);
        else if (status != ALDER_OK)
            record_line_failure(pub, pub->source.line_number, &failure);
    }
}

/* Another ttl does not make a retry a conflict, so the event may last longer or shorter than is now asked. */
static void note_other_ttl(const struct publishing *pub, const struct alder_cid *cid, uint64_t ttl_ms)
{
    SCOPED_RESULT struct alder_object *first = NULL;
    enum alder_status status = alder_get(pub->cli->node, cid, &first, NULL);
    if (status == ALDER_NOT_FOUND && ttl_ms == 0 && !outcome_is_ephemeral(&pub->outcome))
        output_note(
            "the id was used before, for an event that has expired or was deleted; use a new id to publish it again");
    else if (first && first->event && first->event->ttl_ms != ttl_ms)
        output_note("the id was used before, with %s%s, which still holds; use a new id to publish it again",
                    first->event->ttl_ms ? "a ttl of " : "no ttl",
                    first->event->ttl_ms ? value_duration_text(first->event->ttl_ms).text : "");
}

/* Prints the results that are ready. Asking for one also sends off what add_messages() has added. */
static enum alder_status collect(struct publishing *pub, size_t *collected, struct alder_error *err)
{
    enum alder_status status = ALDER_OK;
    for (*collected = 0; *collected < pub->lines.count; ++*collected) {
        const struct line *line = &pub->lines.items[*collected];
        struct alder_cid cid;
        status = alder_publisher_next(pub->publisher, &cid, 0, err);
        if (status == ALDER_TIMEOUT || status == ALDER_INTERRUPTED)
            break;
        if (!pub->last_failed || status == ALDER_OK || status == ALDER_UNKNOWN)
            pub->reached_line = line->number;
        if (status != ALDER_OK && !(status == ALDER_CONFLICT && pub->last_failed))
            record_line_failure(pub, line->number, err);
        /* The publisher refuses all that follows, so one note stands for those lines. */
        if (status == ALDER_CONFLICT) {
            pub->input_left |= pub->last_failed || pub->lines.count > *collected + 1;
            pub->lines.count = *collected + 1;
        }
        pub->last_failed = status != ALDER_OK;
        if (status != ALDER_OK)
            continue;
        if (line->is_copy)
            pub_copies_settle(&pub->copies, &line->original, &cid);
        output_result(pub->cli->json, "cid", value_cid_text(&cid).text);
        if (pub->published++ == 0 && line->has_id) /* A look-up for each would slow a flood. */
            note_other_ttl(pub, &cid, line->ttl_ms);
    }
    if (*collected > 0)
        ARRAY_REMOVE(&pub->lines, 0, *collected);
    return status == ALDER_INTERRUPTED ? status : ALDER_OK;
}

static void name_kept_requests(const struct publishing *pub)
{
    struct alder_cid id;
    for (size_t i = 0; i < pub->lines.count && i < REQUESTS_SHOWN_MAX; i++) {
        if (!alder_publisher_request_id(pub->publisher, i, &id))
            continue;
        if (pub->source.input.whole)
            output_note("the request's id is %s; 'alder delete' takes it back", value_cid_text(&id).text);
        else
            output_note("line %" PRIu64 ": the request's id is %s; 'alder delete' takes it back",
                        pub->lines.items[i].number, value_cid_text(&id).text);
    }
}

static enum alder_status explain_timeout(const struct publishing *pub, struct alder_error *err)
{
    TRY(outcome_explain_timeout(&pub->outcome, alder_publisher_requests_kept(pub->publisher), err));
    return error_set(err, ALDER_TIMEOUT, "timed out with %s unconfirmed; --id makes it safe to try again",
                     value_count_text(pub->lines.count, "event").text);
}

/* The clock runs once the input has ended, or while a full pipeline keeps it from being read. */
static enum alder_status wait_for_work(struct publishing *pub, struct alder_error *err)
{
    bool wants_input = pub->reading && !pub->held;
    if (!wants_input && stop_ms_until(pub->outcome.deadline_ms) == 0)
        return explain_timeout(pub, err);
    /* When only the reader of the CIDs has gone, the events are still wanted. */
    struct alder_error failure;
    if (output_flush(&failure) == ALDER_IO && pub->reading && pub->failures == 0) {
        record_failure(pub, &failure);
        return ALDER_OK;
    }
    struct pollfd fds[] = {{.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
                           {.fd = pub->lines.count > 0 ? alder_publisher_fd(pub->publisher) : -1, .events = POLLIN}};
    if (wants_input && cli_has(pub->cli, "timeout"))
        stop_after(UINT64_MAX);
    TRY(stop_poll(fds, 2, wants_input ? ALDER_FOREVER : stop_ms_until(pub->outcome.deadline_ms), err));
    if (wants_input)
        outcome_restart_clock(&pub->outcome);
    if (fds[0].revents && input_fill(&pub->source.input, &failure) != ALDER_OK)
        record_failure(pub, &failure);
    return ALDER_OK;
}

static enum alder_status publish_all(struct publishing *pub, struct alder_error *err)
{
    pub->reading = true;
    outcome_restart_clock(&pub->outcome);
    for (;;) {
        size_t collected;
        add_messages(pub);
        TRY(collect(pub, &collected, err));
        if (!pub->reading && pub->lines.count == 0)
            return ALDER_OK;
        if (collected > 0 && pub->lines.count == 0 && !pub->held)
            outcome_ask_early(&pub->outcome);
        if (collected > 0 && (pub->reading || !cli_has(pub->cli, "timeout")))
            outcome_restart_clock(&pub->outcome);
        if (collected == 0 || !pub->held)
            TRY(wait_for_work(pub, err));
    }
}

static enum alder_status publish(struct publishing *pub, struct alder_error *err)
{
    TRY(outcome_await_rules(&pub->outcome, err));
    if (!pub->source.input.ended)
        input_prompt(pub->source.input.whole ? "the event" : "one event a line");
    enum alder_status status = publish_all(pub, err);
    output_flush(NULL);
    if (status == ALDER_INTERRUPTED && pub->lines.count > 0)
        output_note("interrupted with %s unconfirmed", value_count_text(pub->lines.count, "event").text);
    if (pub->failures > FAILURES_SHOWN_MAX)
        output_note("%s failed in all", value_count_text(pub->failures, "line").text);
    if ((pub->input_left || pub->held) && pub->last_line > 0 && !pub->source.input.whole)
        output_note("nothing after line %" PRIu64 " was published",
                    pub->lines.count > 0 ? pub->last_line : pub->reached_line);
    if (status == ALDER_TIMEOUT)
        name_kept_requests(pub);
    if (status == ALDER_OK && pub->published > 0)
        status = outcome_hand_over(&pub->outcome, err);
    if (pub->failures == 0)
        return status;
    *err = pub->failure;
    if (err->status == ALDER_NOT_FOUND && pub->last_line > 0)
        outcome_explain_isolation(&pub->outcome, err);
    return err->status;
}

static void publishing_free(struct publishing *pub)
{
    alder_publisher_close(pub->publisher);
    map_free(&pub->copies.by_original);
    pub_source_close(&pub->source);
    free(pub->lines.items);
    alder_free(pub->topic);
}

enum alder_status publishing_run(struct cli *cli, enum alder_write write, struct alder_error *err)
{
    bool is_pub = write == ALDER_NO_WRITE;
    struct alder_publisher_options options = ALDER_OPTIONS(
        alder_publisher_options, .linger_ms = is_pub ? cli_number32(cli, "linger", 0) : 0, .stops_at_failure = true);
    SCOPED(publishing_free) struct publishing pub = {.cli = cli};
    TRY(is_pub ? pub_source_open(&pub.source, cli, err) : pub_source_open_write(&pub.source, cli, write, err));
    TRY(topic_argument_to_join(cli, cli_argument(cli, 0), &pub.topic, err));
    pub.outcome = (struct outcome){.cli = cli, .topic = pub.topic};
    TRY(alder_publisher_open(&pub.publisher, cli->node, pub.topic, &options, err));
    if (alder_publisher_fd(pub.publisher) < 0)
        return error_system(err, errno, "cannot wait for the node");
    pub.copies = pub_copies_start(cli->node, pub.topic);
    return publish(&pub, err);
}
