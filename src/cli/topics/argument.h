/* A TOPIC argument. The library takes no bare name for an open topic; the command does, and says so. */
#ifndef ALDER_CLI_TOPICS_ARGUMENT_H
#define ALDER_CLI_TOPICS_ARGUMENT_H

#include "cli/options/command.h"

/* The canonical spelling, for a command that joins the topic. A bare name that matches no held topic is the open one,
 * with a note, or with --strict ALDER_REJECTED. An invite link is joined here, so that its addresses are used.
 * *out is a SCOPED_RESULT: it may be set after a failure too. */
enum alder_status topic_argument_to_join(struct cli *cli, const char *text, char **out, struct alder_error *err);
/* The same for a command that needs the topic to be here already: such a name is ALDER_NOT_FOUND. */
enum alder_status topic_argument_held(struct cli *cli, const char *text, char **out, struct alder_error *err);
/* Says what to write for a wildcard of MQTT, NATS or the shell. It is no error, since a name may have such a level. */
void topic_argument_note_foreign_wildcard(const char *pattern, char separator);

#endif
