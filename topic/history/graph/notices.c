#include "topic/history/graph/notices.h"

#include "topic/history/graph/repeats.h"

void notices_add(struct history *h, struct seal_record *record, enum record_kind kind, struct event_set passed_over)
{
    struct seal_record notice = {
        .kind = kind, .subject = record->arrival, .notice = record->notice, .live_at = record->live_at};
    notice.passed_over = passed_over;
    writer_append(h, &notice);
    writer_save_record(h, &notice);
    record->notice = notice.arrival;
}

void notices_add_for(struct history *h, struct seal_record *record, enum record_kind kind,
                     const struct event_set *events)
{
    struct event_set passed_over = {0};
    bool tells = false;
    for (size_t i = 0; i < record->event_count && record->kind == SEAL_STANDING; i++) {
        bool was_given = (!events || event_set_has(events, i)) && record_event_is_readable(record, i) &&
                         !event_set_has(&record->understudies, i);
        event_set_put(&passed_over, i, !was_given);
        tells |= was_given;
    }
    if (tells)
        notices_add(h, record, kind, passed_over);
}

enum alder_status notices_give_again(struct history *h, struct seal_record *record, const struct event_set *events,
                                     struct alder_error *err)
{
    struct seal_record notice, *stood = record;
    if (record->live_at != record->arrival)
        TRY(record_require(h->view.store, record->live_at, stood = &notice, err));
    for (size_t i = 0; i < sizeof events->bits; i++)
        stood->passed_over.bits[i] |= events->bits[i];
    if (stood == &notice)
        writer_save_record(h, &notice);
    notices_add_for(h, record, NOTICE_FILLED, events);
    return ALDER_OK;
}

enum alder_status notices_give_late(struct history *h, struct seal_record *record, const struct event_set *events,
                                    struct alder_error *err)
{
    struct repeats repeats;
    TRY(repeats_find(&h->view, record, REPEATS_NOW, &repeats, err));
    for (size_t i = 0; i < record->event_count; i++)
        if (event_set_has(events, i))
            event_set_put(&record->understudies, i, event_set_has(&repeats.events, i));
    return notices_give_again(h, record, events, err);
}

/* A cursor that finds a record gone is told of a gap. One that has missed only a notice of expiry has lost nothing,
 * since the event came with its time left. */
static enum alder_status leave_no_gap(struct history *h, const struct seal_record *notice, struct alder_error *err)
{
    struct seal_record next;
    TRY(record_next(h->view.store, writer_number(h), notice->arrival, &next, err));
    if (next.previous == notice->arrival) {
        next.previous = notice->previous;
        writer_save_record(h, &next);
    }
    return ALDER_OK;
}

enum alder_status notices_forget(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    for (struct seal_record notice = {.notice = record->notice}; notice.notice != 0;) {
        enum alder_status status = record_read(h->view.store, notice.notice, &notice, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
        if (notice.kind == NOTICE_EXPIRED)
            TRY(end_is_ok(leave_no_gap(h, &notice, err)));
        TRY(writer_delete_record(h, notice.arrival, err));
    }
    return ALDER_OK;
}
