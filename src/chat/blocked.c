#include "chat/blocked.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/scope.h"
#include "node/extension.h"

#define SUB_FOLDER "blocked"
#define SUFFIX ".peer"

static int compare_peers(const void *a, const void *b)
{
    return peer_id_compare(a, b);
}

enum alder_status blocked_read(blocked_list *list, const struct folder *folder, struct alder_error *err)
{
    struct text_list names = {0};
    enum alder_status status = folder_list(folder, SUB_FOLDER, SUFFIX, &names, err);
    if (status == ALDER_OK)
        list->count = 0;
    for (size_t i = 0; i < names.count && status == ALDER_OK; i++) {
        struct peer_id peer;
        if (peer_id_parse(&peer, slice_from_text(names.items[i]), NULL) == ALDER_OK)
            status = ARRAY_APPEND(list, peer, err);
    }
    text_list_free(&names);
    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, compare_peers);
    return status;
}

bool blocked_has(const blocked_list *list, const struct peer_id *peer)
{
    return list->count > 0 && bsearch(peer, list->items, list->count, sizeof *peer, compare_peers);
}

enum alder_status blocked_set(const struct folder *folder, const char *peer_id, bool blocked, struct alder_error *err)
{
    char name[sizeof SUB_FOLDER + PEER_ID_TEXT_LEN + sizeof SUFFIX];
    (void)snprintf(name, sizeof name, SUB_FOLDER "/%s" SUFFIX, peer_id);
    if (blocked)
        return folder_replace(folder, name, (struct slice){0}, err);
    if (!folder_has(folder, name))
        return error_set(err, ALDER_NOT_FOUND, "%s is not blocked", peer_id);
    return folder_remove(folder, name, err);
}

enum alder_status alder_contacts_blocked(struct alder_node *node, struct alder_peers **out, struct alder_error *err)
{
    blocked_list list = {0};
    enum alder_status status = blocked_read(&list, extension_folder(node), err);
    SCOPED_MEMORY struct peer_id *items = list.items;
    TRY(status);
    struct alder_peers *peers = malloc(sizeof *peers + list.count * sizeof *items);
    if (!peers)
        return error_no_memory(err);
    *peers =
        (struct alder_peers){list.count > 0 ? memcpy(peers + 1, items, list.count * sizeof *items) : NULL, list.count};
    *out = peers;
    return ALDER_OK;
}
