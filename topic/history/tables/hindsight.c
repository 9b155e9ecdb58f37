#include "topic/history/tables/hindsight.h"

enum alder_status hindsight_rewind(struct store *store, struct seal_record *record, uint64_t arrival,
                                   struct alder_error *err)
{
    if (arrival == 0)
        return ALDER_OK;
    if (record->arrival > arrival)
        return ALDER_END;
    for (uint64_t at = record->notice; at > arrival;) {
        struct seal_record notice;
        TRY(record_require(store, at, &notice, err));
        record->kind = notice.kind == NOTICE_STANDS ? SEAL_WITHDRAWN : SEAL_STANDING;
        at = notice.notice < at ? notice.notice : 0;
    }
    return ALDER_OK;
}

enum alder_status hindsight_any_moved(const struct history_view *view, uint64_t arrival, bool *moved,
                                      struct alder_error *err)
{
    struct seal_record record = {.arrival = arrival};
    enum alder_status status;
    do
        status = record_next(view->store, view->state.number, record.arrival, &record, err);
    while (status == ALDER_OK && record_is_seal(&record));
    *moved = status == ALDER_OK;
    return end_is_ok(status);
}
