#include "cli/commands/chat/slash.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/chat/people.h"
#include "cli/commands/chat/rooms.h"

/* The author of the chosen message, or else the partner. */
static enum alder_status find_subject(const struct chat *chat, char id[ALDER_PEER_TEXT_SIZE], struct alder_error *err)
{
    if (chat->transcript.chosen)
        alder_peer_text(id, &chat->transcript.chosen->author);
    else if (chat->room && chat->room->is_direct)
        alder_peer_text(id, &chat->room->partner);
    else
        return error_set(err, ALDER_INVALID, "first choose one of that person's messages with the Up key");
    return ALDER_OK;
}

static enum alder_status run_name(struct chat *chat, const char *name, struct alder_error *err)
{
    char id[ALDER_PEER_TEXT_SIZE];
    TRY(find_subject(chat, id, err));
    TRY(alder_contact_add(chat->cli->node, name, id, err));
    chat->transcript.chosen = NULL;
    return ALDER_OK;
}

static enum alder_status run_who(struct chat *chat, const char *unused, struct alder_error *err)
{
    (void)unused;
    char id[ALDER_PEER_TEXT_SIZE];
    TRY(find_subject(chat, id, err));
    chat_notice(chat, "%s", id);
    return ALDER_OK;
}

static enum alder_status run_block(struct chat *chat, const char *unused, struct alder_error *err)
{
    (void)unused;
    char id[ALDER_PEER_TEXT_SIZE];
    TRY(find_subject(chat, id, err));
    TRY(alder_contact_block(chat->cli->node, id, true, err));
    chat->transcript.chosen = NULL;
    if (chat->room->is_direct)
        rooms_leave(chat);
    chat_notice(chat, "blocked; 'alder contact unblock' undoes that");
    return ALDER_OK;
}

/* With its name forgotten, "/group Mary Ann" would make a group with Ann. */
static enum alder_status check_group_name(const struct chat *chat, const char *line, struct alder_error *err)
{
    for (size_t i = 0; chat->names && i < chat->names->count; i++) {
        const char *name = chat->names->items[i]->name;
        size_t len = strlen(name);
        if (strchr(name, ' ') && strncmp(line, name, len) == 0 && strchr(" ,", line[len]))
            return error_set(err, ALDER_INVALID, "%s is a person; write the group's name first, as #NAME", name);
    }
    return ALDER_OK;
}

static enum alder_status run_group(struct chat *chat, const char *line, struct alder_error *err)
{
    struct people people;
    int name_len = (int)strcspn(line, " ");
    TRY(people_read(&people, chat->cli->node, line + name_len, err));
    TRY(check_group_name(chat, line, err));
    struct alder_rules rules = ALDER_OPTIONS(alder_rules, .publishers = {people.items, people.count});
    char *name;
    SCOPED_RESULT char *topic = NULL;
    bool marked = *line == '#';
    if (asprintf(&name, "chat.group.%.*s", name_len - marked, line + marked) < 0)
        return error_no_memory(err);
    enum alder_status status = alder_topic_create(chat->cli->node, name, &rules, &topic, err);
    if (status == ALDER_OK && (status = rooms_open(chat, topic, err)) == ALDER_OK)
        chat->room->written_to = true;
    free(name);
    return status;
}

static enum alder_status change_members(struct chat *chat, const char *list, bool adds, struct alder_error *err)
{
    if (!chat->room || chat->room->is_direct)
        return error_set(err, ALDER_INVALID, "this is no group; make one with /group NAME PEER...");
    struct people people = {.items = {list}, .count = 1};
    struct alder_peer peer;
    if (alder_peer_resolve(chat->cli->node, list, &peer, NULL) != ALDER_OK)
        TRY(people_read(&people, chat->cli->node, list, err));
    if (people.count != 1)
        return error_set(err, ALDER_INVALID, "nobody is called %.80s; name one person at a time", list);
    struct alder_rules rules = ALDER_OPTIONS(alder_rules);
    *(adds ? &rules.publishers : &rules.remove) = (struct alder_strings){people.items, 1};
    chat->room->written_to = true;
    return alder_topic_update(chat->cli->node, chat->room->topic, &rules, err);
}

