#include "cli/topics/selection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/text/values.h"
#include "cli/topics/argument.h"

const struct option selection_options[] = {
    {"filter", OPTION_TEXT, "PATTERN", .help = "only subjects that match: * is one level, and a final # any number",
     .repeats = true},
    {"template", OPTION_TEXT, "TEMPLATE", .help = "only subjects of this shape, such as 'Stores/{state}/{store}'"},
    {"where", OPTION_PAIR, "SLOT=VALUE", .help = "fix one slot of the template", .repeats = true},
    {"hash", OPTION_TEXT, "FIELD:N", .help = "the template's {hash} is that field's bucket among N"},
    {"partition", OPTION_TEXT, "I/N", .help = "only share I (from 0) of N, by the key header or else the subject"},
    {"recursive", OPTION_FLAG, .help = "sub-topics too"},
    {"raw", OPTION_FLAG, .help = "print payloads with no newline after them"},
    {0},
};

static bool parse_count(uint32_t *out, const char *text)
{
    uint64_t number;
    if (value_number(&number, text, NULL) != ALDER_OK || number > UINT32_MAX)
        return false;
    *out = (uint32_t)number;
    return true;
}

static enum alder_status parse_partition(struct alder_read_options *options, const char *text, struct alder_error *err)
{
    char index[24];
    size_t len = strcspn(text, "/");
    (void)snprintf(index, sizeof index, "%.*s", (int)len, text);
    if (!text[len] || len >= sizeof index || !parse_count(&options->partition, index) ||
        !parse_count(&options->partitions, text + len + 1) || options->partitions == 0)
        return error_set(err, ALDER_INVALID, "--partition: '%.60s' is not I/N, such as 0/4", text);
    if (options->partition >= options->partitions)
        return error_set(err, ALDER_INVALID, "--partition: shares count from 0, so the last of %u is %u/%u",
                         options->partitions, options->partitions - 1, options->partitions);
    return ALDER_OK;
}

enum alder_status selection_strategy(struct alder_strategy **out, const struct cli *cli, struct alder_error *err)
{
    TRY(cli_require(cli, "hash", "template", err));
    const char *template = cli_text(cli, "template");
    const char *hash = cli_text(cli, "hash");
    if (!template)
        return ALDER_OK;
    uint32_t buckets = 0;
    SCOPED_MEMORY char *field = NULL;
    if (hash) {
        const char *colon = strrchr(hash, ':');
        if (!colon || colon == hash || !parse_count(&buckets, colon + 1) || buckets == 0)
            return error_set(err, ALDER_INVALID, "--hash: '%.60s' is not FIELD:N, such as orderId:16", hash);
        field = strndup(hash, (size_t)(colon - hash));
        if (!field)
            return error_no_memory(err);
    }
    return alder_template(out, template, field, buckets, err);
}

/* As JSON would write it, so that --where id=42 finds the bucket of the number 42. */
static bool is_integer(const char *text)
{
    const char *digits = text + (*text == '-');
    size_t len = strspn(digits, "0123456789");
    return len > 0 && !digits[len] && (digits[0] != '0' || len == 1);
}

static enum alder_status make_filter(char **out, const struct cli *cli, const struct alder_strategy *strategy,
                                     struct alder_error *err)
{
    size_t count;
    const struct alder_header *pairs = cli_pairs(cli, "where", &count);
    SCOPED_MEMORY struct alder_field *fields = calloc(count + 1, sizeof *fields);
    for (size_t i = 0; fields && i < count; i++)
        fields[i] = (struct alder_field){pairs[i].name, pairs[i].value, is_integer(pairs[i].value)};
    return fields ? strategy->filter(strategy->context, fields, count, out, err) : error_no_memory(err);
}

enum alder_status selection_open(struct alder_reader **out, char **topic, struct cli *cli,
                                 struct alder_read_options *options, bool follows, struct alder_error *err)
{
    const char *typed = cli_argument(cli, 0);
    options->pattern = alder_is_pattern(typed);
    options->recursive = cli_has(cli, "recursive");
    TRY(cli_exclude(cli, "filter", "template", err));
    TRY(cli_exclude(cli, "raw", "json", err));
    TRY(cli_require(cli, "where", "template", err));
    if (cli_has(cli, "partition"))
        TRY(parse_partition(options, cli_text(cli, "partition"), err));
    SCOPED_RESULT struct alder_strategy *strategy = NULL;
    SCOPED_MEMORY char *filter = NULL;
    TRY(selection_strategy(&strategy, cli, err));
    if (strategy)
        TRY(make_filter(&filter, cli, strategy, err));
    options->as = cli_typed(cli, "as");
    struct alder_read_options selected = *options;
    selected.filter = filter;
    selected.filters = cli_texts(cli, "filter");
    for (size_t i = 0; i < selected.filters.count; i++)
        topic_argument_note_foreign_wildcard(selected.filters.items[i], '/');
    if (options->pattern)
        topic_argument_note_foreign_wildcard(typed, '.');
    else
        TRY((follows ? topic_argument_to_join : topic_argument_held)(cli, typed, topic, err));
    return (follows ? alder_subscribe : alder_log)(out, cli->node, *topic ? *topic : typed, &selected, err);
}
