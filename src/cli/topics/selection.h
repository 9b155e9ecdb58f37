/* The options that pick events, for sub and log, and the template that pub builds subjects with. */
#ifndef ALDER_CLI_TOPICS_SELECTION_H
#define ALDER_CLI_TOPICS_SELECTION_H

#include "cli/options/command.h"

extern const struct option selection_options[];

typedef enum alder_status selection_opener(struct alder_reader **out, struct alder_node *node, const char *topic,
                                           const struct alder_read_options *options, struct alder_error *err);

/* Adds the selection to the options, and opens a reader with alder_log or alder_subscribe. */
enum alder_status selection_open(struct alder_reader **out, struct cli *cli, const char *topic,
                                 struct alder_read_options *options, selection_opener *open, struct alder_error *err);

/* The strategy of --template and --hash; *out is untouched without them. alder_free releases it. */
enum alder_status selection_strategy(struct alder_strategy **out, const struct cli *cli, struct alder_error *err);
/* Says what to write for a wildcard of MQTT, NATS or the shell. It is no error, since a name may have such a level. */
void selection_note_foreign_wildcard(const char *pattern, char separator);

#endif
