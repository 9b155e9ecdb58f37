#include "node/folder/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "net/endpoint.h"
#include "node/folder/ini.h"

enum { SETTINGS_SIZE_MAX = 4 << 20 };

static const char NODE[] = "node", GATEWAY[] = "gateway", ACCESS[] = "access";

enum form { FORM_TEXT, FORM_TEXTS, FORM_FLAG, FORM_PATH, FORM_SHELL, FORM_ADDRESS, FORM_PEERS, FORM_GATEWAY_ADDRESS };

static const struct node_key {
    const char *name;
    enum form form;
} NODE_KEYS[] = {
    {"as", FORM_TEXT},
    {"peer", FORM_PEERS},
    {"listen", FORM_ADDRESS},
    {"lan", FORM_FLAG},
    {"offline", FORM_FLAG},
    {"network-key", FORM_PATH},
    {"topic-quota", FORM_TEXT},
    {"fanout-on-write-limit", FORM_TEXT},
    {"strict", FORM_FLAG},
    {"keep", FORM_TEXT},
    {"keep-for", FORM_TEXTS},
    {"relay", FORM_TEXT},
    {"approve", FORM_SHELL},
    {"http", FORM_GATEWAY_ADDRESS},
    {"bridge", FORM_GATEWAY_ADDRESS},
};
enum { NODE_KEY_COUNT = sizeof NODE_KEYS / sizeof NODE_KEYS[0] };

struct reading {
    struct settings *settings;
    const struct folder *folder;
    struct ini ini;
    const char *section;
    bool seen[NODE_KEY_COUNT];
};

static enum alder_status add(struct reading *reading, const char *value, bool unknown, struct alder_error *err)
{
    struct folder_setting *setting = ARRAY_PUSH(&reading->settings->all);
    if (!setting)
        return error_no_memory(err);
    const struct ini *ini = &reading->ini;
    *setting = (struct folder_setting){reading->section, strdup(ini->key), strdup(value),
                                       ini->line_number, ini->line,        unknown};
    return setting->key && setting->value ? ALDER_OK : error_no_memory(err);
}

static enum alder_status add_flag(struct reading *reading, const char *value, struct alder_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        if (strcasecmp(value, words[i]) == 0)
            return add(reading, words[i % 2], false, err);
    return error_set(err, ALDER_INVALID, "'%.60s' is not true or false", value);
}

/* A relative path starts at the data folder, so that it means the same from every working directory. */
static enum alder_status add_path(struct reading *reading, const char *value, struct alder_error *err)
{
    if (!value[0])
        return error_set(err, ALDER_INVALID, "the value is empty; give FILE");
    if (value[0] == '/')
        return add(reading, value, false, err);
    const char *home = strncmp(value, "~/", 2) == 0 ? getenv("HOME") : NULL;
    char *path;
    if (asprintf(&path, "%s/%s", home ? home : reading->folder->path, home ? value + 2 : value) < 0)
        return error_no_memory(err);
    enum alder_status status = add(reading, path, false, err);
    free(path);
    return status;
}

static enum alder_status add_address(struct reading *reading, const char *value, enum form form,
                                     struct alder_error *err)
{
    bool only_port = value[0] && !value[strspn(value, "0123456789")] && strtoul(value, NULL, 10) <= UINT16_MAX;
    if (form == FORM_GATEWAY_ADDRESS && only_port)
        return add(reading, value, false, err);
    if (form == FORM_GATEWAY_ADDRESS && !strchr(value, ':'))
        return error_set(err, ALDER_INVALID, "'%.60s' is not HOST:PORT, such as 127.0.0.1:8080", value);
    struct endpoint endpoint;
    TRY(endpoint_parse(&endpoint, value, err));
    if (form == FORM_PEERS && endpoint.port == 0)
        return error_set(err, ALDER_INVALID, "%s: a peer's port cannot be 0", value);
    return add(reading, value, false, err);
}

static enum alder_status add_peers(struct reading *reading, char *values, struct alder_error *err)
{
    for (char *rest, *value = strtok_r(values, ", \t", &rest); value; value = strtok_r(NULL, ", \t", &rest))
        TRY(add_address(reading, ini_bare_value(value, ""), FORM_PEERS, err));
    return ALDER_OK;
}

