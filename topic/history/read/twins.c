#include "topic/history/read/twins.h"

#include "event/headers.h"
#include "topic/rules/privacy.h"

static bool read_uuid(struct history *h, const struct insertion *in, struct slice body, struct buffer *plain,
                      struct slice *uuid)
{
    struct event event;
    if (event_decode(&event, body, NULL) != ALDER_OK)
        return false;
    const struct keyring *keyring = h->node->keyring;
    bool readable = privacy_decrypt(&event, plain, &h->keys, in->named, keyring, NULL) == ALDER_OK ||
                    (h->current && privacy_decrypt(&event, plain, &h->keys, h->current, keyring, NULL) == ALDER_OK);
    return readable && headers_find(event.headers, TWINS_HEADER, uuid);
}

enum alder_status twins_note(struct notes *notes, struct history *h, const struct insertion *in,
                             struct alder_error *err)
{
    if (in->seal->ttl_ms == 0)
        return ALDER_OK;
    struct buffer plain = {0};
    struct dag_list rest = in->bodies;
    struct slice body, uuid;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && bundle_next_body(&rest, &body); i++)
        if (!event_set_has(&in->marks.invalid, i) && read_uuid(h, in, body, &plain, &uuid))
            status = notes_add(notes, (struct note){SECTION_TWINS, i, .id = cid_of(uuid)}, err);
    buffer_wipe_and_free(&plain);
    return status;
}

enum alder_status twins_find(struct twins *out, const struct history_view *view, struct slice uuid, uint64_t now_ms,
                             struct alder_error *err)
{
    struct cid id = cid_of(uuid);
    struct twin twin = {0};
    out->count = 0;
    for (size_t i = 0; i < TWINS_MAX; i++) {
        enum alder_status status = notes_next_twin(view, &id, &twin.at, &twin.cid, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
        struct seal_record record;
        TRY(record_require(view->store, twin.at.arrival, &record, err));
        if (record.kind == SEAL_STANDING && record_has_live_bodies(&record, now_ms))
            out->items[out->count++] = twin;
    }
    return ALDER_OK;
}

enum alder_status twins_find_first_try(struct history *h, const struct identity *author,
                                       const struct publication *publication, struct slice uuid, uint64_t now_ms,
                                       struct earlier_event *out, struct alder_error *err)
{
    struct twins twins;
    TRY(twins_find(&twins, &h->view, uuid, now_ms, err));
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < twins.count && (status == ALDER_END || status == ALDER_CONFLICT); i++) {
        struct first_try first = {.cid = twins.items[i].cid, .arrival = twins.items[i].at.arrival};
        status = retry_check(h, author, publication, &first, now_ms, err);
        *out = (struct earlier_event){first.cid, first.arrival};
    }
    return status;
}
