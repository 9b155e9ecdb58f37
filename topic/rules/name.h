/* Topic names, the reserved ones among them, and topic ids. */
#ifndef ALDER_TOPIC_RULES_NAME_H
#define ALDER_TOPIC_RULES_NAME_H

#include "event/cid.h"
#include "event/keys.h"
#include "event/limits.h"

/* UTF-8 in NFC, not empty, without NUL, and within the limit. */
struct topic_name {
    char text[NAME_SIZE_MAX + 1];
};

enum name_kind {
    NAME_PLAIN,         /* Open or owned. */
    NAME_DIRECT,        /* chat.direct.<a>:<b>, never owned */
    NAME_DIRECT_TYPING, /* typing.<a>:<b>, never owned */
    NAME_INBOX,         /* chat.inbox.<u>, never owned */
    NAME_PRESENCE,      /* presence.<u>, never owned */
    NAME_GROUP,         /* chat.group.<id>, always owned and private */
    NAME_GROUP_TYPING,  /* typing.<id>: an ephemeral sub-topic of the group, by the group's owner */
    NAME_SYSTEM,        /* system.<...>, always owned */
};

struct name_parts {
    enum name_kind kind;
    struct peer_id users[2]; /* Those that the name holds, in its order. */
    size_t user_count;
    const char *rest; /* Points into the name, after its reserved prefix. */
};

/* Turns what someone typed for a user, such as a contact's name, into a peer id. */
struct name_resolver {
    enum alder_status (*resolve)(void *context, struct slice user, struct peer_id *out, struct alder_error *err);
    void *context;
};

/* The one spelling of a name that someone typed: NFC, and in a reserved name the users as peer ids, sorted. With a NULL
 * resolver, users must be peer ids already. Fails with ALDER_INVALID, ALDER_LIMIT or the resolver's status. */
enum alder_status name_normalize(struct topic_name *out, struct slice typed, const struct name_resolver *resolver,
                                 struct alder_error *err);
/* For a name from a peer or a file: ALDER_MALFORMED unless it has that spelling already. */
enum alder_status name_decode(struct topic_name *out, struct slice text, struct alder_error *err);

/* The rest take the text of a topic_name. */
struct name_parts name_split(const char *name);
/* The name of one of the four kinds that hold users; `other` is NULL for those that hold one. */
struct topic_name name_for_users(enum name_kind kind, const struct peer_id *user, const struct peer_id *other);
/* The typing topic of a direct or group conversation, and the reverse. Both have the same owner. False for any other
 * kind of name. */
bool name_typing_of(struct topic_name *out, const char *conversation);
bool name_conversation_of(struct topic_name *out, const char *typing);
/* ALDER_REJECTED, saying why, for an owner on a name that is never owned, or none on one that is never open. */
enum alder_status name_check_owner(const char *name, const struct peer_id *owner, struct alder_error *err);

/* The owner is NULL or none for an open topic. */
struct cid topic_id_of(const struct peer_id *owner, const char *name);
/* Appends the object whose CID that is. */
void topic_id_write(struct buffer *out, const struct peer_id *owner, const char *name);

#endif
