/* Guarding inboxes, and following the pointers in our own. Anyone can write one, so nothing in it is believed. */
#ifndef ALDER_CHAT_POST_INBOX_H
#define ALDER_CHAT_POST_INBOX_H

#include "chat/blocked.h"
#include "chat/post/look.h"

struct inboxes {
    const struct extension_host *host;
    const struct map *open_topics; /* Only their number counts here. */
    struct map senders;            /* Each peer that has lately written to an inbox of ours, to its allowance. */
    blocked_list blocked;
};

void inboxes_init(struct inboxes *inboxes, const struct extension_host *host, const struct map *open_topics);
void inboxes_free(struct inboxes *inboxes);
/* For any inbox, ours or not. */
enum alder_status inbox_look(struct inboxes *inboxes, struct look *look, struct alder_error *err);

#endif
