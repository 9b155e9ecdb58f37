#include "node/client/topics/settling.h"

#include "node/client/calls.h"
#include "topic/history/graph/forks.h"
#include "topic/history/tables/seal_records.h"

typedef enum alder_status caller(struct alder_node *, struct call *, struct alder_error *);

/* Each call waits for one commit, so that a failing disk ends the wait. */
static enum alder_status take_steps(struct alder_node *node, caller *ask, const struct cid *topic, bool insists,
                                    uint64_t *arrival, struct alder_error *err)
{
    struct call call = {.message = {.type = CONTROL_SETTLE, .topic = *topic, .insists = insists}};
    do
        TRY(ask(node, &call, err));
    while (call.answer.count > 0);
    *arrival = call.answer.sequence;
    return ALDER_OK;
}

enum alder_status settling_finish(struct alder_node *node, const struct cid *topic, struct alder_error *err)
{
    return take_steps(node, call_host, topic, true, &(uint64_t){0}, err);
}

/* With no host running, an offline one does the work: reading never starts the network. */
enum alder_status settling_ask(struct alder_node *node, const struct cid *topic, uint64_t *arrival,
                               struct alder_error *err)
{
    enum alder_status status = take_steps(node, call_if_running, topic, false, arrival, err);
    if (status != ALDER_END)
        return status;
    struct alder_node *offline = NULL;
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = node_folder(node)->path, .offline = true);
    status = node_open(&offline, &options, node_extension(node), err);
    if (status == ALDER_OK)
        status = take_steps(offline, call_host, topic, false, arrival, err);
    alder_close(offline);
    return status;
}

/* A host puts a change off while it is catching up, which can take long. Until it moves a seal, the view is whole. */
static enum alder_status await(struct alder_node *node, bool starts_host, struct database *database,
                               struct history_view *view, struct alder_error *err)
{
    struct cid topic = view->state.id;
    for (bool moved = true; moved && !topic_state_is_settled(&view->state);) {
        uint64_t at_rest = 0;
        database_end_read(database);
        TRY(starts_host ? settling_ask(node, &topic, &at_rest, err)
                        : take_steps(node, call_if_running, &topic, false, &at_rest, err));
        TRY(history_view_open(view, view->store, &topic, err));
        TRY(hindsight_any_moved(view, at_rest, &moved, err));
    }
    return ALDER_OK;
}

enum alder_status settling_await_if_running(struct alder_node *node, struct database *database,
                                            struct history_view *view, struct alder_error *err)
{
    return await(node, false, database, view, err);
}

enum alder_status settling_failure(const char *topic, enum alder_status status, struct alder_error *err)
{
    if (status == ALDER_OK || status == ALDER_INTERRUPTED)
        return status;
    return error_wrap(err, status, "cannot finish the withdrawals and returns that new rules began in %s", topic);
}

enum alder_status settling_await(struct alder_node *node, struct database *database, struct history_view *view,
                                 struct alder_error *err)
{
    struct topic_text topic = topic_format(&view->state.owner, view->state.name.text);
    return settling_failure(topic.text, await(node, true, database, view, err), err);
}

enum alder_status settling_ask_over(struct conduit *conduit, const struct cid *topic, uint64_t deadline_ms,
                                    uint64_t *arrival, struct alder_error *err)
{
    struct control_message answer;
    do {
        if (!conduit_is_asking(conduit))
            TRY(conduit_ask(conduit, (struct control_message){.type = CONTROL_SETTLE, .topic = *topic}, err));
        TRY(conduit_await(conduit, &answer, deadline_ms, err));
    } while (answer.count > 0);
    *arrival = answer.sequence;
    return ALDER_OK;
}

enum alder_status settling_await_forks(struct alder_node *node, struct database *database, struct history_view *view,
                                       struct alder_error *err)
{
    struct recount recount;
    TRY(forks_read_recount(view, &recount, err));
    if (!recount.had_branches)
        return ALDER_OK;
    struct cid topic = view->state.id;
    database_end_read(database);
    settling_ask(node, &topic, &(uint64_t){0}, NULL); /* A folder that cannot be written is still read. */
    return history_view_open(view, view->store, &topic, err);
}
