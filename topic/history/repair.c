/* Emptying a damaged seal. Its row stays, and with it the seal's place in the graph, so what was built on it is kept.
 */
#include "topic/history/dropping.h"
#include "topic/history/heads.h"
#include "topic/history/insert.h"
#include "topic/history/standing.h"

/* What can be known of a seal from its shelf alone. The owner as its publisher keeps it from being withdrawn. */
static struct row rebuild_row(const struct history *h, const struct seal_key *key, uint64_t arrival, enum shelf shelf)
{
    static const enum row_kind kinds[SHELF_COUNT] = {ROW_STANDING, ROW_ASIDE, ROW_WITNESS};
    return (struct row){
        .arrival = arrival,
        .kind = kinds[shelf],
        .topic = writer_number(h),
        .live_at = shelf == SHELF_STANDING ? arrival : 0,
        .key = *key,
        .flags = ROW_REBUILT,
        .descriptor = h->view.state.descriptor,
        .publisher = h->view.state.owner,
        .last_seen = {.source = *key, .unknown = true},
    };
}

/* Whether a head can go altogether, which matters if no peer has it: nothing built on it could ever travel. */
static enum alder_status can_go(struct history *h, const struct row *row, struct alder_error *err)
{
    TRY(heads_find(h, row, err));
    if (row->children_aside > 0)
        return ALDER_END;
    if (row->descriptor.version == 0)
        return ALDER_OK;
    for (size_t i = 0; i < row->parent_count; i++) {
        struct row parent;
        TRY(row_read(h->view.store, row->parents[i], &parent, err));
        if (parent.kind == ROW_STANDING && cid_equal(&parent.descriptor.cid, &row->descriptor.cid))
            return ALDER_OK;
    }
    return ALDER_END;
}

/* Files a seal again if the index has lost it. *mended is set if nothing else is seen to be wrong with it. */
static enum alder_status reindex(struct history *h, const struct row *row, bool *mended, struct alder_error *err)
{
    *mended = false;
    enum alder_status status = row_find_in_index(h->view.store, row, err);
    if (status != ALDER_END)
        return status;
    struct bundle bundle;
    if (row_read_bundle(h->view.store, row, &bundle, NULL) == ALDER_OK &&
        bundle_check_hashes(&bundle, NULL) == ALDER_OK) {
        struct cid cid = cid_of(bundle.seal.encoded);
        *mended = cid_equal(&cid, &row->key.cid) && !row_has(row, ROW_REBUILT);
    }
    struct dag_list events = *mended && row->kind != ROW_WITNESS ? bundle.seal.events : (struct dag_list){0};
    h->changed = true;
    return insert_index(h->node->overlay, &row->key.cid, events, row->arrival, true, err);
}

static enum alder_status repair(struct history *h, const struct seal_key *key, struct alder_error *err)
{
    uint64_t arrival;
    enum shelf shelf;
    struct row before;
    TRY(shelves_find(&h->view, key, &arrival, &shelf, err));
    enum alder_status status = row_read(h->view.store, arrival, &before, err);
    if (status != ALDER_OK && status != ALDER_END && status != ALDER_CORRUPT)
        return status;
    if (status != ALDER_OK || !row_is_seal(&before) || before.topic != writer_number(h) ||
        seal_key_compare(&before.key, key) != 0 || row_shelf(&before) != shelf)
        before = rebuild_row(h, key, arrival, shelf);
    bool mended;
    TRY(reindex(h, &before, &mended, err));
    if (mended)
        return ALDER_OK;
    status = row_has(&before, ROW_REBUILT) ? ALDER_END : can_go(h, &before, err);
    if (status == ALDER_OK) {
        TRY(standing_withdraw(h, &before, err));
        return dropping_drop(h, &before, err);
    }
    if (status != ALDER_END && status != ALDER_CORRUPT)
        return status;
    struct row row = before;
    row.flags = (row.flags | ROW_DAMAGED) & ~(uint64_t)ROW_HAS_BODIES;
    row.bytes = writer_cost(0, 0);
    uint8_t number[STORE_NUMBER_SIZE];
    overlay_delete(h->node->overlay, STORE_BODIES, store_number(number, arrival), NULL);
    return writer_change(h, &before, &row, err);
}

enum alder_status history_repair(struct history *h, const struct seal_key *key, struct alder_error *err)
{
    TRY(writer_begin(h, err));
    return writer_finish(h, end_is_ok(repair(h, key, err)), err);
}
