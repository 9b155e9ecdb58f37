/* The subject that --template makes of a JSON payload. */
#ifndef ALDER_CLI_COMMANDS_PUB_SUBJECT_H
#define ALDER_CLI_COMMANDS_PUB_SUBJECT_H

#include "alder.h"
#include "json/reader.h"

struct pub_template {
    char *text; /* In NFC, like the next. */
    char *hash; /* FIELD:N, or empty. */
    struct alder_strategy *strategy;
};

/* free() releases *out. */
enum alder_status pub_subject(char **out, const struct pub_template *template, struct json_document *payload,
                              struct alder_error *err);

#endif
