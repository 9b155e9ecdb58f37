/* The list of conversations, their read marks, and leaving them for a block.
 * A mark is a position of the cursor group "chat.read.<peer id>". */
#include <stdio.h>
#include <stdlib.h>

#include "base/scope.h"
#include "base/timestamp.h"
#include "chat/blocked.h"
#include "chat/pointer.h"
#include "node/extension.h"
#include "node/folder/groups.h"
#include "topic/history/tables/leavings.h"
#include "topic/replicate/common/exclusion.h"

/* A conversation, with what it points to. */
struct listed {
    struct alder_conversation shown;
    struct cid id;
    struct topic_text topic;
    struct peer_id partner; /* None for a group. */
};

struct listing {
    struct peer_id user;
    uint64_t now_ms;
    blocked_list blocked;
    ARRAY_OF(struct listed) entries;
};

static struct group_position mark_of(const struct peer_id *user)
{
    struct group_position mark = {0};
    (void)snprintf(mark.group, sizeof mark.group, "chat.read.%s", peer_id_format(user).text);
    return mark;
}

static enum alder_status count_unread(const struct listing *listing, struct store *store, struct listed *entry,
                                      struct alder_error *err)
{
    struct group_position mark = mark_of(&listing->user);
    mark.topic = entry->id;
    TRY(end_is_ok(group_load(store, &mark, err)));
    struct replay *replay;
    TRY(replay_open(&replay, store, &entry->id, &(struct replay_options){.live = true, .cursor = mark.cursor}, err));
    struct replay_item item;
    enum alder_status status = ALDER_OK;
    while (entry->shown.unread < ALDER_UNREAD_MAX &&
           (status = replay_next(replay, listing->now_ms, &item, err)) == ALDER_OK)
        entry->shown.unread += item.kind == REPLAY_EVENT && !peer_id_equal(&item.event.author, &listing->user) &&
                               !blocked_has(&listing->blocked, &item.event.author);
    replay_close(replay);
    return end_is_ok(status);
}

static enum alder_status find_latest(const struct listing *listing, struct store *store, struct listed *entry,
                                     struct alder_error *err)
{
    struct replay *replay;
    TRY(replay_open(&replay, store, &entry->id, &(struct replay_options){.backward = true}, err));
    struct replay_item item;
    enum alder_status status;
    while ((status = replay_next(replay, listing->now_ms, &item, err)) == ALDER_OK && item.kind != REPLAY_EVENT)
        continue;
    if (status == ALDER_OK)
        entry->shown.latest_us = timestamp_parse(item.event.created);
    replay_close(replay);
    return end_is_ok(status);
}

/* Leaves entry->shown.member_count 0 unless the user is a member. */
static enum alder_status read_members(const struct peer_id *user, const struct history_view *view, struct listed *entry,
                                      struct alder_error *err)
{
    struct name_parts parts = name_split(view->state.name.text);
    if (parts.kind == NAME_DIRECT) {
        bool first = peer_id_equal(&parts.users[0], user);
        entry->partner = parts.users[first];
        if (first || peer_id_equal(&parts.users[1], user))
            entry->shown.member_count = peer_id_equal(&entry->partner, user) ? 1 : 2;
    } else if (parts.kind == NAME_GROUP) {
        SCOPED_DESCRIPTOR struct descriptor *rules = NULL;
        TRY(history_load_descriptor(&rules, view->store, &view->state.descriptor, err));
        bool has_left = false;
        if (rules)
            TRY(leavings_has_left(view, rules, user, &has_left, err));
        if (rules && peer_list_has(rules->readers.peers, user) && !has_left)
            entry->shown.member_count = rules->readers.peers.count;
        struct exclusion exclusion;
        TRY(exclusion_read(&exclusion, view->store, &view->state, err));
        if (exclusion.kind != EXCLUSION_NONE)
            entry->shown.member_count = 0;
    }
    return ALDER_OK;
}

static enum alder_status list_conversation(void *context, const struct history_view *view, struct alder_error *err)
{
    struct listing *listing = context;
    struct listed entry = {.id = view->state.id, .topic = topic_format(&view->state.owner, view->state.name.text)};
    TRY(read_members(&listing->user, view, &entry, err));
    if (entry.shown.member_count == 0 || blocked_has(&listing->blocked, &entry.partner))
        return ALDER_OK;
    TRY(count_unread(listing, view->store, &entry, err));
    TRY(find_latest(listing, view->store, &entry, err));
    return ARRAY_APPEND(&listing->entries, entry, err);
}

