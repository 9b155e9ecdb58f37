#include "topic/history/tables/sum_tree.h"

enum { DIGIT_BITS = 4 };

unsigned branch_depth(uint64_t branch)
{
    unsigned depth = 0;
    for (; branch >= BRANCH_FANOUT; branch /= BRANCH_FANOUT)
        depth++;
    return branch == BRANCH_ROOT ? depth : BRANCH_DEPTH_MAX + 1;
}

uint64_t branch_at(const struct seal_key *place, unsigned depth)
{
    return (UINT64_C(1) << 32 | place->clock) >> DIGIT_BITS * (BRANCH_DEPTH_MAX - depth);
}

struct seal_key branch_start(uint64_t branch)
{
    return (struct seal_key){.clock = (uint32_t)(branch << DIGIT_BITS * (BRANCH_DEPTH_MAX - branch_depth(branch)))};
}

enum alder_status sum_tree_next(const struct sum_tree *tree, uint64_t branch, const struct seal_key *after,
                                struct held_seal *out, struct alder_error *err)
{
    struct seal_key start = branch_start(branch);
    if (seal_key_compare(after, &start) > 0)
        start = *after;
    struct entry entry;
    TRY(section_seek(tree->store, STORE_AFTER, key_of_seal(tree->topic_number, tree->places, &start), 0, &entry, err));
    *out = (struct held_seal){seal_key_from_bytes(entry.key), bytes_get_uint(entry.value, 8)};
    return branch_at(&out->key, branch_depth(branch)) == branch ? ALDER_OK : ALDER_END;
}

static enum alder_status add_up(const struct sum_tree *tree, uint64_t branch, struct seal_sum *sum,
                                struct alder_error *err)
{
    for (struct held_seal at = {0};;) {
        TRY(sum_tree_next(tree, branch, &at.key, &at, err));
        struct seal_sum one = seal_sum_of(&at.key.cid);
        seal_sum_add(sum, &one);
    }
}

enum alder_status sum_tree_get(const struct sum_tree *tree, uint64_t branch, struct seal_sum *out,
                               struct alder_error *err)
{
    bool is_given = branch == BRANCH_ROOT && tree->total != NULL;
    *out = is_given ? *tree->total : (struct seal_sum){0};
    if (is_given)
        return ALDER_OK;
    if (branch_depth(branch) > tree->cached_depth)
        return end_is_ok(add_up(tree, branch, out, err));
    const uint8_t *value;
    enum alder_status status =
        section_get(tree->store, key_of_number(tree->topic_number, tree->sums, branch), &value, err);
    if (status == ALDER_OK) {
        out->count = bytes_get_uint(value, 8);
        memcpy(out->total, value + 8, CID_SIZE);
    }
    return end_is_ok(status);
}

static enum alder_status change_sums(const struct sum_tree *tree, struct overlay *overlay, const struct seal_key *place,
                                     void (*change)(struct seal_sum *, const struct seal_sum *),
                                     struct alder_error *err)
{
    struct seal_sum one = seal_sum_of(&place->cid), sum;
    uint8_t value[8 + CID_SIZE];
    for (unsigned depth = tree->total != NULL ? 1 : 0; depth <= tree->cached_depth; depth++) {
        TRY(sum_tree_get(tree, branch_at(place, depth), &sum, err));
        change(&sum, &one);
        bytes_put_uint(value, 8, sum.count);
        memcpy(value + 8, sum.total, CID_SIZE);
        struct key key = key_of_number(tree->topic_number, tree->sums, branch_at(place, depth));
        TRY(sum.count == 0 ? overlay_delete(overlay, key.table, key_view(&key), err)
                           : overlay_put(overlay, key.table, key_view(&key), (struct slice){value, sizeof value}, err));
    }
    return ALDER_OK;
}

enum alder_status sum_tree_add(const struct sum_tree *tree, struct overlay *overlay, const struct held_seal *member,
                               struct alder_error *err)
{
    TRY(change_sums(tree, overlay, &member->key, seal_sum_add, err));
    uint8_t value[STORE_NUMBER_SIZE];
    struct key key = key_of_seal(tree->topic_number, tree->places, &member->key);
    return overlay_put(overlay, key.table, key_view(&key), store_number(value, member->arrival), err);
}

enum alder_status sum_tree_remove(const struct sum_tree *tree, struct overlay *overlay, const struct seal_key *place,
                                  struct alder_error *err)
{
    TRY(change_sums(tree, overlay, place, seal_sum_subtract, err));
    struct key key = key_of_seal(tree->topic_number, tree->places, place);
    return overlay_delete(overlay, key.table, key_view(&key), err);
}
