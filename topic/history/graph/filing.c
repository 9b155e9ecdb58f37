#include "topic/history/graph/filing.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/graph/repeats.h"
#include "topic/history/graph/sums.h"
#include "topic/history/graph/values/sealed.h"

/* Counts never wrap, though a repair can leave them out of step with the records. */
static void count(uint64_t *total, uint64_t amount, bool add)
{
    *total = add ? *total + amount : *total - min_u64(amount, *total);
}

static enum alder_status count_record(struct history *h, const struct seal_record *record, bool add,
                                      struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    count(&state->bytes, record->bytes, add);
    count(&state->withdrawn_bytes, record->kind == SEAL_WITHDRAWN ? record->bytes : 0, add);
    count(&state->unseen_bytes, record->kind == SEAL_WITHDRAWN && record->live_at == 0 ? record->bytes : 0, add);
    count(&state->loose_bytes, record_position(record) <= state->released_arrival ? record->bytes : 0, add);
    count(&state->stubs, record_shelf(record) == SHELF_STANDING && record_has(record, SEAL_STUB), add);
    count(&state->damaged, record->kind == SEAL_STANDING && record_has(record, SEAL_DAMAGED), add);
    if (!record_has(record, SEAL_HAS_BODIES))
        return ALDER_OK;
    uint64_t valid = record_count_readable(record);
    count(&state->lacking, record_count_lacking(record), add);
    count(&state->withdrawn, record_count_voided(record), add);
    count(&state->invalid, record->invalid_count, add);
    if (record->kind == SEAL_WITHDRAWN) {
        count(&state->withdrawn, valid, add);
        return ALDER_OK;
    }
    struct repeats repeats;
    TRY(repeats_find(&h->view, record, REPEATS_NOW, &repeats, err));
    count(&state->events, valid - repeats.count, add);
    return ALDER_OK;
}

static enum alder_status shelve(struct history *h, const struct seal_record *record, bool add, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    enum shelf shelf = record_shelf(record);
    struct key key = key_of_seal(state->number, (enum section)shelf, &record->key);
    if (add)
        writer_put_number(h, key, record->arrival);
    else
        writer_delete(h, key);
    count(&state->shelved[shelf], 1, add);
    state->seals = state->shelved[SHELF_STANDING];
    if (seal_key_compare(&record->key, &state->highest) > 0)
        state->highest = record->key;
    if (shelf != SHELF_STANDING)
        return ALDER_OK;
    return add ? sums_add(h, &record->key, err) : sums_remove(h, &record->key, err);
}

static void schedule_expiry(struct history *h, const struct seal_record *record, bool add)
{
    if (record->expires_ms == 0 || !record_has(record, SEAL_HAS_BODIES))
        return;
    struct key key = key_of_pair(writer_number(h), SECTION_EXPIRY, record->expires_ms, record->arrival);
    if (add) {
        writer_put(h, key, NULL, 0);
        h->expiry_due_ms = min_u64(h->expiry_due_ms, record->expires_ms);
    } else {
        writer_delete(h, key);
    }
}

static void list_if_lacking(struct history *h, const struct seal_record *record, bool add)
{
    if (record_count_lacking(record) == 0)
        return;
    struct key key = key_of_seal(writer_number(h), SECTION_LACKING, &record->key);
    if (add)
        writer_put_number(h, key, record->arrival);
    else
        writer_delete(h, key);
}

void filing_list_for_review(struct history *h, const struct seal_record *record)
{
    if (!record_has(record, SEAL_DELETES))
        return;
    writer_put_number(h, key_of_number(writer_number(h), SECTION_REVIEWS, record->arrival), 0);
    h->reviews_due = true;
}

static enum alder_status forget_verdicts(struct history *h, uint64_t arrival, struct alder_error *err)
{
    struct key key = key_of_number(writer_number(h), SECTION_VERDICTS, arrival);
    enum alder_status status;
    while ((status = section_step(h->view.store, STORE_AFTER, &key, 8, &(struct entry){0}, err)) == ALDER_OK)
        writer_delete(h, key);
    return end_is_ok(status);
}

/* Deletions begin to count when their seal is shelved as standing, and end when it is withdrawn. Retention leaves what
 * they have erased as it is. */
static void list_for_review(struct history *h, const struct seal_record *before, const struct seal_record *after)
{
    bool is_withdrawn = after->kind == SEAL_WITHDRAWN && before && before->kind == SEAL_STANDING;
    if (is_withdrawn || record_shelf(after) == SHELF_STANDING)
        filing_list_for_review(h, after);
}

/* Parents count their withdrawn children, so that retention keeps a witness of them in case a child comes to stand. */
static enum alder_status count_in_parents(struct history *h, const struct seal_record *withdrawn, bool add,
                                          struct alder_error *err)
{
    for (size_t i = 0; i < withdrawn->parent_count; i++) {
        struct seal_record parent;
        enum alder_status status = writer_read_record(h, withdrawn->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK) {
            count(&parent.children_withdrawn, 1, add);
            writer_save_record(h, &parent);
        }
    }
    return ALDER_OK;
}

enum alder_status filing_change(struct history *h, const struct seal_record *before, const struct seal_record *after,
                                struct alder_error *err)
{
    bool moves = !before || !after || record_shelf(before) != record_shelf(after);
    h->changed = true;
    h->retention_due_ms = 0;
    if (before) {
        TRY(count_record(h, before, false, err));
        schedule_expiry(h, before, false);
        list_if_lacking(h, before, false);
        if (record_has(before, SEAL_JUDGED) && !(after && record_has(after, SEAL_JUDGED)))
            TRY(forget_verdicts(h, before->arrival, err));
        if (moves)
            TRY(shelve(h, before, false, err));
        if (moves && before->kind == SEAL_WITHDRAWN)
            TRY(count_in_parents(h, before, false, err));
    }
    if ((before && record_has(before, SEAL_FILES)) || (after && record_has(after, SEAL_FILES)))
        TRY(file_books_refile(h, (after ? after : before)->arrival, after, err));
    if ((before && record_has(before, SEAL_VALUES)) || (after && record_has(after, SEAL_VALUES)))
        TRY(values_refile(h, before, after, err));
    if (!after)
        return writer_delete_record(h, before->arrival, err);
    writer_save_record(h, after);
    schedule_expiry(h, after, true);
    list_if_lacking(h, after, true);
    if (moves)
        list_for_review(h, before, after);
    TRY(count_record(h, after, true, err));
    if (moves && after->kind == SEAL_WITHDRAWN)
        TRY(count_in_parents(h, after, true, err));
    return moves ? shelve(h, after, true, err) : ALDER_OK;
}
