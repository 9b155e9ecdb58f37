#include "cli/options/command.h"

#ifdef ALDER_GATEWAY

#include <stdio.h>
#include <string.h>

#include "cli/io/output.h"
#include "gateway/access/tokens.h"

/* The word fills a placeholder, so it must stay one plain segment. NULL gives the empty word. */
static enum alder_status read_word(char out[CALLER_WORD_SIZE], const char *option, const char *text,
                                   struct alder_error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_:";
    if (text && (!text[0] || text[strspn(text, allowed)] || strlen(text) >= CALLER_WORD_SIZE))
        return error_set(err, ALDER_INVALID, "--%s takes 1 to %d letters, digits, '-', '_' and ':', not '%s'", option,
                         CALLER_WORD_SIZE - 1, text);
    stpcpy(out, text ? text : "");
    return ALDER_OK;
}

static enum alder_status add_scopes(struct caller *caller, const char *list, struct alder_error *err)
{
    for (const char *at = list; *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
        char typed[CALLER_WORD_SIZE + 1], scope[CALLER_WORD_SIZE];
        (void)snprintf(typed, sizeof typed, "%.*s", (int)strcspn(at, ", "), at);
        TRY(read_word(scope, "scope", typed, err));
        size_t len = strlen(caller->scopes);
        if (len + 1 + strlen(scope) >= sizeof caller->scopes)
            return error_set(err, ALDER_INVALID, "the scopes are over the limit of %d bytes", CALLER_SCOPES_SIZE - 1);
        stpcpy(stpcpy(caller->scopes + len, len > 0 ? " " : ""), scope);
    }
    return ALDER_OK;
}

static void put_caller(struct buffer *out, const struct caller *caller)
{
    json_put_text(out, "id", caller->id);
    json_put_text(out, "identity", caller->identity);
    json_put_text(out, "peer", caller->peer);
    json_put_text(out, "device", caller_principal(caller).device);
    json_put_text(out, "tenant", caller_principal(caller).tenant);
    json_put_open(out, "scopes", '[');
    struct caller copy = *caller;
    for (char *rest, *scope = strtok_r(copy.scopes, " ", &rest); scope; scope = strtok_r(NULL, " ", &rest))
        json_put_text(out, NULL, scope);
    json_put_close(out, ']');
}

static enum alder_status create(void *context, struct alder_error *err)
{
    struct cli *cli = context;
    struct caller caller = {.kind = CALLER_TOKEN};
    TRY(read_word(caller.device, "device", cli_text(cli, "device"), err));
    TRY(read_word(caller.tenant, "tenant", cli_text(cli, "tenant"), err));
    struct alder_strings scopes = cli_texts(cli, "scope");
    for (size_t i = 0; i < scopes.count; i++)
        TRY(add_scopes(&caller, scopes.items[i], err));
    struct alder_peer peer;
    TRY(alder_peer_resolve(cli->node, NULL, &peer, err));
    alder_peer_text(caller.peer, &peer);
    const char *name = cli_has(cli, "as") ? cli_text(cli, "as") : "me";
    if (!memccpy(caller.identity, name, '\0', sizeof caller.identity))
        return error_set(err, ALDER_INVALID, "the identity's name is too long for a token");
    char text[TOKEN_TEXT_SIZE];
    TRY(tokens_create(cli->folder, &caller, text, err));
    if (!cli->json) {
        output_line("%s", text);
        output_note("token %s is shown only now. From here on every client needs a token, and may do what [access] in "
                    "alder.ini allows",
                    caller.id);
        return ALDER_OK;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "token", text);
    put_caller(out, &caller);
    output_close_object();
    return ALDER_OK;
}

static enum alder_status run_create(struct cli *cli, struct alder_error *err)
{
    return alder_as_owner(cli->node, create, cli, err);
}

static void print_token(bool json, const struct token *token)
{
    const struct caller *caller = &token->caller;
    if (!json) {
        output_line("%s  %.10s  %s%s%s%s%s%s%s", caller->id, token->created, caller->identity,
                    caller->device[0] ? "  device " : "", caller->device, caller->tenant[0] ? "  tenant " : "",
                    caller->tenant, caller->scopes[0] ? "  scopes " : "", caller->scopes);
        return;
    }
    struct buffer *out = output_open_object();
    put_caller(out, caller);
    json_put_text(out, "created", token->created);
    output_close_object();
}

static enum alder_status run_list(struct cli *cli, struct alder_error *err)
{
    struct tokens tokens;
    enum alder_status status = tokens_open(&tokens, cli->folder, err);
    for (size_t i = 0; i < tokens.by_id.count; i++)
        print_token(cli->json, map_value_at(&tokens.by_id, i));
    tokens_free(&tokens);
    return status;
}

static enum alder_status revoke_token(void *context, struct alder_error *err)
{
    const struct cli *cli = context;
    return tokens_revoke(cli->folder, cli_argument(cli, 0), err);
}

static enum alder_status run_revoke(struct cli *cli, struct alder_error *err)
{
    return alder_as_owner(cli->node, revoke_token, cli, err);
}

const struct command command_token_create = {
    .name = "token create",
    .summary = "make a bearer token for the gateways",
    .details = "Its holder acts as the identity named by --as, within the rules under [access] in alder.ini. Only its "
               "hash is stored. Once a token has been made, every client of the gateways needs one.",
    .example = "alder token create --device laptop --tenant acme",
    .options = {{"device", OPTION_TEXT, "NAME", .help = "what ${device} stands for in the access rules"},
                {"tenant", OPTION_TEXT, "NAME", .help = "what ${tenant} stands for in the access rules"},
                {"scope", OPTION_TEXT, "NAME", .help = "admin, metrics, or any word that the access rules ask for",
                 .repeats = true}},
    .run = run_create,
};

const struct command command_token_list = {
    .name = "token list",
    .summary = "list the tokens, without their secrets",
    .example = "alder token list",
    .run = run_list,
};

const struct command command_token_revoke = {
    .name = "token revoke",
    .arguments = "ID",
    .summary = "revoke a token, and end its connections",
    .details = "ID is as 'token list' shows it, or the token itself.",
    .example = "alder token revoke \"$(alder token create)\"",
    .run = run_revoke,
};

#endif
