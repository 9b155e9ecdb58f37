/* The rows of STORE_CHAT. A key is a kind, a topic id and, for some kinds, 32 more bytes. */
#ifndef ALDER_CHAT_POST_ROWS_H
#define ALDER_CHAT_POST_ROWS_H

#include "event/schema.h"
#include "node/extension.h"

enum chat_row_kind {
    CHAT_ROW_CONVERSATION = 'c',
    CHAT_ROW_CURSOR = 'i',  /* Of an inbox of ours. */
    CHAT_ROW_POINTER = 'p', /* Of an inbox, then a conversation. */
    CHAT_ROW_TRIAL = 't',   /* Of a group, then the pointer's sender. */
    CHAT_ROW_VISIT = 'v',   /* Of an inbox that was joined only to send to it. */
};

enum { CHAT_KEY_OF_KIND = 1, CHAT_KEY_OF_TOPIC = 1 + CID_SIZE };

struct chat_key {
    uint8_t kind;
    struct cid topic;
    uint8_t rest[CID_SIZE];
};

/* Both give ALDER_END if there is no such row. Slices in *value last until the next call here. */
enum alder_status chat_row_get(const struct extension_host *host, const struct chat_key *key,
                               const struct schema *schema, void *value, struct alder_error *err);
/* Moves *key, zeroed at first past prefix_len, to the next row that shares that prefix. */
enum alder_status chat_row_next(const struct extension_host *host, struct chat_key *key, size_t prefix_len,
                                const struct schema *schema, void *value, struct alder_error *err);
enum alder_status chat_row_put(const struct extension_host *host, const struct chat_key *key,
                               const struct schema *schema, const void *value, struct alder_error *err);
enum alder_status chat_row_delete(const struct extension_host *host, const struct chat_key *key,
                                  struct alder_error *err);

#endif
