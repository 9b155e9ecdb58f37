#include "cli/options/gateway_settings.h"

#include <stdlib.h>
#include <string.h>

#include "cli/text/suggest.h"
#include "cli/text/values.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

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
    {"max-body", AT(limits.body_bytes), value_size, 12 << 20, 1, 12 << 20, "1 byte to 12 MiB"},
    {"max-frame", AT(limits.frame_bytes), value_size, 12 << 20, 1, 12 << 20, "1 byte to 12 MiB"},
    {"max-connections", AT(limits.connections), value_number, 20000, 1, 1000000, "1 to 1,000,000"},
    {"max-subscriptions", AT(limits.subscriptions), value_number, 20000, 1, 100000, "1 to 100,000"},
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

void gateway_settings_init(struct gateway_settings *settings)
{
    *settings = (struct gateway_settings){0};
    for (const struct number_key *key = NUMBERS; key->name; key++)
        *number_in(&settings->options, key) = key->standard;
}

/* A line may list several, with commas or blanks between them. */
static enum alder_status add_words(word_list *words, struct alder_strings *view, const char *value, bool origins,
                                   struct alder_error *err)
{
    static const char separators[] = ", \t";
    for (const char *at = value; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
        char **slot = ARRAY_PUSH(words);
        if (!slot || !(*slot = strndup(at, strcspn(at, separators))))
            return error_no_memory(err);
        if (origins != (strstr(*slot, "://") != NULL))
            return error_set(err, ALDER_INVALID, "'%s' is not %s", *slot,
                             origins ? "an origin, such as https://app.example" : "a host name, such as hub.example");
    }
    *view = (struct alder_strings){(const char *const *)words->items, words->count};
    return ALDER_OK;
}

static enum alder_status set_number(struct gateway_settings *settings, const struct number_key *key, const char *value,
                                    struct alder_error *err)
{
    uint32_t bit = UINT32_C(1) << (key - NUMBERS);
    if (settings->numbers_seen & bit)
        return error_set(err, ALDER_INVALID, "'%s' is set twice; remove one", key->name);
    settings->numbers_seen |= bit;
    uint64_t *number = number_in(&settings->options, key);
    TRY(key->read(number, value, err));
    if (*number < key->min || *number > key->max)
        return error_set(err, ALDER_INVALID, "%s goes from %s", key->name, key->range);
    return ALDER_OK;
}

static enum alder_status add_gateway_key(struct gateway_settings *settings, const char *key, const char *value,
                                         struct alder_error *err)
{
    if (strcmp(key, "host") == 0)
        return add_words(&settings->hosts, &settings->options.hosts, value, false, err);
    if (strcmp(key, "origin") == 0)
        return add_words(&settings->origins, &settings->options.origins, value, true, err);
    struct suggestion suggestion = {.typed = key};
    suggest_offer(&suggestion, "host", "host");
    suggest_offer(&suggestion, "origin", "origin");
    for (const struct number_key *known = NUMBERS; known->name; known++) {
        if (strcmp(key, known->name) == 0)
            return set_number(settings, known, value, err);
        suggest_offer(&suggestion, known->name, known->name);
    }
    if (suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown key '%s' under [gateway]; did you mean '%s'?", key,
                         suggestion.best);
    return error_set(err, ALDER_INVALID, "unknown key '%s' under [gateway]", key);
}

enum alder_status gateway_settings_add(struct gateway_settings *settings, const struct alder_setting *setting,
                                       struct alder_error *err)
{
    if (strcmp(setting->section, "gateway") == 0)
        return add_gateway_key(settings, setting->key, setting->value, err);
    bool allows = strcmp(setting->key, "allow") == 0;
    if (!allows && strcmp(setting->key, "deny") != 0)
        return error_set(err, ALDER_INVALID, "a rule is 'allow = …' or 'deny = …', not '%s'", setting->key);
    return access_add_rule(&settings->options.rules, allows, setting->value, err);
}

static void free_words(word_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
}

void gateway_settings_free(struct gateway_settings *settings)
{
    access_free(&settings->options.rules);
    free_words(&settings->hosts);
    free_words(&settings->origins);
}
