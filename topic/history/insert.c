#include "topic/history/insert.h"

#include <stdlib.h>

#include "topic/history/index.h"
#include "topic/history/standing.h"
#include "topic/history/stranding.h"
#include "topic/history/times.h"
#include "topic/history/twins.h"
#include "topic/history/versions.h"

enum alder_status insert_index(struct overlay *overlay, const struct cid *seal, struct dag_list events,
                               uint64_t arrival, bool add, struct alder_error *err)
{
    struct cid cids[1 + SEAL_EVENTS_MAX];
    struct index_hashes hashes = {cids[0].bytes, sizeof cids[0], 0};
    if (seal)
        cids[hashes.count++] = *seal;
    for (size_t i = 0; i < events.count; i++)
        cids[hashes.count++] = dag_link_at(events, i);
    if (hashes.count == 0)
        return ALDER_OK;
    return add ? index_add(overlay, hashes, arrival, err) : index_remove(overlay, hashes, arrival, err);
}

static void describe_seal(struct row *row, const struct seal *seal, const struct seal_key *key,
                          const struct descriptor *named)
{
    row->key = *key;
    row->descriptor = (struct descriptor_ref){named->version, named->cid};
    row->publisher = seal->publisher;
    row->event_count = seal->events.count;
}

struct row witness_row(const struct seal *seal, const struct seal_key *key, const struct descriptor *named)
{
    struct row row = {.kind = ROW_WITNESS};
    struct lineage unseen = {0};
    if (seal->after.count > 0)
        unseen.last_seen = (struct last_seen){.source = *key, .unknown = true};
    describe_seal(&row, seal, key, named);
    row.last_seen = lineage_last_seen(&unseen, key, seal);
    return row;
}

enum alder_status insert_witness(struct history *h, struct row *row, const struct seal *seal, struct alder_error *err)
{
    writer_append(h, row);
    writer_put_bundle(h, row, seal->encoded, (struct slice){0}, (struct dag_list){0});
    if (seal_key_compare(&row->key, &h->view.state.gap) > 0)
        h->view.state.gap = row->key;
    TRY(insert_index(h->node->overlay, &row->key.cid, (struct dag_list){0}, row->arrival, true, err));
    return writer_change(h, NULL, row, err);
}

static void fill_row(struct row *row, const struct insertion *in, uint64_t now_ms)
{
    const struct seal *seal = in->seal;
    describe_seal(row, seal, &in->key, in->named);
    row->flags &= ~(uint64_t)(ROW_DAMAGED | ROW_TRIMMED | ROW_REBUILT | ROW_STRANDED);
    row->flags |= (in->own ? ROW_OWN : 0) | (seal->after.count == 0 ? ROW_ROOT : 0);
    if (seal->ttl_ms == 0 && in->bodies.count < seal->events.count)
        row->flags |= ROW_TRIMMED;
    row->born_ms = now_ms + ROW_AGE_MAX_MS - min_u64(in->age_ms, ROW_AGE_MAX_MS);
    row->expires_ms = seal->ttl_ms ? now_ms + min_u64(in->ttl_left_ms, seal->ttl_ms) : 0;
    row->invalid_count = in->marks.invalid_count;
    row->invalid = in->marks.invalid;
    row->last_seen = lineage_last_seen(in->lineage, &in->key, seal);
    row->parent_count = in->lineage->count;
    memcpy(row->parents, in->lineage->arrivals, in->lineage->count * sizeof row->parents[0]);
}

/* A damaged seal has kept its place in the graph. */
static enum alder_status restore_damaged(struct history *h, const struct row *before, struct row *row,
                                         struct alder_error *err)
{
    if (row->kind == ROW_STANDING && row_has(row, ROW_PASSED))
        standing_announce(h, row);
    uint64_t events = h->view.state.events;
    TRY(writer_change(h, before, row, err));
    if (row_has(before, ROW_REBUILT))
        h->view.state.events = events;
    return ALDER_OK;
}

static enum alder_status write_notes(struct history *h, const struct insertion *in, struct row *row,
                                     struct alder_error *err)
{
    struct notes all = {0};
    enum alder_status status = twins_note(&all, h, in, err);
    for (size_t i = 0; status == ALDER_OK && all.list.count > 0 && i < in->notes->list.count; i++)
        status = notes_add(&all, in->notes->list.items[i], err);
    if (status == ALDER_OK)
        status = notes_write(h, row, all.list.count > 0 ? &all : in->notes, in->seal->events, err);
    free(all.list.items);
    return status;
}

enum alder_status insert_seal(struct history *h, const struct insertion *in, uint64_t now_ms, struct row *row,
                              struct alder_error *err)
{
    struct row before;
    if (in->replaces) {
        TRY(row_require(h->view.store, in->replaces, &before, err));
        *row = before;
    } else {
        *row = (struct row){0};
        h->view.state.own_events += in->own ? in->seal->events.count : 0;
        writer_append(h, row);
    }
    fill_row(row, in, now_ms);

    bool brings_version = !cid_equal(&in->named->cid, &in->lineage->descriptor.cid);
    writer_put_bundle(h, row, in->seal->encoded, brings_version ? in->named->encoded : (struct slice){0}, in->bodies);
    if (brings_version)
        TRY(versions_add(h, in->named, err));
    TRY(times_note(h, in->marks.latest, row->key.clock, err));
    if (!row_has(row, ROW_NOTES))
        TRY(write_notes(h, in, row, err));
    const struct cid *cid = in->replaces ? NULL : &row->key.cid;
    TRY(insert_index(h->node->overlay, cid, in->seal->events, row->arrival, true, err));
    if (in->replaces && before.kind != ROW_WITNESS)
        return restore_damaged(h, &before, row, err);

    TRY(versions_inherit(h, row, brings_version, err));
    h->node->recent[row->key.cid.bytes[0]] = row->arrival;
    if (!in->replaces)
        return standing_enter(h, NULL, row, !in->lineage->any_aside, err);
    row->live_at = 0;
    TRY(standing_enter(h, &before, row, !in->lineage->any_aside, err));
    return row_has(&before, ROW_STRANDED) ? stranding_lift(h, row->arrival, err) : ALDER_OK;
}
