/* The list of conversations, and their read marks. A mark is a position of the cursor group "chat.read.<peer id>". */
#include <stdio.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "chat/blocked.h"
#include "chat/pointer.h"
#include "node/client/identities.h"
#include "node/client/report.h"
#include "node/client/resolve.h"
#include "node/client/result.h"
#include "node/client/saver.h"
#include "node/client/settling.h"
#include "node/read/position.h"

struct entry {
    struct topic_ref topic;
    struct peer_id partner; /* None for a group. */
    size_t member_count;
    uint64_t unread, latest_us;
};

struct listing {
    struct peer_id user;
    uint64_t now_ms;
    blocked_list blocked;
    ARRAY_OF(struct entry) entries;
};

static struct group_position mark_of(const struct peer_id *user, const struct cid *topic)
{
    struct group_position mark = {.topic = *topic};
    (void)snprintf(mark.group, sizeof mark.group, "chat.read.%s", peer_id_format(user).text);
    return mark;
}

static enum alder_status count_unread(const struct listing *listing, struct store *store, struct entry *entry,
                                      struct alder_error *err)
{
    struct group_position mark = mark_of(&listing->user, &entry->topic.id);
    TRY(end_is_ok(group_load(store, &mark, err)));
    struct replay *replay;
    TRY(replay_open(&replay, store, &entry->topic.id, &(struct replay_options){.live = true, .cursor = mark.cursor},
                    err));
    struct replay_item item;
    enum alder_status status = ALDER_OK;
    while (entry->unread < ALDER_UNREAD_MAX && (status = replay_next(replay, listing->now_ms, &item, err)) == ALDER_OK)
        entry->unread += item.kind == REPLAY_EVENT && !peer_id_equal(&item.event.author, &listing->user) &&
                         !blocked_has(&listing->blocked, &item.event.author);
    replay_close(replay);
    return end_is_ok(status);
}

static enum alder_status find_latest(const struct listing *listing, struct store *store, struct entry *entry,
                                     struct alder_error *err)
{
    struct replay *replay;
    TRY(replay_open(&replay, store, &entry->topic.id, &(struct replay_options){.backward = true}, err));
    struct replay_item item;
    enum alder_status status;
    while ((status = replay_next(replay, listing->now_ms, &item, err)) == ALDER_OK && item.kind != REPLAY_EVENT)
        continue;
    if (status == ALDER_OK)
        entry->latest_us = timestamp_parse(item.event.created);
    replay_close(replay);
    return end_is_ok(status);
}

/* Leaves entry->member_count 0 unless the user is a member. */
static enum alder_status read_members(const struct peer_id *user, const struct history_view *view, struct entry *entry,
                                      struct alder_error *err)
{
    struct name_parts parts = name_split(view->state.name.text);
    if (parts.kind == NAME_DIRECT) {
        bool first = peer_id_equal(&parts.users[0], user);
        entry->partner = parts.users[first];
        if (first || peer_id_equal(&parts.users[1], user))
            entry->member_count = peer_id_equal(&entry->partner, user) ? 1 : 2;
    } else if (parts.kind == NAME_GROUP) {
        struct descriptor *rules;
        TRY(history_load_descriptor(&rules, view->store, &view->state.descriptor, err));
        if (rules && peer_list_has(rules->readers.peers, user))
            entry->member_count = rules->readers.peers.count;
        descriptor_release(rules);
    }
    return ALDER_OK;
}

static enum alder_status list_conversations(struct listing *listing, struct alder_node *node, struct database *database,
                                            struct alder_error *err)
{
    struct store *store = database_store(database);
    struct history_view view = {.store = store};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        struct entry entry = {.topic = topic_ref_of_state(&view.state)};
        if (view.state.joined)
            TRY(read_members(&listing->user, &view, &entry, err));
        if (entry.member_count == 0 || blocked_has(&listing->blocked, &entry.partner))
            continue;
        TRY(settling_await(node, database, &view, err));
        TRY(count_unread(listing, store, &entry, err));
        TRY(find_latest(listing, store, &entry, err));
        struct entry *slot = ARRAY_PUSH(&listing->entries);
        if (!slot)
            return error_no_memory(err);
        *slot = entry;
    }
    return end_is_ok(status);
}

