/* The second pass of a rebuild: working a placed seal's record out again, as admission did. */
#include <stdlib.h>

#include "topic/history/insert.h"
#include "topic/history/rebuilding.h"
#include "topic/history/standing.h"
#include "topic/history/times.h"
#include "topic/history/twins.h"
#include "topic/history/versions.h"

struct linking_seal {
    struct history *history;
    struct row row;
    const struct row *hint;      /* NULL if its old record is lost. */
    const struct bundle *bundle; /* NULL if the seal itself is lost; never both. */
    struct lineage lineage;
    bool lacks_parents;
};

enum alder_status rebuild_read_hint(struct rebuilding *r, const struct row *placed, struct row *out,
                                    struct alder_error *err)
{
    TRY(damage_is_end(row_read(r->job->from, placed->arrival, out, err)));
    return row_is_seal(out) && seal_key_compare(&out->key, &placed->key) == 0 ? ALDER_OK : ALDER_END;
}

static enum alder_status read_parent(const struct linking_seal *s, size_t index, struct row *out,
                                     struct alder_error *err)
{
    if (s->bundle) {
        struct cid cid = dag_link_at(s->bundle->seal.after, index);
        return writer_find_seal(s->history, &cid, out, err);
    }
    TRY(writer_read_row(s->history, s->hint->parents[index], out, err));
    return row_is_seal(out) && out->topic == s->row.topic && out->key.clock < s->row.key.clock ? ALDER_OK : ALDER_END;
}

