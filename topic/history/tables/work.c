#include "topic/history/tables/work.h"

struct key work_key(uint64_t topic_number, enum section section, const struct worker *worker)
{
    struct key key = key_start(topic_number, section);
    key_add_bytes(&key, worker, sizeof *worker);
    return key;
}

struct key work_verdict_key(uint64_t topic_number, uint64_t arrival, const struct worker *worker)
{
    struct key key = key_of_number(topic_number, SECTION_VERDICTS, arrival);
    key_add_bytes(&key, worker, sizeof *worker);
    return key;
}

enum alder_status work_find_state(const struct history_view *view, const struct seal_record *record,
                                  const struct worker *worker, enum work_state *out, struct alder_error *err)
{
    uint64_t state = WORK_KEPT;
    if (record_has(record, SEAL_JUDGED) && !peer_id_is_none(&worker->device))
        TRY(end_is_ok(section_get_number(view->store, work_verdict_key(view->state.number, record->arrival, worker),
                                         &state, err)));
    *out = (enum work_state)min_u64(state, WORK_VOID);
    return ALDER_OK;
}

enum alder_status work_is_held(const struct history_view *view, const struct peer_id *peer,
                               const struct peer_id *device, bool *held, struct alder_error *err)
{
    struct worker worker = {*peer, device ? *device : (struct peer_id){{0}}};
    enum alder_status status =
        section_seek(view->store, STORE_AT_OR_AFTER, work_key(view->state.number, SECTION_WORKERS, &worker),
                     device ? sizeof worker : PEER_ID_SIZE, &(struct entry){0}, err);
    *held = status == ALDER_OK;
    return end_is_ok(status);
}
