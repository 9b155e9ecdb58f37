#include "event/signature.h"

#include <sodium.h>
#include <stdlib.h>

#include "event/dag.h"

bool signature_holds(const struct signature_check *check)
{
    return crypto_sign_verify_detached(check->signature, check->message.data, check->message.len,
                                       check->signer.bytes) == 0;
}

/* None, under which no signature holds, if the certificate is forged. */
static struct peer_id find_signing_key(struct signature_batch *batch, const struct peer_id *signer,
                                       const struct certificate *certificate)
{
    if (peer_id_is_none(&certificate->device))
        return *signer;
    bool is_known = peer_id_equal(signer, &batch->certified_peer) &&
                    memcmp(certificate, &batch->certified, sizeof *certificate) == 0;
    if (!is_known && !certificate_holds(certificate, signer))
        return (struct peer_id){{0}};
    batch->certified_peer = *signer;
    batch->certified = *certificate;
    return certificate->device;
}

void signature_batch_add(struct signature_batch *batch, size_t start, const struct peer_id *signer,
                         const struct certificate *certificate, const uint8_t signature[SIGNATURE_SIZE])
{
    struct signature_check *check = ARRAY_PUSH(&batch->checks);
    if (check == NULL) {
        batch->messages.failed = true;
        return;
    }
    check->signer = find_signing_key(batch, signer, certificate);
    memcpy(check->signature, signature, SIGNATURE_SIZE);
    check->message.len = batch->messages.len - start; /* The buffer can still move, so the run sets the pointer. */
}

void signature_batch_add_object(struct signature_batch *batch, const char *prefix, struct slice object,
                                const struct peer_id *signer, const uint8_t signature[SIGNATURE_SIZE])
{
    size_t start = batch->messages.len;
    buffer_append_text(&batch->messages, prefix);
    dag_write_map_with(&batch->messages, object, "signature", (struct slice){0});
    struct certificate certificate = certificate_of_value(dag_map_get(object, "device"));
    signature_batch_add(batch, start, signer, &certificate, signature);
}

struct peer_id signature_device_of(struct slice object)
{
    return certificate_of_value(dag_map_get(object, "device")).device;
}

void signature_write_device(struct buffer *out, const struct identity *signer)
{
    if (!identity_is_root(signer))
        dag_write_bytes(out, (struct slice){(const uint8_t *)&signer->certificate, sizeof signer->certificate});
}

enum alder_status signature_batch_start(struct signature_batch *batch, const struct verifier *verifier,
                                        struct alder_error *err)
{
    TRY(buffer_status(&batch->messages, err));
    struct signature_check *checks = batch->checks.items;
    size_t count = batch->checks.count, start = 0;
    for (size_t i = 0; i < count; i++) {
        checks[i].message.data = batch->messages.data + start;
        start += checks[i].message.len;
    }
    if (count > 0 && verifier != NULL && verifier->verify_many != NULL) {
        verifier->verify_many(verifier->context, checks, count);
        return ALDER_OK;
    }
    for (size_t i = 0; i < count; i++)
        checks[i].holds = signature_holds(&checks[i]);
    return ALDER_OK;
}

bool signature_batch_holds(const struct signature_batch *batch, const struct verifier *verifier, size_t index)
{
    if (verifier != NULL && verifier->await != NULL)
        verifier->await(verifier->context, &batch->checks.items[index]);
    return batch->checks.items[index].holds;
}

void signature_batch_finish(const struct signature_batch *batch, const struct verifier *verifier)
{
    for (size_t i = 0; i < batch->checks.count; i++)
        signature_batch_holds(batch, verifier, i);
}

enum alder_status signature_batch_run(struct signature_batch *batch, const struct verifier *verifier,
                                      struct alder_error *err)
{
    TRY(signature_batch_start(batch, verifier, err));
    signature_batch_finish(batch, verifier);
    return ALDER_OK;
}

enum alder_status signature_batch_require(struct signature_batch *batch, const struct verifier *verifier,
                                          struct alder_error *err)
{
    enum alder_status status = signature_batch_run(batch, verifier, err);
    for (size_t i = 0; i < batch->checks.count && status == ALDER_OK; i++)
        if (!batch->checks.items[i].holds)
            status = peer_id_is_none(&batch->checks.items[i].signer)
                         ? error_set(err, ALDER_MALFORMED, "the signature on a device's certificate does not hold")
                         : error_set(err, ALDER_MALFORMED, "the signature of %s does not hold",
                                     peer_id_format(&batch->checks.items[i].signer).text);
    signature_batch_free(batch);
    return status;
}

void signature_batch_clear(struct signature_batch *batch)
{
    batch->checks.count = 0;
    buffer_clear(&batch->messages);
}

void signature_batch_free(struct signature_batch *batch)
{
    free(batch->checks.items);
    buffer_free(&batch->messages);
    *batch = (struct signature_batch){0};
}

enum alder_status signature_make(uint8_t out[SIGNATURE_SIZE], const char *prefix, struct slice object,
                                 const struct identity *signer, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer message = {0};
    buffer_append_text(&message, prefix);
    buffer_append(&message, object.data, object.len);
    TRY(buffer_status(&message, err));
    crypto_sign_detached(out, NULL, message.data, message.len, signer->secret);
    return ALDER_OK;
}

enum alder_status signature_write_object(struct buffer *out, const char *prefix, struct slice object,
                                         const struct identity *signer, struct alder_error *err)
{
    uint8_t value[2 + SIGNATURE_SIZE] = {0x58, SIGNATURE_SIZE}; /* The head of a byte string of that length. */
    SCOPED(buffer_free) struct buffer device = {0}, certified = {0};
    signature_write_device(&device, signer);
    dag_write_map_with(&certified, object, "device", buffer_view(&device));
    if (device.failed || certified.failed)
        return error_no_memory(err);
    TRY(signature_make(value + 2, prefix, buffer_view(&certified), signer, err));
    dag_write_map_with(out, buffer_view(&certified), "signature", (struct slice){value, sizeof value});
    return buffer_status(out, err);
}
