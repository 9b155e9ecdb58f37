/* The transcript, laid out in lines:   12:04     alice  the text, wrapped           ✓ */
#ifndef ALDER_CLI_COMMANDS_CHAT_DRAW_MESSAGES_H
#define ALDER_CLI_COMMANDS_CHAT_DRAW_MESSAGES_H

#include "cli/commands/chat/pen.h"

/* Also applies the scrolling that is asked for, and sets wants_older. */
void draw_messages(struct chat *chat, struct area area);

#endif
