/* One run of `alder chat`. Keys and the node's news change this, and the screen is drawn from it alone. */
#ifndef ALDER_CLI_COMMANDS_CHAT_CHAT_H
#define ALDER_CLI_COMMANDS_CHAT_CHAT_H

#include <string.h>

#include "cli/commands/chat/editor.h"
#include "cli/commands/chat/errand.h"
#include "cli/commands/chat/transcript.h"
#include "cli/options/command.h"

/* More than any topic's spelling takes, with its accents decomposed. */
enum { TOPIC_TEXT_SIZE = 1024 };

/* A conversation, or any other topic that the user has opened. */
struct room {
    bool listed; /* By alder_conversations. */
    bool is_direct;
    struct alder_peer partner;
    uint64_t unread;
    bool written_to;
    uint64_t refusal_shown; /* The number of the last that /refused gave back. */
    struct editor draft;
    char topic[];
};

/* Someone who is present, or typing in a room. */
struct activity {
    struct alder_peer peer;
    char topic[TOPIC_TEXT_SIZE]; /* Empty for presence. */
    char status[ALDER_STATUS_MAX + 1];
};

struct chat {
    struct cli *cli;
    struct alder_chat *live;
    struct alder_peer me;
    struct alder_names *names;
    struct alder_peers *blocked;
    struct alder_node_info *node;
    ARRAY_OF(struct room *) rooms;
    ARRAY_OF(struct activity) activities;
    ARRAY_OF(struct alder_peer) watched;

    /* Of the open room; `room` is NULL until there is one. */
    struct room *room;
    struct transcript transcript;
    struct alder_topic_info *info;
    struct alder_publisher *publisher;
    ARRAY_OF(char *) sending;  /* Not yet on disk, oldest first. */
    uint64_t doubtful_arrival; /* Messages of ours up to here may be among those left behind. */
    bool has_typing;
    struct alder_cid first_unread; /* When the room was entered. */

    struct errand *errand; /* Or NULL. */
    struct editor lobby_draft;
    bool rooms_stale;
    uint64_t rooms_ms, refresh_ms, sent_ms;
    char notice[ALDER_ERROR_SIZE];
    uint64_t notice_ends_ms;
    bool shows_help, pasting, after_return, quitting;
    int scroll_by;     /* Lines back, for the next drawing to apply. */
    int anchor_line;   /* Of the transcript's anchor. */
    int page_lines;    /* As last drawn. */
    bool seeks_chosen; /* The next drawing scrolls to it. */
    bool wants_older;
    bool counts_down; /* The last drawing showed a message's time left. */
};

static inline bool peer_is(const struct alder_peer *a, const struct alder_peer *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline struct editor *chat_draft(struct chat *chat)
{
    return chat->room ? &chat->room->draft : &chat->lobby_draft;
}

/* Shows a line above the input for a while. */
void chat_notice(struct chat *chat, const char *format, ...) ERROR_FORMAT(2);
/* Shows err as a notice if the status is a failure. */
void chat_report(struct chat *chat, enum alder_status status, const struct alder_error *err);
/* NULL unless the peer is typing in that topic or, with "", present. */
const struct activity *chat_activity(const struct chat *chat, const struct alder_peer *peer, const char *topic);
bool chat_is_blocked(const struct chat *chat, const struct alder_peer *peer);
void room_free(struct room *room);
/* The open room must have been left. */
void chat_free(struct chat *chat);

#endif
