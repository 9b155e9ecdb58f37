/* The options that pick events, for sub and log, and the template that pub builds subjects with. */
#ifndef ALDER_CLI_TOPICS_SELECTION_H
#define ALDER_CLI_TOPICS_SELECTION_H

#include "cli/options/command.h"

extern const struct option selection_options[];

/* Adds the selection to the options, and opens a log or, if `follows`, a subscription of the TOPIC argument. Unless
 * that is a pattern, *topic becomes its canonical spelling, as a SCOPED_RESULT. */
enum alder_status selection_open(struct alder_reader **out, char **topic, struct cli *cli,
                                 struct alder_read_options *options, bool follows, struct alder_error *err);

/* The strategy of --template and --hash; *out is untouched without them. alder_free releases it. */
enum alder_status selection_strategy(struct alder_strategy **out, const struct cli *cli, struct alder_error *err);

#endif
