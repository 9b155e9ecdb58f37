#include "topic/history/graph/lead.h"

#include "base/timestamp.h"

enum alder_status lead_read(const struct history_view *view, uint64_t *lead_us, struct alder_error *err)
{
    return end_is_ok(section_get_number(view->store, key_start(view->state.number, SECTION_LEAD), lead_us, err));
}

enum alder_status lead_note(struct history *h, struct slice latest, uint64_t clock, struct alder_error *err)
{
    uint64_t latest_us = timestamp_parse(latest), lead_us = 0;
    if (latest_us <= clock)
        return ALDER_OK;
    TRY(lead_read(&h->view, &lead_us, err));

    if (latest_us - clock > lead_us)
        writer_put_number(h, key_start(writer_number(h), SECTION_LEAD), latest_us - clock);
    return ALDER_OK;
}

enum alder_status lead_note_stored(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct bundle bundle;
    struct slice body;
    struct event event;
    enum alder_status status = record_copy_bundle(h->view.store, record, &storage, &bundle, err);
    while (status == ALDER_OK && bundle_next_body(&bundle.bodies, &body))
        if (event_decode(&event, body, NULL) == ALDER_OK)
            status = lead_note(h, event.created, record->key.clock, err);
    return status == ALDER_CORRUPT ? ALDER_OK : end_is_ok(status); /* A damaged seal is taken in when it is mended. */
}
