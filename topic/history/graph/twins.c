#include "topic/history/graph/twins.h"

#include "event/headers.h"
#include "topic/rules/privacy.h"

static bool read_uuid(struct history *h, const struct descriptor *named, struct slice body, struct buffer *plain,
                      struct slice *uuid)
{
    struct event event;
    if (event_decode(&event, body, NULL) != ALDER_OK)
        return false;
    const struct keyring *keyring = h->node->keyring;
    bool readable = privacy_decrypt(&event, plain, &h->keys, named, keyring, NULL) == ALDER_OK ||
                    (h->current && privacy_decrypt(&event, plain, &h->keys, h->current, keyring, NULL) == ALDER_OK);
    return readable && headers_find(event.headers, TWINS_HEADER, uuid);
}

enum alder_status twins_note(note_list *notes, struct history *h, const struct descriptor *named,
                             struct dag_list bodies, const struct event_set *invalid, struct alder_error *err)
{

    struct buffer plain = {0};

    struct slice body, uuid;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && bundle_next_body(&bodies, &body); i++)
        if (!event_set_has(invalid, i) && read_uuid(h, named, body, &plain, &uuid))
            status = ARRAY_APPEND(notes, ((struct note){SECTION_TWINS, i, .id = cid_of(uuid)}), err);
    buffer_wipe_and_free(&plain);
    return status;
}

enum alder_status twins_find(struct twins *out, const struct history_view *view, struct slice uuid, uint64_t now_ms,
                             struct alder_error *err)
{
    struct cid id = cid_of(uuid);
    struct copy twin = {0};
    out->count = 0;
    for (size_t i = 0; i < TWINS_MAX; i++) {
        TRY_OR_DONE(notes_next_copy(view, SECTION_TWINS, &id, &twin, err));
        struct seal_record record;
        TRY(record_require(view->store, twin.arrival, &record, err));
        if (record.kind == SEAL_STANDING && record_has_live_bodies(&record, now_ms))
            out->items[out->count++] = twin;
    }
    return ALDER_OK;
}
