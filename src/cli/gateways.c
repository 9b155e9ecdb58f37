#include "cli/gateways.h"

const struct option gateways_options[] = {
    {"http", OPTION_TEXT, "HOST:PORT", .help = "serve the HTTP API, the event bus and the web page here",
     .in_config = true},
    {"bridge", OPTION_TEXT, "HOST:PORT", .help = "serve the Vert.x event bus over TCP here", .in_config = true},
    {0},
};

#ifdef ALDER_GATEWAY

#include <stdlib.h>
#include <string.h>

#include "cli/config.h"
#include "cli/output.h"
#include "cli/suggest.h"
#include "cli/values.h"
#include "gateway/gateway.h"
#include "json/writer.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

struct texts {
    ARRAY_OF(char *) all;
};

struct gateways {
    struct gateway_options options;
    struct texts hosts, origins;
    struct gateway *gateway;
};

static enum alder_status read_duration(uint64_t *ms, const char *text, struct alder_error *err)
{
    return value_duration(ms, text, 1000, err);
}

#define AT(member) offsetof(struct gateway_options, member)
static const struct number_key {
    const char *name;
    size_t offset;
    enum alder_status (*read)(uint64_t *out, const char *text, struct alder_error *err);
    uint64_t standard, min, max;
    const char *range;
} NUMBERS[] = {
    {"max-body", AT(limits.body_bytes), value_size, 4 << 20, 1, 12 << 20, "1 byte to 12 MiB"},
    {"max-frame", AT(limits.frame_bytes), value_size, 4 << 20, 1, 12 << 20, "1 byte to 12 MiB"},
    {"max-connections", AT(limits.connections), value_number, 20000, 1, 1000000, "1 to 1,000,000"},
    {"max-subscriptions", AT(limits.subscriptions), value_number, 1000, 1, 100000, "1 to 100,000"},
    {"max-streams", AT(limits.streams), value_number, 100000, 1, 100000000, "1 to 100,000,000"},
    {"max-stream-memory", AT(limits.stream_bytes), value_size, 256 << 20, 1, UINT64_MAX, "1 byte up"},
    {"max-wait", AT(limits.wait_ms), read_duration, 3600000, 1000, DAY_MS, "1 second to 1 day"},
    {"bus-ttl", AT(bus_ttl_ms), read_duration, DAY_MS, 0, (uint64_t)36500 * DAY_MS, "0 to 100 years"},
    {0},
};

static uint64_t *number_in(struct gateway_options *options, const struct number_key *key)
{
    return (uint64_t *)(void *)((char *)options + key->offset);
}

/* A line may list several, with commas or blanks between them. */
static enum alder_status add_words(struct texts *texts, const char *value, bool origins, struct alder_error *err)
{
    static const char separators[] = ", \t";
    for (const char *at = value; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
        char **slot = ARRAY_PUSH(&texts->all);
        if (!slot || !(*slot = strndup(at, strcspn(at, separators))))
            return error_no_memory(err);
        if (origins != (strstr(*slot, "://") != NULL))
            return error_set(err, ALDER_INVALID, "'%s' is not %s", *slot,
                             origins ? "an origin, such as https://app.example" : "a host name, such as hub.example");
    }
    return ALDER_OK;
}

static enum alder_status read_setting(struct gateways *gateways, const char *key, const char *value,
                                      struct alder_error *err)
{
    if (strcmp(key, "host") == 0)
        return add_words(&gateways->hosts, value, false, err);
    if (strcmp(key, "origin") == 0)
        return add_words(&gateways->origins, value, true, err);
    if (command_option(&(struct command){.options = {gateways_options}}, key))
        return error_set(err, ALDER_INVALID, "'%s' belongs at the top of the file, or under [node]", key);
    struct suggestion suggestion = {.typed = key};
    suggest_offer(&suggestion, "host", "host");
    suggest_offer(&suggestion, "origin", "origin");
    for (const struct number_key *known = NUMBERS; known->name; known++) {
        suggest_offer(&suggestion, known->name, known->name);
        if (strcmp(key, known->name) != 0)
            continue;
        uint64_t *number = number_in(&gateways->options, known);
        TRY(known->read(number, value, err));
        if (*number < known->min || *number > known->max)
            return error_set(err, ALDER_INVALID, "%s goes from %s", key, known->range);
        return ALDER_OK;
    }
    if (suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown key '%s' under [gateway]; did you mean '%s'?", key,
                         suggestion.best);
    return error_set(err, ALDER_INVALID, "unknown key '%s' under [gateway]", key);
}

