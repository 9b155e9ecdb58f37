#include "topic/replicate/records/pass.h"

#include <stdlib.h>

#include "topic/history/tables/record_sums.h"

enum {
    SHARE_BYTES = 8 << 20,
    SHARE_QUESTIONS = 32,
    FRUITLESS_MAX = 256, /* Questions in a row that add no record. A neighbour can make differences up without end. */
    LOOK_AHEAD = 4 * BRANCHES_PER_QUESTION,
};

static const struct history_view *view_of(const struct pass *pass)
{
    return history_pending(pass->taking->env->history);
}

static bool is_small(uint64_t branch, const struct seal_sum *own)
{
    return own->count <= BRANCH_HELD_MAX || branch_depth(branch) == BRANCH_DEPTH_MAX;
}

void pass_begin(struct pass *pass, struct taking *taking, const struct neighbour *partner, bool is_bounded)
{
    *pass = (struct pass){taking, partner->serial, .is_bounded = is_bounded};
    struct taking_link *link = taking_link(taking, partner);
    link->owed = link->lacked_room = false;
    link->passing = true;
    struct doubtful_branch root = {BRANCH_ROOT, .is_small = is_small(BRANCH_ROOT, &view_of(pass)->state.records)};
    if (ARRAY_APPEND(&pass->branches, root, NULL) != ALDER_OK)
        pass->refused++;
}

static void end(struct pass *pass, bool is_cut_short)
{
    const struct neighbour *partner = neighbours_by_serial(pass->taking->neighbours, pass->partner);
    if (partner != NULL) {
        struct taking_link *link = taking_link(pass->taking, partner);
        link->passing = false;
        if (is_cut_short) {
            link->owed = true;
            link->owed_ms = 0;
        } else if (pass->refused > 0) {
            taking_put_off(pass->taking, partner);
        }
        link->refusals = pass->refused > 0 ? link->refusals + 1 : 0;
    }
    free(pass->branches.items);
    *pass = (struct pass){0};
}

void pass_abandon(struct pass *pass)
{
    if (pass_is_running(pass))
        end(pass, true);
}

/* ---- Asking ---- */

static void write_comparison(struct pass *pass, struct message_list *list)
{
    for (size_t i = 0; i < min_size(pass->branches.count, LOOK_AHEAD) && list->count < BRANCHES_PER_QUESTION; i++) {
        struct doubtful_branch *doubt = &pass->branches.items[i];
        doubt->is_asked = !doubt->is_small;
        if (doubt->is_asked) {
            dag_write_uint(&list->items, doubt->branch);
            list->count++;
        }
    }
}

static enum alder_status write_fetch(struct pass *pass, struct message_list *list, struct alder_error *err)
{
    for (; list->count < min_size(pass->branches.count, BRANCHES_PER_QUESTION); list->count++) {
        uint64_t branch = pass->branches.items[list->count].branch;
        struct cid held[BRANCH_HELD_MAX];
        size_t count = 0;
        struct held_seal at = {.key = pass->through};
        enum alder_status status = ALDER_OK;
        while (count < BRANCH_HELD_MAX &&
               (status = record_sums_next(view_of(pass), branch, &at.key, &at, err)) == ALDER_OK)
            held[count++] = at.key.cid;
        TRY(end_is_ok(status));
        dag_write_array(&list->items, 2);
        dag_write_uint(&list->items, branch);
        dag_write_bytes(&list->items, (struct slice){(const uint8_t *)held, count * CID_SIZE});
    }
    return ALDER_OK;
}

bool pass_ask(struct pass *pass, struct neighbour *partner, uint64_t exchange)
{
    bool is_spent = pass->is_bounded && (pass->questions >= SHARE_QUESTIONS || pass->bytes >= SHARE_BYTES);
    bool gives_up = pass->fruitless >= FRUITLESS_MAX;
    if (pass->branches.count == 0 || is_spent || gives_up) {
        pass->refused += gives_up;
        end(pass, is_spent && pass->branches.count > 0);
        return false;
    }
    SCOPED_LIST struct message_list list = {0};
    struct alder_error err;
    write_comparison(pass, &list);
    pass->is_fetching = list.count == 0;
    if (pass->is_fetching && !env_check(pass->taking->env, write_fetch(pass, &list, &err), &err)) {
        pass->refused++;
        end(pass, false);
        return false;
    }
    pass->questions++;
    pass->fruitless++;
    struct message question = {.type = pass->is_fetching ? MESSAGE_FETCH_RECORDS : MESSAGE_COMPARE_RECORDS,
                               .round = exchange,
                               .summary.latest = pass->through};
    neighbour_send_list(partner, question, &list);
    return true;
}

/* ---- Answers ---- */

/* Replaces the branch at *index by those of its children that differ, and moves *index past them. */
static enum alder_status descend(struct pass *pass, size_t *index, struct dag_reader *items, struct alder_error *err)
{
    uint64_t first = pass->branches.items[*index].branch * BRANCH_FANOUT;
    ARRAY_REMOVE(&pass->branches, *index, 1);
    message_read_tuple(items, BRANCH_FANOUT);
    for (uint64_t child = first; child < first + BRANCH_FANOUT; child++) {
        struct slice theirs = dag_read_bytes(items);
        if (theirs.len == 0)
            continue;
        struct seal_sum sum;
        uint8_t own[FINGERPRINT_SIZE];
        TRY(record_sums_get(view_of(pass), child, &sum, err));
        seal_sum_fingerprint(own, &sum);
        if (slice_equal(theirs, (struct slice){own, sizeof own}))
            continue;
        struct doubtful_branch *doubt = ARRAY_INSERT(&pass->branches, (*index)++);
        if (doubt == NULL)
            return error_no_memory(err);
        *doubt = (struct doubtful_branch){child, .is_small = is_small(child, &sum)};
    }
    return ALDER_OK;
}

static enum alder_status read_sums(struct pass *pass, struct dag_reader *items, struct alder_error *err)
{
    for (size_t index = 0; index < pass->branches.count && items->status == ALDER_OK;) {
        if (pass->branches.items[index].is_asked)
            TRY(descend(pass, &index, items, err));
        else
            index++;
    }
    return ALDER_OK;
}

size_t pass_on_answer(struct pass *pass, struct neighbour *partner, const struct message *message,
                      struct dag_reader *items)
{
    if (pass->is_fetching != (message->type == MESSAGE_RECORDS)) {
        dag_fail(items, "that does not answer the question");
        return 0;
    }
    struct alder_error err;
    if (!pass->is_fetching) {
        if (!env_check(pass->taking->env, read_sums(pass, items, &err), &err))
            pass->fruitless = FRUITLESS_MAX;
        return 0;
    }
    struct haul haul = taking_read(pass->taking, partner, message->list.count, items);
    pass->bytes += message->list.items.len;
    pass->refused += haul.refused;
    if (haul.taken > 0)
        pass->fruitless = 0;
    if (seal_key_compare(&haul.last, &pass->through) > 0)
        pass->through = haul.last;
    if (message->last)
        ARRAY_REMOVE(&pass->branches, 0, min_size(pass->branches.count, BRANCHES_PER_QUESTION));
    return haul.taken;
}
