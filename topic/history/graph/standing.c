#include "topic/history/graph/standing.h"

#include "topic/history/graph/filing.h"
#include "topic/history/graph/forks.h"
#include "topic/history/graph/heads.h"
#include "topic/history/graph/notices.h"
#include "topic/history/graph/repeats.h"
#include "topic/rules/policy.h"

/* How many seals one step looks at. */
enum { STEP_BUDGET = 512 };

static bool has_right_to_stand(const struct history *h, const struct seal_record *record)
{
    /* The next seal needs a head with the current descriptor, even if a revoked device brought that in. */
    bool is_void = record_has(record, SEAL_VOID) && !record_has(record, SEAL_BRINGS_RULES);
    return !is_void && policy_stands(h->current, &record->publisher);
}

static enum alder_status link_to_parent(struct history *h, struct seal_record *parent, struct alder_error *err)
{
    enum alder_status status = heads_find(&h->view, parent, err);
    if (status == ALDER_OK)
        heads_remove(h, parent);
    if (status != ALDER_END)
        return status;
    if (parent->kind == SEAL_STANDING)
        parent->children += parent->children == 0;
    parent->children++;
    writer_save_record(h, parent);
    return ALDER_OK;
}

static void unlink_from_parent(struct history *h, struct seal_record *parent)
{
    if (parent->kind == SEAL_STANDING && parent->children <= 1)
        heads_add_filed(h, parent);
    if (parent->children > 0) {
        parent->children--;
        writer_save_record(h, parent);
    }
}

enum alder_status standing_link(struct history *h, struct seal_record *record, struct alder_error *err)
{
    TRY(forks_join(h, record, err));
    h->view.state.roots += record_has(record, SEAL_ROOT);
    for (size_t i = 0; i < record->parent_count; i++) {
        struct seal_record parent;
        enum alder_status status = writer_read_record(h, record->parents[i], &parent, err);
        TRY(status == ALDER_OK ? link_to_parent(h, &parent, err) : end_is_ok(status));
    }
    struct repeats repeats;
    TRY(repeats_find(&h->view, record, REPEATS_NOW, &repeats, err));
    record->understudies = repeats.events;
    record->kind = SEAL_STANDING;
    return record->children == 0 ? heads_add_newest(h, record, err) : ALDER_OK;
}

void standing_announce(struct history *h, struct seal_record *record)
{
    notices_add(h, record, NOTICE_SUCCEEDS, record->passed_over);
}

enum alder_status standing_set_wanted(struct history *h, const struct seal_record *record, bool wanted,
                                      struct alder_error *err)
{
    struct key key = key_of_seal(record->topic, SECTION_WANTED, &record->key);
    enum alder_status status = h->view.state.wanted > 0 ? section_get(h->view.store, key, NULL, err) : ALDER_END;
    if (status == ALDER_END && wanted) {
        writer_put_number(h, key, record->arrival);
        h->view.state.wanted++;
        if (seal_key_compare(&record->key, &h->least_wanted) < 0)
            h->least_wanted = record->key;
    } else if (status == ALDER_OK && !wanted) {
        writer_delete(h, key);
        h->view.state.wanted--;
    }
    return end_is_ok(status);
}

/* A withdrawn seal has standing children only if it was a witness and has since been filled in. It must then stand. */
static bool is_due_to_stand(const struct history *h, const struct seal_record *record)
{
    return record->children > 0 || has_right_to_stand(h, record);
}

enum alder_status standing_enter(struct history *h, const struct seal_record *before, struct seal_record *record,
                                 bool parents_stand, struct alder_error *err)
{
    bool due = is_due_to_stand(h, record);
    record->kind = SEAL_WITHDRAWN;
    if (due && parents_stand && !before) {
        TRY(standing_link(h, record, err));
        record->live_at = record->arrival;
        record->passed_over = record->understudies;
    } else if (due) {
        TRY(standing_set_wanted(h, record, true, err));
    }
    return filing_change(h, before, record, err);
}

/* Makes the least wanted seal stand, or marks its withdrawn parents as wanted. Those are less, and so come next, which
 * takes the place of recursion. */
static enum alder_status raise_least(struct history *h, size_t *spent, struct alder_error *err)
{
    struct entry entry;
    struct seal_record record;
    struct key from = key_of_seal(writer_number(h), SECTION_WANTED, &h->least_wanted);
    enum alder_status status = section_seek(h->view.store, STORE_AT_OR_AFTER, from, 0, &entry, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "the list of seals that are due to stand is damaged");
    TRY(status);
    TRY(record_require(h->view.store, bytes_get_uint(entry.value, 8), &record, err));
    h->least_wanted = record.key;
    *spent += 1 + (size_t)record.parent_count;

