#include "gateway/access/tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "json/reader.h"
#include "json/writer.h"

/* A token's text is PREFIX, its id, '_' and the secret. */
static const char PREFIX[] = "alder_";
enum { ID_LEN = CALLER_ID_SIZE - 1, SECRET_SIZE = 20 };

#define FIELD(name, member)                                                                                            \
    {                                                                                                                  \
        name, offsetof(struct token, member), sizeof((struct token *)0)->member                                        \
    }
static const struct field {
    const char *name;
    size_t offset, size;
} FIELDS[] = {
    FIELD("id", caller.id),         FIELD("sha256", hash),          FIELD("identity", caller.identity),
    FIELD("peer", caller.peer),     FIELD("device", caller.device), FIELD("tenant", caller.tenant),
    FIELD("scopes", caller.scopes), FIELD("created", created),      {0},
};

static void hash_text(char out[TOKEN_HASH_TEXT_SIZE], const char *text)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)text, strlen(text));
    sodium_bin2hex(out, TOKEN_HASH_TEXT_SIZE, hash, sizeof hash);
}

static struct token *token_with_id(const struct tokens *tokens, const char *text)
{
    char id[CALLER_ID_SIZE] = "";
    if (strncmp(text, PREFIX, strlen(PREFIX)) == 0)
        memcpy(id, text + strlen(PREFIX), strnlen(text + strlen(PREFIX), ID_LEN));
    else if (strlen(text) == ID_LEN)
        memcpy(id, text, ID_LEN);
    return map_get(&tokens->by_id, id);
}

static enum alder_status add(struct tokens *tokens, const struct token *token, struct alder_error *err)
{
    struct token *slot = map_put(&tokens->by_id, token->caller.id);
    if (!slot)
        return error_no_memory(err);
    *slot = *token;
    return ALDER_OK;
}

static enum alder_status read_token(struct tokens *tokens, struct json_document *list, struct slice object,
                                    struct alder_error *err)
{
    struct token token = {.caller.kind = CALLER_TOKEN};
    for (const struct field *field = FIELDS; field->name; field++) {
        const char *text = json_text(list, json_member(object, field->name));
        if (!text || strlen(text) >= field->size)
            return error_set(err, ALDER_CORRUPT, "%s: a token has no valid \"%s\"", tokens->path, field->name);
        memcpy((char *)&token + field->offset, text, strlen(text));
    }
    return add(tokens, &token, err);
}

static enum alder_status read_tokens(struct tokens *tokens, struct slice text, struct alder_error *err)
{
    struct json_fault fault;
    if (!json_check(text, &fault))
        return error_set(err, ALDER_CORRUPT, "%s: line %zu: %s", tokens->path, fault.line, fault.why);
    if (json_kind_of(json_trim(text)) != JSON_KIND_ARRAY)
        return error_set(err, ALDER_CORRUPT, "%s: it is not a list", tokens->path);
    struct json_document list = {0};
    enum alder_status status = json_document_open(&list, text, err);
    for (struct slice rest = list.root, object; status == ALDER_OK && json_next_item(&rest, &object);)
        status = read_token(tokens, &list, object, err);
    json_document_free(&list);
    return status;
}

