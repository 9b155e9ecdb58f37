/* Blocking and unblocking a peer. */
#include <stdlib.h>

#include "chat/blocked.h"
#include "node/client/calls.h"
#include "node/client/identities.h"
#include "node/client/resolve.h"
#include "node/client/result.h"

/* Leaves or joins one direct conversation, if it is held. */
static enum alder_status set_membership(struct alder_node *node, const struct peer_id *user, const struct peer_id *peer,
                                        bool joined, struct alder_error *err)
{
    struct topic_name name = name_for_users(NAME_DIRECT, user, peer);
    struct database *database = NULL;
    struct history_view view;
    enum alder_status status = node_open_topic(&database, &view, node, name.text, err);
    database_close(database);
    if (status != ALDER_OK || view.state.joined == joined)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    return joined ? alder_topic_join(node, name.text, NULL, err) : alder_topic_leave(node, name.text, false, err);
}

static enum alder_status apply_block(struct alder_node *node, const struct identities *own, const struct peer_id *peer,
                                     bool blocked, struct alder_error *err)
{
    for (size_t i = 0; blocked && i < own->count; i++)
        if (peer_id_equal(&own->items[i]->id, peer))
            return error_set(err, ALDER_INVALID, "%s is an identity of your own, and cannot be blocked",
                             peer_id_format(peer).text);
    TRY(blocked_set(node_folder(node), peer, blocked, err));
    TRY(end_is_ok(call_if_running(node, &(struct call){.message.type = CONTROL_READ_KEYS}, err)));
    for (size_t i = 0; i < own->count; i++)
        TRY(set_membership(node, &own->items[i]->id, peer, !blocked, err));
    return ALDER_OK;
}

enum alder_status alder_contact_block(struct alder_node *node, const char *peer, bool blocked, struct alder_error *err)
{
    struct peer_id id;
    struct identities own;
    TRY(node_resolve_peer(node, peer, &id, err));
    TRY(node_identities(node, &own, err));
    enum alder_status status = apply_block(node, &own, &id, blocked, err);
    free(own.items);
    return status;
}

static struct alder_peers *describe(struct result *result, const blocked_list *list)
{
    struct alder_peers *peers = result_place(result, sizeof *peers);
    const struct alder_peer *items = result_copy(result, list->items, list->count * sizeof *list->items);
    if (peers)
        *peers = (struct alder_peers){items, list->count};
    return peers;
}

enum alder_status alder_contacts_blocked(struct alder_node *node, struct alder_peers **out, struct alder_error *err)
{
    blocked_list list = {0};
    struct result result = {0};
    enum alder_status status = blocked_read(&list, node_folder(node), err);
    describe(&result, &list);
    if (status == ALDER_OK && (status = result_allocate(&result, err)) == ALDER_OK)
        *out = describe(&result, &list);
    free(list.items);
    return status;
}
