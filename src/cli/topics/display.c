#include "cli/topics/display.h"

#include <string.h>
#include <time.h>

#include "base/characters.h"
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
    if (name) {
        output_escape(out, slice_from_text(name));
        return;
    }
    char id[ALDER_PEER_TEXT_SIZE];
    alder_peer_text(id, peer);
    buffer_append_byte(out, '~');
    buffer_append(out, id + strlen(id) - SHORT_ID_LEN, SHORT_ID_LEN);
}

void display_excerpt(struct buffer *out, struct alder_bytes payload, size_t characters_max)
{
    const uint8_t *data = payload.data;
    size_t end = 0;
    for (size_t len; end < payload.len && characters_max-- > 0; end += len)
        characters_first((struct slice){data + end, payload.len - end}, &len);
    output_escape(out, (struct slice){data, end});
    if (end < payload.len)
        buffer_append(out, "...", 3);
}

static void append_word(struct buffer *out, const char *before, const char *text, const char *after)
{
    buffer_append_text(out, before);
    output_escape(out, slice_from_text(text));
    buffer_append_text(out, after);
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
    if (event->subject)
        append_word(out, "[", event->subject, "] ");
    output_escape(out, (struct slice){event->payload.data, event->payload.len});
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
    static const char *const nouns[] = {
        [ALDER_WITHDRAWN] = "more withdrawn event", [ALDER_FORK] = "more fork", [ALDER_GAP] = "more gap"};
    for (enum alder_event_kind kind = ALDER_WITHDRAWN; kind <= ALDER_GAP; kind++) {
        if (display->notices[kind] > 1)
            output_note("and %s; 'sub --json' names each",
                        value_count_text(display->notices[kind] - 1, nouns[kind]).text);
        display->notices[kind] = 0;
    }
}

void display_notice(struct display *display, const struct alder_event *notice)
{
    char text[ALDER_CID_TEXT_SIZE];
    if (notice->kind > ALDER_GAP || display->notices[notice->kind]++ > 0)
        return;
    output_flush(NULL);
    if (notice->kind == ALDER_WITHDRAWN) {
        alder_cid_text(text, &notice->cid);
        output_note("%s: event %s is withdrawn, because its publisher was removed", notice->topic, text);
    } else if (notice->kind == ALDER_FORK) {
        alder_cid_text(text, &notice->seal);
        output_note("%s: the history forks at seal %s, as after a restored backup; both branches are kept",
                    notice->topic, text);
    } else if (notice->kind == ALDER_GAP && notice->damaged) {
        output_note("%s: events sealed at or before %s are missing, because their stored copy is damaged; see "
                    "'alder verify'",
                    notice->topic, notice->created);
    } else if (notice->kind == ALDER_GAP) {
        output_note("%s: retention has dropped the events before %s", notice->topic, notice->created);
    }
}

void display_peer(bool json, const char *name, const struct alder_peer *peer)
{
    char id[ALDER_PEER_TEXT_SIZE];
    alder_peer_text(id, peer);
    if (!json) {
        output_line("%s%s%s", id, name ? "  " : "", name ? name : "");
        return;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "id", id);
    if (name)
        json_put_text(out, "name", name);
    output_close_object();
}
