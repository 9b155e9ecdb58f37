#include "cli/commands/chat/slash.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/chat/rooms.h"

/* ---- Lists of people ---- */

/* Room for the longest name in quotes, with its accents decomposed. */
enum { SPELLING_SIZE = 256 };
enum { PEOPLE_MAX = 63 };

struct people {
    char ids[PEOPLE_MAX][ALDER_PEER_TEXT_SIZE];
    const char *items[PEOPLE_MAX]; /* Point into ids. */
    size_t count;
};

static const char SEPARATORS[] = " ,";

/* How the list up to one offset can be read. */
struct place {
    unsigned readings; /* 2 stands for any more. */
    size_t before;     /* Where the last person but one ends, in the first reading. */
    struct alder_peer peer;
};

static bool resolve(struct alder_node *node, const char *text, size_t len, struct alder_peer *peer)
{
    if (text[0] == ' ' || text[len - 1] == ' ') /* A peer id is read with spaces too, which is no second reading. */
        return false;
    char name[SPELLING_SIZE];
    (void)snprintf(name, sizeof name, "%.*s", (int)len, text);
    return alder_peer_resolve(node, name, peer, NULL) == ALDER_OK;
}

static void add_reading(struct place *places, size_t end, struct place reading)
{
    unsigned readings = places[end].readings + places[reading.before].readings;
    if (places[end].readings == 0)
        places[end] = reading;
    places[end].readings = readings > 1 ? 2 : 1;
}

/* Tries each person that could start at an offset. */
static void read_person(struct place *places, struct alder_node *node, const char *list, size_t before, size_t start)
{
    const char *text = list + start;
    struct place reading = {.before = before};
    for (size_t len = 1; len < SPELLING_SIZE && text[len - 1]; len++) {
        if (text[len] && !strchr(SEPARATORS, text[len]))
            continue;
        if (resolve(node, text, len, &reading.peer))
            add_reading(places, start + len, reading);
        if (len > 2 && text[0] == '"' && text[len - 1] == '"' && resolve(node, text + 1, len - 2, &reading.peer))
            add_reading(places, start + len, reading);
    }
}

static enum alder_status collect(struct people *out, const struct place *places, size_t end, struct alder_error *err)
{
    for (out->count = 0; end > 0; end = places[end].before, out->count++) {
        if (out->count == PEOPLE_MAX)
            return error_set(err, ALDER_LIMIT, "name at most %d people at once, and /add the rest", PEOPLE_MAX);
        alder_peer_text(out->ids[out->count], &places[end].peer);
        out->items[out->count] = out->ids[out->count];
    }
    return ALDER_OK;
}

/* Names or peer ids, each bare or in double quotes, with spaces or commas between. A name can hold those too, so the
 * list is matched against the known names. ALDER_INVALID unless it can be read in exactly one way. */
static enum alder_status people_read(struct people *out, struct alder_node *node, const char *list,
                                     struct alder_error *err)
{
    size_t len = strlen(list), furthest = 0, last = 0;
    SCOPED_MEMORY struct place *places = calloc(len + 1, sizeof *places);
    if (!places)
        return error_no_memory(err);
    unsigned readings = 0;
    places[0].readings = 1;
    for (size_t end = 0; end <= len; end++) {
        if (places[end].readings == 0)
            continue;
        size_t next = furthest = end + strspn(list + end, SEPARATORS);
        for (size_t start = end + (end > 0); start <= next && start < len; start++) /* A name can start with a comma. */
            read_person(places, node, list, end, start);
        if (next == len) {
            readings += places[end].readings;
            last = end;
        }
    }
    if (readings == 1)
        return collect(out, places, last, err);
    if (readings > 1)
        return error_set(err, ALDER_INVALID, "that can mean different people; put each name in \"quotes\"");
    /* For the node's own words on what is wrong with the name. */
    char name[SPELLING_SIZE];
    struct alder_peer peer;
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(list + furthest, SEPARATORS), list + furthest);
    TRY(alder_peer_resolve(node, name, &peer, err));
    return error_set(err, ALDER_INVALID, "the contacts have just changed; try again");
}

/* ---- The commands ---- */

/* The screen stands still for so long at most. */
enum { LEAVING_MS = 2000, DELETING_MS = 2000 };

