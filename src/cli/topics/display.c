#include "cli/topics/display.h"

#include <string.h>
#include <time.h>

#include "cli/io/output.h"
#include "cli/text/values.h"

enum { SHORT_ID_LEN = 8 };

enum alder_status display_open(struct display *display, struct cli *cli, bool for_terminal, struct alder_error *err)
{
    *display = (struct display){.form = cli_has(cli, "raw") ? DISPLAY_RAW : DISPLAY_LINE,
                                .shows_topic = cli_has(cli, "recursive") || alder_is_pattern(cli_argument(cli, 0))};
    if (cli->json || for_terminal)
        display->form = cli->json ? DISPLAY_JSON : DISPLAY_TERMINAL;
    return display->form == DISPLAY_TERMINAL ? alder_names(cli->node, &display->names, err) : ALDER_OK;
}

void display_close(struct display *display)
{
    display_held_notices(display);
    alder_free(display->names);
}

const char *display_name(const struct alder_names *names, const struct alder_peer *peer)
{
    for (size_t i = 0; names && i < names->count; i++)
        if (memcmp(&names->items[i]->peer, peer, sizeof *peer) == 0)
            return names->items[i]->name;
    return NULL;
}

void display_author(struct buffer *out, const struct alder_names *names, const struct alder_peer *peer)
{
    const char *name = display_name(names, peer);
    if (!name)
        buffer_append_byte(out, '~');
    output_escape(out,
                  slice_from_text(name ? name : value_peer_text(peer).text + ALDER_PEER_TEXT_SIZE - 1 - SHORT_ID_LEN));
}

static void append_word(struct buffer *out, const char *before, const char *text, const char *after)
{
    buffer_append_text(out, before);
    output_escape(out, slice_from_text(text));
    buffer_append_text(out, after);
}

void display_file(struct buffer *out, const struct alder_event *event)
{
    append_word(out, "[", event->file->name ? event->file->name : "a file", ", ");
    append_word(out, "", value_size_text(event->file->size).text, ": alder fetch ");
    append_word(out, "", value_cid_text(&event->cid).text, "]");
}

static void append_for_terminal(const struct display *display, struct buffer *out, const struct alder_event *event)
{
    char time[ALDER_TIME_TEXT_SIZE] = "";
    struct tm local;
    if (localtime_r(&(time_t){(time_t)(alder_event_time(event) / 1000000)}, &local))
        (void)strftime(time, sizeof time, "%Y-%m-%d %H:%M:%S", &local);
    append_word(out, "", time, "  ");
    if (display->shows_topic)
        append_word(out, "", strchr(event->topic, '/') + 1, "  ");
    display_author(out, display->names, &event->author);
    buffer_append(out, "  ", 2);
    if (event->revoked)
        buffer_append_text(out, "(revoked device) ");
    if (event->subject)
        append_word(out, "[", event->subject, "] ");
    if (event->write != ALDER_NO_WRITE)
        buffer_append_text(out, event->write == ALDER_SET ? "= " : "(unset)");
    if (event->expires_in_ms > 0)
        append_word(out, "(", value_time_left_text(event->expires_in_ms).text, " left) ");
    output_escape(out, (struct slice){event->payload.data, event->payload.len});
    if (event->file && event->payload.len > 0)
        buffer_append(out, "  ", 2);
    if (event->file)
        display_file(out, event);
}

void display_event(struct display *display, struct buffer *out, const struct alder_event *event)
{
    if (display->form == DISPLAY_JSON)
        json_put_event(out, event, &display->cache);
    else if (display->form == DISPLAY_TERMINAL)
        append_for_terminal(display, out, event);
    else
        buffer_append(out, event->payload.data, event->payload.len);
    if (display->form != DISPLAY_RAW)
        buffer_append_byte(out, '\n');
}

void display_held_notices(struct display *display)
{
    static const char *const nouns[] = {[ALDER_WITHDRAWN] = "more withdrawn event",
                                        [ALDER_FORK] = "more fork",
                                        [ALDER_GAP] = "more gap",
                                        [ALDER_DELETED] = "more deleted event",
                                        [ALDER_EXPIRED] = "more expired event"};
    for (enum alder_event_kind kind = ALDER_WITHDRAWN; kind <= ALDER_EXPIRED; kind++) {
        if (display->notices[kind] > 1)
            output_note("and %s; 'sub --json' names each",
                        value_count_text(display->notices[kind] - 1, nouns[kind]).text);
        display->notices[kind] = 0;
    }
}

void display_notice(struct display *display, const struct alder_event *notice)
{
    if (notice->kind == ALDER_CAUGHT_UP || notice->kind > ALDER_EXPIRED || display->notices[notice->kind]++ > 0)
        return;
    output_flush(NULL);
    if (notice->kind == ALDER_WITHDRAWN)
        output_note("%s: event %s is withdrawn, because its publisher was removed or its device revoked", notice->topic,
                    value_cid_text(&notice->cid).text);
    else if (notice->kind == ALDER_DELETED)
        output_note("%s: event %s was deleted", notice->topic, value_cid_text(&notice->cid).text);
    else if (notice->kind == ALDER_EXPIRED)
        output_note("%s: event %s has expired", notice->topic, value_cid_text(&notice->cid).text);
    else if (notice->kind == ALDER_FORK)
        output_note("%s: the history forks at seal %s, as after a restored backup; both branches are kept",
                    notice->topic, value_cid_text(&notice->seal).text);
    else if (notice->kind == ALDER_GAP && notice->damaged)
        output_note("%s: events sealed at or before %s are missing, because their stored copy is damaged; see "
                    "'alder verify'",
                    notice->topic, notice->created);
    else if (notice->kind == ALDER_GAP)
        output_note("%s: retention has dropped the events before %s", notice->topic, notice->created);
}

void display_peer(bool json, const char *name, const struct alder_peer *peer)
{
    if (!json) {
        output_line("%s%s%s", value_peer_text(peer).text, name ? "  " : "", name ? name : "");
        return;
    }
    json_put_peer(output_open_object(), "id", peer);
    if (name)
        json_put_text(output_buffer(), "name", name);
    output_close_object();
}
