#include "cli/commands/chat/transcript.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "cli/io/stop.h"
#include "cli/scope.h"
#include "cli/topics/display.h"

enum { PAGE = 200, LINES_KEPT = 1000, TAKEN_AT_ONCE = 512, SHOWN_BYTES_MAX = 16 << 10, QUOTED_BYTES_MAX = 400 };

static wchar_t *show_payload(struct alder_bytes payload, size_t bytes_max, bool keeps_breaks)
{
    struct slice text = {payload.data, payload.len};
    while (text.len > 0 && (text.data[text.len - 1] == '\n' || text.data[text.len - 1] == '\r'))
        text.len--;
    if (text.len <= bytes_max)
        return wide_from_text(text, keeps_breaks);
    size_t end = 0;
    for (size_t len; end < bytes_max; end += len)
        characters_first((struct slice){text.data + end, text.len - end}, &len);
    char note[48];
    SCOPED(buffer_free) struct buffer cut = {0};
    buffer_append(&cut, text.data, end);
    buffer_append(&cut, note, (size_t)snprintf(note, sizeof note, "… (%zu more bytes)", payload.len - end));
    return cut.failed ? NULL : wide_from_text(buffer_view(&cut), keeps_breaks);
}

static wchar_t *show_event(const struct alder_event *event, size_t bytes_max)
{
    if (!event->file)
        return show_payload(event->payload, bytes_max, true);
    SCOPED(buffer_free) struct buffer text = {0};
    display_file(&text, event);
    buffer_append_byte(&text, '\n');
    size_t heading_len = text.len;
    buffer_append(&text, event->payload.data, event->payload.len);
    return text.failed ? NULL : show_payload((struct alder_bytes){text.data, text.len}, heading_len + bytes_max, true);
}

static void remove_message(struct transcript *transcript, size_t index)
{
    struct message *message = transcript->messages.items[index];
    if (transcript->chosen == message)
        transcript->chosen = NULL;
    if (transcript->anchor == message)
        transcript->anchor = index > 0 ? transcript->messages.items[index - 1] : NULL;
    free(message->text);
    free(message->quoted);
    free(message);
    ARRAY_REMOVE(&transcript->messages, index, 1);
}

static bool find_answered(const struct transcript *transcript, const struct alder_event *event, struct alder_cid *out)
{
    for (size_t i = 0; i < event->header_count; i++)
        if (strcmp(event->headers[i].name, ALDER_REPLY_TO) == 0)
            return alder_cid_parse(out, event->headers[i].value, NULL) == ALDER_OK;
    if (transcript->replies_by_parent && event->parent)
        *out = *event->parent;
    return transcript->replies_by_parent && event->parent;
}

static void quote(const struct transcript *transcript, struct message *message)
{
    for (size_t i = transcript->messages.count; i-- > 0;) {
        const struct message *earlier = transcript->messages.items[i];
        if (memcmp(&earlier->cid, &message->answers, sizeof message->answers) == 0) {
            message->quoted_author = earlier->author;
            message->quoted = wcsdup(earlier->text);
            return;
        }
    }
    SCOPED_RESULT struct alder_object *object = NULL;
    /* A header can name any event, and must not bring another conversation's words into this one. */
    if (alder_get(transcript->node, &message->answers, &object, NULL) == ALDER_OK && object->event &&
        !object->withdrawn && strcmp(object->topic, transcript->topic) == 0) {
        message->quoted_author = object->event->author;
        message->quoted = show_event(object->event, QUOTED_BYTES_MAX);
    }
}

static enum alder_status insert_message(struct transcript *transcript, size_t index, const struct alder_event *event,
                                        struct alder_error *err)
{
    struct message *message = malloc(sizeof *message);
    struct message **slot = message ? ARRAY_INSERT(&transcript->messages, index) : NULL;
    if (!slot) {
        free(message);
        return error_no_memory(err);
    }
    *slot = message;
    *message = (struct message){.cid = event->cid,
                                .author = event->author,
                                .time_us = alder_event_time(event),
                                .clock_us = event->clock_us,
                                .arrival = event->arrival,
                                .by_revoked_device = event->revoked,
                                .expires_ms = event->expires_in_ms ? stop_now_ms() + event->expires_in_ms : 0,
                                .text = show_event(event, SHOWN_BYTES_MAX)};
    alder_event_order(message->order, event);
    message->is_reply = find_answered(transcript, event, &message->answers);
    if (message->text)
        return ALDER_OK;
    remove_message(transcript, index);
    return error_no_memory(err);
}