    bool waits = false;
    for (size_t i = 0; i < record.parent_count; i++) {
        struct seal_record parent;
        status = writer_read_record(h, record.parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK && parent.kind == SEAL_WITHDRAWN) {
            TRY(standing_set_wanted(h, &parent, true, err));
            waits = true;
        }
    }
    if (waits)
        return ALDER_OK;
    struct seal_record before = record;
    TRY(standing_set_wanted(h, &record, false, err));
    TRY(standing_link(h, &record, err));
    notices_add(h, &record, NOTICE_STANDS, record.understudies);
    record.live_at = record.notice;
    return filing_change(h, &before, &record, err);
}

enum alder_status standing_raise(struct history *h, struct alder_error *err)
{
    for (size_t spent = 0; h->view.state.wanted > 0 && spent < STEP_BUDGET;)
        TRY(raise_least(h, &spent, err));
    return ALDER_OK;
}

enum alder_status standing_promote_understudies(struct history *h, const struct seal_record *withdrawn,
                                                struct alder_error *err)
{
    struct copy successors[SEAL_EVENTS_MAX];
    size_t count;
    TRY(repeats_find_successors(&h->view, withdrawn, successors, &count, err));
    for (size_t i = 0; i < count; i++) {
        struct seal_record record;
        struct event_set others;
        TRY(record_require(h->view.store, successors[i].arrival, &record, err));
        memset(&others, 0xff, sizeof others);
        event_set_put(&others, successors[i].index, false);
        event_set_put(&record.understudies, successors[i].index, false);
        notices_add(h, &record, NOTICE_SUCCEEDS, others);
        writer_save_record(h, &record);
    }
    return ALDER_OK;
}

enum alder_status standing_unlink(struct history *h, const struct seal_record *head, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    heads_remove(h, head);
    TRY(forks_leave(h, head, err));
    state->roots -= record_has(head, SEAL_ROOT);
    for (size_t i = 0; i < head->parent_count; i++) {
        struct seal_record parent;
        enum alder_status status = writer_read_record(h, head->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            unlink_from_parent(h, &parent);
    }
    return ALDER_OK;
}

/* Withdraws a head, and tells cursors. */
static enum alder_status withdraw(struct history *h, struct seal_record *head, struct alder_error *err)
{
    struct seal_record before = *head;
    TRY(standing_unlink(h, head, err));
    head->kind = SEAL_WITHDRAWN;
    head->flags &= ~(uint64_t)SEAL_FORKS;
    struct event_set not_given = head->understudies;
    for (size_t i = 0; i < sizeof not_given.bits; i++)
        not_given.bits[i] |= head->erased.bits[i] | head->voided.bits[i];
    notices_add(h, head, NOTICE_WITHDRAWN, not_given);
    h->node->counters.seals_withdrawn++;
    TRY(filing_change(h, &before, head, err));
    return standing_promote_understudies(h, head, err);
}

/* Decides whether the next withdrawn seal is now wanted. ALDER_END after the last. */
static enum alder_status review_withdrawn(struct history *h, size_t *spent, struct alder_error *err)
{
    struct held_seal next;
    struct seal_record record;
    TRY(shelves_seek(&h->view, 1 << SHELF_WITHDRAWN, STORE_AFTER, &h->settling.withdrawn, &next, err));
    TRY(record_require(h->view.store, next.arrival, &record, err));
    h->settling.withdrawn = next.key;
    ++*spent;
    return standing_set_wanted(h, &record, is_due_to_stand(h, &record), err);
}

/* Withdraws the next head down if it has no right to stand. Parents that so become heads are filed below it, so the
 * same pass reaches them. */
static enum alder_status review_head(struct history *h, size_t *spent, struct alder_error *err)
{
    struct seal_record head;
    if (h->settling.head.len == 0)
        TRY(heads_file_tip(h, err));
    TRY(heads_previous_filed(&h->view, &h->settling.head, &head, err));
    ++*spent;
    if (has_right_to_stand(h, &head))
        return ALDER_OK;
    *spent += (size_t)head.parent_count;
    return withdraw(h, &head, err);
}

enum alder_status standing_settle(struct history *h, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    for (size_t spent = 0; !standing_is_settled(h) && spent < STEP_BUDGET;) {
        enum alder_status status;
        if (state->unsettled && !h->settling.lowering) {
            status = review_withdrawn(h, &spent, err);
            h->settling.lowering = status == ALDER_END;
        } else if (state->wanted > 0) {
            status = raise_least(h, &spent, err);
        } else {
            status = review_head(h, &spent, err);
            state->unsettled = status != ALDER_END;
            h->changed |= !state->unsettled;
        }
        TRY(end_is_ok(status));
    }
    h->change_begun = state->unsettled;
    return ALDER_OK;
}
