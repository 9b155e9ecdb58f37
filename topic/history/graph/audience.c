#include "topic/history/graph/audience.h"

#include <stdlib.h>

#include "topic/history/graph/branches.h"
#include "topic/history/graph/writer.h"
#include "topic/history/tables/leavings.h"

void audience_free(struct audience *audience)
{
    peer_set_free(&audience->readers);
    peer_set_free(&audience->out);
    peer_set_free(&audience->removed);
    free(audience->eras.items);
    *audience = (struct audience){.serial = audience->serial};
}

static enum alder_status heed_branches(struct history *h, struct audience *audience, struct alder_error *err)
{
    const struct branches *branches;
    TRY(history_branches(h, &branches, err));
    for (size_t i = 0; i < branches->pending.count; i++) {
        const struct version_change *change = &branches->pending.items[i];
        SCOPED(peer_set_free) struct peer_set removed = {0}, spared = {0};
        if (change->before && descriptor_is_private(change->after))
            peer_set_add_except(&removed, change->before->readers.peers, change->after->readers.peers);
        if (descriptor_is_by_admin(change->after))
            peer_set_add_list(&spared, h->current->admins);
        peer_set_subtract(&removed, &spared);
        peer_set_unite(&audience->removed, &removed);
        TRY(ARRAY_APPEND(&audience->eras, *descriptor_era(change->after), err));
    }
    if (branches->sound && descriptor_is_private(branches->sound))
        peer_set_add_except(&audience->removed, h->current->readers.peers, branches->sound->readers.peers);
    return ALDER_OK;
}

static enum alder_status heed_leavings(struct history *h, struct audience *audience, struct alder_error *err)
{
    SCOPED_ARRAY leaving_list leavings = {0};
    TRY(leavings_list(&h->view, h->current, NULL, &leavings, err));
    for (size_t i = 0; i < leavings.count; i++)
        if (peer_set_has(&audience->readers, &leavings.items[i].peer))
            peer_set_add(&audience->out, &leavings.items[i].peer, 1);
    for (enum topic_record_kind kind = RECORD_LEAVING; kind <= RECORD_RETURN; kind++) {
        struct held_record held = {0};
        enum alder_status status;
        while ((status = leavings_next(&h->view, kind, NULL, &held, &(struct cid){{0}}, err)) == ALDER_OK)
            if (peer_set_has(&audience->readers, &held.record.peer))
                TRY(ARRAY_APPEND(&audience->eras, held.cid, err));
        TRY(end_is_ok(status));
    }
    return ALDER_OK;
}

static int compare_cids(const void *a, const void *b)
{
    return cid_compare(a, b);
}

static void put_eras_in_order(struct audience *audience)
{
    struct cid *eras = audience->eras.items;
    qsort(eras, audience->eras.count, sizeof *eras, compare_cids);
    size_t kept = 1;
    for (size_t i = 1; i < audience->eras.count; i++)
        if (!cid_equal(&eras[kept - 1], &eras[i]))
            eras[kept++] = eras[i];
    audience->eras.count = kept;
}

static enum alder_status work_out(struct history *h, struct audience *audience, struct alder_error *err)
{
    if (!h->current || !descriptor_is_private(h->current))
        return ALDER_OK;
    peer_set_add_list(&audience->readers, h->current->readers.peers);
    TRY(ARRAY_APPEND(&audience->eras, *descriptor_era(h->current), err));
    if (!descriptor_is_derived(h->current)) {
        TRY(heed_branches(h, audience, err));
        TRY(heed_leavings(h, audience, err));
    }
    put_eras_in_order(audience);
    peer_set_intersect(&audience->removed, &audience->readers);
    peer_set_unite(&audience->out, &audience->removed);
    peer_set_subtract(&audience->readers, &audience->out);
    return audience->readers.failed ? error_no_memory(err) : ALDER_OK;
}

enum alder_status history_audience(struct history *h, const struct audience **out, struct alder_error *err)
{
    struct audience *audience = &h->audience;
    *out = audience;
    if (audience->is_fresh)
        return ALDER_OK;
    audience_free(audience);
    audience->serial++;
    TRY(work_out(h, audience, err));
    audience->is_fresh = true;
    return ALDER_OK;
}
