/* This node's refused requests, as alder.h shows them. */
#include "node/client/result.h"
#include "node/client/topics/resolve.h"
#include "node/read/presenter.h"
#include "topic/replicate/requests/ledger.h"

enum alder_status alder_refusal_next(struct alder_node *node, const char *topic, uint64_t after,
                                     struct alder_refusal **out, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    SCOPED(presenter_free) struct presenter presenter = {.node = node};
    struct history_view view;
    struct refused_request refused;
    TRY(node_open_topic(&database, &view, node, topic, err));
    TRY(refused_next(view.store, &view.state, after, &refused, err));
    enum alder_status status = presenter_show_request(&presenter, &view.state.id, refused.request, err);
    if (status != ALDER_OK && status != ALDER_REJECTED)
        return status;
    struct alder_refusal refusal = {.number = refused.order};
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        refusal.reason = result_text(&result, refused.reason);
        refusal.request = result_event(&result, status == ALDER_OK ? &presenter.event : NULL);
    }
    return RESULT_GIVE(out, &result, refusal, err);
}