static enum alder_status run_add(struct chat *chat, const char *peer, struct alder_error *err)
{
    return change_members(chat, peer, true, err);
}

static enum alder_status run_remove(struct chat *chat, const char *peer, struct alder_error *err)
{
    return change_members(chat, peer, false, err);
}

static enum alder_status run_refused(struct chat *chat, const char *unused, struct alder_error *err)
{
    (void)unused;
    struct room *room = chat->room;
    SCOPED_RESULT struct alder_refusal *refusal = NULL;
    enum alder_status status =
        room ? alder_refusal_next(chat->cli->node, room->topic, room->refusal_shown, &refusal, err) : ALDER_END;
    if (status == ALDER_END && room)
        room->refusal_shown = 0;
    if (status != ALDER_OK)
        return status == ALDER_END ? error_set(err, ALDER_NOT_FOUND, "nothing more was refused here") : status;
    room->refusal_shown = refusal->number;
    if (refusal->request)
        rooms_give_back(room, refusal->request->payload.data);
    chat_notice(chat, "%s", refusal->reason);
    return ALDER_OK;
}

static enum alder_status run_leave(struct chat *chat, const char *unused, struct alder_error *err)
{
    (void)unused;
    struct room *room = chat->room;
    if (!room)
        return error_set(err, ALDER_INVALID, "no conversation is open");
    rooms_leave(chat);
    room->listed = true; /* So that the next listing, which lacks it, drops it. */
    return alder_topic_leave(chat->cli->node, room->topic, false, err);
}

static enum alder_status run_status(struct chat *chat, const char *text, struct alder_error *err)
{
    TRY(alder_chat_set_status(chat->live, text, err));
    chat_notice(chat, *text ? "others now see your status" : "your status is cleared");
    return ALDER_OK;
}

static enum alder_status run_help(struct chat *chat, const char *unused, struct alder_error *err)
{
    (void)unused;
    (void)err;
    chat->shows_help = true;
    return ALDER_OK;
}

static enum alder_status run_quit(struct chat *chat, const char *unused, struct alder_error *err)
{
    (void)unused;
    (void)err;
    chat->quitting = true;
    return ALDER_OK;
}

const struct slash_command slash_commands[] = {
    {"open", "PEER|TOPIC", "talk to someone, or in a topic", rooms_open},
    {"name", "NAME", "name the partner or chosen author", run_name},
    {"who", "", "show that person's peer id", run_who},
    {"block", "", "hear no more from that person", run_block},
    {"group", "NAME [PEER...]", "make a private group", run_group},
    {"add", "PEER", "add someone to your group", run_add},
    {"remove", "PEER", "remove someone from it", run_remove},
    {"refused", "", "take back the next refused message", run_refused},
    {"leave", "", "leave this conversation", run_leave},
    {"status", "[TEXT]", "say what you are up to, publicly", run_status},
    {"help", "", "show this", run_help},
    {"quit", "", "as Ctrl-C does", run_quit},
    {0},
};

enum alder_status slash_run(struct chat *chat, char *line, struct alder_error *err)
{
    for (size_t len = strlen(line); len > 0 && strchr(" \t\n", line[len - 1]); len--)
        line[len - 1] = '\0';
    char *arguments = line + strcspn(line, " ");
    if (*arguments)
        *arguments++ = '\0';
    arguments += strspn(arguments, " ");
    for (const struct slash_command *command = slash_commands; command->name; command++) {
        if (strcasecmp(command->name, line) != 0)
            continue;
        if (*arguments ? !*command->arguments : *command->arguments && *command->arguments != '[')
            return error_set(err, ALDER_INVALID, "write /%s %s", command->name, command->arguments);
        chat->refresh_ms = 0;
        return command->run(chat, arguments, err);
    }
    return error_set(err, ALDER_INVALID, "there is no /%.40s; /help lists the commands, and // sends a slash", line);
}
