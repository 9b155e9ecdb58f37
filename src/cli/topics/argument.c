#include "cli/topics/argument.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/io/output.h"
#include "cli/text/suggest.h"

void topic_argument_note_foreign_wildcard(const char *pattern, char separator)
{
    for (const char *level = pattern, *end; level; level = *end ? end + 1 : NULL) {
        end = strchrnul(level, separator);
        struct slice text = {(const uint8_t *)level, (size_t)(end - level)};
        if (slice_equal(text, slice_from_text("+")) || slice_equal(text, slice_from_text(">")) ||
            slice_equal(text, slice_from_text("**"))) {
            output_note("in '%.200s', %.*s matches %s; %s", pattern, (int)text.len, level,
                        *level == '*' ? "one level only" : "only itself",
                        *level == '+' ? "for any one level, write *" : "for all that follows, write #");
            return;
        }
    }
}

/* Whether the text, which matches no held topic, can name an open one. Notes a foreign wildcard in it. */
static bool resolve_as_open(struct cli *cli, const char *text, char **out)
{
    char *spelling;
    if (text[0] == '@' || asprintf(&spelling, "@open/%s", text) < 0)
        return false;
    bool resolved = alder_topic_resolve(cli->node, spelling, out, NULL) == ALDER_OK;
    free(spelling);
    if (resolved)
        topic_argument_note_foreign_wildcard(text, '.');
    return resolved;
}

/* A pattern must not end up as the name of a new topic unnoticed. */
static enum alder_status check_names_one(const char *text, struct alder_error *err)
{
    if (alder_is_pattern(text))
        return error_set(err, ALDER_INVALID,
                         "'%.200s' is a pattern, and this takes one topic; for one that is really called so, write "
                         "@open/NAME or @OWNER/NAME",
                         text);
    const char *slash = text[0] == '@' ? strchr(text, '/') : NULL;
    if (slash && alder_is_pattern(slash + 1))
        output_note("'%s' is the one topic of exactly that name; a pattern has no @OWNER/ before it", text);
    return ALDER_OK;
}

enum alder_status topic_argument_to_join(struct cli *cli, const char *text, char **out, struct alder_error *err)
{
    TRY(check_names_one(text, err));
    if (alder_is_invite(text))
        TRY(alder_topic_join(cli->node, text, NULL, err));
    enum alder_status status = alder_topic_resolve(cli->node, text, out, err);
    if (status == ALDER_CORRUPT) { /* A node mends its list of topics as it starts. */
        TRY(alder_start(cli->node, err));
        status = alder_topic_resolve(cli->node, text, out, err);
    }
    if (status != ALDER_NOT_FOUND || !resolve_as_open(cli, text, out))
        return status;
    if (cli_has(cli, "strict"))
        return error_set(
            err, ALDER_REJECTED,
            "this node holds no topic named '%s', and --strict refuses the open one; write @OWNER/NAME or %s", text,
            *out);
    output_note("using the open topic %s: anyone can read and write it ('alder topic create' makes one with rules)",
                *out);
    return ALDER_OK;
}

enum alder_status topic_argument_held(struct cli *cli, const char *text, char **out, struct alder_error *err)
{
    enum alder_status status = alder_topic_resolve(cli->node, text, out, err);
    if (status != ALDER_NOT_FOUND || !resolve_as_open(cli, text, out))
        return status;
    SCOPED_RESULT struct alder_strings *held = NULL;
    TRY(alder_topic_list(cli->node, NULL, &held, err));
    struct suggestion suggestion = {.typed = text};
    for (size_t i = 0; i < held->count; i++) {
        const char *name = strchr(held->items[i], '/') + 1;
        suggest_offer(&suggestion, name, name);
        if (strcmp(name, text) == 0)
            return error_set(err, status, "a topic that is only kept for others has no bare name; write %s",
                             held->items[i]);
    }
    if (suggestion.best)
        return error_set(err, status, "this node holds no topic named '%s'; did you mean '%s'?", text, suggestion.best);
    return error_set(
        err, status,
        "this node holds no topic named '%s'; 'alder topic list' shows those it does, and 'alder sync' fetches one",
        text);
}
