#include "cli/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/commands.h"
#include "cli/suggest.h"

/* inih's handler gets no line number, and inih splits a line that is too long; so it is fed through this. */
struct reading {
    FILE *file;
    int line_number;
    char line[INI_MAX_LINE];
    config_visitor *visit;
    void *context;
    struct alder_error failure;
};

static void trim_end(char *text)
{
    for (size_t len = strlen(text); len > 0 && isspace((unsigned char)text[len - 1]);)
        text[--len] = '\0';
}

/* Gives '\n' for any line end (LF, CRLF or CR), and a space for the no-break space that web pages paste. */
static int next_byte(FILE *file)
{
    int byte = getc(file);
    if (byte != '\r' && byte != 0xc2)
        return byte;
    int second = getc(file);
    if (byte == 0xc2 && second == 0xa0)
        return ' ';
    if (byte != '\r' || second != '\n')
        (void)ungetc(second, file);
    return byte == '\r' ? '\n' : byte;
}

static char *next_line(char *out, int size, void *stream)
{
    struct reading *reading = stream;
    if (reading->failure.status != ALDER_OK)
        return NULL;
    reading->line_number++;
    size_t len = 0;
    size_t len_max = ((size_t)size < sizeof reading->line ? (size_t)size : sizeof reading->line) - 1;
    int byte;
    while ((byte = next_byte(reading->file)) != EOF && byte != '\n') {
        if (byte == '\0')
            error_set(&reading->failure, ALDER_INVALID, "holds a NUL byte; save the file as UTF-8, not UTF-16");
        else if (len == len_max && !strchr(";#", reading->line[0]))
            error_set(&reading->failure, ALDER_INVALID, "is longer than %zu bytes", len_max);
        else if (len < len_max && (len > 0 || !isspace(byte))) /* To inih, an indented line continues the last. */
            reading->line[len++] = (char)byte;
        if (reading->failure.status != ALDER_OK)
            return NULL;
    }
    if (ferror(reading->file))
        error_system(&reading->failure, errno, "cannot be read");
    reading->line[len] = '\0';
    trim_end(reading->line);
    return byte == EOF && len == 0 ? NULL : memcpy(out, reading->line, len + 1);
}

static char *unquote(char *value)
{
    size_t len = strlen(value);
    if (len < 2 || !strchr("\"'", value[0]) || strchr(value + 1, value[0]) != value + len - 1)
        return value;
    value[len - 1] = '\0';
    return value + 1;
}

static int on_entry(void *user, const char *section, const char *name, const char *value)
{
    struct reading *reading = user;
    char heading[INI_MAX_LINE];
    char key[INI_MAX_LINE];
    char plain[INI_MAX_LINE];
    (void)snprintf(heading, sizeof heading, "%s", section + strspn(section, " \t"));
    trim_end(heading);
    (void)snprintf(key, sizeof key, "%s", name);
    (void)snprintf(plain, sizeof plain, "%s", value);
    for (char *at = key; *at; at++)
        *at = *at == '_' ? '-' : (char)tolower((unsigned char)*at);
    char *whole = reading->line + strcspn(reading->line, "=:");
    whole += strspn(whole + 1, " \t") + 1;
    struct config_entry entry = {heading, key, unquote(plain), unquote(whole)};
    return reading->visit(reading->context, &entry, &reading->failure) == ALDER_OK;
}

static enum alder_status read_file(const char *path, struct reading *reading, struct alder_error *err)
{
    reading->file = fopen(path, "re");
    if (!reading->file)
        return errno == ENOENT || errno == ENOTDIR ? ALDER_OK : error_system(err, errno, "cannot read %s", path);
    int bad_line = ini_parse_stream(next_line, reading, on_entry, reading);
    (void)fclose(reading->file);
    const struct alder_error *failure = &reading->failure;
    if (failure->status != ALDER_OK && (bad_line == 0 || bad_line == reading->line_number))
        return error_set(err, failure->status, "%s, line %d: %s", path, reading->line_number, failure->message);
    if (bad_line != 0)
        return error_set(err, ALDER_INVALID, "%s, line %d: expected 'key = value', '[section]' or a # comment", path,
                         bad_line);
    return ALDER_OK;
}

enum alder_status config_read(const char *folder, config_visitor *visit, void *context, struct alder_error *err)
{
    char *path;
    if (asprintf(&path, "%s/alder.ini", folder) < 0)
        return error_no_memory(err);
    enum alder_status status = read_file(path, &(struct reading){.visit = visit, .context = context}, err);
    free(path);
    return status;
}

bool config_is_under(const struct config_entry *entry, const char *word)
{
    return strncasecmp(entry->section, word, strlen(word)) == 0;
}

