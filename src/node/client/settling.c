#include "node/client/settling.h"

#include "node/client/calls.h"
#include "topic/history/hindsight.h"

typedef enum alder_status caller(struct alder_node *, const struct call *, struct alder_error *);

struct progress {
    bool unfinished;
    uint64_t arrival; /* The topic's last. */
};

static enum alder_status read_progress(void *context, const struct control_message *answer, struct alder_error *err)
{
    (void)err;
    *(struct progress *)context = (struct progress){answer->count > 0, answer->sequence};
    return ALDER_OK;
}

/* Each call waits for one commit, so that a failing disk ends the wait. */
static enum alder_status take_steps(struct alder_node *node, caller *ask, const struct cid *topic, bool insists,
                                    struct progress *out, struct alder_error *err)
{
    struct call call = {.message = {.type = CONTROL_SETTLE, .topic = *topic, .insists = insists},
                        .read = read_progress,
                        .context = out};
    do
        TRY(ask(node, &call, err));
    while (out->unfinished);
    return ALDER_OK;
}

enum alder_status settling_finish(struct alder_node *node, const struct cid *topic, struct alder_error *err)
{
    return take_steps(node, call_host, topic, true, &(struct progress){0}, err);
}

/* A host puts a change off while it is catching up, which can take long. Until it moves a seal, the view is whole. */
static enum alder_status await(struct alder_node *node, caller *ask, struct database *database,
                               struct history_view *view, struct alder_error *err)
{
    struct cid topic = view->state.id;
    for (bool moved = true; moved && !topic_state_is_settled(&view->state);) {
        struct progress at_rest = {0};
        database_end_read(database);
        TRY(take_steps(node, ask, &topic, false, &at_rest, err));
        TRY(history_view_open(view, view->store, &topic, err));
        TRY(hindsight_any_moved(view, at_rest.arrival, &moved, err));
    }
    return ALDER_OK;
}

enum alder_status settling_await_if_running(struct alder_node *node, struct database *database,
                                            struct history_view *view, struct alder_error *err)
{
    return await(node, call_if_running, database, view, err);
}

enum alder_status settling_await(struct alder_node *node, struct database *database, struct history_view *view,
                                 struct alder_error *err)
{
    enum alder_status status = settling_await_if_running(node, database, view, err);
    if (status == ALDER_END) {
        /* Reading never starts the network, so the caller's own options are not used. */
        struct alder_node *offline = NULL;
        struct alder_options options = ALDER_OPTIONS(alder_options, .folder = node_folder(node)->path, .offline = true);
        status = alder_open(&offline, &options, err);
        if (status == ALDER_OK)
            status = await(offline, call_host, database, view, err);
        alder_close(offline);
    }
    if (status == ALDER_OK || status == ALDER_INTERRUPTED)
        return status;
    return error_wrap(err, status, "cannot finish the withdrawals and returns that new rules began in %s",
                      topic_format(&view->state.owner, view->state.name.text).text);
}
