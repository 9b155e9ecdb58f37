#include "topic/history/write/adoption.h"

#include "topic/history/tables/deletions.h"
#include "topic/history/write/sealing.h"

static enum alder_status seal_targets(struct history *h, const struct cid *targets, size_t count,
                                      const struct identity *owner, struct moment now, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer deletes = {0};
    SCOPED_ARRAY note_list notes = {0};
    struct lineage lineage;
    for (size_t i = 0; i < count; i++)
        TRY(deletion_encode(&deletes, &h->view.state.id, &targets[i], owner, err));
    TRY(sealing_gather_heads(h, &lineage, err));
    struct seal_content content = {.deletes = {count, buffer_view(&deletes)}, .notes = &notes};
    return sealing_write(h, owner, &lineage, &content, now, err);
}

enum alder_status adoption_write(struct history *h, const struct descriptor *next, const struct identity *owner,
                                 struct moment now, struct alder_error *err)
{
    if (!h->has_deletions || peer_list_covers(next->admins, h->current->admins))
        return ALDER_OK;
    SCOPED_ARRAY ARRAY_OF(struct cid) targets = {0};
    enum alder_status status;
    while (!sealing_is_ready(h))
        TRY(sealing_prepare(h, owner, now, err));
    for (struct admin_deletion each = {0}; (status = deletions_next_by_admin(&h->view, &each, err)) == ALDER_OK;) {
        if (peer_list_has(next->admins, &each.deletion.deleter))
            continue;
        status = deletions_check_by_admin(&h->view, h->current, &each, err);
        TRY(status == ALDER_OK ? ARRAY_APPEND(&targets, each.deletion.target, err) : end_is_ok(status));
    }
    TRY(end_is_ok(status));
    for (size_t done = 0; done < targets.count; done += SEAL_DELETES_MAX)
        TRY(seal_targets(h, targets.items + done, min_size(targets.count - done, SEAL_DELETES_MAX), owner, now, err));
    return ALDER_OK;
}
