/* An inbox record: headers that say where a conversation has news, and no payload. */
#ifndef ALDER_CHAT_POINTER_H
#define ALDER_CHAT_POINTER_H

#include "node/topic_ref.h"
#include "topic/history/tables/catalogue.h"

struct pointer {
    struct topic_ref conversation;
    bool added;                  /* The recipient has just been made a member of the group. */
    struct descriptor_ref rules; /* For a group: a version that has the recipient among its readers. */
};

static inline bool name_is_conversation(enum name_kind kind)
{
    return kind == NAME_DIRECT || kind == NAME_GROUP;
}

/* Reads the canonical spelling of a conversation. */
enum alder_status pointer_parse_conversation(struct topic_ref *out, struct slice text, struct alder_error *err);
/* Appends the headers. position is the order of a message, or empty. */
enum alder_status pointer_encode(struct buffer *out, const struct pointer *pointer, const char *position,
                                 struct alder_error *err);
/* Reads checked headers. ALDER_MALFORMED unless they make a pointer to a conversation. */
enum alder_status pointer_decode(struct pointer *out, struct slice headers, struct alder_error *err);
/* ALDER_REJECTED if the topic is someone else's inbox and the plain record is anything but a pointer. */
enum alder_status pointer_check_record(const struct descriptor *rules, const struct event *record,
                                       struct alder_error *err);

#endif
