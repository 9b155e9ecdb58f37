/* The messages of the open conversation, in replay order: a window on its history that follows what arrives. */
#ifndef ALDER_CLI_COMMANDS_CHAT_TRANSCRIPT_H
#define ALDER_CLI_COMMANDS_CHAT_TRANSCRIPT_H

#include "alder.h"
#include "base/array.h"
#include "cli/commands/chat/wide.h"

struct message {
    char order[ALDER_ORDER_TEXT_SIZE];
    struct alder_cid cid;
    struct alder_peer author;
    uint64_t time_us, clock_us, arrival;
    uint64_t expires_ms; /* By stop_now_ms; 0 for never. */
    wchar_t *text;
    enum {
        STORED_HERE,
        STORED_ELSEWHERE,
        STORED_UNKNOWN, /* Messages were left behind, and the node does not say which. */
    } stored;
    bool is_reply, by_revoked_device;
    struct alder_peer quoted_author;
    wchar_t *quoted; /* The start of what it answers; NULL if that is not here. */
    struct alder_cid answers;
};

/* Zeroed is closed. */
struct transcript {
    struct alder_node *node;
    const char *topic;
    struct alder_reader *live;
    ARRAY_OF(struct message *) messages;
    bool has_older;
    uint64_t gap_us; /* The clock at which the events went on after the last gap, or 0. */
    bool replies_by_parent;
    struct message *chosen; /* To be answered or deleted, or NULL. */
    struct message *anchor; /* At the bottom of the screen; NULL to follow the end. */
};

/* Borrows the topic, and joins it. A failure leaves the transcript closed. */
enum alder_status transcript_open(struct transcript *transcript, struct alder_node *node, const char *topic,
                                  struct alder_error *err);
void transcript_close(struct transcript *transcript);
/* Takes some of what has arrived, and counts it. ALDER_TIMEOUT once there is no more. */
enum alder_status transcript_follow(struct transcript *transcript, size_t *count, struct alder_error *err);
/* Adds a page at the start. Unless NULL, *cursor becomes that of the page's latest arrival. */
enum alder_status transcript_load_older(struct transcript *transcript, char cursor[ALDER_CURSOR_TEXT_SIZE],
                                        struct alder_error *err);

#endif
