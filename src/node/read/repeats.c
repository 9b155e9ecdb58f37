/* Whether a subscription's event is one that its reader has had already. Of twins, the first to arrive here counts,
 * unless the reader's bookmark shows that another was given on another node. */
#include "node/read/position.h"
#include "node/read/reader.h"
#include "topic/history/graph/notes.h"

/* Decrypts with the reader's identities, and leaves the event that it shows alone. */
static enum alder_status has_payload(struct merge *merge, const struct cid *cid, bool *same, struct alder_error *err)
{
    struct store *store = &merge->lease.store;
    SCOPED(presenter_free) struct presenter presenter = {.node = merge->presenter.node, .only = merge->presenter.only};
    SCOPED(topic_access_free) struct topic_access access = {0};
    SCOPED(buffer_free) struct buffer storage = {0};
    struct history_view view;
    struct found_object found = {0};
    enum alder_status status = history_get(store, cid, node_now(presenter.node).steady_ms, &storage, &found, err);
    if (status == ALDER_OK)
        status = history_view_open(&view, store, &found.topic, err);
    if (status == ALDER_OK)
        status = presenter_update(&presenter, &access, &view, err);
    if (status == ALDER_OK)
        status = presenter_decrypt(&presenter, &access, store, &found.item, err);
    struct alder_bytes shown = merge->presenter.event.payload;
    *same = status == ALDER_OK && found.valid &&
            slice_equal(found.item.event.payload, (struct slice){shown.data, shown.len});
    /* A twin that this reader cannot be given stands in for nothing. */
    return status == ALDER_NOT_FOUND || status == ALDER_REJECTED || status == ALDER_MALFORMED ? ALDER_OK : status;
}

static bool was_given_elsewhere(const struct alder_reader *reader, struct live_position event)
{
    return ancestry_has(&reader->elsewhere->bookmarked, event) || ancestry_has(&reader->elsewhere->ahead, event);
}

static enum alder_status find_given_twin(struct alder_reader *reader, const struct history_view *view, const char *uuid,
                                         bool *out, struct alder_error *err)
{
    struct merge *merge = &reader->merge;
    struct twins twins;
    TRY(twins_find(&twins, view, slice_from_text(uuid), node_now(merge->presenter.node).steady_ms, err));
    bool earlier = true;
    for (size_t i = 0; !*out && i < twins.count; i++) {
        const struct copy *twin = &twins.items[i];
        if (memcmp(twin->event.bytes, merge->presenter.event.cid.bytes, CID_SIZE) == 0)
            earlier = false;
        else if ((earlier && twin->arrival <= merge->presenter.event.arrival) ||
                 was_given_elsewhere(reader, (struct live_position){twin->arrival, (uint32_t)twin->index}))
            TRY(has_payload(merge, &twin->event, out, err));
    }
    return ALDER_OK;
}

static bool lies_after(const struct ancestry *ancestry, const struct alder_event *event)
{
    const struct live_position *given = &ancestry->given;
    return given->arrival != event->arrival ? given->arrival > event->arrival : given->index > event->index;
}

/* The next bookmark will name this event in place of the one that the reader came with, so `ahead` takes that over. */
static enum alder_status recall(struct alder_reader *reader, const struct history_view *view,
                                char ahead[ALDER_ORDER_TEXT_SIZE], struct alder_error *err)
{
    const struct alder_event *event = &reader->merge.presenter.event;
    const struct replay_position *bookmark = &reader->subscription.bookmarked;
    bool has_bookmark = !cid_is_none(&bookmark->seal.cid);
    if (has_bookmark && reader->elsewhere->bookmarked.given.arrival == 0)
        TRY(end_is_ok(resume_find_ancestry(&reader->elsewhere->bookmarked, view, bookmark, event->arrival, err)));
    if (ahead[0] && reader->elsewhere->ahead.given.arrival == 0) {
        struct replay_position earlier;
        TRY(position_parse_order(&earlier, ahead, err));
        TRY(end_is_ok(resume_find_ancestry(&reader->elsewhere->ahead, view, &earlier, event->arrival, err)));
    }
    if (has_bookmark && lies_after(&reader->elsewhere->bookmarked, event)) {
        struct alder_event marked = {.clock_us = bookmark->seal.clock, .index = bookmark->index};
        memcpy(marked.seal.bytes, bookmark->seal.cid.bytes, CID_SIZE);
        alder_event_order(ahead, &marked);
    } else if (!lies_after(&reader->elsewhere->ahead, event)) {
        ahead[0] = '\0';
    }
    return ALDER_OK;
}

static enum alder_status judge(struct alder_reader *reader, char ahead[ALDER_ORDER_TEXT_SIZE], bool *out,
                               struct alder_error *err)
{
    const struct alder_event *event = &reader->merge.presenter.event;
    struct history_view view;
    TRY(history_view_open(&view, &reader->merge.lease.store, &reader->merge.sources.items[0]->id, err));
    TRY(recall(reader, &view, ahead, err));
    *out = was_given_elsewhere(reader, (struct live_position){event->arrival, event->index});
    for (size_t i = 0; !*out && i < event->header_count; i++)
        if (strcmp(event->headers[i].name, ALDER_MESSAGE_UUID) == 0)
            TRY(find_given_twin(reader, &view, event->headers[i].value, out, err));
    return ALDER_OK;
}

enum alder_status alder_reader_repeats(struct alder_reader *reader, char ahead[ALDER_ORDER_TEXT_SIZE], bool *out,
                                       struct alder_error *err)
{
    struct merge *merge = &reader->merge;
    if (!merge->is_subscription || !merge->has_root || merge->recursive)
        return error_set(err, ALDER_INVALID, "only a subscription to one topic can tell its repeats");
    if (!reader->elsewhere && !(reader->elsewhere = calloc(1, sizeof *reader->elsewhere)))
        return error_no_memory(err);
    bool repeats = false;
    merge->lease.wait_ms = ALDER_FOREVER;
    bool stored = merge->presenter.event.kind == ALDER_EVENT && merge->presenter.event.arrival > 0;
    enum alder_status status = stored ? judge(reader, ahead, &repeats, err) : ALDER_OK;
    lease_end_read(&merge->lease);
    if (status == ALDER_OK)
        *out = repeats;
    return status;
}
