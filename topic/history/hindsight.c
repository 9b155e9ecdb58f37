#include "topic/history/hindsight.h"

enum alder_status hindsight_rewind(struct store *store, struct row *row, uint64_t arrival, struct alder_error *err)
{
    if (arrival == 0)
        return ALDER_OK;
    if (row->arrival > arrival)
        return ALDER_END;
    for (uint64_t at = row->notice; at > arrival;) {
        struct row notice;
        TRY(row_require(store, at, &notice, err));
        row->kind = notice.kind == ROW_NOTICE_STANDS ? ROW_ASIDE : ROW_STANDING;
        at = notice.notice < at ? notice.notice : 0;
    }
    return ALDER_OK;
}

enum alder_status hindsight_any_moved(const struct history_view *view, uint64_t arrival, bool *moved,
                                      struct alder_error *err)
{
    struct row row = {.arrival = arrival};
    enum alder_status status;
    do
        status = row_next(view->store, view->state.number, row.arrival, &row, err);
    while (status == ALDER_OK && row_is_seal(&row));
    *moved = status == ALDER_OK;
    return end_is_ok(status);
}
