#include "topic/replicate/common/binding.h"

#include "base/scope.h"

static void write_statement(struct buffer *out, const struct link_binding *binding, struct slice subject,
                            bool by_initiator)
{
    buffer_append(out, subject.data, subject.len);
    buffer_append(out, binding->hash, sizeof binding->hash);
    buffer_append_byte(out, by_initiator ? 0 : 1);
}

enum alder_status binding_sign(uint8_t out[SIGNATURE_SIZE], const struct link_binding *binding, const char *prefix,
                               struct slice subject, const struct identity *signer, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer statement = {0};
    write_statement(&statement, binding, subject, binding->initiator);
    TRY(buffer_status(&statement, err));
    return signature_make(out, prefix, buffer_view(&statement), signer, err);
}

void binding_add_check(struct signature_batch *batch, const struct link_binding *binding, const char *prefix,
                       struct slice subject, const struct peer_id *signer, const struct certificate *certificate,
                       const uint8_t signature[SIGNATURE_SIZE])
{
    size_t start = batch->messages.len;
    buffer_append_text(&batch->messages, prefix);
    write_statement(&batch->messages, binding, subject, !binding->initiator);
    signature_batch_add(batch, start, signer, certificate, signature);
}
