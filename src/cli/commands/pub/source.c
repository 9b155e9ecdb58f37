#include "cli/commands/pub/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/nfc.h"
#include "cli/topics/selection.h"

/* Room for the largest event as `log --json` prints it, where a control character takes six bytes. */
enum { JSON_LINE_MAX = 50 << 20 };

static enum alder_status check_options(const struct cli *cli, struct alder_error *err)
{
    TRY(cli_exclude(cli, "lines", "jsonl", err));
    TRY(cli_exclude(cli, "subject", "template", err));
    if (cli_argument(cli, 1) && (cli_has(cli, "lines") || cli_has(cli, "jsonl")))
        return error_set(err, ALDER_INVALID, "--lines and --jsonl read stdin, so give no TEXT; for a file, use < FILE");
    return ALDER_OK;
}

/* What all the commands that publish have. `text` is the whole input, unless it is NULL. */
static enum alder_status take_common(struct pub_source *source, const struct cli *cli, const char *text,
                                     struct alder_error *err)
{
    if (cli_number(cli, "ttl", 1) == 0)
        return error_set(err, ALDER_INVALID, "--ttl must be more than 0; leave it out to keep the event");
    source->defaults.id = cli_text(cli, "id");
    source->defaults.ttl_ms = cli_number(cli, "ttl", 0);
    source->defaults.headers = cli_pairs(cli, "header", &source->defaults.header_count);
    if (!text)
        return ALDER_OK;
    buffer_append(&source->input.data, text, strlen(text) + 1);
    TRY(buffer_status(&source->input.data, err));
    source->input.data.len--;
    source->input.ended = true;
    return ALDER_OK;
}

enum alder_status pub_source_open_write(struct pub_source *source, const struct cli *cli, enum alder_write write,
                                        struct alder_error *err)
{
    *source = (struct pub_source){
        .input = {.fd = STDIN_FILENO, .record_max = ALDER_PAYLOAD_MAX, .whole = true},
        .defaults = ALDER_OPTIONS(alder_message, .subject = cli_argument(cli, 1), .write = write),
    };
    if (!*source->defaults.subject)
        return error_set(err, ALDER_INVALID, "SUBJECT is empty");
    return take_common(source, cli, write == ALDER_UNSET ? "" : cli_argument(cli, 2), err);
}

enum alder_status pub_source_open(struct pub_source *source, const struct cli *cli, struct alder_error *err)
{
    bool is_jsonl = cli_has(cli, "jsonl");
    *source = (struct pub_source){
        .input = {.fd = STDIN_FILENO,
                  .record_max = is_jsonl ? JSON_LINE_MAX : ALDER_PAYLOAD_MAX,
                  .whole = !is_jsonl && !cli_has(cli, "lines")},
        .is_jsonl = is_jsonl,
        .defaults = ALDER_OPTIONS(alder_message, .subject = cli_text(cli, "subject")),
        .template = nfc_copy(slice_from_text(cli_text(cli, "template"))),
        .hash = nfc_copy(slice_from_text(cli_text(cli, "hash"))),
    };
    if (!source->template || !source->hash)
        return error_no_memory(err);
    TRY(check_options(cli, err));
    if (cli_has(cli, "parent")) {
        if (alder_cid_parse(&source->parent, cli_text(cli, "parent"), err) != ALDER_OK)
            return error_wrap(err, ALDER_INVALID, "--parent");
        source->defaults.parent = &source->parent;
    }
    TRY(take_common(source, cli, cli_argument(cli, 1) ? cli_argument(cli, 1) : cli_has(cli, "file") ? "" : NULL, err));
    return selection_strategy(&source->strategy, cli, err);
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

/* ---- The subject that --template makes of a JSON payload ---- */

/* A template has fewer slots than that, so only many spellings of one name can reach FIELDS_MAX. */
enum { NUMBER_TEXT_SIZE = 32, FIELDS_MAX = ALDER_SUBJECT_MAX };

/* The fewest digits that give the same number back: 37.77, not 37.770000000000003. */
static void write_real(char out[NUMBER_TEXT_SIZE], double number)
{
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(out, NUMBER_TEXT_SIZE, "%.*g", digits, number);
        if (strtod(out, NULL) == number)
            return;
    }
}

static bool is_used(const struct pub_source *source, struct slice composed_name)
{
    const char *name = (const char *)composed_name.data;
    size_t len = composed_name.len;
    for (const char *at = source->template; (at = strchr(at, '{')); at++)
        if (strncasecmp(at + 1, name, len) == 0 && at[1 + len] == '}')
            return true;
    return strncasecmp(source->hash, name, len) == 0 && source->hash[len] == ':';
}