static enum alder_status add_by_form(struct reading *reading, enum form form, struct alder_error *err)
{
    char *value = ini_bare_value(reading->ini.value, form == FORM_SHELL ? "" : ";#");
    switch (form) {
    case FORM_FLAG:
        return add_flag(reading, value, err);
    case FORM_PATH:
        return add_path(reading, value, err);
    case FORM_PEERS:
        return add_peers(reading, value, err);
    case FORM_ADDRESS:
    case FORM_GATEWAY_ADDRESS:
        return add_address(reading, value, form, err);
    default:
        return add(reading, value, false, err);
    }
}

static enum alder_status add_for_node(struct reading *reading, const struct node_key *key, struct alder_error *err)
{
    if (reading->section != NODE)
        return error_set(err, ALDER_INVALID, "'%s' is under [%s]; it belongs at the top of the file, or under [node]",
                         key->name, reading->ini.section);
    if (reading->seen[key - NODE_KEYS] && key->form != FORM_PEERS && key->form != FORM_TEXTS)
        return error_set(err, ALDER_INVALID, "'%s' is set twice; remove one", key->name);
    reading->seen[key - NODE_KEYS] = true;
    enum alder_status status = add_by_form(reading, key->form, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "%s", key->name);
}

/* The gateways' sections may have more to their names, as in [access readers]. */
static const char *section_named(const char *name)
{
    if (strncmp(name, GATEWAY, strlen(GATEWAY)) == 0)
        return GATEWAY;
    if (strncmp(name, ACCESS, strlen(ACCESS)) == 0)
        return ACCESS;
    return !*name || strcmp(name, NODE) == 0 ? NODE : NULL;
}

static enum alder_status add_line(struct reading *reading, struct alder_error *err)
{
    struct ini *ini = &reading->ini;
    reading->section = section_named(ini->section);
    if (!reading->section)
        return error_set(err, ALDER_INVALID, "unknown section [%s]; options go at the top or under [node]",
                         ini->section);
    for (size_t i = 0; i < NODE_KEY_COUNT; i++)
        if (strcmp(ini->key, NODE_KEYS[i].name) == 0)
            return add_for_node(reading, &NODE_KEYS[i], err);
    /* In an access rule, '#' is a pattern. */
    return add(reading, ini_bare_value(ini->value, reading->section == ACCESS ? ";" : ";#"), reading->section == NODE,
               err);
}

static enum alder_status at_line(const struct folder *folder, unsigned number, enum alder_status status,
                                 struct alder_error *err)
{
    return error_wrap(err, status, "%s/" SETTINGS_FILE ", line %u", folder->path, number);
}

enum alder_status settings_read(struct settings *out, const struct folder *folder, struct alder_error *err)
{
    if (!folder_has(folder, SETTINGS_FILE))
        return ALDER_OK;
    enum alder_status status = folder_read(folder, SETTINGS_FILE, SETTINGS_SIZE_MAX, &out->text, err);
    if (status != ALDER_OK)
        return status == ALDER_NO_MEMORY ? status : error_wrap(err, ALDER_INVALID, "the folder's settings");
    struct reading reading = {.settings = out, .folder = folder, .ini.rest = buffer_view(&out->text)};
    while (status == ALDER_OK && (status = ini_next(&reading.ini, err)) == ALDER_OK)
        status = add_line(&reading, err);
    buffer_free(&reading.ini.plain);
    return status == ALDER_END ? ALDER_OK : at_line(folder, reading.ini.line_number, status, err);
}

enum alder_status settings_check_keys(const struct settings *settings, const struct folder *folder,
                                      struct alder_error *err)
{
    for (size_t i = 0; i < settings->all.count; i++) {
        const struct folder_setting *setting = &settings->all.items[i];
        if (setting->unknown)
            return at_line(folder, setting->line_number,
                           error_set(err, ALDER_INVALID, "unknown key '%.60s'", setting->key), err);
    }
    return ALDER_OK;
}

const struct folder_setting *settings_find(const struct settings *settings, const char *key)
{
    for (size_t i = 0; i < settings->all.count; i++)
        if (settings->all.items[i].section == NODE && strcmp(settings->all.items[i].key, key) == 0)
            return &settings->all.items[i];
    return NULL;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < settings->all.count; i++) {
        free(settings->all.items[i].key);
        free(settings->all.items[i].value);
    }
    free(settings->all.items);
    buffer_free(&settings->text);
    *settings = (struct settings){0};
}
