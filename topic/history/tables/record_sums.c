#include "topic/history/tables/record_sums.h"

enum { CACHED_DEPTH = 3 };

struct seal_key record_place(uint64_t kind, const struct cid *cid)
{
    uint64_t digits = min_u64(kind, BRANCH_FANOUT - 1) << 32 | bytes_get_uint(cid->bytes, 4);
    return (struct seal_key){digits / BRANCH_FANOUT, *cid};
}

struct sum_tree record_sums_of(const struct history_view *view)
{
    return (struct sum_tree){view->store,         view->state.number, SECTION_RECORD_PLACES,
                             SECTION_RECORD_SUMS, CACHED_DEPTH,       &view->state.records};
}

enum alder_status record_sums_add(struct overlay *overlay, struct history_view *view, const struct held_record *held,
                                  struct alder_error *err)
{
    struct sum_tree tree = record_sums_of(view);
    struct held_seal member = {record_place(held->record.kind, &held->cid), held->serial};
    TRY(sum_tree_add(&tree, overlay, &member, err));
    struct seal_sum one = seal_sum_of(&held->cid);
    seal_sum_add(&view->state.records, &one);
    return ALDER_OK;
}
