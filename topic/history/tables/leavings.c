#include "topic/history/tables/leavings.h"

#include "topic/history/tables/devices.h"

enum alder_status leavings_next(const struct history_view *view, enum topic_record_kind kind,
                                const struct peer_id *peer, struct held_record *held, struct cid *leaving,
                                struct alder_error *err)
{
    for (bool is_void = true; is_void;) {
        TRY(records_next_of(view, kind, peer, held, err));
        struct dag_reader reader = dag_reader_of(dag_map_get(held->record.encoded, "leaving"), NULL);
        *leaving = kind == RECORD_LEAVING ? held->cid : dag_read_link(&reader);
        TRY(devices_is_revoked(devices_of_topic(view), &held->record.peer, &held->record.device, &is_void, err));
    }
    return ALDER_OK;
}

/* ALDER_END if its peer has written none. */
static enum alder_status find_return(const struct history_view *view, const struct leaving *leaving,
                                     struct alder_error *err)
{
    struct held_record held = {0};
    for (struct cid named = {{0}}; !cid_equal(&named, &leaving->cid);)
        TRY(leavings_next(view, RECORD_RETURN, &leaving->peer, &held, &named, err));
    return ALDER_OK;
}

enum alder_status leavings_list(const struct history_view *view, const struct descriptor *current,
                                const struct peer_id *peer, leaving_list *out, struct alder_error *err)
{
    struct held_record held = {0};
    struct leaving leaving;
    enum alder_status status;
    while ((status = leavings_next(view, RECORD_LEAVING, peer, &held, &leaving.cid, err)) == ALDER_OK) {
        leaving.peer = held.record.peer;
        if (dag_links_find(current->readers.back, &leaving.cid) < current->readers.back.count)
            continue;
        status = find_return(view, &leaving, err);
        TRY(status == ALDER_END ? ARRAY_APPEND(out, leaving, err) : status);
    }
    return end_is_ok(status);
}

enum alder_status leavings_has_left(const struct history_view *view, const struct descriptor *current,
                                    const struct peer_id *peer, bool *has_left, struct alder_error *err)
{
    SCOPED_ARRAY leaving_list leavings = {0};
    TRY(leavings_list(view, current, peer, &leavings, err));
    *has_left = leavings.count > 0;
    return ALDER_OK;
}
