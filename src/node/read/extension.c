/* The calls of node/extension.h that read the folder. */
#include "node/extension.h"

#include <stdio.h>

#include "node/client/calls.h"
#include "node/client/topics/report.h"
#include "node/client/topics/resolve.h"
#include "node/client/topics/settling.h"
#include "node/read/position.h"
#include "node/read/saver.h"

const struct folder *extension_folder(const struct alder_node *node)
{
    return node_folder(node);
}

enum alder_status extension_tell_of_folder(struct alder_node *node, struct alder_error *err)
{
    return end_is_ok(call_if_running(node, &(struct call){.message.type = CONTROL_READ_KEYS}, err));
}

uint64_t extension_now_ms(struct alder_node *node)
{
    return node_now(node).steady_ms;
}

enum alder_status extension_peer(struct alder_node *node, const char *peer, struct peer_id *out,
                                 struct alder_error *err)
{
    return node_resolve_peer(node, peer, out, err);
}

enum alder_status extension_user(struct alder_node *node, const char *as, struct peer_id *out, struct alder_error *err)
{
    const struct identity *user;
    TRY(node_identity(node, as, &user, err));
    *out = user->id;
    return ALDER_OK;
}

enum alder_status extension_read_topics(struct alder_node *node, const char *prefix, extension_visit *visit,
                                        void *context, struct alder_error *err)
{
    struct database *database;
    TRY(held_open_database(&database, node, err));
    struct history_view view = {.store = database ? database_store(database) : NULL};
    enum alder_status status = ALDER_OK;
    while (database && status == ALDER_OK && (status = history_view_next(&view, NULL, err)) == ALDER_OK)
        if (view.state.joined && strncmp(view.state.name.text, prefix, strlen(prefix)) == 0 &&
            (status = settling_await(node, database, &view, err)) == ALDER_OK)
            status = visit(context, &view, err);
    database_close(database);
    return damage_report_if_met(node, end_is_ok(status), NULL, err);
}

/* ALDER_END if the position is there, or further on, already. */
static enum alder_status advance(struct group_position *position, struct alder_node *node,
                                 const struct history_view *view, const char *cursor, struct alder_error *err)
{
    struct live_position wanted = {view->state.last_arrival, UINT32_MAX};
    if (cursor)
        TRY(position_parse_cursor(&wanted, node, view->store, cursor, false, err));
    position->topic = view->state.id;
    TRY(end_is_ok(group_load(view->store, position, err)));
    struct live_position old = position->cursor;
    position->cursor = wanted;
    bool is_further = wanted.arrival > old.arrival || (wanted.arrival == old.arrival && wanted.index > old.index);
    return is_further ? ALDER_OK : ALDER_END;
}

enum alder_status extension_advance_group(struct alder_node *node, const char *group, const char *topic,
                                          const char *cursor, struct alder_error *err)
{
    struct database *database;
    struct history_view view;
    struct group_position position = {0};
    (void)snprintf(position.group, sizeof position.group, "%s", group);
    enum alder_status status = node_open_topic(&database, &view, node, topic, err);
    if (status == ALDER_OK)
        status = advance(&position, node, &view, cursor, err);
    database_close(database);
    if (status != ALDER_OK)
        return end_is_ok(status);
    return saver_commit_once(node, &(group_positions){&position, 1, 1}, false, err);
}
