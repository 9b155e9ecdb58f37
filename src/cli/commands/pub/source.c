#include "cli/commands/pub/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/nfc.h"
#include "cli/topics/selection.h"

/* Room for the largest payload in base64, with its headers. */
enum { JSON_LINE_MAX = 16 << 20 };

static enum alder_status check_options(const struct cli *cli, struct alder_error *err)
{
    TRY(cli_exclude(cli, "lines", "jsonl", err));
    TRY(cli_exclude(cli, "subject", "template", err));
    if (cli_argument(cli, 1) && (cli_has(cli, "lines") || cli_has(cli, "jsonl")))
        return error_set(err, ALDER_INVALID, "--lines and --jsonl read stdin, so give no TEXT; for a file, use < FILE");
    if (cli_number(cli, "ttl", 1) == 0)
        return error_set(err, ALDER_INVALID, "--ttl must be more than 0; leave it out to keep the event");
    return ALDER_OK;
}

enum alder_status pub_source_open(struct pub_source *source, const struct cli *cli, struct alder_error *err)
{
    bool is_jsonl = cli_has(cli, "jsonl");
    *source = (struct pub_source){
        .input = {.fd = STDIN_FILENO,
                  .record_max = is_jsonl ? JSON_LINE_MAX : ALDER_PAYLOAD_MAX,
                  .whole = !is_jsonl && !cli_has(cli, "lines")},
        .is_jsonl = is_jsonl,
        .defaults = ALDER_OPTIONS(alder_message, .subject = cli_text(cli, "subject"), .id = cli_text(cli, "id"),
                                  .ttl_ms = cli_number(cli, "ttl", 0)),
        .template = {.text = nfc_copy(slice_from_text(cli_text(cli, "template"))),
                     .hash = nfc_copy(slice_from_text(cli_text(cli, "hash")))},
    };
    if (!source->template.text || !source->template.hash)
        return error_no_memory(err);
    TRY(check_options(cli, err));
    if (cli_has(cli, "parent")) {
        if (alder_cid_parse(&source->parent, cli_text(cli, "parent"), err) != ALDER_OK)
            return error_wrap(err, ALDER_INVALID, "--parent");
        source->defaults.parent = &source->parent;
    }
    source->defaults.headers = cli_pairs(cli, "header", &source->defaults.header_count);
    const char *text = cli_argument(cli, 1);
    if (text) {
        buffer_append(&source->input.data, text, strlen(text) + 1);
        TRY(buffer_status(&source->input.data, err));
        source->input.data.len--;
        source->input.ended = true;
    }
    return selection_strategy(&source->template.strategy, cli, err);
}

/* Files that were joined with cat have a byte order mark in the middle, so any line may start with one. */
static struct slice skip_padding(struct slice json)
{
    if (slice_starts_with(json, slice_from_text("\xef\xbb\xbf")))
        json = (struct slice){json.data + 3, json.len - 3};
    while (json.len > 0 && (json.data[0] == ' ' || json.data[0] == '\t' || json.data[0] == '\r'))
        json = (struct slice){json.data + 1, json.len - 1};
    return json;
}

static enum alder_status load_json(struct json_document *out, struct slice json, struct alder_error *err)
{
    json = skip_padding(json);
    if (json.len >= 2 && (json.data[0] >= 0xfe || json.data[0] == 0 || json.data[1] == 0))
        return error_set(err, ALDER_INVALID, "looks like UTF-16; save it as UTF-8");
    struct json_fault fault;
    if (!json_check(json, &fault))
        return error_set(err, ALDER_INVALID, "not JSON at column %zu: %s", fault.column, fault.why);
    return json_document_open(out, json, err);
}

static enum alder_status make_subject(struct pub_source *source, struct alder_message *message, struct alder_error *err)
{
    SCOPED(json_document_free) struct json_document payload = {0};
    enum alder_status status = load_json(&payload, (struct slice){message->payload.data, message->payload.len}, err);
    if (status == ALDER_OK)
        status = pub_subject(&source->subject, &source->template, &payload, err);
    message->subject = source->subject;
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "--template cannot use the payload");
}

/* What `sub --json` prints between events. */
static bool is_notice(struct slice object)
{
    bool has_kind = json_member(object, "withdrawn").len > 0 || json_member(object, "fork").len > 0 ||
                    json_member(object, "gap").len > 0;
    return has_kind && json_member(object, "topic").len > 0 && json_member(object, "text").len == 0 &&
           json_member(object, "base64").len == 0;
}

/* ALDER_END for a line that is passed over: a notice, or a blank one where JSON is wanted. */
static enum alder_status make_message(struct pub_source *source, struct slice record, struct alder_error *err)
{
    struct alder_message *message = &source->current.message;
    *message = source->defaults;
    message->payload = (struct alder_bytes){record.data, record.len};
    if (!source->input.whole && (source->is_jsonl || source->template.strategy) && skip_padding(record).len == 0)
        return ALDER_END;
    if (source->is_jsonl) {
        if (slice_starts_with(skip_padding(record), slice_from_text("[")))
            return error_set(err, ALDER_INVALID,
                             "--jsonl takes one object a line, not an array; jq -c '.[]' converts one");
        TRY(load_json(&source->line, record, err));
        enum alder_status status = json_message_read(&source->current, &source->line, &source->defaults, err);
        if (status != ALDER_OK)
            return is_notice(source->line.root) ? ALDER_END : status;
    }
    source->messages++;
    /* One --id for many events would make all but the first a retry. */
    if (!source->input.whole && message->id && message->id == source->defaults.id) {
        char *id;
        if (asprintf(&id, "%s:%" PRIu64, message->id, source->messages) < 0)
            return error_no_memory(err);
        message->id = source->id = id;
    }
    return source->template.strategy && !message->subject ? make_subject(source, message, err) : ALDER_OK;
}

static void release_current(struct pub_source *source)
{
    free(source->subject);
    free(source->id);
    source->subject = source->id = NULL;
}

enum alder_status pub_source_next(struct pub_source *source, const struct alder_message **out, struct alder_error *err)
{
    release_current(source);
    enum alder_status status;
    uint64_t line;
    do {
        struct slice record;
        line = source->input.records + 1;
        status = input_take(&source->input, &record, err);
        if (status == ALDER_BUSY || status == ALDER_END)
            return status;
        if (status == ALDER_OK)
            status = make_message(source, record, err);
    } while (status == ALDER_END);
    if (status != ALDER_OK)
        return source->input.whole ? status : error_wrap(err, status, "line %" PRIu64, line);
    *out = &source->current.message;
    return ALDER_OK;
}

void pub_source_close(struct pub_source *source)
{
    release_current(source);
    json_document_free(&source->line);
    json_message_free(&source->current);
    alder_free(source->template.strategy);
    free(source->template.text);
    free(source->template.hash);
    buffer_free(&source->input.data);
}
