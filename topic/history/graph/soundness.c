#include "topic/history/graph/soundness.h"

#include "topic/history/graph/revoked.h"
#include "topic/history/graph/versions.h"

static enum alder_status judge_bringer(struct history *h, const struct bringer *bringer, enum work_state *out,
                                       struct alder_error *err)
{
    struct seal_record record;
    enum alder_status status = writer_read_record(h, bringer->arrival, &record, err);
    bool is_held = status == ALDER_OK && (record.kind == SEAL_STANDING || record.kind == SEAL_WITHDRAWN);
    *out = is_held ? record_work_state(&record) : WORK_IN_DOUBT;
    return end_is_ok(status);
}

enum alder_status soundness_judge(struct history *h, const struct descriptor *version, enum work_state *out,
                                  struct alder_error *err)
{
    *out = WORK_KEPT;
    if (!h->revoking.any || peer_id_is_none(&version->device))
        return ALDER_OK;
    struct revoked_device device;
    enum alder_status status = revoked_read(&h->view, &(struct worker){version->signer, version->device}, &device, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    *out = WORK_IN_DOUBT;
    struct bringer bringer = {.version = descriptor_ref_of(version)};
    for (size_t seen = 0; (status = versions_next_bringer(h, &bringer, err)) == ALDER_OK; seen++) {
        enum work_state state;
        if (!cid_equal(&bringer.version.cid, &version->cid))
            break;
        TRY(judge_bringer(h, &bringer, &state, err));
        if (seen == 0 || state < *out)
            *out = state;
    }
    /* Its seal may be gone, but no cut keeps a version that is greater than all that the cut's signer held. */
    struct descriptor_ref ref = descriptor_ref_of(version);
    if (*out == WORK_IN_DOUBT && device.has_cut && descriptor_ref_compare(&ref, &device.rules_through) > 0)
        *out = WORK_VOID;
    /* The sweep may not have come to its seal yet. */
    if (*out == WORK_KEPT && h->revoking.is_due)
        *out = WORK_IN_DOUBT;
    return end_is_ok(status);
}

/* The rank below which no version is void. ALDER_END if none is. */
static enum alder_status find_floor(struct history *h, uint64_t *rank, struct alder_error *err)
{
    bool charter_is_cut;
    *rank = 0;
    TRY(revoked_has_cut(h, &(struct worker){h->current->owner, h->current->charter_device}, &charter_is_cut, err));
    struct bringer bringer = {0};
    for (enum work_state state = WORK_KEPT; !charter_is_cut && state != WORK_VOID;) {
        TRY(versions_next_bringer(h, &bringer, err));
        TRY(judge_bringer(h, &bringer, &state, err));
        if (state == WORK_IN_DOUBT) {
            SCOPED_DESCRIPTOR struct descriptor *version = NULL;
            TRY(history_load_descriptor(&version, h->view.store, &bringer.version, err));
            TRY(soundness_judge(h, version, &state, err));
        }
        *rank = bringer.version.rank;
    }
    return ALDER_OK;
}

/* An accomplice could put a stolen device's charter on a sound parent, in a seal of its own. `below` is the next lesser
 * version, which stands in for a parent that is not held. */
static enum alder_status smuggles_charter(struct history *h, const struct descriptor *version,
                                          const struct descriptor_ref *below, bool *smuggles, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *parent = NULL;
    *smuggles = false;
    if (descriptor_is_by_admin(version))
        TRY(revoked_has_cut(h, &(struct worker){version->owner, version->charter_device}, smuggles, err));
    if (!*smuggles)
        return ALDER_OK;
    TRY(versions_load_below(h, version, &version->parent, &parent, err));
    if (!parent)
        TRY(history_load_descriptor(&parent, h->view.store, below, err));
    struct charter own = descriptor_form_of(version).charter;
    struct charter parents = parent ? descriptor_form_of(parent).charter : own;
    *smuggles = memcmp(&own, &parents, sizeof own) != 0;
    return ALDER_OK;
}

/* `unsound` maps the CID of each version that is built on a void one to whether its own seals are void. A merge takes
 * only the changes that it names: nothing of their ancestors, and nothing of the charter in an admin's. */
static enum alder_status mark_if_unsound(struct history *h, const struct descriptor_ref *ref,
                                         const struct descriptor_ref *below, struct map *unsound,
                                         struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *version = NULL;
    enum work_state state;
    bool smuggles;
    TRY(history_load_descriptor(&version, h->view.store, ref, err));
    TRY(soundness_judge(h, version, &state, err));
    TRY(smuggles_charter(h, version, below, &smuggles, err));
    bool is_unsound = state == WORK_VOID || smuggles || map_get(unsound, &version->parent);
    for (size_t i = 0; i < version->merges.count; i++) {
        struct cid merged = dag_link_at(version->merges, i);
        const bool *merged_is_void = map_get(unsound, &merged);
        is_unsound |= merged_is_void && *merged_is_void;
    }
    if (!is_unsound)
        return ALDER_OK;
    bool *mark = map_put(unsound, &ref->cid);
    if (!mark)
        return error_no_memory(err);
    *mark = state == WORK_VOID;
    return ALDER_OK;
}

enum alder_status soundness_find_sound(struct history *h, struct descriptor **out, struct alder_error *err)
{
    uint64_t floor;
    *out = NULL;
    enum alder_status status = h->revoking.any ? find_floor(h, &floor, err) : ALDER_END;
    if (status != ALDER_OK)
        return end_is_ok(status);
    SCOPED(map_free) struct map unsound;
    map_init(&unsound, sizeof(struct cid), sizeof(bool), h->node->random);
    struct descriptor_ref ref = {0}, below = {0}, sound = {0};
    for (; (status = history_next_version(&h->view, &ref, err)) == ALDER_OK; below = ref) {
        if (ref.rank >= floor)
            TRY(mark_if_unsound(h, &ref, &below, &unsound, err));
        if (!map_get(&unsound, &ref.cid))
            sound = ref;
    }
    TRY(end_is_ok(status));
    return cid_equal(&sound.cid, &h->current->cid) ? ALDER_OK
                                                   : history_load_descriptor(out, h->view.store, &sound, err);
}
