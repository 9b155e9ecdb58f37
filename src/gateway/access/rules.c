#include "gateway/access/rules.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum condition { IF_USER, IF_DEVICE, IF_TENANT, IF_SCOPE, CONDITION_COUNT };

struct access_rule {
    bool allows;
    unsigned actions;
    char *words; /* Holds the texts below. */
    const char *owner;
    const char *pattern;
    const char *conditions[CONDITION_COUNT];
};

struct target {
    struct slice owner;
    const char *name;
};

enum verdict { NO_VERDICT, ALLOWED, DENIED };

static const char BLANKS[] = " \t";
static const char OPEN[] = "open";
static const char CALLER[] = "${user}";

static unsigned action_of(const char *word)
{
    return strcasecmp(word, "read") == 0 ? ACCESS_READ : strcasecmp(word, "write") == 0 ? ACCESS_WRITE : 0;
}

/* A comma joins actions, with or without blanks around it. Leaves *rest at the pattern. */
static enum alder_status read_actions(struct access_rule *rule, char **rest, struct alder_error *err)
{
    for (bool more = true; more;) {
        char *word = *rest + strspn(*rest, BLANKS);
        char *end = word + strcspn(word, ", \t");
        *rest = end + strspn(end, BLANKS);
        more = **rest == ',';
        *rest += more;
        *end = '\0';
        if (!action_of(word))
            return error_set(err, ALDER_INVALID, "'%s' is not an action; start with read, write or read,write", word);
        rule->actions |= action_of(word);
    }
    return ALDER_OK;
}

static enum alder_status read_pattern(struct access_rule *rule, char *word, struct alder_error *err)
{
    if (word && word[0] == '@') {
        rule->owner = strsep(&word, "/") + 1;
        if (strcmp(rule->owner, OPEN) != 0 && strcmp(rule->owner, CALLER) != 0 &&
            strlen(rule->owner) != ALDER_PEER_TEXT_SIZE - 1)
            return error_set(err, ALDER_INVALID, "the owner '%s' is not 'open', ${user} or a peer id", rule->owner);
    }
    if (!word || !word[0])
        return error_set(err, ALDER_INVALID, "a pattern must follow the action, as in 'read news.#'");
    rule->pattern = word;
    bool matches;
    return alder_pattern_match(word, '.', &(struct alder_principal){"u", "d", "t"}, "name", &matches, err);
}

static enum alder_status read_condition(struct access_rule *rule, char *word, struct alder_error *err)
{
    static const char *const keys[CONDITION_COUNT] = {"user=", "device=", "tenant=", "scope="};
    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        size_t len = strlen(keys[i]);
        if (strncasecmp(word, keys[i], len) != 0 || !word[len])
            continue;
        if (rule->conditions[i] || strchr(word, ','))
            return error_set(err, ALDER_INVALID, "%s takes one value; write a rule for each", keys[i]);
        rule->conditions[i] = word + len;
        return ALDER_OK;
    }
    return error_set(err, ALDER_INVALID,
                     "'%s' is not user=, device=, tenant= or scope= with a value (a comment starts with ';')", word);
}

static enum alder_status read_rule(struct access_rule *rule, struct alder_error *err)
{
    char *rest = rule->words;
    TRY(read_actions(rule, &rest, err));
    char *position;
    TRY(read_pattern(rule, strtok_r(rest, BLANKS, &position), err));
    for (char *word; (word = strtok_r(NULL, BLANKS, &position));)
        TRY(read_condition(rule, word, err));
    return ALDER_OK;
}

enum alder_status access_add_rule(struct access_rules *rules, bool allows, const char *text, struct alder_error *err)
{
    struct access_rule *rule = ARRAY_PUSH(&rules->all);
    if (!rule)
        return error_no_memory(err);
    *rule = (struct access_rule){.allows = allows, .words = strdup(text)};
    enum alder_status status = rule->words ? read_rule(rule, err) : error_no_memory(err);
    if (status != ALDER_OK) {
        free(rule->words);
        rules->all.count--;
    }
    return status;
}

void access_free(struct access_rules *rules)
{
    for (size_t i = 0; i < rules->all.count; i++)
        free(rules->all.items[i].words);
    free(rules->all.items);
    *rules = (struct access_rules){0};
}

bool caller_has_scope(const struct caller *caller, const char *scope)
{
    for (const char *at = caller->scopes; *at; at += strspn(at, " ")) {
        size_t len = strcspn(at, " ");
        if (len == strlen(scope) && memcmp(at, scope, len) == 0)
            return true;
        at += len;
    }
    return caller->kind == CALLER_OWNER;
}

const char *caller_identity(const struct caller *caller)
{
    return caller->identity[0] ? caller->identity : NULL;
}

struct alder_principal caller_principal(const struct caller *caller)
{
    return (struct alder_principal){caller->peer, caller->device[0] ? caller->device : NULL,
                                    caller->tenant[0] ? caller->tenant : NULL};
}

static struct target split(const char *target)
{
    const char *slash = target[0] == '@' ? strchr(target, '/') : NULL;
    if (!slash)
        return (struct target){slice_from_text(OPEN), target};
    return (struct target){{(const uint8_t *)target + 1, (size_t)(slash - target - 1)}, slash + 1};
}

/* A user goes by its peer id, and by its identity's name. */
static bool is_user(const struct caller *caller, const char *text, size_t len)
{
    struct slice user = {(const uint8_t *)text, len};
    return len > 0 &&
           (slice_equal(user, slice_from_text(caller->peer)) || slice_equal(user, slice_from_text(caller->identity)));
}