struct slash_call {
    struct chat *chat;
    struct alder_node *node;
    const char *name, *arguments;
    char person[ALDER_PEER_TEXT_SIZE]; /* The author of the chosen message, or else the partner. */
    struct alder_error *err;
};

static enum alder_status run_open(const struct slash_call *call)
{
    return rooms_open(call->chat, call->arguments, call->err);
}

static enum alder_status run_name(const struct slash_call *call)
{
    TRY(alder_contact_add(call->node, call->arguments, call->person, call->err));
    call->chat->transcript.chosen = NULL;
    return ALDER_OK;
}

static enum alder_status run_who(const struct slash_call *call)
{
    chat_notice(call->chat, "%s", call->person);
    return ALDER_OK;
}

static enum alder_status run_block(const struct slash_call *call)
{
    TRY(alder_contact_block(call->node, call->person, true, call->err));
    call->chat->transcript.chosen = NULL;
    if (call->chat->room->is_direct)
        rooms_leave(call->chat);
    chat_notice(call->chat, "blocked; 'alder contact unblock' undoes that");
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

static enum alder_status run_group(const struct slash_call *call)
{
    const char *line = call->arguments;
    struct people people;
    int name_len = (int)strcspn(line, " ");
    TRY(people_read(&people, call->node, line + name_len, call->err));
    TRY(check_group_name(call->chat, line, call->err));
    struct alder_rules rules = ALDER_OPTIONS(alder_rules, .publishers = {people.items, people.count});
    char name[TOPIC_TEXT_SIZE];
    bool marked = *line == '#';
    (void)snprintf(name, sizeof name, "chat.group.%.*s", name_len - marked, line + marked);
    SCOPED_RESULT char *topic = NULL;
    TRY(alder_topic_create(call->node, name, &rules, &topic, call->err));
    TRY(rooms_open(call->chat, topic, call->err));
    call->chat->room->written_to = true;
    return ALDER_OK;
}

static enum alder_status run_add_or_remove(const struct slash_call *call)
{
    struct room *room = call->chat->room;
    if (!room || room->is_direct)
        return error_set(call->err, ALDER_INVALID, "this is no group; make one with /group NAME PEER...");
    struct people people = {.items = {call->arguments}, .count = 1};
    if (alder_peer_resolve(call->node, call->arguments, &(struct alder_peer){0}, NULL) != ALDER_OK)
        TRY(people_read(&people, call->node, call->arguments, call->err));
    if (people.count != 1)
        return error_set(call->err, ALDER_INVALID, "nobody is called %.80s; name one person at a time",
                         call->arguments);
    struct alder_rules rules = ALDER_OPTIONS(alder_rules);
    *(strcmp(call->name, "add") == 0 ? &rules.publishers : &rules.remove) = (struct alder_strings){people.items, 1};
    room->written_to = true;
    return alder_topic_update(call->node, room->topic, &rules, call->err);
}

static enum alder_status run_delete(const struct slash_call *call)
{
    struct chat *chat = call->chat;
    if (!chat->transcript.chosen)
        return error_set(call->err, ALDER_INVALID, "first choose the message with the Up key");
    enum alder_status status =
        alder_delete(call->node, chat->room->topic, &chat->transcript.chosen->cid, NULL, DELETING_MS, call->err);
    if (status != ALDER_OK && status != ALDER_TIMEOUT)
        return status;
    chat->transcript.chosen = NULL;
    chat->room->written_to = true;
    chat_notice(chat, status == ALDER_OK ? "deleted" : "not deleted yet; it goes once a publisher has answered");
    return ALDER_OK;
}

static enum alder_status run_file_or_save(const struct slash_call *call)
{
    struct chat *chat = call->chat;
    struct message *chosen = chat->transcript.chosen;
    if (chat->errand)
        return error_set(call->err, ALDER_BUSY, "one file at a time; wait, or /cancel");
    if (!chat->room)
        return error_set(call->err, ALDER_INVALID, "no conversation is open");
    if (strcmp(call->name, "file") == 0) {
        chat->room->written_to = true;
        return errand_send(&chat->errand, call->node, chat->room->topic, call->arguments, call->err);
    }
    if (!chosen)
        return error_set(call->err, ALDER_INVALID, "first choose the file's message with the Up key");
    TRY(errand_save(&chat->errand, call->node, &chosen->cid, call->arguments, call->err));
    chat->transcript.chosen = NULL;
    return ALDER_OK;
}

static enum alder_status run_cancel(const struct slash_call *call)
{
    chat_notice(call->chat, call->chat->errand ? "cancelled" : "no file is being sent or saved");
    errand_close(call->chat->errand);
    call->chat->errand = NULL;
    return ALDER_OK;
}

static enum alder_status run_refused(const struct slash_call *call)
{
    struct room *room = call->chat->room;
    SCOPED_RESULT struct alder_refusal *refusal = NULL;
    if (room) {
        TRY(end_is_ok(alder_refusal_next(call->node, room->topic, room->refusal_shown, &refusal, call->err)));
        room->refusal_shown = refusal ? refusal->number : 0;
    }
    if (!refusal)
        return error_set(call->err, ALDER_NOT_FOUND, "nothing more was refused here");
    if (refusal->request)
        rooms_give_back(room, refusal->request->payload.data);
    chat_notice(call->chat, "%s", refusal->reason);
    return ALDER_OK;
}

static enum alder_status run_leave(const struct slash_call *call)
{
    struct room *room = call->chat->room;
    if (!room)
        return error_set(call->err, ALDER_INVALID, "no conversation is open");
    rooms_leave(call->chat);
    room->listed = true; /* So that the next listing, which lacks it, drops it. */
    enum alder_status status = alder_group_leave(call->node, NULL, room->topic, LEAVING_MS, call->err);
    if (status == ALDER_TIMEOUT)
        chat_notice(call->chat, "left; the others will hear when one can be reached");
    if (status == ALDER_INVALID)
        return alder_topic_leave(call->node, room->topic, false, call->err);
    return status == ALDER_TIMEOUT ? ALDER_OK : status;
}

static enum alder_status run_status(const struct slash_call *call)
{
    TRY(alder_chat_set_status(call->chat->live, call->arguments, call->err));
    chat_notice(call->chat, *call->arguments ? "others now see your status" : "your status is cleared");
    return ALDER_OK;
}

static enum alder_status run_help(const struct slash_call *call)
{
    call->chat->shows_help = true;
    return ALDER_OK;
}

static enum alder_status run_quit(const struct slash_call *call)
{
    call->chat->quitting = true;
    return ALDER_OK;
}

const struct slash_command slash_commands[] = {
    {"open", "PEER|TOPIC", "talk to someone, or in a topic", .run = run_open},
    {"name", "NAME", "name the partner or chosen author", .run = run_name, .is_about_person = true},
    {"who", "", "show that person's peer id", .run = run_who, .is_about_person = true},
    {"block", "", "hear no more from that person", .run = run_block, .is_about_person = true},
    {"delete", "", "delete the chosen message everywhere", .run = run_delete},
    {"file", "PATH", "send a file", .run = run_file_or_save},
    {"save", "PATH", "save the chosen message's file", .run = run_file_or_save},
    {"cancel", "", NULL, .run = run_cancel},
    {"group", "NAME [PEER...]", "make a private group", .run = run_group},
    {"add", "PEER", "add someone to your group, or /remove them", .run = run_add_or_remove},
    {"remove", "PEER", NULL, .run = run_add_or_remove},
    {"refused", "", "take back the next refused message", .run = run_refused},
    {"leave", "", "leave this conversation", .run = run_leave},
    {"status", "[TEXT]", "say what you are up to, publicly", .run = run_status},
    {"help", "", NULL, .run = run_help},
    {"quit", "", "as Ctrl-C does", .run = run_quit},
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
        struct slash_call call = {chat, chat->cli->node, command->name, arguments, .err = err};
        const struct message *chosen = chat->transcript.chosen;
        if (chosen || (chat->room && chat->room->is_direct))
            alder_peer_text(call.person, chosen ? &chosen->author : &chat->room->partner);
        else if (command->is_about_person)
            return error_set(err, ALDER_INVALID, "first choose one of that person's messages with the Up key");
        return command->run(&call);
    }
    return error_set(err, ALDER_INVALID, "there is no /%.40s; /help lists the commands, and // sends a slash", line);
}
