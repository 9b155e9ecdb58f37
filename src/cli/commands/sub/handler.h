/* Gives one event to the command of --exec: again if that fails, and in the end to the dead letters. */
#ifndef ALDER_CLI_COMMANDS_SUB_HANDLER_H
#define ALDER_CLI_COMMANDS_SUB_HANDLER_H

#include "cli/io/child.h"
#include "cli/options/command.h"

struct handler {
    struct alder_node *node;
    struct child child; /* Its command is NULL without --exec. */
    struct buffer input;
    uint32_t retries;
    uint64_t first_pause_ms;
    const char *group;
    char *dead_letters; /* The topic, or NULL. */
};

/* Reads the options. Takes a zeroed one, to be freed whatever this returns. */
enum alder_status handler_open(struct handler *handler, struct cli *cli, struct alder_error *err);
/* Refuses at the start what would fail at the first dead letter. `topic` is NULL if the TOPIC argument is a pattern. */
enum alder_status handler_check(struct handler *handler, struct cli *cli, const char *topic, struct alder_error *err);
/* Fill `input` first. ALDER_OK if the group may move past the event. */
enum alder_status handler_run(struct handler *handler, struct alder_reader *reader, const struct alder_event *event,
                              struct alder_error *err);
void handler_free(struct handler *handler);

#endif
