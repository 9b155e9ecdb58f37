#include "topic/replicate/sync/orphans.h"

#include <stdlib.h>

enum { ORPHANS_MAX = 128, ORPHAN_BYTES_MAX = 2 << 20, NODE_ORPHAN_BYTES_MAX = 8 << 20 };

bool orphans_has(const struct orphans *orphans, const struct seal_key *key)
{
    for (size_t i = 0; i < orphans->all.count; i++)
        if (cid_equal(&orphans->all.items[i].key.cid, &key->cid))
            return true;
    return false;
}

void orphans_park(struct orphans *orphans, const struct admission *admission, uint64_t source, uint64_t parked_ms)
{
    size_t size = admission->parcel.bundle.len + admission->parcel.witnesses.items.len;
    if (orphans->all.count == ORPHANS_MAX || orphans->bytes + size > ORPHAN_BYTES_MAX ||
        orphans->env->node->parked_bytes + size > NODE_ORPHAN_BYTES_MAX || orphans_has(orphans, &admission->key))
        return;
    struct orphan orphan = {admission->key, admission->missing, false, source, parked_ms, {0}};
    message_write_parcel(&orphan.parcel, &admission->parcel);
    struct orphan *place = orphan.parcel.failed ? NULL : ARRAY_PUSH(&orphans->all);
    if (place == NULL) {
        buffer_free(&orphan.parcel);
        return;
    }
    *place = orphan;
    orphans->bytes += orphan.parcel.len;
    orphans->env->node->parked_bytes += orphan.parcel.len;
}

struct orphan orphans_take(struct orphans *orphans, size_t index)
{
    struct orphan orphan = orphans->all.items[index];
    ARRAY_REMOVE(&orphans->all, index, 1);
    orphans->bytes -= orphan.parcel.len;
    orphans->env->node->parked_bytes -= orphan.parcel.len;
    return orphan;
}

void orphans_note_arrival(struct orphans *orphans, const struct cid *parent)
{
    for (size_t i = 0; i < orphans->all.count; i++)
        orphans->all.items[i].ready |= cid_equal(&orphans->all.items[i].missing, parent);
}

void orphans_close(struct orphans *orphans)
{
    for (size_t i = 0; i < orphans->all.count; i++)
        buffer_free(&orphans->all.items[i].parcel);
    orphans->env->node->parked_bytes -= orphans->bytes;
    free(orphans->all.items);
}
