/* The peers that the user has blocked: one empty file each, so that any process can add to them. */
#ifndef ALDER_CHAT_BLOCKED_H
#define ALDER_CHAT_BLOCKED_H

#include "event/keys.h"
#include "node/folder/folder.h"

/* Zeroed is empty, and free(list.items) releases it. */
typedef ARRAY_OF(struct peer_id) blocked_list;

/* Replaces what *list holds. */
enum alder_status blocked_read(blocked_list *list, const struct folder *folder, struct alder_error *err);
bool blocked_has(const blocked_list *list, const struct peer_id *peer);
/* ALDER_NOT_FOUND for unblocking a peer that is not blocked. */
enum alder_status blocked_set(const struct folder *folder, const char *peer_id, bool blocked, struct alder_error *err);

#endif
