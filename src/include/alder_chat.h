/* Conversations, presence and typing. Part of alder.h, whose opening comment holds here too: include that. */
#ifndef ALDER_CHAT_H
#define ALDER_CHAT_H

#ifndef ALDER_H
#error "include alder.h, which includes this file"
#endif

/* A conversation is a chat.direct or chat.group topic, published to and read as any other. For whatever is published
 * there, the node sends each member's inbox a pointer, and alder_wait_stored and alder_sync wait for those to leave.
 * A node follows an identity's inbox from its first conversation or alder_chat_open on, and joins the conversations
 * that pointers name, if that identity is a member. */

/* The header that holds the CID of the message which a message answers. */
#define ALDER_REPLY_TO "reply-to"

enum { ALDER_UNREAD_MAX = 1000, ALDER_STATUS_MAX = 128 };

struct alder_conversation {
    const char *topic;                /* Canonical. */
    const struct alder_peer *partner; /* The other user of a direct conversation; NULL for a group. */
    size_t member_count;
    uint64_t unread;    /* Others' messages past the read mark, but for the blocked; at most ALDER_UNREAD_MAX. */
    uint64_t latest_us; /* The time of its last message, or 0. */
};

struct alder_conversations {
    const struct alder_conversation *const *items; /* The latest first. */
    size_t count;
};

/* The canonical spelling of the direct conversation between `as` and a peer. ALDER_NOT_FOUND for an unknown name. */
enum alder_status alder_conversation_with(struct alder_node *node, const char *as, const char *peer, char **out,
                                          struct alder_error *err);
/* The joined conversations that `as` is a member of, but for those with someone blocked. It starts no node. */
enum alder_status alder_conversations(struct alder_node *node, const char *as, struct alder_conversations **out,
                                      struct alder_error *err);
/* Moves the read mark of `as` on this node forward to a cursor, or (NULL) past all that is stored. ALDER_NOT_FOUND. */
enum alder_status alder_conversation_mark_read(struct alder_node *node, const char *as, const char *topic,
                                               const char *cursor, struct alder_error *err);

struct alder_peers {
    const struct alder_peer *items;
    size_t count;
};

/* Blocking a peer leaves the direct conversations with it, and drops its pointers and signals. The peer is not told.
 * Unblocking joins them again. ALDER_NOT_FOUND for an unknown name, or to unblock a peer that is not blocked. */
enum alder_status alder_contact_block(struct alder_node *node, const char *peer, bool blocked, struct alder_error *err);
enum alder_status alder_contacts_blocked(struct alder_node *node, struct alder_peers **out, struct alder_error *err);

/* One user's live side of a messenger: presence, typing, and changes to the conversations. It keeps the user present
 * only while alder_chat_next is called whenever its descriptor is readable. One thread uses it at a time. */
struct alder_chat;

struct alder_chat_options {
    size_t size;
    const char *as;
    bool invisible; /* Send neither presence nor typing signals. */
    uint64_t reserved;
};

enum alder_chat_kind {
    ALDER_CHAT_CONVERSATIONS, /* alder_conversations may have a new answer. */
    ALDER_CHAT_PRESENCE,      /* A watched peer has come, changed its status, left or lapsed. */
    ALDER_CHAT_TYPING,        /* A peer has begun or ceased to type in `topic`, or its signal has lapsed. */
};

struct alder_chat_news {
    enum alder_chat_kind kind;
    struct alder_peer peer;
    bool active;        /* Present, or typing. */
    const char *status; /* For one who is present: its own words, often empty. */
    const char *topic;  /* The conversation, for ALDER_CHAT_TYPING. */
};

enum alder_status alder_chat_open(struct alder_chat **out, struct alder_node *node,
                                  const struct alder_chat_options *options, struct alder_error *err);
/* What the user's presence says from now on, such as "away"; NULL for nothing. ALDER_LIMIT past ALDER_STATUS_MAX. */
enum alder_status alder_chat_set_status(struct alder_chat *chat, const char *status, struct alder_error *err);
/* Reports a peer's presence from now on. */
enum alder_status alder_chat_watch(struct alder_chat *chat, const char *peer, struct alder_error *err);
/* Call it at every key: it sends few signals, and "typing" lapses by itself. The first call for a conversation
 * subscribes to the others' signals, so call it with false on opening one. ALDER_INVALID if it is no conversation. */
enum alder_status alder_chat_typing(struct alder_chat *chat, const char *topic, bool typing, struct alder_error *err);
/* Lends the next news. ALDER_TIMEOUT. Pass over kinds that you do not know. */
enum alder_status alder_chat_next(struct alder_chat *chat, const struct alder_chat_news **out, int timeout_ms,
                                  struct alder_error *err);
int alder_chat_fd(const struct alder_chat *chat);
struct alder_handle *alder_chat_handle(const struct alder_chat *chat);
/* Says that the user has left. NULL is allowed. */
void alder_chat_close(struct alder_chat *chat);

#endif
