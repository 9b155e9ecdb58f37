#include "topic/replicate/sets/descent.h"

#include <stdlib.h>

enum {
    FRUITLESS_MAX = 256, /* Questions in a row that add no member. */
    LOOK_AHEAD = 4 * BRANCHES_PER_QUESTION,
};

static bool is_small(uint64_t branch, const struct seal_sum *own)
{
    return own->count <= BRANCH_HELD_MAX || branch_depth(branch) == BRANCH_DEPTH_MAX;
}

enum alder_status descent_begin(struct descent *descent, const struct set *set, const struct seal_key *after,
                                struct alder_error *err)
{
    *descent = (struct descent){.through = *after};
    struct seal_sum sum;
    TRY(sum_tree_get(&set->tree, BRANCH_ROOT, &sum, err));
    struct doubtful_branch root = {BRANCH_ROOT, .is_small = is_small(BRANCH_ROOT, &sum)};
    return ARRAY_APPEND(&descent->branches, root, err);
}

void descent_close(struct descent *descent)
{
    free(descent->branches.items);
    *descent = (struct descent){0};
}

bool descent_is_futile(const struct descent *descent)
{
    return descent->fruitless >= FRUITLESS_MAX;
}

/* ---- Asking ---- */

static void write_comparison(struct descent *descent, struct message_list *list)
{
    for (size_t i = 0; i < min_size(descent->branches.count, LOOK_AHEAD) && list->count < BRANCHES_PER_QUESTION; i++) {
        struct doubtful_branch *doubt = &descent->branches.items[i];
        doubt->is_asked = !doubt->is_small;
        if (doubt->is_asked) {
            dag_write_uint(&list->items, doubt->branch);
            list->count++;
        }
    }
}

static enum alder_status write_fetch(struct descent *descent, const struct set *set, struct message_list *list,
                                     struct alder_error *err)
{
    for (; list->count < min_size(descent->branches.count, BRANCHES_PER_QUESTION); list->count++) {
        uint64_t branch = descent->branches.items[list->count].branch;
        struct cid held[BRANCH_HELD_MAX];
        size_t count = 0;
        struct held_seal at = {.key = descent->through};
        enum alder_status status = ALDER_OK;
        while (count < BRANCH_HELD_MAX && (status = sum_tree_next(&set->tree, branch, &at.key, &at, err)) == ALDER_OK)
            held[count++] = at.key.cid;
        TRY(end_is_ok(status));
        dag_write_array(&list->items, 2);
        dag_write_uint(&list->items, branch);
        dag_write_bytes(&list->items, (struct slice){(const uint8_t *)held, count * CID_SIZE});
    }
    return ALDER_OK;
}

enum alder_status descent_ask(struct descent *descent, const struct set *set, struct message_list *list,
                              struct alder_error *err)
{
    descent->fruitless++;
    write_comparison(descent, list);
    descent->is_fetching = list->count == 0;
    return descent->is_fetching ? write_fetch(descent, set, list, err) : ALDER_OK;
}

/* ---- Answers ---- */

/* Replaces the branch at *index by those of its children that differ, and moves *index past them. */
static enum alder_status descend(struct descent *descent, const struct set *set, size_t *index,
                                 struct dag_reader *items, struct alder_error *err)
{
    uint64_t first = descent->branches.items[*index].branch * BRANCH_FANOUT;
    ARRAY_REMOVE(&descent->branches, *index, 1);
    message_read_tuple(items, BRANCH_FANOUT);
    for (uint64_t child = first; child < first + BRANCH_FANOUT; child++) {
        struct slice theirs = dag_read_bytes(items);
        if (theirs.len == 0 || child < branch_at(&descent->through, branch_depth(child)))
            continue;
        struct seal_sum sum;
        uint8_t own[FINGERPRINT_SIZE];
        TRY(sum_tree_get(&set->tree, child, &sum, err));
        seal_sum_fingerprint(own, &sum);
        if (slice_equal(theirs, (struct slice){own, sizeof own}))
            continue;
        struct doubtful_branch *doubt = ARRAY_INSERT(&descent->branches, (*index)++);
        if (doubt == NULL)
            return error_no_memory(err);
        *doubt = (struct doubtful_branch){child, .is_small = is_small(child, &sum)};
    }
    return ALDER_OK;
}

enum alder_status descent_on_sums(struct descent *descent, const struct set *set, struct dag_reader *items,
                                  struct alder_error *err)
{
    enum alder_status status = ALDER_OK;
    for (size_t index = 0; index < descent->branches.count && items->status == ALDER_OK && status == ALDER_OK;) {
        if (descent->branches.items[index].is_asked)
            status = descend(descent, set, &index, items, err);
        else
            index++;
    }
    if (status != ALDER_OK)
        descent->fruitless = FRUITLESS_MAX;
    return status;
}

void descent_on_members(struct descent *descent, const struct seal_key *last, bool took_any, bool is_whole)
{
    if (took_any)
        descent->fruitless = 0;
    if (seal_key_compare(last, &descent->through) > 0)
        descent->through = *last;
    if (is_whole)
        ARRAY_REMOVE(&descent->branches, 0, min_size(descent->branches.count, BRANCHES_PER_QUESTION));
}
