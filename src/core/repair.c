#include "core/repair.h"

#include "core/state.h"
#include "topic/history/repair/repair.h"

enum alder_status core_repair(struct core *core, const struct cid *id, const struct seal_key *key, bool reader_waits,
                              struct moment now, struct alder_error *err)
{
    core->now = now;
    struct replica *replica = core_replica(core, id);
    if (replica)
        return replica_mend(replica, key, reader_waits, now, err);
    struct history_view view;
    struct history *history;
    TRY(history_view_open(&view, overlay_view(core->overlay), id, err));
    TRY(history_open(&history, &core->histories, &view.state.owner, view.state.name.text, err));
    enum alder_status status = repair_bundle(history, key, &(struct repair){0}, err);
    if (status == ALDER_OK && reader_waits)
        status = repair_pass_over(history, key, err);
    history_close(history);
    return status;
}