static int latest_first(const void *a, const void *b)
{
    const struct listed *one = a, *other = b;
    if (one->shown.latest_us != other->shown.latest_us)
        return one->shown.latest_us > other->shown.latest_us ? -1 : 1;
    return cid_compare(&one->id, &other->id);
}

static void listing_free(struct listing *listing)
{
    free(listing->blocked.items);
    free(listing->entries.items);
}

enum alder_status alder_conversations(struct alder_node *node, const char *as, struct alder_conversations **out,
                                      struct alder_error *err)
{
    SCOPED(listing_free) struct listing listing = {.now_ms = extension_now_ms(node)};
    TRY(extension_user(node, as, &listing.user, err));
    TRY(blocked_read(&listing.blocked, extension_folder(node), err));
    TRY(extension_read_topics(node, "chat.", list_conversation, &listing, err));
    size_t count = listing.entries.count;
    if (count > 0)
        qsort(listing.entries.items, count, sizeof(struct listed), latest_first);
    /* One block, for alder_free: the list, its entries, and then the pointers to them. */
    struct alder_conversations *all = malloc(sizeof *all + count * (sizeof(struct listed) + sizeof(void *)));
    if (!all)
        return error_no_memory(err);
    struct listed *entries = (void *)(all + 1);
    const struct alder_conversation **items = (void *)(entries + count);
    for (size_t i = 0; i < count; i++) {
        entries[i] = listing.entries.items[i];
        entries[i].shown.topic = entries[i].topic.text;
        entries[i].shown.partner = peer_id_is_none(&entries[i].partner) ? NULL : (const void *)&entries[i].partner;
        items[i] = &entries[i].shown;
    }
    *all = (struct alder_conversations){items, count};
    *out = all;
    return ALDER_OK;
}

enum alder_status alder_conversation_with(struct alder_node *node, const char *as, const char *peer, char **out,
                                          struct alder_error *err)
{
    struct peer_id user, partner;
    TRY(extension_user(node, as, &user, err));
    TRY(extension_peer(node, peer, &partner, err));
    struct topic_name name = name_for_users(NAME_DIRECT, &user, &partner);
    return alder_topic_resolve(node, topic_format(&(struct peer_id){{0}}, name.text).text, out, err);
}

enum alder_status alder_conversation_mark_read(struct alder_node *node, const char *as, const char *topic,
                                               const char *cursor, struct alder_error *err)
{
    struct peer_id user;
    TRY(extension_user(node, as, &user, err));
    return extension_advance_group(node, mark_of(&user).group, topic, cursor, err);
}

/* Leaves or joins the direct conversation of one identity with the peer, if it is held. */
static enum alder_status set_membership(struct alder_node *node, const char *as, const char *peer, bool joined,
                                        struct alder_error *err)
{
    SCOPED_MEMORY char *topic = NULL;
    SCOPED_MEMORY struct alder_topic_info *info = NULL;
    TRY(alder_conversation_with(node, as, peer, &topic, err));
    enum alder_status status = alder_topic_info(node, topic, &info, err);
    if (status != ALDER_OK || info->joined == joined)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    return joined ? alder_topic_join(node, topic, NULL, err) : alder_topic_leave(node, topic, false, err);
}

enum alder_status alder_contact_block(struct alder_node *node, const char *peer, bool blocked, struct alder_error *err)
{
    struct alder_peer key;
    SCOPED_MEMORY struct alder_names *names = NULL;
    TRY(alder_peer_resolve(node, peer, &key, err));
    TRY(alder_names(node, &names, err));
    char id[ALDER_PEER_TEXT_SIZE];
    alder_peer_text(id, &key);
    for (size_t i = 0; blocked && i < names->count; i++)
        if (names->items[i]->own && memcmp(&names->items[i]->peer, &key, sizeof key) == 0)
            return error_set(err, ALDER_INVALID, "%s is an identity of your own, and cannot be blocked", id);
    TRY(blocked_set(extension_folder(node), id, blocked, err));
    TRY(extension_tell_of_folder(node, err));
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i]->own)
            TRY(set_membership(node, names->items[i]->name, id, !blocked, err));
    return ALDER_OK;
}
