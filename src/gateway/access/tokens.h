/* The bearer tokens of a data folder, in its file tokens.json. Only their hashes are stored. The file stays when the
 * last one is revoked, so that a gateway never falls back to serving without them. */
#ifndef ALDER_GATEWAY_ACCESS_TOKENS_H
#define ALDER_GATEWAY_ACCESS_TOKENS_H

#include <sys/stat.h>

#include "base/map.h"
#include "gateway/access/rules.h"

enum { TOKEN_TEXT_SIZE = 64, TOKEN_HASH_TEXT_SIZE = 65 };

struct token {
    struct caller caller;
    char hash[TOKEN_HASH_TEXT_SIZE];
    char created[ALDER_TIME_TEXT_SIZE];
};

struct tokens {
    char *path;
    bool required;
    struct map by_id; /* A caller's id to its struct token. */
    struct stat loaded;
    uint64_t version; /* Goes up whenever they are read again. */
};

/* Reads them. Free it even if this fails. */
enum alder_status tokens_open(struct tokens *tokens, const char *folder, struct alder_error *err);
/* Reads them again if the file has changed. While it cannot be read, there are no tokens and one is required. */
enum alder_status tokens_refresh(struct tokens *tokens, struct alder_error *err);
void tokens_free(struct tokens *tokens);

/* Whom a token's text names, or NULL. */
const struct caller *tokens_find(const struct tokens *tokens, const char *text);
/* Whether what let a caller in still holds. */
bool tokens_still_admit(const struct tokens *tokens, const struct caller *caller);

/* Stores a new token for the caller, whose id it sets. */
enum alder_status tokens_create(const char *folder, struct caller *caller, char text[TOKEN_TEXT_SIZE],
                                struct alder_error *err);
/* By its id, or its whole text. ALDER_NOT_FOUND. */
enum alder_status tokens_revoke(const char *folder, const char *id, struct alder_error *err);

#endif
