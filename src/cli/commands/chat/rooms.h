/* The list of rooms, moving between them, and sending to the open one. */
#ifndef ALDER_CLI_COMMANDS_CHAT_ROOMS_H
#define ALDER_CLI_COMMANDS_CHAT_ROOMS_H

#include "cli/commands/chat/chat.h"

/* Opens a PEER or a TOPIC. */
enum alder_status rooms_open(struct chat *chat, const char *name, struct alder_error *err);
enum alder_status rooms_enter(struct chat *chat, struct room *room, struct alder_error *err);
/* Waits briefly for what is being sent. */
void rooms_leave(struct chat *chat);
/* Brings the list up to date. */
enum alder_status rooms_list(struct chat *chat, struct alder_error *err);
enum alder_status rooms_send(struct chat *chat, const char *text, struct alder_error *err);
/* Adds the text of a message that failed to the draft. */
void rooms_give_back(struct room *room, const char *text);
/* Takes the results of what was sent. A message that failed goes back into the draft. */
enum alder_status rooms_collect(struct chat *chat, int timeout_ms, struct alder_error *err);

#endif
