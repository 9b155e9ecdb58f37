#include "topic/history/write/sealing.h"

#include "topic/history/graph/heads.h"
#include "topic/history/graph/insert.h"
#include "topic/history/graph/standing.h"

enum { MERGES_PER_STEP = 16 };

bool sealing_is_ready(const struct history *h)
{
    return standing_is_settled(h) && h->view.state.heads.count <= SEAL_AFTER_MAX;
}

enum alder_status sealing_gather_heads(struct history *h, struct lineage *out, struct alder_error *err)
{
    const struct topic_state *state = &h->view.state;
    struct seal_record head;
    lineage_start(out, state);
    if (state->tip != 0) {
        if (h->tip.arrival != state->tip) {
            TRY(record_require(h->view.store, state->tip, &head, err));
            h->tip = head;
        }
        lineage_add(out, &h->tip);
    }
    /* One parent must have the current descriptor. If the tip lacks it, start again from the greatest filed head, which
     * has it. Otherwise go on from where the last seal that joined heads stopped. */
    bool goes_on = state->heads.count > SEAL_AFTER_MAX && cid_equal(&out->descriptor.cid, &state->descriptor.cid);
    if (!goes_on)
        h->merged_to.len = 0;
    while (out->count < SEAL_AFTER_MAX && out->count < state->heads.count) {
        enum alder_status status = heads_previous_filed(&h->view, &h->merged_to, &head, err);
        if (status == ALDER_END && goes_on) {
            goes_on = false;
            h->merged_to.len = 0;
            continue;
        }
        if (status == ALDER_END)
            return error_set(err, ALDER_CORRUPT, "the topic's list of heads is damaged");
        TRY(status);
        lineage_add(out, &head);
    }
    if (descriptor_ref_compare(&out->descriptor, &state->descriptor) != 0)
        return error_set(err, ALDER_NOT_FOUND, "no seal with the topic's current rules is on this node; sync first");
    return ALDER_OK;
}

enum alder_status sealing_sign(const struct history *h, const struct identity *publisher, const struct lineage *lineage,
                               const struct seal_content *content, struct moment now, struct buffer *out,
                               struct alder_error *err)
{
    struct seal_draft draft = {
        .topic = h->view.state.id,
        .descriptor = (content->version ? content->version : h->current)->cid,
        .after = lineage->cids,
        .after_count = lineage->count,
        .events = content->events,
        .event_count = content->bodies.count,
        .clock = seal_next_clock(lineage->clock, now.wall_us),
        .ttl_ms = content->ttl_ms,
        .requests = content->requests,
        .values = content->values,
        .deletes = content->deletes,
        .carried = content->carried,
        .unlinked = lineage->last_seen.unknown && content->bodies.count > 0 && h->current->linking == LINKING_LAST_SEEN,
    };
    return seal_encode(out, &draft, publisher, err);
}

enum alder_status sealing_write(struct history *h, const struct identity *publisher, const struct lineage *lineage,
                                const struct seal_content *content, struct moment now, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct seal seal;
    struct seal_record record;
    TRY(sealing_sign(h, publisher, lineage, content, now, &encoded, err));
    TRY(seal_decode(&seal, buffer_view(&encoded), err));
    struct insertion insertion = {
        .seal = &seal,
        .key = {seal.clock, cid_of(seal.encoded)},
        .lineage = lineage,
        .named = content->version ? content->version : h->current,
        .bodies = content->bodies,
        .notes = content->notes,
        .marks = content->marks,
        .age_ms = content->age_ms,
        .ttl_left_ms = content->ttl_ms,
        .own = true,
    };
    TRY(insert_seal(h, &insertion, now.steady_ms, &record, err));
    struct value_judging *judging = &h->view.state.values.judging;
    if (content->version || judging->stage == JUDGING_NONE)
        judging->sealed = record.arrival;
    return ALDER_OK;
}

enum alder_status sealing_write_empty(struct history *h, const struct identity *publisher, struct descriptor *version,
                                      struct moment now, struct alder_error *err)
{
    struct lineage lineage;
    TRY(sealing_gather_heads(h, &lineage, err));
    return sealing_write(h, publisher, &lineage, &(struct seal_content){.version = version, .notes = &(note_list){0}},
                         now, err);
}

enum alder_status sealing_prepare(struct history *h, const struct identity *publisher, struct moment now,
                                  struct alder_error *err)
{
    TRY(standing_settle(h, err));
    for (size_t i = 0; i < MERGES_PER_STEP && standing_is_settled(h) && !sealing_is_ready(h); i++)
        TRY(sealing_write_empty(h, publisher, NULL, now, err));
    return overlay_status(h->node->overlay, err);
}
