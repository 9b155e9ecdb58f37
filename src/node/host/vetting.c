#include "node/host/vetting.h"

#include <stdio.h>

/* With no topic, any approver. */
static struct caller *approver_of(const struct vetting *vetting, const struct cid *topic)
{
    for (size_t i = 0; i < vetting->approvers.count; i++) {
        const struct approver *approver = &vetting->approvers.items[i];
        if (cid_is_none(&approver->topic) || cid_is_none(topic) || cid_equal(&approver->topic, topic))
            return approver->caller;
    }
    return NULL;
}

/* Turning vetting on afresh makes a replica ask about the requests that were waiting for an approver. */
static void apply(struct vetting *vetting, struct cid topic, bool afresh)
{
    struct replica *replica = core_replica(vetting->engine->core, &topic);
    bool wanted = vetting->vets_all || approver_of(vetting, &topic);
    if (replica && (afresh || wanted != replica_is_vetting(replica)))
        replica_set_vetting(replica, wanted, vetting->engine->now);
}

void vetting_apply(struct vetting *vetting, const struct cid *topic)
{
    if (vetting->vets_all || vetting->approvers.count > 0)
        apply(vetting, *topic, false);
}

/* To one topic, or with none to all. */
static void apply_within(struct vetting *vetting, struct cid scope, bool afresh)
{
    const struct cid *topic;
    if (!cid_is_none(&scope))
        apply(vetting, scope, afresh);
    else
        for (size_t i = 0; (topic = core_topic_at(vetting->engine->core, i)); i++)
            apply(vetting, *topic, afresh);
}

enum alder_status vetting_open(struct vetting *vetting, struct alder_error *err)
{
    bool marked = folder_has(vetting->engine->folder, FOLDER_VETTING);
    vetting->vets_all = vetting->engine->options.vet_requests || (marked && !vetting->engine->options.serve);
    if (vetting->vets_all && !marked)
        TRY(folder_replace(vetting->engine->folder, FOLDER_VETTING, (struct slice){0}, err));
    if (!vetting->vets_all && marked)
        TRY(folder_remove(vetting->engine->folder, FOLDER_VETTING, err));
    if (vetting->vets_all)
        apply_within(vetting, (struct cid){{0}}, false);
    return ALDER_OK;
}

enum alder_status vetting_start(struct vetting *vetting, struct caller *caller, const struct control_message *message,
                                struct alder_error *err)
{
    if (approver_of(vetting, &message->topic))
        return error_set(err, ALDER_BUSY, "another approver is already vetting those requests");
    TRY(ARRAY_APPEND(&vetting->approvers, ((struct approver){caller, message->topic}), err));
    apply_within(vetting, message->topic, true);
    return ALDER_OK;
}

enum alder_status vetting_verdict(struct vetting *vetting, struct caller *caller, const struct control_message *message,
                                  struct alder_error *err)
{
    if (approver_of(vetting, &message->topic) != caller)
        return error_set(err, ALDER_MALFORMED, "a verdict is out of place");
    char refusal[ALDER_ERROR_SIZE];
    snprintf(refusal, sizeof refusal, "%.*s", (int)message->text.len,
             message->text.len > 0 ? (const char *)message->text.data : "");
    struct replica *replica = core_replica(vetting->engine->core, &message->topic);
    if (replica)
        replica_verdict(replica, &message->request, message->refuse ? refusal : NULL, vetting->engine->now);
    return ALDER_OK;
}

void vetting_ask(struct vetting *vetting, const struct cid *topic, const struct cid *id, struct slice request)
{
    struct caller *approver = approver_of(vetting, topic);
    if (approver)
        caller_send(approver, (struct control_message){
                                  .type = CONTROL_REQUEST, .topic = *topic, .request = *id, .bytes = request});
}

void vetting_forget(struct vetting *vetting, const struct caller *caller)
{
    for (size_t i = vetting->approvers.count; i-- > 0;) {
        struct approver approver = vetting->approvers.items[i];
        if (approver.caller != caller)
            continue;
        ARRAY_REMOVE(&vetting->approvers, i, 1);
        /* A host that stops must not seal what waited for the approver, which goes on with the next host. */
        if (!vetting->engine->stopping)
            apply_within(vetting, approver.topic, false);
    }
}