enum alder_status transcript_load_older(struct transcript *transcript, char cursor[ALDER_CURSOR_TEXT_SIZE],
                                        struct alder_error *err)
{
    struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .backward = true);
    options.after = transcript->messages.count > 0 ? transcript->messages.items[0]->order : NULL;
    SCOPED_READER struct alder_reader *log = NULL;
    transcript->has_older = false;
    TRY(alder_log(&log, transcript->node, transcript->topic, &options, err));
    enum alder_status status = ALDER_OK;
    uint64_t latest = 0;
    size_t count = 0;
    for (const struct alder_event *event; count < PAGE && status == ALDER_OK;) {
        if ((status = alder_reader_next(log, &event, 0, err)) != ALDER_OK)
            break;
        if (event->kind == ALDER_GAP && transcript->gap_us == 0 && transcript->messages.count > 0)
            transcript->gap_us = transcript->messages.items[0]->clock_us;
        if (event->kind != ALDER_EVENT)
            continue;
        if (cursor && event->arrival > latest) {
            latest = event->arrival;
            alder_event_cursor(cursor, event);
        }
        status = insert_message(transcript, 0, event, err);
        count += status == ALDER_OK;
    }
    for (size_t i = 0; i < count; i++)
        if (transcript->messages.items[i]->is_reply)
            quote(transcript, transcript->messages.items[i]);
    transcript->has_older = status == ALDER_OK;
    return end_is_ok(status);
}

enum alder_status transcript_open(struct transcript *transcript, struct alder_node *node, const char *topic,
                                  struct alder_error *err)
{
    *transcript = (struct transcript){.node = node, .topic = topic};
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    if (alder_topic_info(node, topic, &info, NULL) == ALDER_OK)
        transcript->replies_by_parent = info->descriptor && info->descriptor->linking == ALDER_LINKING_CUSTOM;
    char cursor[ALDER_CURSOR_TEXT_SIZE] = "";
    enum alder_status status = transcript_load_older(transcript, cursor, err);
    struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .from = *cursor ? cursor : NULL);
    /* A missing or unreadable topic can change once it has caught up, and the subscription says if it does not. */
    if (status == ALDER_OK || status == ALDER_NOT_FOUND || status == ALDER_REJECTED)
        status = alder_subscribe(&transcript->live, node, topic, &options, err);
    if (status != ALDER_OK)
        transcript_close(transcript);
    return status;
}

void transcript_close(struct transcript *transcript)
{
    alder_reader_close(transcript->live);
    while (transcript->messages.count > 0)
        remove_message(transcript, transcript->messages.count - 1);
    free(transcript->messages.items);
    *transcript = (struct transcript){0};
}

static enum alder_status take_event(struct transcript *transcript, const struct alder_event *event,
                                    struct alder_error *err)
{
    char order[ALDER_ORDER_TEXT_SIZE];
    alder_event_order(order, event);
    size_t index = transcript->messages.count;
    int place = -1;
    while (index > 0 && (place = strcmp(transcript->messages.items[index - 1]->order, order)) > 0)
        index--;
    if (place == 0 || (index == 0 && transcript->has_older))
        return ALDER_OK;
    TRY(insert_message(transcript, index, event, err));
    if (transcript->messages.items[index]->is_reply)
        quote(transcript, transcript->messages.items[index]);
    if (transcript->messages.count > LINES_KEPT && !transcript->anchor &&
        transcript->chosen != transcript->messages.items[0]) {
        remove_message(transcript, 0);
        transcript->has_older = true;
    }
    return ALDER_OK;
}

/* Removes a message, and its words from the replies that quote it. */
static void forget(struct transcript *transcript, const struct alder_cid *cid)
{
    for (size_t i = transcript->messages.count; i-- > 0;) {
        struct message *message = transcript->messages.items[i];
        if (memcmp(&message->cid, cid, sizeof *cid) == 0) {
            remove_message(transcript, i);
        } else if (message->quoted && memcmp(&message->answers, cid, sizeof *cid) == 0) {
            free(message->quoted);
            message->quoted = NULL;
        }
    }
}

enum alder_status transcript_follow(struct transcript *transcript, size_t *count, struct alder_error *err)
{
    for (*count = 0; *count < TAKEN_AT_ONCE; ++*count) {
        const struct alder_event *event;
        TRY(alder_reader_next(transcript->live, &event, 0, err));
        if (event->kind == ALDER_EVENT)
            TRY(take_event(transcript, event, err));
        else if (event->kind == ALDER_WITHDRAWN || event->kind == ALDER_DELETED || event->kind == ALDER_EXPIRED)
            forget(transcript, &event->cid);
        else if (event->kind == ALDER_GAP)
            transcript->gap_us = event->clock_us;
    }
    return ALDER_OK;
}