static enum alder_status gather_parents(struct linking_seal *s, struct alder_error *err)
{
    size_t count = s->bundle ? s->bundle->seal.after.count : (size_t)s->hint->parent_count;
    lineage_start(&s->lineage, &s->history->view.state);
    for (size_t i = 0; i < count; i++) {
        struct row parent;
        enum alder_status status = read_parent(s, i, &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            lineage_add(&s->lineage, &parent);
    }
    s->lacks_parents = s->lineage.count < count;
    if (s->lacks_parents)
        s->lineage.last_seen = (struct last_seen){.source = s->row.key, .unknown = true};
    return ALDER_OK;
}

static bool stays_a_witness(const struct linking_seal *s)
{
    if (row_has(&s->row, ROW_HAS_BODIES))
        return false;
    if (s->hint)
        return s->hint->kind == ROW_WITNESS && !row_has(s->hint, ROW_STRANDED);
    return s->lacks_parents && s->bundle->bodies.count == 0;
}

static void restore_times(struct linking_seal *s, struct moment now)
{
    struct row *row = &s->row;
    uint64_t age_ms = now.wall_us > row->key.clock ? (now.wall_us - row->key.clock) / 1000 : 0;
    row->born_ms = s->hint ? s->hint->born_ms : now.steady_ms + ROW_AGE_MAX_MS - min_u64(age_ms, ROW_AGE_MAX_MS);
    uint64_t ttl_ms = s->bundle ? s->bundle->seal.ttl_ms : 0;
    if (s->hint && (!s->bundle || (ttl_ms != 0 && s->hint->expires_ms != 0)))
        row->expires_ms = s->hint->expires_ms;
    else if (ttl_ms != 0)
        row->expires_ms = now.steady_ms + ttl_ms - min_u64(age_ms, ttl_ms - 1);
}

static enum alder_status judge_events(struct linking_seal *s, struct alder_error *err)
{
    struct history *h = s->history;
    struct row *row = &s->row;
    if (!row_has(row, ROW_HAS_BODIES)) {
        if (s->hint && s->hint->invalid_count <= row->event_count) {
            row->invalid_count = s->hint->invalid_count;
            row->invalid = s->hint->invalid;
        }
        return ALDER_OK;
    }
    struct descriptor *named;
    struct event_marks marks;
    struct notes notes = {0};
    TRY(writer_descriptor(h, &row->descriptor.cid, &named, err));
    enum alder_status status =
        validity_mark_events(s->bundle, named, &s->lineage.last_seen, h->node->verifier, NULL, &marks, &notes, err);
    struct insertion whole = {.seal = &s->bundle->seal, .named = named, .bodies = s->bundle->bodies, .marks = marks};
    if (status == ALDER_OK)
        status = twins_note(&notes, h, &whole, err);
    if (status == ALDER_OK)
        status = notes_write(h, row, &notes, s->bundle->seal.events, err);
    if (status == ALDER_OK)
        status = times_note(h, marks.latest, row->key.clock, err);
    free(notes.list.items);
    /* Where the last seen event is unknown now, it may have been known when the first event was judged. */
    if (s->lineage.last_seen.unknown && s->hint && !row_event_is_valid(s->hint, 0) &&
        !event_set_has(&marks.invalid, 0)) {
        event_set_put(&marks.invalid, 0, true);
        marks.invalid_count++;
    }
    row->invalid = marks.invalid;
    row->invalid_count = marks.invalid_count;
    return status;
}

/* Where cursors were last given the seal, as the notices that are left tell it. */
static enum alder_status restore_live_place(struct linking_seal *s, struct alder_error *err)
{
    struct row notice = {.notice = s->row.notice};
    while (notice.notice != 0 && notice.kind != ROW_NOTICE_STANDS)
        TRY(row_require(s->history->view.store, notice.notice, &notice, err));
    s->row.live_at = notice.kind == ROW_NOTICE_STANDS ? notice.arrival : s->row.arrival;
    return ALDER_OK;
}

/* Standing is settled by the rules afterwards. A seal whose notice is lost starts on the wrong side, so that settling
 * tells cursors again. */
static bool starts_standing(const struct linking_seal *s)
{
    if (s->lineage.any_aside || !s->hint)
        return !s->lineage.any_aside;
    if (s->hint->kind == ROW_ASIDE)
        return s->hint->live_at != 0 && s->row.notice != s->hint->notice;
    return s->hint->live_at == s->row.live_at;
}

static enum alder_status restore_record(struct linking_seal *s, struct moment now, struct alder_error *err)
{
    struct history *h = s->history;
    struct row *row = &s->row;
    if (s->hint)
        row->flags |= s->hint->flags & (ROW_REPEATS | ROW_PASSED | (s->bundle ? 0 : ROW_ROOT));
    if (s->bundle) {
        const struct seal *seal = &s->bundle->seal;
        row->flags |= seal->after.count == 0 ? ROW_ROOT : 0;
        row->flags |= seal->ttl_ms == 0 && bundle_lacks_bodies(s->bundle) ? ROW_TRIMMED : 0;
        row->last_seen = lineage_last_seen(&s->lineage, &row->key, seal);
        TRY(insert_index(h->node->overlay, NULL, seal->events, row->arrival, true, err));
    }
    row->parent_count = s->lineage.count;
    memcpy(row->parents, s->lineage.arrivals, s->lineage.count * sizeof row->parents[0]);
    restore_times(s, now);
    TRY(judge_events(s, err));
    TRY(versions_inherit(h, row, !s->lacks_parents && !cid_equal(&row->descriptor.cid, &s->lineage.descriptor.cid),
                         err));
    TRY(restore_live_place(s, err));
    row->kind = ROW_ASIDE;
    if (starts_standing(s))
        TRY(standing_link(h, row, err));
    else if (row->notice == 0)
        row->live_at = 0;
    row->passed_over = s->hint ? s->hint->passed_over : (struct event_set){0};
    row->understudies = s->hint ? s->hint->understudies : (struct event_set){0};
    return ALDER_OK;
}

enum alder_status rebuild_link(struct rebuilding *r, struct rebuilt_topic *topic, uint64_t arrival,
                               struct alder_error *err)
{
    struct history *h = topic->history;
    struct row before, hint;
    struct bundle bundle;
    TRY(row_require(h->view.store, arrival, &before, err));
    struct linking_seal s = {.history = h, .row = before};
    enum alder_status status = rebuild_read_hint(r, &before, &hint, err);
    TRY(end_is_ok(status));
    s.hint = status == ALDER_OK ? &hint : NULL;
    status = row_copy_remains(h->view.store, &before, &r->storage, &bundle, err);
    TRY(s.hint ? end_is_ok(status) : status);
    s.bundle = status == ALDER_OK ? &bundle : NULL;

    TRY(gather_parents(&s, err));
    if (stays_a_witness(&s)) {
        h->view.state.gap = before.key;
        return ALDER_OK;
    }
    TRY(restore_record(&s, r->job->now, err));
    return writer_change(h, &before, &s.row, err);
}
