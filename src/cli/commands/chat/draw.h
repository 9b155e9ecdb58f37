/* Drawing. Each frame is drawn whole, and curses sends the terminal only what differs. */
#ifndef ALDER_CLI_COMMANDS_CHAT_DRAW_H
#define ALDER_CLI_COMMANDS_CHAT_DRAW_H

#include "cli/commands/chat/pen.h"

void draw_screen(struct chat *chat);

#endif
