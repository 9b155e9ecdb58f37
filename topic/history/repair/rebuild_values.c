#include "topic/history/repair/rebuild_values.h"

#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/values/rescan.h"

struct salvage {
    struct kept_seal seal;
    struct buffer contents;
    size_t count;
    struct offered_write writes[SEAL_EVENTS_MAX];
};

static void salvage_free(struct salvage *salvage)
{
    kept_seal_free(&salvage->seal);
    buffer_free(&salvage->contents);
}

static void salvage_write(struct salvage *salvage, const struct kept_write *kept, const struct peer_id *owner,
                          uint64_t now_ms)
{
    const struct seal *seal = &salvage->seal.seal;
    struct offered_write *write = &salvage->writes[salvage->count++];
    *write = (struct offered_write){kept->index, kept->fate, kept->content, .counts = kept->counts};
    if (!kept_writes_content_is_sound(seal, kept, owner) || (kept->fate == FATE_EXPIRED && seal->ttl_ms == 0))
        *write = (struct offered_write){kept->index, FATE_LACKING, .counts = kept->counts};
    if (seal->ttl_ms != 0)
        write->expires_ms = max_u64(min_u64(kept->expires_ms, now_ms + seal->ttl_ms), 1);
    buffer_append(&salvage->contents, write->content.data, write->content.len);
}

/* ALDER_END if the seal or its descriptor is lost. */
static enum alder_status restore_seal(struct history *h, const struct history_view *old, uint64_t arrival,
                                      uint64_t now_ms, struct alder_error *err)
{
    SCOPED(salvage_free) struct salvage salvage = {0};
    const struct seal *seal = &salvage.seal.seal;
    struct descriptor *named;
    TRY(damage_is_end(kept_seal_load(old, arrival, &salvage.seal, err)));
    TRY(cid_equal(&seal->topic, &h->view.state.id) ? ALDER_OK : ALDER_END);
    TRY(damage_is_end(writer_descriptor(h, &seal->descriptor, &named, err)));
    for (size_t i = 0; i < seal->events.count; i++) {
        struct kept_write kept;
        enum alder_status status = damage_is_end(kept_writes_read(old, arrival, i, &kept, err));
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            salvage_write(&salvage, &kept, &h->view.state.owner, now_ms);
    }
    TRY(buffer_status(&salvage.contents, err));
    for (size_t i = 0, at = 0; i < salvage.count && at < salvage.contents.len; at += salvage.writes[i++].content.len)
        salvage.writes[i].content.data = salvage.contents.data + at;
    return kept_values_take(h, seal, salvage.writes, salvage.count, err);
}

static enum alder_status finish_step(struct history *h, enum alder_status status, const struct rebuild_plan *plan,
                                     struct alder_error *err)
{
    TRY(transaction_finish(h, end_is_ok(status), err));
    return overlay_is_full(h->node->overlay) ? plan->commit(plan->context, err) : ALDER_OK;
}

enum alder_status rebuild_values(struct history *h, const struct history_view *old, const struct rebuild_plan *plan,
                                 struct alder_error *err)
{
    struct key key = key_start(old->state.number, SECTION_KEPT_SEALS);
    uint8_t at[STORE_KEY_MAX];
    struct store_row row = {.key = key_view(&key)};
    enum alder_status status;
    while ((status = store_seek(old->store, key.table, STORE_AFTER, row.key, key.len, &row, err)) == ALDER_OK) {
        row.key.len = min_size(row.key.len, sizeof at);
        row.key.data = memmove(at, row.key.data, row.key.len);
        if (row.key.len == key.len + STORE_NUMBER_SIZE)
            status = restore_seal(h, old, bytes_get_uint(at + key.len, STORE_NUMBER_SIZE), plan->now.steady_ms, err);
        TRY(finish_step(h, status, plan, err));
    }
    TRY(end_is_ok(status));
    while (rescan_is_due(h))
        TRY(finish_step(h, rescan_step(h, err), plan, err));
    return ALDER_OK;
}
