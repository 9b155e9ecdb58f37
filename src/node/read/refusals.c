/* This node's refused requests, as alder.h shows them. */
#include "node/client/result.h"
#include "node/client/topics/resolve.h"
#include "node/read/presenter.h"
#include "topic/replicate/requests/ledger.h"

static struct alder_refusal *describe(struct result *result, const struct refused_request *refused,
                                      const struct alder_event *request)
{
    struct alder_refusal *placed = result_place(result, sizeof *placed);
    struct alder_refusal refusal = {.number = refused->order, .reason = result_text(result, refused->reason)};
    refusal.request = result_event(result, request);
    if (placed)
        *placed = refusal;
    return placed;
}

static enum alder_status read_next(struct presenter *presenter, const struct history_view *view, uint64_t after,
                                   struct alder_refusal **out, struct alder_error *err)
{
    struct refused_request refused;
    TRY(refused_next(view->store, &view->state, after, &refused, err));
    enum alder_status status = presenter_show_request(presenter, &view->state.id, refused.request, err);
    if (status != ALDER_OK && status != ALDER_REJECTED)
        return status;
    const struct alder_event *request = status == ALDER_OK ? &presenter->event : NULL;
    struct result result = {0};
    describe(&result, &refused, request);
    TRY(result_allocate(&result, err));
    *out = describe(&result, &refused, request);
    return ALDER_OK;
}

enum alder_status alder_refusal_next(struct alder_node *node, const char *topic, uint64_t after,
                                     struct alder_refusal **out, struct alder_error *err)
{
    struct database *database;
    struct history_view view;
    struct presenter presenter = {.node = node};
    enum alder_status status = node_open_topic(&database, &view, node, topic, err);
    if (status == ALDER_OK)
        status = read_next(&presenter, &view, after, out, err);
    presenter_free(&presenter);
    database_close(database);
    return status;
}