static enum alder_status unknown_key(const char *key, struct alder_error *err)
{
    struct suggestion suggestion = {.typed = key + strspn(key, "-")};
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(&command_node, i, true)); i++)
        if (option->in_config)
            suggest_offer(&suggestion, option->name, option->name);
    if (suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown key '%s'; did you mean '%s'?", key, suggestion.best);
    return error_set(err, ALDER_INVALID, "unknown key '%s'; 'alder help node' lists the keys", key);
}

static enum alder_status set_flag(struct cli *file, const struct option *option, const char *value,
                                  struct alder_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        if (strcasecmp(value, words[i]) == 0)
            return cli_set(file, option, i % 2 ? "true" : "false", false, err);
    return error_set(err, ALDER_INVALID, "'%s' is not true or false", value);
}

/* A relative path starts at the data folder, so that it means the same from every working directory. */
static enum alder_status set_path(struct cli *file, const struct option *option, const char *value,
                                  struct alder_error *err)
{
    if (value[0] == '/' || !value[0])
        return cli_set(file, option, value, false, err);
    const char *home = strncmp(value, "~/", 2) == 0 ? getenv("HOME") : NULL;
    char *path;
    if (asprintf(&path, "%s/%s", home ? home : file->folder, home ? value + 2 : value) < 0)
        return error_no_memory(err);
    enum alder_status status = cli_set(file, option, path, false, err);
    free(path);
    return status;
}

static enum alder_status set_list(struct cli *file, const struct option *option, char *values, struct alder_error *err)
{
    char *rest;
    for (char *value = strtok_r(values, ", \t", &rest); value; value = strtok_r(NULL, ", \t", &rest))
        TRY(cli_set(file, option, unquote(value), false, err));
    return ALDER_OK;
}

static enum alder_status set_value(struct cli *file, const struct option *option, const struct config_entry *entry,
                                   struct alder_error *err)
{
    if (option->kind == OPTION_SHELL)
        return cli_set(file, option, entry->whole_value, false, err);
    char text[INI_MAX_LINE];
    (void)snprintf(text, sizeof text, "%s", entry->value);
    char *comment = strchr(text, '#');
    if (comment && comment > text && isspace((unsigned char)comment[-1]))
        *comment = '\0';
    trim_end(text);
    char *value = unquote(text);
    if (option->kind == OPTION_FLAG)
        return set_flag(file, option, value, err);
    if (option->kind == OPTION_FILE)
        return set_path(file, option, value, err);
    return option->repeats ? set_list(file, option, value, err) : cli_set(file, option, value, false, err);
}

static enum alder_status gather_entry(void *context, const struct config_entry *entry, struct alder_error *err)
{
    struct cli *file = context;
    if (config_is_under(entry, "gateway") || config_is_under(entry, "access"))
        return ALDER_OK;
    if (*entry->section && strcasecmp(entry->section, "node") != 0)
        return error_set(err, ALDER_INVALID, "unknown section [%s]; options go at the top or under [node]",
                         entry->section);
    const struct option *option = command_option(&command_node, entry->key);
    if (!option || !option->in_config)
        return unknown_key(entry->key, err);
    if (!option->repeats && cli_has(file, option->name))
        return error_set(err, ALDER_INVALID, "'%s' is set twice; remove one", option->name);
    enum alder_status status = set_value(file, option, entry, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "%s", option->name);
}

/* Asking for the network, or for none, on the command line sets the opposite wish in the file aside. */
static bool is_overruled(const struct cli *cli, const char *name)
{
    static const char *const online[] = {"peer", "listen", "lan"};
    for (size_t i = 0; i < sizeof online / sizeof online[0]; i++)
        if ((strcmp(name, online[i]) == 0 && cli_was_typed(cli, "offline")) ||
            (strcmp(name, "offline") == 0 && cli_was_typed(cli, online[i])))
            return true;
    return false;
}

enum alder_status config_apply(struct cli *cli, struct alder_error *err)
{
    struct cli file = {.command = &command_node, .folder = cli->folder};
    enum alder_status status = config_read(cli->folder, gather_entry, &file, err);
    for (size_t i = file.settings.count; status == ALDER_OK && i-- > 0;) {
        const struct setting *setting = &file.settings.items[i];
        const struct option *option = setting->option;
        bool is_off = option->kind == OPTION_FLAG && strcmp(setting->text, "false") == 0;
        if (!is_off && command_option(cli->command, option->name) == option && !is_overruled(cli, option->name))
            status = cli_set(cli, option, setting->text, true, err);
    }
    file.folder = NULL;
    cli_free(&file);
    return status;
}
