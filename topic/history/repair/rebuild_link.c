#include "topic/history/repair/rebuild_link.h"

#include "topic/history/graph/filing.h"
#include "topic/history/graph/insert.h"
#include "topic/history/graph/origins.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/verdicts.h"
#include "topic/history/graph/versions.h"

struct linking_seal {
    struct history *history;
    struct seal_record record;
    const struct seal_record *hint; /* NULL if its old record is lost. */
    const struct bundle *bundle;    /* NULL if the seal itself is lost; never both. */
    struct lineage lineage;
    bool lacks_parents;
};

enum alder_status rebuild_read_hint(struct store *from, const struct seal_record *placed, struct seal_record *out,
                                    struct alder_error *err)
{
    TRY(damage_is_end(record_read(from, placed->arrival, out, err)));
    return record_is_seal(out) && seal_key_compare(&out->key, &placed->key) == 0 ? ALDER_OK : ALDER_END;
}

static enum alder_status read_parent(const struct linking_seal *s, size_t index, struct seal_record *out,
                                     struct alder_error *err)
{
    if (s->bundle) {
        struct cid cid = dag_link_at(s->bundle->seal.after, index);
        return writer_find_seal(s->history, &cid, out, err);
    }
    TRY(writer_read_record(s->history, s->hint->parents[index], out, err));
    return record_is_seal(out) && out->topic == s->record.topic && out->key.clock < s->record.key.clock ? ALDER_OK
                                                                                                        : ALDER_END;
}

