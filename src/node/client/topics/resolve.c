#include "node/client/topics/resolve.h"

#include <stdlib.h>

#include "node/client/result.h"
#include "node/client/topics/settling.h"
#include "node/folder/names.h"

enum alder_status node_resolve_peer(struct alder_node *node, const char *peer, struct peer_id *out,
                                    struct alder_error *err)
{
    struct alder_error as_id, as_name;
    if (peer && peer_id_parse(out, slice_from_text(peer), &as_id) == ALDER_OK)
        return ALDER_OK;
    const struct identity *identity;
    enum alder_status status = node_identity(node, peer, &identity, &as_name);
    /* Adding a name rules this out, but files can be copied into the folder. */
    if (status == ALDER_OK && peer && contact_get(node_folder(node), peer, out, NULL) == ALDER_OK &&
        !peer_id_equal(out, &identity->id))
        return error_set(err, ALDER_INVALID,
                         "\"%s\" is both an identity and another peer's contact; remove the contact", peer);
    if (status == ALDER_OK)
        *out = identity->id;
    else if (status == ALDER_NOT_FOUND && peer)
        status = contact_get(node_folder(node), peer, out, &as_name);
    if (status == ALDER_OK)
        return ALDER_OK;
    if (peer && strncasecmp(peer, "12D3Koo", strlen("12D3Koo")) == 0)
        return error_set(err, ALDER_INVALID, "%s", as_id.message);
    if (peer && status == ALDER_NOT_FOUND)
        return error_set(err, status, "\"%s\" is not a peer id, nor the name of an identity or contact", peer);
    return error_set(err, status, "%s", as_name.message);
}

static enum alder_status resolve_user(void *context, struct slice user, struct peer_id *out, struct alder_error *err)
{
    SCOPED_MEMORY char *text = strndup(user.len > 0 ? (const char *)user.data : "", user.len);
    enum alder_status status = text ? node_resolve_peer(context, text, out, err) : error_no_memory(err);
    /* ALDER_NOT_FOUND would say that the topic is not held, and invite the caller to take the open one. */
    if (status == ALDER_NOT_FOUND && err)
        err->status = ALDER_INVALID;
    return status == ALDER_NOT_FOUND ? ALDER_INVALID : status;
}

enum alder_status node_resolve_name(struct alder_node *node, const char *typed, struct topic_name *out,
                                    struct alder_error *err)
{
    return name_normalize(out, slice_from_text(typed), &(struct name_resolver){resolve_user, node}, err);
}

static enum alder_status resolve_invite(struct alder_node *node, const char *link, struct topic_ref *out,
                                        struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list addresses = {0};
    TRY(invite_read(out, &addresses, link, err));
    return attachment_add_peers(node_attachment(node), (const char *const *)addresses.items, addresses.count, err);
}

enum alder_status node_resolve_owner(struct alder_node *node, const char *text, struct peer_id *owner,
                                     const char **name, struct alder_error *err)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return error_set(err, ALDER_INVALID, "\"%.100s\" lacks a name: write @PEER/name or @open/name", text);
    struct slice owner_text = {(const uint8_t *)text + 1, (size_t)(slash - text - 1)};
    *owner = (struct peer_id){0};
    *name = slash + 1;
    return slice_equal(owner_text, slice_from_text("open")) ? ALDER_OK : resolve_user(node, owner_text, owner, err);
}

static enum alder_status resolve_qualified(struct alder_node *node, const char *topic, struct topic_ref *out,
                                           struct alder_error *err)
{
    struct peer_id owner;
    const char *typed;
    struct topic_name name;
    TRY(node_resolve_owner(node, topic, &owner, &typed, err));
    TRY(node_resolve_name(node, typed, &name, err));
    TRY(name_check_owner(name.text, &owner, err));
    *out = topic_ref_of(&owner, &name);
    return ALDER_OK;
}

static enum alder_status choose_held(const topic_refs *held, const char *name, struct topic_ref *out,
                                     struct alder_error *err)
{
    if (held->count == 1) {
        *out = held->items[0];
        return ALDER_OK;
    }
    if (held->count > 1)
        return error_set(err, ALDER_INVALID, "this node holds %zu topics of that name; say which, such as %s or %s",
                         held->count, topic_format(&held->items[0].owner, name).text,
                         topic_format(&held->items[1].owner, name).text);
    if (name_check_owner(name, &(struct peer_id){{0}}, NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID,
                         "this node holds no topic named \"%s\", and that name is never open: write @OWNER/%s", name,
                         name);
    return error_set(err, ALDER_NOT_FOUND, "this node holds no topic named \"%s\": write @PEER/%s or @open/%s", name,
                     name, name);
}

static enum alder_status resolve_bare(struct alder_node *node, const char *typed, struct topic_ref *out,
                                      struct alder_error *err)
{
    struct topic_name name;
    TRY(node_resolve_name(node, typed, &name, err));
    if (name_split(name.text).user_count > 0) {
        *out = topic_ref_of(&(struct peer_id){{0}}, &name);
        return ALDER_OK;
    }
    SCOPED_ARRAY topic_refs held = {0};
    TRY(held_list_topics(node, name.text, &held, err));
    return choose_held(&held, name.text, out, err);
}

enum alder_status node_resolve_topic(struct alder_node *node, const char *topic, struct topic_ref *out,
                                     struct alder_error *err)
{
    if (!topic)
        return error_set(err, ALDER_INVALID, "no topic is named");
    if (invite_recognize(topic))
        return resolve_invite(node, topic, out, err);
    return topic[0] == '@' ? resolve_qualified(node, topic, out, err) : resolve_bare(node, topic, out, err);
}

enum alder_status node_open_topic(struct database **out, struct history_view *view, struct alder_node *node,
                                  const char *topic, struct alder_error *err)
{
    struct topic_ref ref;
    *out = NULL;
    TRY(node_resolve_topic(node, topic, &ref, err));
    enum alder_status status = held_open_topic(out, view, node, &ref.id, err);
    if (status == ALDER_OK)
        status = settling_await(node, *out, view, err);
    return status == ALDER_NOT_FOUND ? held_not_found(&ref, err) : status;
}

bool alder_is_invite(const char *topic)
{
    return invite_recognize(topic);
}

enum alder_status alder_topic_resolve(struct alder_node *node, const char *topic, char **out, struct alder_error *err)
{
    struct topic_ref ref;
    TRY(node_resolve_topic(node, topic, &ref, err));
    return result_give_text(out, topic_format(&ref.owner, ref.name.text).text, err);
}
