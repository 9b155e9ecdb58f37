/* What stands in place of the messages: the welcome, and the help. */
#ifndef ALDER_CLI_COMMANDS_CHAT_DRAW_PAGES_H
#define ALDER_CLI_COMMANDS_CHAT_DRAW_PAGES_H

#include "cli/commands/chat/pen.h"

void draw_welcome(const struct chat *chat, struct area area);
void draw_help(struct area area);

#endif
