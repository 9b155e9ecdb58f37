/* Who may read and write which names. No I/O. */
#ifndef ALDER_GATEWAY_ACCESS_RULES_H
#define ALDER_GATEWAY_ACCESS_RULES_H

#include "alder.h"
#include "base/array.h"
#include "base/bytes.h"

enum { CALLER_ID_SIZE = 13, CALLER_WORD_SIZE = 65, CALLER_SCOPES_SIZE = 257 };

struct caller {
    enum {
        CALLER_NOBODY,    /* It has shown no token, and one is needed. */
        CALLER_ANONYMOUS, /* No token has ever been made. */
        CALLER_TOKEN,
        CALLER_OWNER, /* Signed in by the link. */
    } kind;
    char peer[ALDER_PEER_TEXT_SIZE];
    /* The rest are a token's, and empty for other kinds. */
    char id[CALLER_ID_SIZE];
    char identity[CALLER_WORD_SIZE], device[CALLER_WORD_SIZE], tenant[CALLER_WORD_SIZE];
    char scopes[CALLER_SCOPES_SIZE]; /* Separated by spaces. */
};

enum access_action { ACCESS_READ = 1, ACCESS_WRITE = 2 };

/* Zeroed is empty. */
struct access_rules {
    ARRAY_OF(struct access_rule) all;
};

/* Adds "ACTIONS PATTERN [CONDITION...]", such as "read,write @open/notify.${user} tenant=acme". ALDER_INVALID. */
enum alder_status access_add_rule(struct access_rules *rules, bool allows, const char *text, struct alder_error *err);
void access_free(struct access_rules *rules);

/* ALDER_REJECTED says why not. `target` is "@OWNER/name"; a bare name counts as an open one. `in_group` says that the
 * caller belongs to the group that the name is of. */
enum alder_status access_check(const struct access_rules *rules, const struct caller *caller, enum access_action action,
                               const char *target, bool in_group, struct alder_error *err);
/* The same for an in-memory stream or the address of a send, which no topic stands behind. The built-in rules guard
 * users from each other, so they bind no anonymous caller; and `presence.X` is guarded only if X is a user. */
enum alder_status access_check_address(const struct access_rules *rules, const struct caller *caller,
                                       enum access_action action, const char *address, bool of_user,
                                       struct alder_error *err);
/* The reserved prefix that a name starts with, or NULL. */
const char *access_reserved_prefix(const char *name);
/* Whether a rule that allows this is tied to the target's owner, and not to its name alone. */
bool access_names_owner(const struct access_rules *rules, const struct caller *caller, enum access_action action,
                        const char *target);
/* Whether access_check would look at `in_group`. */
bool access_is_group(const char *target);

/* The owner has every scope. */
bool caller_has_scope(const struct caller *caller, const char *scope);
/* What the library's `as` should be. */
const char *caller_identity(const struct caller *caller);
/* Points into the caller. */
struct alder_principal caller_principal(const struct caller *caller);

#endif
