#include "gateway/access/admit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum alder_status admit_caller(struct admission *admission, const char *token, struct caller *out,
                               struct alder_error *err)
{
    static const char scheme[] = "Bearer ";
    TRY(tokens_refresh(&admission->tokens, err));
    if (!token) {
        *out = (struct caller){.kind = admission->tokens.required ? CALLER_NOBODY : CALLER_ANONYMOUS};
        memcpy(out->peer, admission->own_peer, sizeof out->peer);
        return ALDER_OK;
    }
    if (strncasecmp(token, scheme, strlen(scheme)) == 0)
        token += strlen(scheme);
    const struct caller *caller = tokens_find(&admission->tokens, token + strspn(token, " "));
    if (!caller)
        return error_set(err, ALDER_REJECTED, "the token is unknown or revoked");
    *out = *caller;
    return ALDER_OK;
}

/* Whether an address under `presence.` goes on with a peer id, or with the identity of a token. */
static bool is_presence_of_user(const struct tokens *tokens, const char *address)
{
    static const char prefix[] = "presence.";
    if (strncmp(address, prefix, strlen(prefix)) != 0)
        return false;
    const char *rest = address + strlen(prefix);
    struct slice user = {(const uint8_t *)rest, strcspn(rest, ".")};
    bool found = user.len == ALDER_PEER_TEXT_SIZE - 1;
    for (size_t i = 0; !found && i < tokens->by_id.count; i++) {
        const struct token *token = map_value_at(&tokens->by_id, i);
        found = slice_equal(user, slice_from_text(token->caller.identity));
    }
    return found;
}

enum alder_status admit_name(const struct admission *admission, const struct caller *caller, enum access_action action,
                             const char *name, struct alder_error *err)
{
    return access_check_address(admission->rules, caller, action, name, is_presence_of_user(&admission->tokens, name),
                                err);
}

static bool is_listed(const struct alder_peer_list *list, const struct caller *caller)
{
    for (size_t i = 0; i < list->count; i++) {
        char peer[ALDER_PEER_TEXT_SIZE];
        alder_peer_text(peer, &list->peers[i]);
        if (strcmp(peer, caller->peer) == 0)
            return true;
    }
    return list->audience == ALDER_AUDIENCE_ANYONE;
}

/* *out is NULL if the topic is not held. */
static enum alder_status look_up(const struct admission *admission, const char *topic, struct alder_topic_info **out,
                                 struct alder_error *err)
{
    *out = NULL;
    enum alder_status status = alder_topic_info(admission->node, topic, out, err);
    return status == ALDER_NOT_FOUND ? ALDER_OK : status;
}

enum alder_status admit_readership(const struct admission *admission, const struct caller *caller, const char *topic,
                                   enum readership *out, struct alder_error *err)
{
    struct alder_topic_info *info;
    *out = READERSHIP_NO_RULES;
    TRY(look_up(admission, topic, &info, err));
    if (info && info->descriptor)
        *out = is_listed(&info->descriptor->readers, caller) ? READERSHIP_READER : READERSHIP_OUTSIDER;
    alder_free(info);
    return ALDER_OK;
}

enum alder_status admit_canonical(const struct admission *admission, const struct caller *caller,
                                  enum access_action action, const char *topic, struct alder_error *err)
{
    enum readership readership = READERSHIP_OUTSIDER;
    if (caller->kind == CALLER_TOKEN && access_is_group(topic))
        TRY(admit_readership(admission, caller, topic, &readership, err));
    /* A group that is not here yet may be joined: its key and its rules keep a stranger out all the same. */
    return access_check(admission->rules, caller, action, topic, readership != READERSHIP_OUTSIDER, err);
}

/* Anyone can make a group of any name, so to a token the name means the one group of that name that it is in.
 * Without one it gives ALDER_INVALID, and leaves *err as it is. */
static enum alder_status find_own_group(const struct admission *admission, const struct caller *caller,
                                        const char *name, char **out, struct alder_error *err)
{
    struct alder_node *node = admission->node;
    struct alder_strings *held;
    if (caller->kind != CALLER_TOKEN || !access_is_group(name))
        return ALDER_INVALID;
    TRY(alder_topic_list(node, name, &held, err));
    const char *own = NULL;
    size_t count = 0;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && i < held->count; i++) {
        const char *topic = held->items[i];
        enum readership readership = READERSHIP_OUTSIDER;
        if (strcmp(strchr(topic, '/') + 1, name) == 0)
            status = admit_readership(admission, caller, topic, &readership, err);
        if (readership == READERSHIP_READER) {
            own = topic;
            count++;
        }
    }
    if (status == ALDER_OK)
        status = count == 1 ? alder_topic_resolve(node, own, out, err) : ALDER_INVALID;
    alder_free(held);
    return status;
}

static enum alder_status resolve(const struct admission *admission, const struct caller *caller,
                                 enum access_action action, const char *typed, char **out, struct alder_error *err)
{
    struct alder_node *node = admission->node;
    if (alder_is_invite(typed) && !caller_has_scope(caller, "admin"))
        return error_set(err, ALDER_REJECTED, "only an admin may use an invite link, which makes the node dial out");
    enum alder_status status = alder_topic_resolve(node, typed, out, err);
    if (status == ALDER_INVALID)
        status = find_own_group(admission, caller, typed, out, err);
    const char *prefix = status == ALDER_INVALID ? access_reserved_prefix(typed) : NULL;
    /* Lacking the scope is the refusal to give, whether or not the topic has been made yet. */
    if (prefix && strcmp(prefix, "system.") == 0)
        TRY(access_check_address(admission->rules, caller, action, typed, false, err));
    if (prefix)
        return error_wrap(err, status, "the prefix \"%s\" is reserved", prefix);
    if (status != ALDER_NOT_FOUND || typed[0] == '@')
        return status == ALDER_LIMIT ? ALDER_INVALID : status;
    char *open;
    if (asprintf(&open, "@open/%s", typed) < 0)
        return error_no_memory(err);
    if (alder_topic_resolve(node, open, out, NULL) == ALDER_OK)
        status = ALDER_OK;
    free(open);
    return status;
}

