#include "topic/rules/peer_list.h"

#include <assert.h>
#include <stdlib.h>

#include "event/limits.h"

/* A two-byte head, then the key. */
enum { PEER_ITEM_SIZE = 2 + PEER_ID_SIZE };

static int compare_with_item(const void *peer, const void *item)
{
    return memcmp(peer, (const uint8_t *)item + PEER_ITEM_SIZE - PEER_ID_SIZE, PEER_ID_SIZE);
}

struct peer_id peer_list_at(struct dag_list peers, size_t index)
{
    assert(index < peers.count && peers.items.len == peers.count * PEER_ITEM_SIZE);
    struct peer_id peer;
    memcpy(peer.bytes, peers.items.data + (index + 1) * PEER_ITEM_SIZE - PEER_ID_SIZE, PEER_ID_SIZE);
    return peer;
}

bool peer_list_find(struct dag_list peers, const struct peer_id *peer, size_t *index)
{
    if (peers.count == 0)
        return false;
    const uint8_t *item = bsearch(peer, peers.items.data, peers.count, PEER_ITEM_SIZE, compare_with_item);
    if (item != NULL && index != NULL)
        *index = (size_t)(item - peers.items.data) / PEER_ITEM_SIZE;
    return item != NULL;
}

bool peer_list_covers(struct dag_list peers, struct dag_list others)
{
    for (size_t i = 0; i < others.count; i++) {
        struct peer_id other = peer_list_at(others, i);
        if (!peer_list_has(peers, &other))
            return false;
    }
    return true;
}

enum alder_status peer_list_check(const char *field, struct dag_list peers, struct alder_error *err)
{
    if (peers.count > PEER_LIST_MAX)
        return error_set(err, ALDER_LIMIT, "%s: %zu peers is over the limit of %d", field, peers.count, PEER_LIST_MAX);
    struct dag_reader reader = dag_reader_of(peers.items, err);
    struct peer_id previous = {{0}}, peer;
    for (size_t i = 0; i < peers.count; i++) {
        dag_read_fixed(&reader, &peer, sizeof peer);
        if (peer_id_compare(&previous, &peer) >= 0)
            dag_fail(&reader, "the peers are not in ascending order, or one is repeated or zero");
        previous = peer;
    }
    return reader.status == ALDER_OK ? ALDER_OK : error_wrap(err, reader.status, "%s", field);
}
