#include "topic/history/read/steps.h"

static enum alder_status report_missed(struct alder_error *err)
{
    return error_set(err, ALDER_CORRUPT, "the topic's list of seals is damaged");
}

static enum alder_status check_not_missed(const struct history_view *view, unsigned shelves, uint64_t arrival,
                                          const struct seal_key *low, const struct seal_key *high,
                                          struct alder_error *err)
{
    struct seal_record record;
    enum alder_status status = record_read(view->store, arrival, &record, err);
    if (status != ALDER_OK)
        return status == ALDER_END && arrival == view->state.tip ? report_missed(err) : end_is_ok(status);
    if (record.topic != view->state.number)
        return report_missed(err);
    if (!(shelves >> record_shelf(&record) & 1) || seal_key_compare(&record.key, &view->state.floor) < 0)
        return ALDER_OK;
    struct key key = key_of_seal(record.topic, (enum section)record_shelf(&record), &record.key);
    status = section_get(view->store, key, NULL, err);
    bool is_between = seal_key_compare(low, &record.key) < 0 && seal_key_compare(&record.key, high) < 0;
    return status == ALDER_END || is_between ? report_missed(err) : status;
}

enum alder_status steps_check_in_order(const struct history_view *view, unsigned shelves,
                                       const struct step_end *earlier, const struct step_end *later,
                                       struct alder_error *err)
{
    size_t count = later->record ? (size_t)later->record->parent_count : view->state.tip != 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t arrival = later->record ? later->record->parents[i] : view->state.tip;
        if (!earlier->record || arrival != earlier->record->arrival)
            TRY(check_not_missed(view, shelves, arrival, &earlier->key, &later->key, err));
    }
    return ALDER_OK;
}

/* A record that a reader skipped must be absent, and must not be one that the history still needs. */
static enum alder_status check_deleted(struct store *store, uint64_t arrival, bool is_needed, struct alder_error *err)
{
    struct seal_record record;
    enum alder_status status = record_read(store, arrival, &record, err);
    return status == ALDER_OK || (status == ALDER_END && is_needed) ? report_missed(err) : end_is_ok(status);
}

/* Until retention has raised the floor, no seal's parent is deleted. */
enum alder_status steps_check_gap(struct store *store, const struct cid *topic, const struct seal_record *record,
                                  struct alder_error *err)
{
    struct history_view view;
    enum alder_status status = history_view_open(&view, store, topic, err);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    bool is_parent = false;
    for (size_t i = 0; i < record->parent_count; i++)
        is_parent |= record->parents[i] == record->previous;
    bool is_whole = view.state.number == record->topic && seal_key_is_zero(&view.state.floor);
    return check_deleted(store, record->previous, is_parent && is_whole, err);
}

enum alder_status steps_check_end(const struct history_view *view, uint64_t after, struct alder_error *err)
{
    uint64_t last = view->state.last_arrival;
    return last > after ? check_deleted(view->store, last, last == view->state.tip, err) : ALDER_OK;
}
