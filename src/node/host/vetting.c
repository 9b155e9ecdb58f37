#include "node/host/vetting.h"

#include <stdio.h>
#include <stdlib.h>

void vetting_init(struct vetting *vetting, struct engine *engine)
{
    vetting->engine = engine;
    map_init(&vetting->vetted, sizeof(struct cid), 0, &engine->random);
}

void vetting_free(struct vetting *vetting)
{
    map_free(&vetting->vetted);
    free(vetting->approvers.items);
}

static bool covers(const struct approver *approver, const struct cid *topic)
{
    return cid_is_none(&approver->topic) || cid_is_none(topic) || cid_equal(&approver->topic, topic);
}

/* With no topic, any approver. */
static struct caller *approver_of(const struct vetting *vetting, const struct cid *topic)
{
    for (size_t i = 0; i < vetting->approvers.count; i++)
        if (covers(&vetting->approvers.items[i], topic))
            return vetting->approvers.items[i].caller;
    return NULL;
}

void vetting_apply(struct vetting *vetting, const struct cid *topic)
{
    bool wanted = vetting->vets_all || approver_of(vetting, topic);
    bool is_on = map_get(&vetting->vetted, topic) != NULL;
    struct replica *replica = wanted || is_on ? core_replica(vetting->engine->core, topic) : NULL;
    if (replica && wanted != is_on)
        replica_set_vetting(replica, wanted, vetting->engine->now);
    if (replica && wanted)
        map_put(&vetting->vetted, topic);
    else
        map_remove(&vetting->vetted, topic);
}

static void apply_to_all(struct vetting *vetting)
{
    for (size_t i = vetting->vetted.count; i-- > 0;) {
        struct cid topic = *(const struct cid *)map_key_at(&vetting->vetted, i);
        vetting_apply(vetting, &topic);
    }
    if (!vetting->vets_all && !approver_of(vetting, &(struct cid){{0}}))
        return;
    const struct cid *held;
    for (size_t i = 0; (held = core_topic_at(vetting->engine->core, i)); i++) {
        struct cid topic = *held;
        vetting_apply(vetting, &topic);
    }
}

enum alder_status vetting_open(struct vetting *vetting, struct alder_error *err)
{
    bool marked = folder_has(vetting->engine->folder, FOLDER_VETTING);
    vetting->vets_all = vetting->engine->options.vet_requests || (marked && !vetting->engine->options.serve);
    if (vetting->vets_all && !marked)
        TRY(folder_replace(vetting->engine->folder, FOLDER_VETTING, (struct slice){0}, err));
    if (!vetting->vets_all && marked)
        TRY(folder_remove(vetting->engine->folder, FOLDER_VETTING, err));
    apply_to_all(vetting);
    return ALDER_OK;
}

enum alder_status vetting_start(struct vetting *vetting, struct caller *caller, const struct control_message *message,
                                struct alder_error *err)
{
    if (approver_of(vetting, &message->topic))
        return error_set(err, ALDER_BUSY, "another approver is already vetting those requests");
    struct approver *approver = ARRAY_PUSH(&vetting->approvers);
    if (!approver)
        return error_no_memory(err);
    *approver = (struct approver){caller, message->topic};
    /* Turning vetting on afresh makes the replicas ask about the requests that were waiting for an approver. */
    for (size_t i = vetting->vetted.count; i-- > 0;) {
        struct cid topic = *(const struct cid *)map_key_at(&vetting->vetted, i);
        if (covers(approver, &topic))
            map_remove(&vetting->vetted, &topic);
    }
    apply_to_all(vetting);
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
    size_t count = vetting->approvers.count;
    for (size_t i = count; i-- > 0;)
        if (vetting->approvers.items[i].caller == caller)
            ARRAY_REMOVE(&vetting->approvers, i, 1);
    /* A host that stops must not seal what waited for the approver, which goes on with the next host. */
    if (vetting->approvers.count < count && !vetting->engine->stopping)
        apply_to_all(vetting);
}
