#include "topic/replicate/requests/deleting.h"

#include "topic/history/write/delete.h"
#include "topic/rules/policy.h"

static enum alder_status name_target(struct requests *requests, const struct peer_id *deleter, const struct cid *cid,
                                     struct cid *target, struct appointment *appointment, struct alder_error *err)
{
    const struct request *request = pool_find(&requests->pool, cid);
    if (request == NULL || request->is_deletion)
        return history_name_target(requests->env->history, deleter, cid, target, appointment, err);
    *target = *cid;
    if (peer_id_equal(deleter, &request->author) ||
        peer_id_equal(deleter, &history_state(requests->env->history)->owner))
        return ALDER_OK;
    *appointment = descriptor_appointment(history_descriptor(requests->env->history), deleter);
    if (!appointment_is_none(appointment))
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED, "only its author or the topic's owner can delete request %s, which is by %s",
                     cid_format(cid).text, peer_id_format(&request->author).text);
}

static enum alder_status ask_to_delete(struct requests *requests, const struct requester *by,
                                       const struct deletion *deletion, struct publication *publication,
                                       struct alder_error *err)
{
    struct request request = {
        .id = cid_of(deletion->encoded), .author = by->author->id, .own = true, .is_deletion = true};
    struct sealed_request sealed;
    enum alder_status status = requests_find_deletion(requests, deletion, &sealed, err);
    if (status != ALDER_END) {
        publication->arrival = sealed.seal.arrival;
        return status;
    }
    /* Signing is deterministic, so a second try makes the same bytes. */
    struct request *earlier = pool_find(&requests->pool, &request.id);
    if (earlier != NULL && !request_waits(earlier))
        requests_remove(requests, earlier);
    TRY(ledger_add_ticket(&requests->ledger, &request.id, by->ticket, err));
    if (pool_find(&requests->pool, &request.id) == NULL &&
        (status = pool_add(&requests->pool, &request, deletion->encoded, err)) != ALDER_OK) {
        ledger_cancel_ticket(&requests->ledger, &request.id);
        return status;
    }
    requests_take_back(requests, deletion);
    publication->cid = request.id;
    return ALDER_OK;
}

enum alder_status deleting_publish(struct requests *requests, const struct requester *by,
                                   struct publication *publication, struct alder_error *err)
{
    struct env *env = requests->env;
    const struct descriptor *descriptor = history_descriptor(env->history);
    const struct peer_id *deleter = &by->author->id;
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct deletion deletion;
    struct cid target;
    struct appointment appointment = {0};
    TRY(name_target(requests, deleter, &publication->draft.deletes, &target, &appointment, err));
    TRY(deletion_encode_appointed(&encoded, &history_state(env->history)->id, &target, by->author, &appointment, err));
    TRY(deletion_decode(&deletion, buffer_view(&encoded), err));
    publication->cid = publication->draft.deletes;
    publication->arrival = 0;

    if (!policy_may_delete(descriptor, deleter))
        return error_set(err, ALDER_REJECTED,
                         "%s may no longer publish to \"%s\", and so cannot delete there; its owner can",
                         peer_id_format(deleter).text, descriptor->name.text);
    enum alder_status status = ALDER_NOT_FOUND;
    if (policy_stands(descriptor, deleter))
        status = history_delete(env->history, by->author, &deletion, env->now, &publication->arrival, err);
    return status == ALDER_NOT_FOUND ? ask_to_delete(requests, by, &deletion, publication, err) : status;
}
