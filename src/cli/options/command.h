/* What a command is. Each one's file describes it in a `struct command`, and commands/all.c lists them.
 * Parsing, --help, alder.ini, the manual page and the shell completions all come from that list. */
#ifndef ALDER_CLI_OPTIONS_COMMAND_H
#define ALDER_CLI_OPTIONS_COMMAND_H

#include "alder.h"
#include "base/array.h"
#include "base/bytes.h"
#include "cli/scope.h"
#include "gateway/gateway.h"

/* The parser checks a value by its kind, so a command only sees good ones. */
enum option_kind {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_PAIR,   /* NAME=VALUE. */
    OPTION_CHOICE, /* One of the words in `value`, such as "last-seen|custom". Its number counts from 0. */
    OPTION_FILE,
    OPTION_FOLDER,
    OPTION_SHELL, /* A command line for sh. */
    OPTION_NUMBER,
    OPTION_PERCENT,
    OPTION_SIZE,         /* Its number is in bytes. */
    OPTION_RELAY_RATE,   /* Its number is as alder_options.relay_rate. */
    OPTION_SECONDS,      /* A duration, in seconds unless it names a unit. Its number is in milliseconds. */
    OPTION_MILLISECONDS, /* The same, in milliseconds unless it names a unit. */
    OPTION_TIME,         /* Its number is in microseconds since 1970. */
};

/* Options may precede the command, so a name must be a flag in every command that has it, or in none. */
struct option {
    const char *name; /* Without the dashes. NULL ends a list. */
    enum option_kind kind;
    const char *value; /* What the help calls its value; NULL for a flag. */
    const char *help;  /* A phrase: no capital, no full stop. */
    char letter;
    bool repeats;
    bool in_config; /* alder.ini may set it. For the common options and those of `node`. */
};

struct cli;

enum { COMMAND_OPTIONS_MAX = 16 };

struct command {
    const char *name;      /* One word or two: "topic create". */
    const char *arguments; /* "TOPIC [TEXT]", which also says how many it takes. NULL for none. */
    const char *summary;   /* A phrase for the list of commands. */
    const char *details;   /* Sentences, which the help wraps; a newline starts a paragraph. May be NULL. */
    const char *example;   /* Shell lines. */
    struct option options[COMMAND_OPTIONS_MAX + 1];
    const struct option *shared_options; /* More, from a list that is defined elsewhere. May be NULL. */
    /* The status decides the exit code: ALDER_INVALID 2; ALDER_REJECTED, ALDER_LIMIT, ALDER_MALFORMED and
     * ALDER_CONFLICT 3; ALDER_TIMEOUT 4; ALDER_UNKNOWN 5; other failures 1. The caller prints the error and flushes the
     * output. */
    enum alder_status (*run)(struct cli *cli, struct alder_error *err);
    bool no_folder;     /* It needs no data folder, and cli->node is NULL. */
    bool needs_data;    /* On a new folder its success would mislead, so that has to exist and hold something. */
    bool serves;        /* It opens the folder as a long-running node. */
    bool shows_notices; /* The node's notices go to stderr while it runs. */
    bool times_itself;  /* It applies --timeout. For the others, the time running out is a stop (see stop.h). */
};

/* The words are borrowed, from argv or from alder.ini. */
typedef ARRAY_OF(const char *) word_list;

/* What was given for one option. */
struct setting {
    const struct option *option;
    word_list texts; /* Those of alder.ini, then those that were typed. The last one wins. */
    size_t typed_count;
    uint64_t number;
    ARRAY_OF(struct alder_header) pairs; /* The names are owned. */
};

/* One run of the program. */
struct cli {
    const struct command *const *commands; /* All that there are. Ends with NULL. */
    const struct command *command;
    word_list arguments;
    ARRAY_OF(struct setting) settings;
    bool json;
    const char *folder;
    char *default_folder;           /* Owned; NULL with --data. */
    struct alder_settings *file;    /* alder.ini. */
    struct gateway_options gateway; /* Its limits, rules, hosts and origins, from that file. */
    word_list hosts, origins;
    struct alder_node *node;
};

/* The options of every command. */
extern const struct option common_options[];

/* The command's own options and then, with `common`, those of every command; NULL past the last. */
const struct option *command_option_at(const struct command *command, size_t index, bool common);
/* The command's or a common option of that name, or NULL. */
const struct option *command_option(const struct command *command, const char *name);

/* What was given. The name must be one of the command's options, or a common one. */
bool cli_has(const struct cli *cli, const char *name);
/* NULL if absent; for the second, also if only alder.ini gives it. */
const char *cli_text(const struct cli *cli, const char *name);
const char *cli_typed(const struct cli *cli, const char *name);
/* At most UINT32_MAX for the second. */
uint64_t cli_number(const struct cli *cli, const char *name, uint64_t if_absent);
uint32_t cli_number32(const struct cli *cli, const char *name, uint32_t if_absent);
/* These two lend all the values of an option that repeats, in order. */
struct alder_strings cli_texts(const struct cli *cli, const char *name);
const struct alder_header *cli_pairs(const struct cli *cli, const char *name, size_t *count);
/* NULL if there are not that many. */
const char *cli_argument(const struct cli *cli, size_t index);
/* ALDER_INVALID if both options are given; or, for the second call, if `name` is given and `needed` is not. */
enum alder_status cli_exclude(const struct cli *cli, const char *one, const char *other, struct alder_error *err);
enum alder_status cli_require(const struct cli *cli, const char *name, const char *needed, struct alder_error *err);

/* Checks a value by its option's kind, and gives its number if it has one. The error does not name the option. */
enum alder_status option_parse(uint64_t *number, const struct option *option, const char *text,
                               struct alder_error *err);
/* The same, and records the text, which must outlive the cli. */
enum alder_status cli_set(struct cli *cli, const struct option *option, const char *text, bool from_config,
                          struct alder_error *err);
void cli_free(struct cli *cli);

#endif