static const char *after(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static bool is_one_of_pair(const struct caller *caller, const char *pair)
{
    const char *colon = strchr(pair, ':');
    return colon && (is_user(caller, pair, (size_t)(colon - pair)) || is_user(caller, colon + 1, strlen(colon + 1)));
}

bool access_is_group(const char *target)
{
    const char *name = split(target).name;
    return after(name, "chat.group.") || (after(name, "typing.") && !strchr(name, ':'));
}

static enum verdict built_in(const struct caller *caller, enum access_action action, const char *name, bool in_group)
{
    const char *rest;
    bool allowed;
    if (access_is_group(name))
        allowed = in_group;
    else if ((rest = after(name, "chat.direct.")) || (rest = after(name, "typing.")))
        allowed = is_one_of_pair(caller, rest);
    else if ((rest = after(name, "chat.inbox.")))
        allowed = is_user(caller, rest, strcspn(rest, "."));
    else if ((rest = after(name, "presence.")))
        allowed = action == ACCESS_READ || is_user(caller, rest, strcspn(rest, "."));
    else if (after(name, "system."))
        allowed = action == ACCESS_READ || caller_has_scope(caller, "admin");
    else
        return NO_VERDICT;
    return allowed ? ALLOWED : DENIED;
}

static bool meets_conditions(const struct access_rule *rule, const struct caller *caller)
{
    const char *const *wanted = rule->conditions;
    return (!wanted[IF_USER] || is_user(caller, wanted[IF_USER], strlen(wanted[IF_USER]))) &&
           (!wanted[IF_DEVICE] || strcmp(wanted[IF_DEVICE], caller->device) == 0) &&
           (!wanted[IF_TENANT] || strcmp(wanted[IF_TENANT], caller->tenant) == 0) &&
           (!wanted[IF_SCOPE] || caller_has_scope(caller, wanted[IF_SCOPE]));
}

/* A pattern whose placeholder the caller lacks matches nothing. If memory runs out, only a denial matches. */
static bool matches_as(const struct access_rule *rule, const struct caller *caller, const char *user, const char *name)
{
    struct alder_principal principal = caller_principal(caller);
    principal.user = user;
    bool matches;
    enum alder_status status = alder_pattern_match(rule->pattern, '.', &principal, name, &matches, NULL);
    return status == ALDER_OK ? matches : status == ALDER_NO_MEMORY && !rule->allows;
}

static bool applies(const struct access_rule *rule, const struct caller *caller, struct target target)
{
    const char *owner = rule->owner && strcmp(rule->owner, CALLER) == 0 ? caller->peer : rule->owner;
    if (!meets_conditions(rule, caller) || (owner && !slice_equal(target.owner, slice_from_text(owner))))
        return false;
    return matches_as(rule, caller, caller->peer, target.name) ||
           (caller->identity[0] && matches_as(rule, caller, caller->identity, target.name));
}

static const char *objection(const struct access_rules *rules, const struct caller *caller, enum access_action action,
                             struct target target, enum verdict verdict)
{
    if (caller->kind == CALLER_NOBODY)
        return "a token is needed";
    if (caller->kind == CALLER_ANONYMOUS) {
        if (verdict != NO_VERDICT || !slice_equal(target.owner, slice_from_text(OPEN)))
            return "without a token, only open topics are served; see 'alder token create'";
        verdict = ALLOWED;
    }
    if (verdict == DENIED)
        return "the name is reserved for others";
    for (size_t i = 0; i < rules->all.count; i++) {
        const struct access_rule *rule = &rules->all.items[i];
        if (!(rule->actions & action) || !applies(rule, caller, target))
            continue;
        if (!rule->allows)
            return "an access rule denies it";
        verdict = ALLOWED;
    }
    return verdict == ALLOWED ? NULL : "no rule under [access] in alder.ini allows it";
}

static enum alder_status check(const struct access_rules *rules, const struct caller *caller, enum access_action action,
                               const char *target, enum verdict verdict, struct alder_error *err)
{
    const char *why = caller->kind == CALLER_OWNER ? NULL : objection(rules, caller, action, split(target), verdict);
    if (!why)
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED, "access denied to %s '%s': %s", action == ACCESS_READ ? "read" : "write",
                     target, why);
}

enum alder_status access_check(const struct access_rules *rules, const struct caller *caller, enum access_action action,
                               const char *target, bool in_group, struct alder_error *err)
{
    return check(rules, caller, action, target, built_in(caller, action, split(target).name, in_group), err);
}

enum alder_status access_check_address(const struct access_rules *rules, const struct caller *caller,
                                       enum access_action action, const char *address, bool of_user,
                                       struct alder_error *err)
{
    enum verdict verdict = built_in(caller, action, split(address).name, false);
    if (caller->kind == CALLER_ANONYMOUS || (verdict == DENIED && after(address, "presence.") && !of_user))
        verdict = NO_VERDICT;
    return check(rules, caller, action, address, verdict, err);
}

const char *access_reserved_prefix(const char *name)
{
    static const char *const prefixes[] = {"chat.direct.", "chat.group.", "chat.inbox.",
                                           "typing.",      "presence.",   "system."};
    for (size_t i = 0; i < sizeof prefixes / sizeof prefixes[0]; i++)
        if (after(name, prefixes[i]))
            return prefixes[i];
    return NULL;
}

bool access_names_owner(const struct access_rules *rules, const struct caller *caller, enum access_action action,
                        const char *target)
{
    for (size_t i = 0; i < rules->all.count; i++) {
        const struct access_rule *rule = &rules->all.items[i];
        if (rule->allows && rule->owner && rule->actions & action && applies(rule, caller, split(target)))
            return true;
    }
    return false;
}
