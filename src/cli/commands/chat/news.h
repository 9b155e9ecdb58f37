/* Keeping the chat's picture of the node current. */
#ifndef ALDER_CLI_COMMANDS_CHAT_NEWS_H
#define ALDER_CLI_COMMANDS_CHAT_NEWS_H

#include "cli/commands/chat/chat.h"

/* Takes what the node has to say, and gives how long the caller may sleep. */
enum alder_status news_take(struct chat *chat, int *sleep_ms, struct alder_error *err);

#endif