static enum alder_status load(struct tokens *tokens, struct alder_error *err)
{
    FILE *file = fopen(tokens->path, "re");
    if (!file)
        return error_system(err, errno, "cannot read %s", tokens->path);
    char *text = NULL;
    ssize_t len = getdelim(&text, &(size_t){0}, '\0', file); /* All of it, since JSON holds no NUL. */
    enum alder_status status =
        ferror(file) ? error_system(err, errno, "cannot read %s", tokens->path)
                     : read_tokens(tokens, (struct slice){(uint8_t *)text, len > 0 ? (size_t)len : 0}, err);
    (void)fclose(file);
    free(text);
    return status;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

enum alder_status tokens_refresh(struct tokens *tokens, struct alder_error *err)
{
    struct stat now = {0};
    bool absent = stat(tokens->path, &now) != 0 && errno == ENOENT;
    if ((absent || now.st_ino != 0) && is_same_file(&now, &tokens->loaded))
        return ALDER_OK;
    tokens->required = true;
    tokens->version++;
    map_free(&tokens->by_id);
    enum alder_status status = absent ? ALDER_OK : load(tokens, err);
    tokens->loaded = status == ALDER_OK ? now : (struct stat){0};
    if (status != ALDER_OK)
        map_free(&tokens->by_id);
    return status;
}

enum alder_status tokens_open(struct tokens *tokens, const char *folder, struct alder_error *err)
{
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    struct random random;
    random_init(&random, seed);
    *tokens = (struct tokens){0};
    map_init(&tokens->by_id, CALLER_ID_SIZE, sizeof(struct token), &random);
    char *path;
    if (asprintf(&path, "%s/tokens.json", folder) < 0)
        return error_no_memory(err);
    tokens->path = path;
    return tokens_refresh(tokens, err);
}

void tokens_free(struct tokens *tokens)
{
    map_free(&tokens->by_id);
    free(tokens->path);
}

const struct caller *tokens_find(const struct tokens *tokens, const char *text)
{
    const struct token *token = token_with_id(tokens, text);
    char hash[TOKEN_HASH_TEXT_SIZE];
    hash_text(hash, text);
    return token && sodium_memcmp(hash, token->hash, sizeof hash) == 0 ? &token->caller : NULL;
}

bool tokens_still_admit(const struct tokens *tokens, const struct caller *caller)
{
    if (caller->kind == CALLER_TOKEN)
        return map_get(&tokens->by_id, caller->id) != NULL;
    return caller->kind != CALLER_ANONYMOUS || !tokens->required;
}

static enum alder_status put_tokens(struct buffer *out, const struct tokens *tokens, struct alder_error *err)
{
    json_put_open(out, NULL, '[');
    for (size_t i = 0; i < tokens->by_id.count; i++) {
        const char *token = map_value_at(&tokens->by_id, i);
        buffer_append_text(out, i > 0 ? ",\n" : "\n");
        json_put_open(out, NULL, '{');
        for (const struct field *field = FIELDS; field->name; field++)
            json_put_text(out, field->name, token + field->offset);
        json_put_close(out, '}');
    }
    buffer_append_text(out, "\n]\n");
    return buffer_status(out, err);
}

static enum alder_status save(const struct tokens *tokens, struct slice text, int folder, struct alder_error *err)
{
    static const char draft[] = "tokens.json.new";
    int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool saved = file && fwrite(text.data, 1, text.len, file) == text.len && fflush(file) == 0 && fsync(fd) == 0 &&
                 renameat(folder, draft, AT_FDCWD, tokens->path) == 0 && (fsync(folder) == 0 || errno == EINVAL);
    enum alder_status status = saved ? ALDER_OK : error_system(err, errno, "cannot write %s", tokens->path);
    if (file)
        (void)fclose(file);
    else if (fd >= 0)
        close(fd);
    return status;
}

static enum alder_status remove_token(struct tokens *tokens, const char *id, struct alder_error *err)
{
    const struct token *found = token_with_id(tokens, id);
    if (!found)
        return error_set(err, ALDER_NOT_FOUND, "there is no such token; 'alder token list' shows their ids");
    struct caller caller = found->caller;
    map_remove(&tokens->by_id, caller.id);
    return ALDER_OK;
}

/* Adds a token or removes one, under a lock so that no change undoes another. */
static enum alder_status change(const char *path, const struct token *added, const char *removed,
                                struct alder_error *err)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_system(err, errno, "cannot open %s", path);
    int lock = openat(folder, "tokens.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct tokens tokens = {0};
    enum alder_status status = lock >= 0 && flock(lock, LOCK_EX) == 0
                                   ? tokens_open(&tokens, path, err)
                                   : error_system(err, errno, "cannot lock the tokens of %s", path);
    if (status == ALDER_OK)
        status = added ? add(&tokens, added, err) : remove_token(&tokens, removed, err);
    struct buffer text = {0};
    if (status == ALDER_OK)
        status = put_tokens(&text, &tokens, err);
    if (status == ALDER_OK)
        status = save(&tokens, buffer_view(&text), folder, err);
    buffer_free(&text);
    tokens_free(&tokens);
    if (lock >= 0)
        close(lock);
    close(folder);
    return status;
}

static void random_hex(char *out, size_t bytes)
{
    uint8_t random[SECRET_SIZE];
    randombytes_buf(random, bytes);
    sodium_bin2hex(out, 2 * bytes + 1, random, bytes);
}

enum alder_status tokens_create(const char *folder, struct caller *caller, char text[TOKEN_TEXT_SIZE],
                                struct alder_error *err)
{
    char secret[2 * SECRET_SIZE + 1];
    random_hex(secret, SECRET_SIZE);
    random_hex(caller->id, ID_LEN / 2);
    (void)snprintf(text, TOKEN_TEXT_SIZE, "%s%s_%s", PREFIX, caller->id, secret);
    struct token token = {.caller = *caller};
    hash_text(token.hash, text);
    alder_time_text(token.created, (uint64_t)time(NULL) * 1000000);
    return change(folder, &token, NULL, err);
}

enum alder_status tokens_revoke(const char *folder, const char *id, struct alder_error *err)
{
    return change(folder, NULL, id, err);
}
