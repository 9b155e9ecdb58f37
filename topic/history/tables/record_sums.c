#include "topic/history/tables/record_sums.h"

enum { DIGIT_BITS = 4, CACHED_DEPTH = 3 };

struct seal_key record_place(uint64_t kind, const struct cid *cid)
{
    uint64_t digits = min_u64(kind, BRANCH_FANOUT - 1) << 32 | bytes_get_uint(cid->bytes, 4);
    return (struct seal_key){digits >> DIGIT_BITS, *cid};
}

unsigned branch_depth(uint64_t branch)
{
    unsigned depth = 0;
    for (; branch >= BRANCH_FANOUT; branch /= BRANCH_FANOUT)
        depth++;
    return branch == BRANCH_ROOT ? depth : BRANCH_DEPTH_MAX + 1;
}

static uint64_t branch_at(const struct seal_key *place, unsigned depth)
{
    return (UINT64_C(1) << 32 | place->clock) >> DIGIT_BITS * (BRANCH_DEPTH_MAX - depth);
}

bool record_sums_is_cached(uint64_t branch)
{
    return branch_depth(branch) <= CACHED_DEPTH;
}

enum alder_status record_sums_next(const struct history_view *view, uint64_t branch, const struct seal_key *after,
                                   struct held_seal *out, struct alder_error *err)
{
    unsigned depth = branch_depth(branch);
    struct seal_key start = {.clock = (uint32_t)(branch << DIGIT_BITS * (BRANCH_DEPTH_MAX - depth))};
    if (seal_key_compare(after, &start) > 0)
        start = *after;
    struct entry entry;
    TRY(section_seek(view->store, STORE_AFTER, key_of_seal(view->state.number, SECTION_RECORD_PLACES, &start), 0,
                     &entry, err));
    *out = (struct held_seal){seal_key_from_bytes(entry.key), bytes_get_uint(entry.value, 8)};
    return branch_at(&out->key, depth) == branch ? ALDER_OK : ALDER_END;
}

static enum alder_status add_up(const struct history_view *view, uint64_t branch, struct seal_sum *sum,
                                struct alder_error *err)
{
    for (struct held_seal at = {0};;) {
        TRY(record_sums_next(view, branch, &at.key, &at, err));
        struct seal_sum one = seal_sum_of(&at.key.cid);
        seal_sum_add(sum, &one);
    }
}

enum alder_status record_sums_get(const struct history_view *view, uint64_t branch, struct seal_sum *out,
                                  struct alder_error *err)
{
    *out = branch == BRANCH_ROOT ? view->state.records : (struct seal_sum){0};
    if (branch == BRANCH_ROOT)
        return ALDER_OK;
    if (!record_sums_is_cached(branch))
        return end_is_ok(add_up(view, branch, out, err));
    const uint8_t *value;
    enum alder_status status =
        section_get(view->store, key_of_number(view->state.number, SECTION_RECORD_SUMS, branch), &value, err);
    if (status == ALDER_OK) {
        out->count = bytes_get_uint(value, 8);
        memcpy(out->total, value + 8, CID_SIZE);
    }
    return end_is_ok(status);
}

enum alder_status record_sums_add(struct overlay *overlay, struct history_view *view, const struct held_record *held,
                                  struct alder_error *err)
{
    struct seal_key place = record_place(held->record.kind, &held->cid);
    struct seal_sum one = seal_sum_of(&held->cid), sum;
    uint8_t value[8 + CID_SIZE];
    for (unsigned depth = 1; depth <= CACHED_DEPTH; depth++) {
        TRY(record_sums_get(view, branch_at(&place, depth), &sum, err));
        seal_sum_add(&sum, &one);
        bytes_put_uint(value, 8, sum.count);
        memcpy(value + 8, sum.total, CID_SIZE);
        struct key key = key_of_number(view->state.number, SECTION_RECORD_SUMS, branch_at(&place, depth));
        overlay_put(overlay, key.table, key_view(&key), (struct slice){value, sizeof value}, NULL);
    }
    seal_sum_add(&view->state.records, &one);
    struct key key = key_of_seal(view->state.number, SECTION_RECORD_PLACES, &place);
    return overlay_put(overlay, key.table, key_view(&key), store_number(value, held->serial), err);
}
