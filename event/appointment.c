#include "event/appointment.h"

#define APPOINTMENT_PREFIX "alder/admin/1"

struct subject {
    struct cid topic;
    struct peer_id admin;
};

enum alder_status appointment_make(struct appointment *out, const struct cid *topic, const struct peer_id *admin,
                                   const struct identity *owner, struct alder_error *err)
{
    struct subject subject = {*topic, *admin};
    out->certificate = owner->certificate;
    return signature_make(out->signature, APPOINTMENT_PREFIX, (struct slice){(const uint8_t *)&subject, sizeof subject},
                          owner, err);
}

void appointment_add_check(struct signature_batch *batch, const struct appointment *appointment,
                           const struct cid *topic, const struct peer_id *admin, const struct peer_id *owner)
{
    struct subject subject = {*topic, *admin};
    size_t start = batch->messages.len;
    buffer_append_text(&batch->messages, APPOINTMENT_PREFIX);
    buffer_append(&batch->messages, &subject, sizeof subject);
    signature_batch_add(batch, start, owner, &appointment->certificate, appointment->signature);
}
