/* What each key does. */
#ifndef ALDER_CLI_COMMANDS_CHAT_KEYS_H
#define ALDER_CLI_COMMANDS_CHAT_KEYS_H

#include "cli/commands/chat/chat.h"

void keys_define(void);
/* Acts on all that has been typed. */
void keys_take(struct chat *chat);

#endif
