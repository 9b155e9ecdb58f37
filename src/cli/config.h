/* The file alder.ini in the data folder. */
#ifndef ALDER_CLI_CONFIG_H
#define ALDER_CLI_CONFIG_H

#include "cli/command.h"

struct config_entry {
    const char *section;     /* "" before the first. */
    const char *key;         /* In lower case, with '-' for '_'. */
    const char *value;       /* Without a comment after " ;", or quotes around it. */
    const char *whole_value; /* All the rest of the line, for values in which ';' means something. */
};

typedef enum alder_status config_visitor(void *context, const struct config_entry *entry, struct alder_error *err);

/* Visits each entry, and puts the file and line before the first error. A missing file has no entries. */
enum alder_status config_read(const char *folder, config_visitor *visit, void *context, struct alder_error *err);

/* Whether the name of the entry's section starts with the word, in any letter case. */
bool config_is_under(const struct config_entry *entry, const char *word);

/* Adds the options at the top of the file, or under [node], to those of the command line, which win.
 * Sections whose names start with "gateway" or "access" are left to the gateway. */
enum alder_status config_apply(struct cli *cli, struct alder_error *err);

#endif
