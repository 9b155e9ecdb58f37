#include "cli/commands/sub/handler.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"
#include "platform/file.h"

enum { FIRST_PAUSE_MS = 250, PAUSE_MAX_MS = 30000 };

enum alder_status handler_open(struct handler *handler, struct cli *cli, struct alder_error *err)
{
    TRY(cli_require(cli, "retries", "exec", err));
    TRY(cli_require(cli, "dead-letter", "exec", err));
    TRY(cli_require(cli, "backoff", "retries", err));
    *handler = (struct handler){
        .node = cli->node,
        .child = {.command = cli_text(cli, "exec"), .keeps_errors = cli_has(cli, "dead-letter")},
        .retries = cli_number32(cli, "retries", 0),
        .first_pause_ms = cli_number(cli, "backoff", FIRST_PAUSE_MS),
        .group = cli_text(cli, "group"),
    };
    if (!cli_has(cli, "dead-letter"))
        return ALDER_OK;
    return topic_argument_to_join(cli, cli_text(cli, "dead-letter"), &handler->dead_letters, err);
}

enum alder_status handler_check(struct handler *handler, struct cli *cli, const char *topic, struct alder_error *err)
{
    if (!handler->dead_letters)
        return ALDER_OK;
    bool comes_back = false;
    if (!topic) /* Placeholders can make this fail, and then the first such letter is refused. */
        alder_pattern_match(cli_argument(cli, 0), '.', NULL, strchr(handler->dead_letters, '/') + 1, &comes_back, NULL);
    if (comes_back)
        return error_set(err, ALDER_INVALID, "--dead-letter: the pattern matches that topic too");
    struct alder_failure failure = ALDER_OPTIONS(alder_failure, .topic = handler->dead_letters);
    enum alder_status status = alder_dead_letter_check(handler->node, topic, &failure, err);
    if (status == ALDER_NOT_FOUND) {
        TRY(alder_sync(handler->node, handler->dead_letters, 0, ALDER_FOREVER, NULL, err));
        status = alder_dead_letter_check(handler->node, topic, &failure, err);
    }
    return status == ALDER_OK ? status : error_wrap(err, status, "--dead-letter");
}

static enum alder_status try_once(struct handler *handler, const struct alder_event *event, uint64_t number,
                                  struct alder_error *err)
{
    char cursor[ALDER_CURSOR_TEXT_SIZE], try[24];
    alder_event_cursor(cursor, event);
    (void)snprintf(try, sizeof try, "%" PRIu64, number);
    child_set_event(&handler->child, event);
    child_set(&handler->child, "ALDER_PUBLISHER", value_peer_text(&event->publisher).text);
    child_set(&handler->child, "ALDER_CURSOR", cursor);
    child_set(&handler->child, "ALDER_TRY", try);
    return child_run(&handler->child, buffer_view(&handler->input), err);
}

static enum alder_status pause_for(uint64_t pause_ms, struct alder_error *err)
{
    uint64_t end_ms = stop_now_ms() + min_u64(pause_ms, INT64_MAX);
    while (stop_now_ms() < end_ms)
        TRY(stop_poll(NULL, 0, stop_ms_until(end_ms), err));
    return ALDER_OK;
}

static enum alder_status give_up(struct handler *handler, const struct alder_event *event, uint64_t tries,
                                 struct alder_error *err)
{
    const struct child *child = &handler->child;
    char reason[64];
    (void)snprintf(reason, sizeof reason, "the --exec command exited with %d", child->exit_code);
    if (!handler->dead_letters)
        return error_set(err, ALDER_IO, "%s on event %s%s", reason, value_cid_text(&event->cid).text,
                         handler->group ? "; the group will get that event again" : "");
    struct alder_failure failure = ALDER_OPTIONS(alder_failure, .topic = handler->dead_letters, .group = handler->group,
                                                 .reason = reason, .error_output = {child->errors, child->errors_len},
                                                 .exit_code = (uint32_t)child->exit_code, .tries = tries);
    enum alder_status status = alder_dead_letter(handler->node, event, &failure, ALDER_FOREVER, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "the dead letter for %s", value_cid_text(&event->cid).text);
    output_note("%s on event %s; it has gone to %s", reason, value_cid_text(&event->cid).text, handler->dead_letters);
    return ALDER_OK;
}

enum alder_status handler_run(struct handler *handler, struct alder_reader *reader, const struct alder_event *event,
                              struct alder_error *err)
{
    TRY(buffer_status(&handler->input, err));
    SCOPED_FD int lock_fd = -1;
    TRY(alder_reader_share_lock(reader, &lock_fd, err));
    handler->child.lock_fd = lock_fd;
    uint64_t pause_ms = handler->first_pause_ms;
    for (uint64_t tries = 1;; tries++) {
        TRY(try_once(handler, event, tries, err));
        if (handler->child.exit_code == 0)
            return ALDER_OK;
        if (tries > handler->retries)
            return give_up(handler, event, tries, err);
        output_note("the --exec command exited with %d on event %s; trying again in %s", handler->child.exit_code,
                    value_cid_text(&event->cid).text, value_duration_text(pause_ms).text);
        TRY(pause_for(pause_ms, err));
        if (pause_ms < PAUSE_MAX_MS)
            pause_ms = min_u64(2 * pause_ms, PAUSE_MAX_MS);
    }
}

void handler_free(struct handler *handler)
{
    child_free(&handler->child);
    buffer_free(&handler->input);
    alder_free(handler->dead_letters);
}
