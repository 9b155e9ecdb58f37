/* Turns pub's argument or input, and its options, into messages. */
#ifndef ALDER_CLI_COMMANDS_PUB_SOURCE_H
#define ALDER_CLI_COMMANDS_PUB_SOURCE_H

#include "cli/io/input.h"
#include "cli/options/command.h"
#include "json/message.h"

struct pub_source {
    struct input input;
    bool is_jsonl;
    uint64_t messages;
    uint64_t line_number; /* Of the current message, or of the failure. */
    struct alder_message defaults;
    struct alder_cid parent;
    char *template, *hash; /* The two options in NFC, or empty. */
    struct alder_strategy *strategy;

    /* The current message, and what it points into. */
    struct json_message current;
    struct json_document line;
    char *subject, *id;
};

/* Checks the options. pub_source_close releases it, also after a failure. */
enum alder_status pub_source_open(struct pub_source *source, const struct cli *cli, struct alder_error *err);
/* The same for `set` and `unset`, whose one message has the second argument as its subject. */
enum alder_status pub_source_open_write(struct pub_source *source, const struct cli *cli, enum alder_write write,
                                        struct alder_error *err);
/* Lends the next message, until the next call or input_fill. ALDER_BUSY and ALDER_END as for input_take. */
enum alder_status pub_source_next(struct pub_source *source, const struct alder_message **out, struct alder_error *err);
void pub_source_close(struct pub_source *source);

#endif