/* An integer keeps its digits, however many. */
static enum alder_status read_value(struct alder_field *field, char real[NUMBER_TEXT_SIZE],
                                    struct json_document *payload, struct slice value, struct alder_error *err)
{
    enum json_kind kind = json_kind_of(value);
    if (kind == JSON_KIND_NONE)
        return ALDER_OK;
    if (kind != JSON_KIND_NUMBER && kind != JSON_KIND_BOOLEAN) {
        if ((field->value = json_text(payload, value)))
            return ALDER_OK;
        return error_set(err, ALDER_INVALID,
                         "the field \"%.80s\" holds an object, an array, U+0000 or a lone surrogate", field->name);
    }
    char *spelling = json_room(payload, value); /* At least the object's brace follows the value. */
    *(char *)mempcpy(spelling, value.data, value.len) = '\0';
    field->is_integer = kind == JSON_KIND_NUMBER && !strpbrk(spelling, ".eE");
    field->value = strcmp(spelling, "-0") == 0 ? "0" : spelling;
    if (kind == JSON_KIND_NUMBER && !field->is_integer) {
        write_real(real, json_to_double(value));
        field->value = real;
    }
    return ALDER_OK;
}

static enum alder_status fill_template(struct pub_source *source, struct json_document *payload,
                                       struct alder_error *err)
{
    if (json_kind_of(payload->root) != JSON_KIND_OBJECT)
        return error_set(err, ALDER_INVALID, "not a JSON object");
    struct alder_field fields[FIELDS_MAX];
    char reals[FIELDS_MAX][NUMBER_TEXT_SIZE];
    size_t count = 0;
    SCOPED(buffer_free) struct buffer scratch = {0};
    for (struct slice rest = payload->root, key, value; json_next_member(&rest, &key, &value);) {
        const char *name = json_text(payload, key);
        struct slice composed = slice_from_text(name);
        TRY(nfc_apply(&composed, &scratch, err));
        if (!name || !is_used(source, composed))
            continue;
        bool repeated = count == FIELDS_MAX;
        for (size_t i = 0; i < count; i++)
            repeated |= strcmp(fields[i].name, name) == 0;
        if (repeated)
            return error_set(err, ALDER_INVALID, "the field \"%.80s\" is given twice", name);
        fields[count] = (struct alder_field){.name = name};
        TRY(read_value(&fields[count], reals[count], payload, value, err));
        count++;
    }
    return source->strategy->subject(source->strategy->context, fields, count, &source->subject, err);
}

static enum alder_status make_subject(struct pub_source *source, struct alder_message *message, struct alder_error *err)
{
    SCOPED(json_document_free) struct json_document payload = {0};
    enum alder_status status = load_json(&payload, (struct slice){message->payload.data, message->payload.len}, err);
    if (status == ALDER_OK)
        status = fill_template(source, &payload, err);
    message->subject = source->subject;
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "--template cannot use the payload");
}

/* ---- Messages ---- */

/* What `sub --json` prints between events. */
static bool is_notice(struct slice object)
{
    static const char *const kinds[] = {"withdrawn", "deleted", "expired", "fork", "gap"};
    if (json_member(object, "text").len > 0 || json_member(object, "base64").len > 0)
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++)
        if (json_member(object, kinds[i]).len > 0)
            return json_member(object, "topic").len > 0;
    return false;
}

/* ALDER_END for a line that is passed over: a notice, or a blank one where JSON is wanted. */
static enum alder_status make_message(struct pub_source *source, struct slice record, struct alder_error *err)
{
    struct alder_message *message = &source->current.message;
    *message = source->defaults;
    message->payload = (struct alder_bytes){record.data, record.len};
    if (!source->input.whole && (source->is_jsonl || source->strategy) && skip_padding(record).len == 0)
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
    return source->strategy && !message->subject ? make_subject(source, message, err) : ALDER_OK;
}

enum alder_status pub_source_next(struct pub_source *source, const struct alder_message **out, struct alder_error *err)
{
    free(source->subject);
    free(source->id);
    source->subject = source->id = NULL;
    enum alder_status status;
    do {
        struct slice record;
        source->line_number = source->input.records + 1;
        TRY(input_take(&source->input, &record, err));
        status = make_message(source, record, err);
    } while (status == ALDER_END);
    *out = status == ALDER_OK ? &source->current.message : NULL;
    return status;
}

void pub_source_close(struct pub_source *source)
{
    free(source->subject);
    free(source->id);
    json_document_free(&source->line);
    json_message_free(&source->current);
    alder_free(source->strategy);
    free(source->template);
    free(source->hash);
    buffer_free(&source->input.data);
}
