#include "chat/blocked.h"

#include <stdio.h>
#include <stdlib.h>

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
        if (peer_id_parse(&peer, slice_from_text(names.items[i]), NULL) != ALDER_OK)
            continue;
        struct peer_id *slot = ARRAY_PUSH(list);
        if (slot)
            *slot = peer;
        else
            status = error_no_memory(err);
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

enum alder_status blocked_set(const struct folder *folder, const struct peer_id *peer, bool blocked,
                              struct alder_error *err)
{
    char name[sizeof SUB_FOLDER + PEER_ID_TEXT_LEN + sizeof SUFFIX];
    (void)snprintf(name, sizeof name, SUB_FOLDER "/%s" SUFFIX, peer_id_format(peer).text);
    if (blocked)
        return folder_replace(folder, name, (struct slice){0}, err);
    if (!folder_has(folder, name))
        return error_set(err, ALDER_NOT_FOUND, "%s is not blocked", peer_id_format(peer).text);
    return folder_remove(folder, name, err);
}
