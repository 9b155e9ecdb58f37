/* The present, as a position that a reader can keep. */
#include "node/client/topics/resolve.h"
#include "topic/history/read/epoch.h"
#include "topic/history/tables/seal_records.h"

/* Makes *end stand for the last event of the topic's last seal. ALDER_END if it has none here. */
static enum alder_status find_last_seal(struct alder_event *end, struct store *store, const struct cid *topic,
                                        struct alder_error *err)
{
    struct history_view view;
    struct held_seal last;
    enum alder_status status = history_view_open(&view, store, topic, err);
    TRY(status == ALDER_NOT_FOUND ? ALDER_END : status);
    TRY(shelves_seek(&view, 1 << SHELF_STANDING, STORE_AT_OR_BEFORE, &view.state.highest, &last, err));
    end->clock_us = last.key.clock;
    memcpy(end->seal.bytes, last.key.cid.bytes, CID_SIZE);
    return ALDER_OK;
}

enum alder_status alder_position_now(struct alder_node *node, const char *topic, char out[ALDER_BOOKMARK_TEXT_SIZE],
                                     struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct topic_ref ref;
    if (topic)
        TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(held_open_database(&database, node, err));
    if (!database)
        return error_set(err, ALDER_NOT_FOUND, "the folder has no store yet; start the node first");
    struct store *store = database_store(database);
    struct alder_event end = {.store_id = bytes_get_uint(store->id, STORE_ID_SIZE), .index = SEAL_EVENTS_MAX - 1};
    TRY(history_last_arrival(store, &end.arrival, err));
    struct epoch epoch;
    TRY(epoch_of_arrival(store, end.arrival, &epoch, err));
    memcpy(end.lineage, epoch.lineage, sizeof end.lineage);
    enum alder_status status = topic ? find_last_seal(&end, store, &ref.id, err) : ALDER_END;
    if (status == ALDER_OK)
        alder_event_bookmark(out, &end, NULL);
    else if (status == ALDER_END)
        alder_event_cursor(out, &end);
    return end_is_ok(status);
}