static int latest_first(const void *a, const void *b)
{
    const struct entry *one = a, *other = b;
    if (one->latest_us != other->latest_us)
        return one->latest_us > other->latest_us ? -1 : 1;
    return cid_compare(&one->topic.id, &other->topic.id);
}

static struct alder_conversations *describe(struct result *result, const struct listing *listing)
{
    size_t count = listing->entries.count;
    struct alder_conversations *all = result_place(result, sizeof *all);
    const struct alder_conversation **items = result_place(result, count * sizeof(struct alder_conversation *));
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = &listing->entries.items[i];
        struct topic_text topic = topic_format(&entry->topic.owner, entry->topic.name.text);
        struct alder_conversation item = {.topic = result_text(result, slice_from_text(topic.text)),
                                          .member_count = entry->member_count,
                                          .unread = entry->unread,
                                          .latest_us = entry->latest_us};
        if (!peer_id_is_none(&entry->partner))
            item.partner = result_copy(result, &entry->partner, sizeof entry->partner);
        const struct alder_conversation *placed = result_copy(result, &item, sizeof item);
        if (items)
            items[i] = placed;
    }
    if (all)
        *all = (struct alder_conversations){items, count};
    return all;
}

static enum alder_status give(struct listing *listing, struct alder_conversations **out, struct alder_error *err)
{
    if (listing->entries.count > 0)
        qsort(listing->entries.items, listing->entries.count, sizeof(struct entry), latest_first);
    struct result result = {0};
    describe(&result, listing);
    TRY(result_allocate(&result, err));
    *out = describe(&result, listing);
    return ALDER_OK;
}

enum alder_status alder_conversations(struct alder_node *node, const char *as, struct alder_conversations **out,
                                      struct alder_error *err)
{
    const struct identity *user;
    struct database *database;
    TRY(node_identity(node, as, &user, err));
    TRY(held_open_database(&database, node, err));
    struct listing listing = {.user = user->id, .now_ms = node_now(node).steady_ms};
    enum alder_status status = blocked_read(&listing.blocked, node_folder(node), err);
    if (status == ALDER_OK && database)
        status = list_conversations(&listing, node, database, err);
    if (status == ALDER_OK)
        status = give(&listing, out, err);
    database_close(database);
    free(listing.blocked.items);
    free(listing.entries.items);
    return damage_report_if_met(node, status, NULL, err);
}

enum alder_status alder_conversation_with(struct alder_node *node, const char *as, const char *peer, char **out,
                                          struct alder_error *err)
{
    const struct identity *user;
    struct peer_id partner;
    TRY(node_identity(node, as, &user, err));
    TRY(node_resolve_peer(node, peer, &partner, err));
    struct topic_name name = name_for_users(NAME_DIRECT, &user->id, &partner);
    return result_give_text(out, topic_format(&(struct peer_id){{0}}, name.text).text, err);
}

/* ALDER_END if the mark is there, or further on, already. */
static enum alder_status advance_mark(struct group_position *mark, struct alder_node *node,
                                      const struct history_view *view, const char *cursor, struct alder_error *err)
{
    struct live_position wanted = {view->state.last_arrival, UINT32_MAX};
    if (cursor)
        TRY(position_parse_cursor(&wanted, node, view->store, cursor, false, err));
    TRY(end_is_ok(group_load(view->store, mark, err)));
    struct live_position old = mark->cursor;
    mark->cursor = wanted;
    return wanted.arrival > old.arrival || (wanted.arrival == old.arrival && wanted.index > old.index) ? ALDER_OK
                                                                                                       : ALDER_END;
}

enum alder_status alder_conversation_mark_read(struct alder_node *node, const char *as, const char *topic,
                                               const char *cursor, struct alder_error *err)
{
    const struct identity *user;
    TRY(node_identity(node, as, &user, err));
    struct database *database = NULL;
    struct history_view view;
    struct group_position mark;
    enum alder_status status = node_open_topic(&database, &view, node, topic, err);
    if (status == ALDER_OK) {
        mark = mark_of(&user->id, &view.state.id);
        status = advance_mark(&mark, node, &view, cursor, err);
    }
    database_close(database);
    if (status == ALDER_OK)
        status = saver_commit_once(node, &(group_positions){&mark, 1, 1}, false, err);
    return end_is_ok(status);
}
