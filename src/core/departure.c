#include "core/departure.h"

#include "topic/history/history.h"

bool departure_is_due(struct replica *replica, struct moment now)
{
    struct replica_status status = replica_status(replica, now);
    const struct history *history = replica_history(replica);
    return history_state(history)->departing &&
           (status.agreeing > 0 || status.excluded || !history_descriptor(history));
}

enum alder_status departure_finish(struct core *core, const struct cid *group, struct moment now,
                                   struct alder_error *err)
{
    const struct topic_state *state = history_state(replica_history(core_replica(core, group)));
    struct topic_name name;
    struct cid id = *group, typing = {{0}};
    if (name_typing_of(&name, state->name.text))
        typing = topic_id_of(&state->owner, name.text);
    if (core_is_joined(core, &typing))
        TRY(core_leave(core, &typing, false, now, err));
    return core_leave(core, &id, false, now, err);
}