static enum alder_status gather_parents(struct linking_seal *s, struct alder_error *err)
{
    size_t count = s->bundle ? s->bundle->seal.after.count : (size_t)s->hint->parent_count;
    lineage_start(&s->lineage, &s->history->view.state);
    for (size_t i = 0; i < count; i++) {
        struct seal_record parent;
        enum alder_status status = read_parent(s, i, &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            lineage_add(&s->lineage, &parent);
    }
    s->lacks_parents = s->lineage.count < count;
    if (s->lacks_parents)
        s->lineage.last_seen = (struct last_seen){.source = s->record.key, .unknown = true};
    return ALDER_OK;
}

static bool stays_a_witness(const struct linking_seal *s)
{
    if (record_has(&s->record, SEAL_HAS_BODIES))
        return false;
    if (s->hint)
        return s->hint->kind == SEAL_WITNESS && !record_has(s->hint, SEAL_STRANDED);
    return s->lacks_parents && s->bundle->bodies.count == 0;
}

static void restore_times(struct linking_seal *s, struct moment now)
{
    struct seal_record *record = &s->record;
    uint64_t age_ms = now.wall_us > record->key.clock ? (now.wall_us - record->key.clock) / 1000 : 0;
    record->born_ms = s->hint ? s->hint->born_ms : now.steady_ms + SEAL_AGE_MAX_MS - min_u64(age_ms, SEAL_AGE_MAX_MS);
    uint64_t ttl_ms = s->bundle ? s->bundle->seal.ttl_ms : 0;
    if (s->hint && (!s->bundle || (ttl_ms != 0 && s->hint->expires_ms != 0)))
        record->expires_ms = s->hint->expires_ms;
    else if (ttl_ms != 0)
        record->expires_ms = now.steady_ms + ttl_ms - min_u64(age_ms, ttl_ms - 1);
}

static enum alder_status restore_origin(struct linking_seal *s, struct alder_error *err)
{
    if (!s->bundle)
        return ALDER_OK;
    TRY(origins_file(s->history, &s->bundle->seal, &s->record, err));
    if (s->hint && cid_equal(&s->hint->origin.id, &s->record.origin.id))
        s->record.origin = s->hint->origin;
    return ALDER_OK;
}

static enum alder_status judge_events(struct linking_seal *s, struct alder_error *err)
{
    struct history *h = s->history;
    struct seal_record *record = &s->record;
    SCOPED_ARRAY note_list notes = {0};
    struct insertion in = {.seal = s->bundle ? &s->bundle->seal : NULL, .notes = &notes};
    TRY(writer_descriptor(h, &record->descriptor.cid, &in.named, err));
    if (!record_has(record, SEAL_HAS_BODIES)) {
        if (s->hint && s->hint->invalid_count <= record->event_count) {
            record->invalid_count = s->hint->invalid_count;
            record->invalid = s->hint->invalid;
        }
        return in.seal ? insert_notes(h, &in, record, err) : ALDER_OK;
    }
    in.bodies = s->bundle->bodies;
    TRY(validity_mark_events(s->bundle, in.named, &s->lineage.last_seen, h->node->verifier, NULL, &in.marks, &notes,
                             err));
    TRY(insert_notes(h, &in, record, err));
    /* If the last seen event is unknown now, trust the old record on the first event: it may have been known then. */
    if (s->lineage.last_seen.unknown && s->hint && !record_event_is_valid(s->hint, 0))
        validity_mark_invalid(&in.marks, 0);
    record->invalid = in.marks.invalid;
    record->invalid_count = in.marks.invalid_count;
    return ALDER_OK;
}

/* Where cursors were last given the seal, as the notices that are left tell it. */
static enum alder_status restore_live_place(struct linking_seal *s, struct alder_error *err)
{
    struct seal_record notice = {.notice = s->record.notice};
    while (notice.notice != 0 && notice.kind != NOTICE_STANDS)
        TRY(record_require(s->history->view.store, notice.notice, &notice, err));
    s->record.live_at = notice.kind == NOTICE_STANDS ? notice.arrival : s->record.arrival;
    return ALDER_OK;
}

/* Whether the seal starts as standing; the rules settle that afterwards. A seal whose latest notice is lost starts on
 * the wrong side on purpose, so that settling writes the notice again for cursors. */
static bool starts_standing(const struct linking_seal *s)
{
    if (s->lineage.any_withdrawn || !s->hint)
        return !s->lineage.any_withdrawn;
    if (s->hint->kind == SEAL_WITHDRAWN)
        return s->hint->live_at != 0 && s->record.notice != s->hint->notice;
    return s->hint->live_at == s->record.live_at;
}

static enum alder_status restore_record(struct linking_seal *s, struct moment now, struct alder_error *err)
{
    struct history *h = s->history;
    struct seal_record *record = &s->record;
    if (s->hint)
        record->flags |=
            s->hint->flags & (SEAL_REPEATS | SEAL_TOMBSTONES | SEAL_PASSED | SEAL_LATE | (s->bundle ? 0 : SEAL_ROOT));
    if (s->bundle) {
        const struct seal *seal = &s->bundle->seal;
        record->flags |= seal->after.count == 0 ? SEAL_ROOT : 0;
        record->flags |= seal->ttl_ms == 0 && bundle_lacks_bodies(s->bundle) ? SEAL_TRIMMED : 0;
        if (s->hint && bundle_lacks_bodies(s->bundle))
            record->flags |= s->hint->flags & (SEAL_TRIMMED | SEAL_STUB);
        record->last_seen = lineage_last_seen(&s->lineage, &record->key, seal);
        TRY(insert_index(h->node->overlay, NULL, seal->events, record->arrival, true, err));
    }
    record->parent_count = s->lineage.count;
    memcpy(record->parents, s->lineage.arrivals, s->lineage.count * sizeof record->parents[0]);
    restore_times(s, now);
    TRY(restore_origin(s, err));
    TRY(judge_events(s, err));
    if (s->bundle)
        TRY(verdicts_enter(h, record, s->bundle, true, err));
    struct descriptor *brought = NULL;
    if (!s->lacks_parents && !cid_equal(&record->descriptor.cid, &s->lineage.descriptor.cid))
        TRY(writer_descriptor(h, &record->descriptor.cid, &brought, err));
    TRY(versions_inherit(h, record, brought, err));
    TRY(restore_live_place(s, err));
    record->kind = SEAL_WITHDRAWN;
    if (starts_standing(s))
        TRY(standing_link(h, record, err));
    else if (record->notice == 0)
        record->live_at = 0;
    record->passed_over = s->hint ? s->hint->passed_over : (struct event_set){0};
    record->understudies = s->hint ? s->hint->understudies : (struct event_set){0};
    return ALDER_OK;
}

enum alder_status rebuild_link(struct history *h, struct store *from, uint64_t arrival, struct moment now,
                               struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct seal_record before, hint;
    struct bundle bundle;
    TRY(record_require(h->view.store, arrival, &before, err));
    struct linking_seal s = {.history = h, .record = before};
    enum alder_status status = rebuild_read_hint(from, &before, &hint, err);
    TRY(end_is_ok(status));
    s.hint = status == ALDER_OK ? &hint : NULL;
    status = record_read_remains(h->view.store, &before, &storage, &bundle, err);
    TRY(s.hint ? end_is_ok(status) : status);
    s.bundle = status == ALDER_OK ? &bundle : NULL;

    TRY(gather_parents(&s, err));
    if (stays_a_witness(&s)) {
        h->view.state.gap = before.key;
        return ALDER_OK;
    }
    TRY(restore_record(&s, now, err));
    return filing_change(h, &before, &s.record, err);
}
