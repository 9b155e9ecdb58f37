/* Vetting requests to publish. */
#include <stdlib.h>

#include "node/client/calls.h"
#include "node/client/topics/resolve.h"
#include "node/read/presenter.h"

struct alder_approver {
    struct conduit conduit;
    struct cid covered; /* None for all. */
    struct presenter presenter;
    struct cid topic, request; /* Of the request last given; the request is none once it is decided. */
};

static struct control_message opening(const struct alder_approver *approver)
{
    return (struct control_message){.type = CONTROL_VET, .topic = approver->covered};
}

static void restore(void *context)
{
    struct alder_approver *approver = context;
    conduit_post(&approver->conduit, opening(approver), NULL);
}

static enum alder_status start(struct alder_approver *approver, struct alder_node *node, const char *topic,
                               struct alder_error *err)
{
    struct topic_ref ref = {0};
    if (topic)
        TRY(node_resolve_topic(node, topic, &ref, err));
    approver->covered = ref.id;
    approver->presenter.node = node;
    TRY(alder_start(node, err));
    TRY(conduit_open_alone(&approver->conduit, node_uplink(node), err));
    TRY(conduit_call(&approver->conduit, opening(approver), MOMENT_NEVER, err));
    approver->conduit.restore = restore;
    approver->conduit.context = approver;
    return topic ? call_simply(node, message_about(CONTROL_JOIN, &ref), err) : ALDER_OK;
}

enum alder_status alder_approver_open(struct alder_approver **out, struct alder_node *node, const char *topic,
                                      struct alder_error *err)
{
    struct alder_approver *approver = calloc(1, sizeof *approver);
    if (!approver)
        return error_no_memory(err);
    enum alder_status status = start(approver, node, topic, err);
    if (status != ALDER_OK) {
        alder_approver_close(approver);
        return status;
    }
    *out = approver;
    return ALDER_OK;
}

void alder_approver_close(struct alder_approver *approver)
{
    if (!approver)
        return;
    conduit_close(&approver->conduit);
    presenter_free(&approver->presenter);
    free(approver);
}

static enum alder_status decide(struct alder_approver *approver, const char *refusal, bool waits,
                                struct alder_error *err)
{
    if (cid_is_none(&approver->request))
        return error_set(err, ALDER_INVALID, "there is no request to decide");
    struct control_message verdict = {.type = CONTROL_VERDICT,
                                      .topic = approver->topic,
                                      .request = approver->request,
                                      .refuse = refusal != NULL,
                                      .text = slice_from_text(refusal)};
    if (verdict.text.len >= ALDER_ERROR_SIZE)
        verdict.text.len = ALDER_ERROR_SIZE - 1;
    TRY(waits ? conduit_call(&approver->conduit, verdict, MOMENT_NEVER, err)
              : conduit_post(&approver->conduit, verdict, err));
    approver->request = (struct cid){{0}};
    return ALDER_OK;
}

enum alder_status alder_approver_decide(struct alder_approver *approver, const char *refusal, struct alder_error *err)
{
    return decide(approver, refusal, true, err);
}

/* ALDER_END if it cannot be read: any author can send that, so it is refused and the approver goes on. */
static enum alder_status present(struct alder_approver *approver, const struct control_message *message,
                                 struct alder_error *err)
{
    struct alder_error cause;
    approver->topic = message->topic;
    approver->request = message->request;
    enum alder_status status = presenter_show_request(&approver->presenter, &message->topic, message->bytes, &cause);
    if (status != ALDER_MALFORMED && status != ALDER_REJECTED && status != ALDER_LIMIT)
        return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
    TRY(decide(approver, "the publisher cannot read the request", false, err));
    return ALDER_END;
}

enum alder_status alder_approver_next(struct alder_approver *approver, const struct alder_event **out, int timeout_ms,
                                      struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(approver->presenter.node, timeout_ms);
    enum alder_status status = cid_is_none(&approver->request) ? ALDER_END : ALDER_OK;
    while (status == ALDER_END) {
        struct control_message message;
        status = conduit_next(&approver->conduit, &message, deadline_ms, err);
        if (status == ALDER_OK)
            status = present(approver, &message, err);
        else if (status == ALDER_END)
            TRY(handle_wait(approver->conduit.outlet.handle, deadline_ms, err));
    }
    if (status == ALDER_OK)
        *out = &approver->presenter.event;
    else
        approver->request = (struct cid){{0}};
    return status;
}

int alder_approver_fd(const struct alder_approver *approver)
{
    return handle_fd(approver->conduit.outlet.handle);
}

struct alder_handle *alder_approver_handle(const struct alder_approver *approver)
{
    return approver->conduit.outlet.handle;
}
