/* The commands that are typed after a slash. */
#ifndef ALDER_CLI_COMMANDS_CHAT_SLASH_H
#define ALDER_CLI_COMMANDS_CHAT_SLASH_H

#include "cli/commands/chat/chat.h"

struct slash_call;

struct slash_command {
    const char *name, *arguments, *help;
    enum alder_status (*run)(const struct slash_call *call);
    bool is_about_person;
};

/* Ends with a NULL name. */
extern const struct slash_command slash_commands[];
/* The line is what follows the slash, and may be changed. */
enum alder_status slash_run(struct chat *chat, char *line, struct alder_error *err);

#endif
