#include "topic/rules/name.h"

#include <assert.h>
#include <stdio.h>

#include "base/nfc.h"
#include "base/text.h"
#include "event/dag.h"

/* NFC shrinks a text to no less than a third, so anything longer than this is over the limit whatever it holds. */
enum { TYPED_SIZE_MAX = 8 * NAME_SIZE_MAX };

static const struct reserved {
    const char *prefix;
    size_t user_count;
    const char *form;
} reserved[] = {
    [NAME_PLAIN] = {"", 0, ""},
    [NAME_DIRECT] = {"chat.direct.", 2, "chat.direct.PEER:PEER"},
    [NAME_DIRECT_TYPING] = {"typing.", 2, "typing.PEER:PEER"},
    [NAME_INBOX] = {"chat.inbox.", 1, "chat.inbox.PEER"},
    [NAME_PRESENCE] = {"presence.", 1, "presence.PEER"},
    [NAME_GROUP] = {"chat.group.", 0, "chat.group.ID, with no colon in ID"},
    [NAME_GROUP_TYPING] = {"typing.", 0, "typing.ID"},
    [NAME_SYSTEM] = {"system.", 0, "system.NAME"},
};

static enum name_kind kind_of(const char *name)
{
    for (enum name_kind kind = NAME_DIRECT; kind <= NAME_SYSTEM; kind++)
        if (strncmp(name, reserved[kind].prefix, strlen(reserved[kind].prefix)) == 0)
            return kind == NAME_DIRECT_TYPING && strchr(name, ':') == NULL ? NAME_GROUP_TYPING : kind;
    return NAME_PLAIN;
}

static enum alder_status split(struct name_parts *out, const char *name, const struct name_resolver *resolver,
                               struct alder_error *err)
{
    enum name_kind kind = kind_of(name);
    const char *rest = name + strlen(reserved[kind].prefix), *colon = strchr(rest, ':');
    *out = (struct name_parts){.kind = kind, .user_count = reserved[kind].user_count, .rest = rest};
    if (*rest == '\0' || (out->user_count == 2 && colon == NULL) || (kind == NAME_GROUP && colon != NULL))
        return error_set(err, ALDER_INVALID, "the topic name \"%s\" is reserved, and must have the form %s", name,
                         reserved[kind].form);

    struct slice users[2] = {slice_from_text(rest)};
    if (out->user_count == 2) {
        users[0].len = (size_t)(colon - rest);
        users[1] = slice_from_text(colon + 1);
    }
    for (size_t i = 0; i < out->user_count; i++) {
        enum alder_status status = resolver ? resolver->resolve(resolver->context, users[i], &out->users[i], err)
                                            : peer_id_parse(&out->users[i], users[i], err);
        if (status != ALDER_OK)
            return error_wrap(err, status, "a reserved topic name must have the form %s", reserved[kind].form);
    }
    return ALDER_OK;
}

static size_t percent_encoded_len(const char *name)
{
    size_t len = 0;
    for (; *name != '\0'; name++)
        len += strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_", *name) ? 1 : 3;
    return len;
}

static enum alder_status spell(struct topic_name *out, const char *composed, const struct name_resolver *resolver,
                               struct alder_error *err)
{
    struct name_parts parts;
    TRY(split(&parts, composed, resolver, err));
    if (parts.user_count > 0) {
        *out = name_for_users(parts.kind, &parts.users[0], parts.user_count == 2 ? &parts.users[1] : NULL);
        return ALDER_OK;
    }
    size_t len = percent_encoded_len(composed);
    if (len > NAME_SIZE_MAX)
        return error_set(err, ALDER_LIMIT,
                         "the topic name is %zu characters when percent-encoded, over the limit of %d", len,
                         NAME_SIZE_MAX);
    *out = (struct topic_name){""};
    memcpy(out->text, composed, strlen(composed) + 1);
    return ALDER_OK;
}

enum alder_status name_normalize(struct topic_name *out, struct slice typed, const struct name_resolver *resolver,
                                 struct alder_error *err)
{
    if (typed.len == 0)
        return error_set(err, ALDER_INVALID, "the topic name is empty");
    if (typed.len > TYPED_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "the topic name is %zu bytes, over the limit of %d characters", typed.len,
                         NAME_SIZE_MAX);
    if (!text_is_utf8(typed) || text_has_nul(typed))
        return error_set(err, ALDER_INVALID, "a topic name must be UTF-8 without a NUL character");