/* Whether using the topic would change what its bare name means. */
static enum alder_status takes_a_name(const struct admission *admission, const char *topic, bool *out,
                                      struct alder_error *err)
{
    struct alder_topic_info *info;
    TRY(look_up(admission, topic, &info, err));
    *out = !info || (info->kept && !info->joined);
    alder_free(info);
    const char *name = strchr(topic, '/') + 1;
    if (!*out || strncmp(topic, "@open/", strlen("@open/")) != 0)
        return ALDER_OK;
    char *meant = NULL;
    bool is_bare = name[0] != '@' && !alder_is_invite(name);
    enum alder_status status = is_bare ? alder_topic_resolve(admission->node, name, &meant, err) : ALDER_NOT_FOUND;
    bool ambiguous = status == ALDER_INVALID;
    *out = ambiguous || (meant && strcmp(meant, topic) != 0);
    alder_free(meant);
    return ambiguous || status == ALDER_NOT_FOUND ? ALDER_OK : status;
}

/* Using a topic joins it, and from then on its bare name stands for it, or is ambiguous, for every client. So a rule
 * over names alone lets nobody bring in an owned topic, or the open one beside an owned. For groups see find_own_group.
 */
static enum alder_status admit_newcomer(const struct admission *admission, const struct caller *caller,
                                        enum access_action action, const char *topic, struct alder_error *err)
{
    bool takes = false;
    if (!caller_has_scope(caller, "admin") && !access_is_group(topic) &&
        !access_names_owner(admission->rules, caller, action, topic))
        TRY(takes_a_name(admission, topic, &takes, err));
    if (!takes)
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED,
                     "access denied to add '%s' to this node: that takes an admin, or a rule that names its owner",
                     topic);
}

const char *admit_peer(const struct caller *caller, const char *peer)
{
    return caller->kind == CALLER_TOKEN && strcmp(peer, "me") == 0 ? caller->peer : peer;
}

/* Copies the peer that *text starts with, and the one of `ends` that follows it. */
static void spell_peer(struct buffer *out, const struct caller *caller, const char **text, const char *ends)
{
    size_t len = strcspn(*text, ends);
    if (len == strlen("me") && strncmp(*text, "me", len) == 0)
        buffer_append_text(out, admit_peer(caller, "me"));
    else
        buffer_append(out, *text, len);
    if ((*text)[len])
        buffer_append_byte(out, (uint8_t)(*text)[len++]);
    *text += len;
}

/* The same for the owner that *text starts with, if it has one. */
static void spell_owner(struct buffer *out, const struct caller *caller, const char **text)
{
    if (**text == '@') {
        buffer_append_byte(out, (uint8_t) * (*text)++);
        spell_peer(out, caller, text, "/");
    }
}

static enum alder_status admit_resolved(const struct admission *admission, const struct caller *caller,
                                        enum access_action action, const char *address, struct alder_error *err)
{
    if (action == ACCESS_READ && address[0] == '@' && strncmp(address + 1, caller->peer, ALDER_PEER_TEXT_SIZE - 1) != 0)
        return error_set(err, ALDER_REJECTED, "access denied to handle '%s': only its owner may", address);
    return admit_name(admission, caller, action, address, err);
}

enum alder_status admit_address(const struct admission *admission, const struct caller *caller,
                                enum access_action action, const char *typed, char **out, struct alder_error *err)
{
    struct buffer spelling = {0};
    spell_owner(&spelling, caller, &typed);
    buffer_append(&spelling, typed, strlen(typed) + 1);
    char *address = NULL;
    enum alder_status status = buffer_status(&spelling, err);
    if (status == ALDER_OK)
        status = alder_address_resolve(admission->node, (const char *)spelling.data, &address, err);
    buffer_free(&spelling);
    if (status == ALDER_OK)
        status = admit_resolved(admission, caller, action, address, err);
    if (status == ALDER_OK)
        *out = address;
    else
        alder_free(address);
    return status;
}

/* Applies admit_peer to a topic's owner, and to the users of a reserved name. */
static void spell_topic(struct buffer *out, const struct caller *caller, const char *typed)
{
    spell_owner(out, caller, &typed);
    const char *prefix = access_reserved_prefix(typed);
    if (prefix && !access_is_group(typed) && strcmp(prefix, "system.") != 0) {
        buffer_append_text(out, prefix);
        for (typed += strlen(prefix); *typed;)
            spell_peer(out, caller, &typed, ":");
    }
    buffer_append(out, typed, strlen(typed) + 1);
}

enum alder_status admit_topic(const struct admission *admission, const struct caller *caller, enum access_action action,
                              const char *typed, char **out, struct alder_error *err)
{
    struct buffer spelling = {0};
    spell_topic(&spelling, caller, typed);
    char *topic = NULL;
    enum alder_status status = buffer_status(&spelling, err);
    if (status == ALDER_OK)
        status = resolve(admission, caller, action, (const char *)spelling.data, &topic, err);
    buffer_free(&spelling);
    TRY(status);
    status = admit_canonical(admission, caller, action, topic, err);
    if (status == ALDER_OK && typed[0] == '@')
        status = admit_newcomer(admission, caller, action, topic, err);
    if (status == ALDER_OK)
        *out = topic;
    else
        alder_free(topic);
    return status;
}
