/* A topic by owner and name, which is all that it takes to join one, and the two ways to write that down. */
#ifndef ALDER_NODE_TOPIC_REF_H
#define ALDER_NODE_TOPIC_REF_H

#include "node/folder/folder.h"
#include "topic/rules/name.h"

struct topic_ref {
    struct cid id;
    struct peer_id owner; /* None if the rules derive from the name. */
    struct topic_name name;
};

struct topic_text {
    char text[PEER_ID_TEXT_LEN + NAME_SIZE_MAX + 3];
};

struct topic_ref topic_ref_of(const struct peer_id *owner, const struct topic_name *name);
/* A user's inbox or presence. */
struct topic_ref topic_ref_of_user(enum name_kind kind, const struct peer_id *user);
/* For a name that is spelled as it is hashed. */
enum alder_status topic_ref_decode(struct topic_ref *out, const struct peer_id *owner, struct slice name,
                                   struct alder_error *err);
/* The canonical spelling: "@<peer id>/name" or "@open/name". */
struct topic_text topic_format(const struct peer_id *owner, const char *name);

/* An invite link is alder://HOST:PORT,HOST:PORT/@OWNER/NAME, with any number of addresses, and NAME percent-encoded.
 * Appends one and a NUL. */
void invite_write(struct buffer *out, const struct topic_ref *topic, const struct text_list *addresses);
/* These two take a link as it comes out of a message: in quotes or <>, wrapped, or before a full stop. */
bool invite_recognize(const char *text);
/* Adds to *addresses, which the caller frees in any case. ALDER_INVALID. */
enum alder_status invite_read(struct topic_ref *out, struct text_list *addresses, const char *text,
                              struct alder_error *err);

#endif