    SCOPED_MEMORY char *composed = nfc_copy(typed);
    return composed ? spell(out, composed, resolver, err) : error_no_memory(err);
}

enum alder_status name_decode(struct topic_name *out, struct slice text, struct alder_error *err)
{
    enum alder_status status = name_normalize(out, text, NULL, err);
    if (status != ALDER_OK)
        return status == ALDER_NO_MEMORY ? status : error_wrap(err, ALDER_MALFORMED, "name");
    if (!slice_equal(text, slice_from_text(out->text)))
        return error_set(err, ALDER_MALFORMED,
                         "name: it is not in NFC, or its peer ids are not in their usual form and order");
    return ALDER_OK;
}

struct name_parts name_split(const char *name)
{
    struct name_parts parts;
    split(&parts, name, NULL, NULL);
    return parts;
}

struct topic_name name_for_users(enum name_kind kind, const struct peer_id *user, const struct peer_id *other)
{
    assert(reserved[kind].user_count == (other ? 2U : 1U));
    /* Peer ids are of one length and their alphabet is in ASCII order, so they sort as their keys do. */
    bool swap = other != NULL && peer_id_compare(other, user) < 0;
    struct topic_name out = {""};
    size_t len = (size_t)snprintf(out.text, sizeof out.text, "%s%s", reserved[kind].prefix,
                                  peer_id_format(swap ? other : user).text);
    if (other != NULL)
        snprintf(out.text + len, sizeof out.text - len, ":%s", peer_id_format(swap ? user : other).text);
    return out;
}

static bool change_prefix(struct topic_name *out, const char *name, enum name_kind from, enum name_kind to)
{
    if (kind_of(name) != from)
        return false;
    struct topic_name changed = {""};
    int len =
        snprintf(changed.text, sizeof changed.text, "%s%s", reserved[to].prefix, name + strlen(reserved[from].prefix));
    if (len > NAME_SIZE_MAX || percent_encoded_len(changed.text) > NAME_SIZE_MAX)
        return false;
    *out = changed;
    return true;
}

bool name_typing_of(struct topic_name *out, const char *conversation)
{
    return change_prefix(out, conversation, NAME_DIRECT, NAME_DIRECT_TYPING) ||
           change_prefix(out, conversation, NAME_GROUP, NAME_GROUP_TYPING);
}

bool name_conversation_of(struct topic_name *out, const char *typing)
{
    return change_prefix(out, typing, NAME_DIRECT_TYPING, NAME_DIRECT) ||
           change_prefix(out, typing, NAME_GROUP_TYPING, NAME_GROUP);
}

enum alder_status name_check_owner(const char *name, const struct peer_id *owner, struct alder_error *err)
{
    enum name_kind kind = kind_of(name);
    bool owned = owner != NULL && !peer_id_is_none(owner), has_users = reserved[kind].user_count > 0;
    if (owned && has_users)
        return error_set(err, ALDER_REJECTED,
                         "nobody can own \"%s\": its rules follow from its name, so use it as it is", name);
    if (!owned && !has_users && kind != NAME_PLAIN)
        return error_set(err, ALDER_REJECTED,
                         "\"%s\" is never an open topic: create it, or name it with its owner, as @PEER/%s", name,
                         name);
    return ALDER_OK;
}

void topic_id_write(struct buffer *out, const struct peer_id *owner, const char *name)
{
    bool owned = owner != NULL && !peer_id_is_none(owner);
    dag_write_map(out, 2);
    dag_write_text(out, slice_from_text("name"));
    dag_write_text(out, slice_from_text(name));
    dag_write_text(out, slice_from_text("author"));
    dag_write_bytes(out, owned ? (struct slice){owner->bytes, PEER_ID_SIZE} : (struct slice){0});
}

struct cid topic_id_of(const struct peer_id *owner, const char *name)
{
    /* There is room for the longest name, so the buffer never grows and this cannot fail. */
    uint8_t room[NAME_SIZE_MAX + PEER_ID_SIZE + 64];
    struct buffer encoded = {.data = room, .capacity = sizeof room};
    assert(strlen(name) <= NAME_SIZE_MAX);
    topic_id_write(&encoded, owner, name);
    return cid_of(buffer_view(&encoded));
}
