#include "topic/history/graph/branches.h"

#include <stdlib.h>

#include "topic/history/graph/soundness.h"
#include "topic/history/graph/versions.h"
#include "topic/rules/succession.h"

struct merged_version {
    struct cid cid;
    bool by_admin;
};

/* The branches and the line are followed downwards together, so that all of the line above a version has been seen by
 * the time that the version is judged. */
struct descent {
    version_list waiting;    /* In ascending order. */
    struct descriptor *line; /* The greatest on it that has not been passed. NULL after the last. */
    bool line_is_broken;     /* It ended at a parent that is not held, as in a retained topic. */
    ARRAY_OF(struct merged_version) merged;
    struct peer_set dismissed; /* An admin that is appointed again does not get its old branches back. */
};

static void descent_free(struct descent *descent)
{
    free(descent->waiting.items);
    descriptor_release(descent->line);
    free(descent->merged.items);
    peer_set_free(&descent->dismissed);
}

void branches_free(struct branches *branches)
{
    for (size_t i = 0; i < branches->pending.count; i++) {
        descriptor_release(branches->pending.items[i].before);
        descriptor_release(branches->pending.items[i].after);
    }
    free(branches->pending.items);
    free(branches->unfinished.items);
    descriptor_release(branches->sound);
    *branches = (struct branches){0};
}

enum alder_status branches_need_owner(const struct version_change *change, bool *needs, struct alder_error *err)
{
    *needs = !descriptor_is_by_admin(change->after);
    if (!*needs || !change->before)
        return ALDER_OK;
    enum alder_status status = succession_check_admin(change->after, change->before, NULL);
    *needs = status != ALDER_OK;
    return status == ALDER_NO_MEMORY ? error_no_memory(err) : ALDER_OK;
}

static enum alder_status add_waiting(version_list *waiting, struct descriptor_ref ref, struct alder_error *err)
{
    size_t low = 0;
    for (size_t high = waiting->count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = descriptor_ref_compare(&waiting->items[middle], &ref);
        if (order == 0)
            return ALDER_OK;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct descriptor_ref *slot = ARRAY_INSERT(waiting, low);
    if (!slot)
        return error_no_memory(err);
    *slot = ref;
    return ALDER_OK;
}

static enum alder_status step_down_the_line(struct history *h, struct descent *descent, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *passed = descent->line;
    descent->line = NULL;
    for (size_t i = 0; i < passed->merges.count; i++) {
        struct merged_version merged = {dag_link_at(passed->merges, i), descriptor_is_by_admin(passed)};
        TRY(ARRAY_APPEND(&descent->merged, merged, err));
    }
    TRY(versions_load_below(h, passed, &passed->parent, &descent->line, err));
    descent->line_is_broken = !descent->line && !cid_is_none(&passed->parent);
    if (descent->line)
        peer_set_add_except(&descent->dismissed, descent->line->admins, passed->admins);
    return descent->dismissed.failed ? error_no_memory(err) : ALDER_OK;
}

/* An admin cannot hide the owner's change by claiming to have merged it. */
static enum alder_status is_merged(const struct descent *descent, const struct version_change *change, bool *merged,
                                   struct alder_error *err)
{
    *merged = false;
    for (size_t i = 0; i < descent->merged.count && !*merged; i++) {
        bool needs_owner = false;
        if (!cid_equal(&descent->merged.items[i].cid, &change->after->cid))
            continue;
        if (descent->merged.items[i].by_admin)
            TRY(branches_need_owner(change, &needs_owner, err));
        *merged = !needs_owner;
    }
    return ALDER_OK;
}

static bool makes_a_change(const struct version_change *change)
{
    if (change->after->merges.count > 0)
        return false;
    return change->before ? !descriptor_has_same_rules(change->before, change->after)
                          : cid_is_none(&change->after->parent);
}

static enum alder_status judge_change(struct history *h, const struct descent *descent, struct version_change change,
                                      struct branches *out, struct alder_error *err)
{
    const struct peer_id *signer = &change.after->signer;
    bool merged;
    enum work_state verdict;
    TRY(is_merged(descent, &change, &merged, err));
    if (merged || !makes_a_change(&change) || !descriptor_is_run_by(h->current, signer) ||
        peer_set_has(&descent->dismissed, signer))
        return ALDER_OK;
    TRY(soundness_judge(h, change.after, &verdict, err));
    TRY(ARRAY_APPEND(&out->unfinished, descriptor_ref_of(change.after), err));
    if (verdict != WORK_KEPT)
        return ALDER_OK;
    struct version_change *slot = ARRAY_INSERT(&out->pending, 0);
    if (!slot)
        return error_no_memory(err);
    *slot =
        (struct version_change){change.before ? descriptor_hold(change.before) : NULL, descriptor_hold(change.after)};
    return ALDER_OK;
}

static enum alder_status visit_greatest(struct history *h, struct descent *descent, struct branches *out,
                                        struct alder_error *err)
{
    struct descriptor_ref ref = descent->waiting.items[--descent->waiting.count];
    while (descent->line) {
        struct descriptor_ref on_line = descriptor_ref_of(descent->line);
        int order = descriptor_ref_compare(&on_line, &ref);
        if (order == 0)
            return ALDER_OK;
        if (order < 0)
            break;
        TRY(step_down_the_line(h, descent, err));
    }
    if (descent->line_is_broken)
        return ALDER_OK;
    SCOPED_DESCRIPTOR struct descriptor *version = NULL, *parent = NULL;
    TRY(history_load_descriptor(&version, h->view.store, &ref, err));
    for (size_t i = 0; i < version->merges.count; i++) {
        SCOPED_DESCRIPTOR struct descriptor *merged = NULL;
        struct cid cid = dag_link_at(version->merges, i);
        TRY(versions_load_below(h, version, &cid, &merged, err));
        TRY(merged ? add_waiting(&descent->waiting, descriptor_ref_of(merged), err) : ALDER_OK);
    }
    TRY(versions_load_below(h, version, &version->parent, &parent, err));
    TRY(parent ? add_waiting(&descent->waiting, descriptor_ref_of(parent), err) : ALDER_OK);
    return judge_change(h, descent, (struct version_change){parent, version}, out, err);
}

static enum alder_status find_pending(struct history *h, struct branches *out, struct alder_error *err)
{
    SCOPED(descent_free) struct descent descent = {.line = descriptor_hold(h->current)};
    enum alder_status status;
    for (struct descriptor_ref ref = {0}; (status = versions_next_open(h, &ref, err)) == ALDER_OK;)
        TRY(add_waiting(&descent.waiting, ref, err));
    TRY(end_is_ok(status));
    while (descent.waiting.count > 0)
        TRY(visit_greatest(h, &descent, out, err));
    return ALDER_OK;
}

enum alder_status history_branches(struct history *h, const struct branches **out, struct alder_error *err)
{
    struct branches *branches = &h->branches;
    *out = branches;
    if (branches->is_fresh)
        return ALDER_OK;
    branches_free(branches);
    if (h->view.state.open_versions > 1)
        TRY(find_pending(h, branches, err));
    if (h->current)
        TRY(soundness_find_sound(h, &branches->sound, err));
    branches->is_fresh = true;
    return ALDER_OK;
}
