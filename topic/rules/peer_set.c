#include "topic/rules/peer_set.h"

#include <stdlib.h>

#include "topic/rules/peer_list.h"

static int compare_peers(const void *a, const void *b)
{
    return peer_id_compare(a, b);
}

static void put_in_order(struct peer_set *set)
{
    if (set->peers.count == 0)
        return;
    struct peer_id *items = set->peers.items;
    qsort(items, set->peers.count, sizeof *items, compare_peers);
    size_t kept = 1;
    for (size_t i = 1; i < set->peers.count; i++)
        if (!peer_id_equal(&items[kept - 1], &items[i]))
            items[kept++] = items[i];
    set->peers.count = kept;
}

void peer_set_add(struct peer_set *set, const struct peer_id *peers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        set->failed |= ARRAY_APPEND(&set->peers, peers[i], NULL) != ALDER_OK;
    put_in_order(set);
}

void peer_set_add_except(struct peer_set *set, struct dag_list list, struct dag_list except)
{
    for (size_t i = 0; i < list.count; i++) {
        struct peer_id peer = peer_list_at(list, i);
        if (!peer_list_has(except, &peer))
            set->failed |= ARRAY_APPEND(&set->peers, peer, NULL) != ALDER_OK;
    }
    put_in_order(set);
}

void peer_set_add_list(struct peer_set *set, struct dag_list list)
{
    peer_set_add_except(set, list, (struct dag_list){0});
}

void peer_set_unite(struct peer_set *set, const struct peer_set *other)
{
    peer_set_add(set, other->peers.items, other->peers.count);
    set->failed |= other->failed;
}

static void keep_where(struct peer_set *set, const struct peer_set *other, bool in_other)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->peers.count; i++)
        if (peer_set_has(other, &set->peers.items[i]) == in_other)
            set->peers.items[kept++] = set->peers.items[i];
    set->peers.count = kept;
    set->failed |= other->failed;
}

void peer_set_subtract(struct peer_set *set, const struct peer_set *other)
{
    keep_where(set, other, false);
}

void peer_set_intersect(struct peer_set *set, const struct peer_set *other)
{
    keep_where(set, other, true);
}

bool peer_set_has(const struct peer_set *set, const struct peer_id *peer)
{
    return set->peers.count > 0 &&
           bsearch(peer, set->peers.items, set->peers.count, sizeof *peer, compare_peers) != NULL;
}

bool peer_set_covers(const struct peer_set *set, struct dag_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        struct peer_id peer = peer_list_at(list, i);
        if (!peer_set_has(set, &peer))
            return false;
    }
    return true;
}

void peer_set_free(struct peer_set *set)
{
    free(set->peers.items);
    *set = (struct peer_set){0};
}