static enum alder_status read_entry(void *context, const struct config_entry *entry, struct alder_error *err)
{
    struct gateways *gateways = context;
    if (config_is_under(entry, "gateway"))
        return read_setting(gateways, entry->key, entry->value, err);
    if (!config_is_under(entry, "access"))
        return ALDER_OK;
    bool allows = strcmp(entry->key, "allow") == 0;
    if (!allows && strcmp(entry->key, "deny") != 0)
        return error_set(err, ALDER_INVALID, "a rule is 'allow = …' or 'deny = …', not '%s'", entry->key);
    return access_add_rule(&gateways->options.rules, allows, entry->value, err);
}

static struct alder_strings strings_of(const struct texts *texts)
{
    return (struct alder_strings){(const char *const *)texts->all.items, texts->all.count};
}

static enum alder_status start(struct gateways *gateways, struct cli *cli, struct alder_error *err)
{
    struct gateway_options *options = &gateways->options;
    options->folder = cli->folder;
    options->http = cli_text(cli, "http");
    options->bridge = cli_text(cli, "bridge");
    for (const struct number_key *key = NUMBERS; key->name; key++)
        *number_in(options, key) = key->standard;
    TRY(config_read(cli->folder, read_entry, gateways, err));
    options->hosts = strings_of(&gateways->hosts);
    options->origins = strings_of(&gateways->origins);
    /* A signal interrupts the command's handle, and the gateway needs a working one to hand its streams over. */
    struct alder_options attaching = ALDER_OPTIONS(alder_options, .folder = cli->folder, .as = cli_text(cli, "as"));
    TRY(alder_open(&options->node, &attaching, err));
    return gateway_start(&gateways->gateway, options, err);
}

enum alder_status gateways_start(struct gateways **out, struct cli *cli, struct alder_error *err)
{
    *out = NULL;
    if (!cli_has(cli, "http") && !cli_has(cli, "bridge"))
        return ALDER_OK;
    struct gateways *gateways = calloc(1, sizeof *gateways);
    if (!gateways)
        return error_no_memory(err);
    enum alder_status status = start(gateways, cli, err);
    if (status == ALDER_OK)
        *out = gateways;
    else
        gateways_stop(gateways);
    return status;
}

static void announce(bool json, const char *key, const char *label, const char *value)
{
    if (value[0] && json)
        json_put_text(output_buffer(), key, value);
    else if (value[0])
        output_line("%s%s", label, value);
}

void gateways_announce(const struct gateways *gateways, bool json)
{
    if (!gateways)
        return;
    const struct gateway_addresses *addresses = gateway_addresses(gateways->gateway);
    announce(json, "http", "HTTP gateway on ", addresses->http);
    announce(json, "bridge", "event-bus bridge on ", addresses->bridge);
    announce(json, "web", "sign in to the web page at ", addresses->sign_in);
}

static void free_texts(struct texts *texts)
{
    for (size_t i = 0; i < texts->all.count; i++)
        free(texts->all.items[i]);
    free(texts->all.items);
}

void gateways_stop(struct gateways *gateways)
{
    if (!gateways)
        return;
    uint64_t lost = gateway_stop(gateways->gateway);
    if (lost > 0)
        output_note("no other gateway took over the in-memory streams: %s lost",
                    value_count_text(lost, "message").text);
    alder_close(gateways->options.node);
    access_free(&gateways->options.rules);
    free_texts(&gateways->hosts);
    free_texts(&gateways->origins);
    free(gateways);
}

#else

enum alder_status gateways_start(struct gateways **out, struct cli *cli, struct alder_error *err)
{
    *out = NULL;
    if (cli_has(cli, "http") || cli_has(cli, "bridge"))
        return error_set(err, ALDER_INVALID, "this alder was built without its gateways (ALDER_GATEWAY=OFF)");
    return ALDER_OK;
}

void gateways_announce(const struct gateways *gateways, bool json)
{
    (void)gateways, (void)json;
}

void gateways_stop(struct gateways *gateways)
{
    (void)gateways;
}

#endif
