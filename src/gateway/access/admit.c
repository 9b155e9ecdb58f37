#include "gateway/access/admit.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum alder_status admit_caller(struct gateway *gateway, const char *token, struct caller *out, struct alder_error *err)
{
    static const char scheme[] = "Bearer ";
    TRY(tokens_refresh(&gateway->tokens, err));
    if (!token) {
        *out = (struct caller){.kind = gateway->tokens.required ? CALLER_NOBODY : CALLER_ANONYMOUS};
        memcpy(out->peer, gateway->own_peer, sizeof out->peer);
        return ALDER_OK;
    }
    if (strncasecmp(token, scheme, strlen(scheme)) == 0)
        token += strlen(scheme);
    const struct caller *caller = tokens_find(&gateway->tokens, token + strspn(token, " "));
    if (!caller)
        return error_set(err, ALDER_REJECTED, "the token is unknown or revoked");
    *out = *caller;
    return ALDER_OK;
}

enum alder_status admit_name(const struct gateway *gateway, const struct caller *caller, enum access_action action,
                             const char *name, struct alder_error *err)
{
    return access_check(&gateway->options.rules, caller, action, name, false, err);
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

enum readership admit_readership(const struct gateway *gateway, const struct caller *caller, const char *topic)
{
    struct alder_topic_info *info;
    enum alder_status status = alder_topic_info(gateway->options.node, topic, &info, NULL);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? READERSHIP_NO_RULES : READERSHIP_OUTSIDER;
    enum readership readership = READERSHIP_NO_RULES;
    if (info->descriptor)
        readership = is_listed(&info->descriptor->readers, caller) ? READERSHIP_READER : READERSHIP_OUTSIDER;
    alder_free(info);
    return readership;
}

enum alder_status admit_canonical(const struct gateway *gateway, const struct caller *caller, enum access_action action,
                                  const char *topic, struct alder_error *err)
{
    /* A group that is not here yet may be joined: its key and its rules keep a stranger out all the same. */
    bool in_group = caller->kind == CALLER_TOKEN && access_is_group(topic) &&
                    admit_readership(gateway, caller, topic) != READERSHIP_OUTSIDER;
    return access_check(&gateway->options.rules, caller, action, topic, in_group, err);
}

/* Anyone can make a group of any name, so to a token the name means the one group of that name that it is in. */
static bool find_own_group(const struct gateway *gateway, const struct caller *caller, const char *name, char **out)
{
    struct alder_node *node = gateway->options.node;
    struct alder_strings *held;
    if (caller->kind != CALLER_TOKEN || !access_is_group(name) || alder_topic_list(node, name, &held, NULL) != ALDER_OK)
        return false;
    const char *own = NULL;
    size_t count = 0;
    for (size_t i = 0; i < held->count; i++) {
        const char *topic = held->items[i];
        if (strcmp(strchr(topic, '/') + 1, name) == 0 &&
            admit_readership(gateway, caller, topic) == READERSHIP_READER) {
            own = topic;
            count++;
        }
    }
    bool found = count == 1 && alder_topic_resolve(node, own, out, NULL) == ALDER_OK;
    alder_free(held);
    return found;
}

static enum alder_status resolve(const struct gateway *gateway, const struct caller *caller, enum access_action action,
                                 const char *typed, char **out, struct alder_error *err)
{
    struct alder_node *node = gateway->options.node;
    if (alder_is_invite(typed) && !caller_has_scope(caller, "admin"))
        return error_set(err, ALDER_REJECTED, "only an admin may use an invite link, which makes the node dial out");
    enum alder_status status = alder_topic_resolve(node, typed, out, err);
    if (status == ALDER_INVALID && find_own_group(gateway, caller, typed, out))
        return ALDER_OK;
    /* Lacking the scope is the refusal to give, whether or not the topic has been made yet. */
    if (status == ALDER_INVALID && strncmp(typed, "system.", strlen("system.")) == 0)
        TRY(admit_name(gateway, caller, action, typed, err));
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

/* Whether the topic is one that its bare name can mean. */
static bool has_bare_name(const struct gateway *gateway, const char *topic)
{
    struct alder_topic_info *info;
    enum alder_status status = alder_topic_info(gateway->options.node, topic, &info, NULL);
    if (status != ALDER_OK)
        return status != ALDER_NOT_FOUND;
    bool only_kept = info->kept && !info->joined;
    alder_free(info);
    return !only_kept;
}

/* If the topics cannot be listed, it counts as taken. */
static bool name_is_taken(const struct gateway *gateway, const char *topic)
{
    struct alder_strings *held;
    if (alder_topic_list(gateway->options.node, NULL, &held, NULL) != ALDER_OK)
        return true;
    bool taken = false;
    for (size_t i = 0; i < held->count && !taken; i++)
        taken = strcmp(strchr(held->items[i], '/'), strchr(topic, '/')) == 0 && has_bare_name(gateway, held->items[i]);
    alder_free(held);
    return taken;
}

/* Using a topic joins it, and from then on its bare name stands for it, or is ambiguous, for every client. So a rule
 * over names alone lets nobody bring in an owned topic, or the open one beside an owned. For groups see find_own_group.
 */
static enum alder_status admit_newcomer(const struct gateway *gateway, const struct caller *caller,
                                        enum access_action action, const char *topic, struct alder_error *err)
{
    bool open = strncmp(topic, "@open/", strlen("@open/")) == 0;
    if (caller_has_scope(caller, "admin") || access_is_group(topic) ||
        access_names_owner(&gateway->options.rules, caller, action, topic) || has_bare_name(gateway, topic) ||
        (open && !name_is_taken(gateway, topic)))
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED,
                     "access denied to add '%s' to this node: that takes an admin, or a rule that names its owner",
                     topic);
}

enum alder_status admit_topic(const struct gateway *gateway, const struct caller *caller, enum access_action action,
                              const char *typed, char **out, struct alder_error *err)
{
    char *topic;
    TRY(resolve(gateway, caller, action, typed, &topic, err));
    enum alder_status status = admit_canonical(gateway, caller, action, topic, err);
    if (status == ALDER_OK && typed[0] == '@')
        status = admit_newcomer(gateway, caller, action, topic, err);
    if (status == ALDER_OK)
        *out = topic;
    else
        alder_free(topic);
    return status;
}
