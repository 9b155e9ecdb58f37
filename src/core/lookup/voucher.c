#include "core/lookup/voucher.h"

#include "core/lookup/keys.h"

static const char PREFIX[] = "alder/provider/1";

enum { ROOT_VOUCHER_SIZE = offsetof(struct voucher, certificate) };

struct node_id voucher_key(const struct peer_id *owner, const struct node_id *name)
{
    struct voucher named = {.owner = *owner, .name = *name};
    return keys_of_text("alder owned service:",
                        (struct slice){(const uint8_t *)&named, offsetof(struct voucher, signature)});
}

enum alder_status voucher_make(struct voucher *out, const struct identity *owner, const struct node_id *name,
                               const struct node_id *provider, struct alder_error *err)
{
    const struct node_id statement[] = {voucher_key(&owner->id, name), *provider};
    *out = (struct voucher){.owner = owner->id, .name = *name, .certificate = owner->certificate};
    return signature_make(out->signature, PREFIX, (struct slice){(const uint8_t *)statement, sizeof statement}, owner,
                          err);
}

struct slice voucher_view(const struct voucher *voucher)
{
    bool by_root = peer_id_is_none(&voucher->certificate.device);
    return (struct slice){(const uint8_t *)voucher, by_root ? ROOT_VOUCHER_SIZE : sizeof *voucher};
}

bool voucher_read(struct voucher *out, const struct verifier *verifier, const struct node_id *key,
                  const struct record *record)
{
    if (record->value.len != ROOT_VOUCHER_SIZE && record->value.len != sizeof *out)
        return false;
    *out = (struct voucher){0};
    memcpy(out, record->value.data, record->value.len);
    const struct node_id statement[] = {voucher_key(&out->owner, &out->name), record->contact.id};
    if (!node_id_equal(&statement[0], key))
        return false;
    struct signature_batch batch = {0};
    buffer_append_text(&batch.messages, PREFIX);
    buffer_append(&batch.messages, statement, sizeof statement);
    signature_batch_add(&batch, 0, &out->owner, &out->certificate, out->signature);
    return signature_batch_require(&batch, verifier, NULL) == ALDER_OK;
}
