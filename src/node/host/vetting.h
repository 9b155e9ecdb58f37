/* Puts requests to publish before the approver that covers their topic. */
#ifndef ALDER_NODE_HOST_VETTING_H
#define ALDER_NODE_HOST_VETTING_H

#include "node/host/engine.h"

struct approver {
    struct caller *caller;
    struct cid topic; /* None for all. */
};

struct vetting {
    struct engine *engine;
    ARRAY_OF(struct approver) approvers;
    bool vets_all;
};

/* Before the core's first tick, which could seal requests that the store holds. */
enum alder_status vetting_open(struct vetting *vetting, struct alder_error *err);
/* After the topic may have been opened. */
void vetting_apply(struct vetting *vetting, const struct cid *topic);

enum alder_status vetting_start(struct vetting *vetting, struct caller *caller, const struct control_message *message,
                                struct alder_error *err);
enum alder_status vetting_verdict(struct vetting *vetting, struct caller *caller, const struct control_message *message,
                                  struct alder_error *err);
void vetting_forget(struct vetting *vetting, const struct caller *caller);

/* For the core's port. */
void vetting_ask(struct vetting *vetting, const struct cid *topic, const struct cid *id, struct slice request);

#endif
