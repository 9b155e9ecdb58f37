#include "core/services/proofs.h"

#include "topic/history/graph/signers.h"

enum { ROOT_PROOF_SIZE = offsetof(struct proof, certificate), SIGNATURES_MAX = 1024 };

static const char *const PREFIXES[] = {[PROOF_PROVIDER] = "alder/handle/1", [PROOF_SENDER] = "alder/send/1"};

/* All that decides whether a signature holds. */
struct statement {
    struct node_id service;
    struct link_binding binding; /* As the signer sees it. */
    uint8_t part;
    struct peer_id peer;
    struct certificate certificate;
};

void proofs_init(struct proofs *proofs, const struct history_node *node)
{
    proofs->node = node;
    map_init(&proofs->signatures, sizeof(struct statement), SIGNATURE_SIZE, node->random);
}

void proofs_free(struct proofs *proofs)
{
    map_free(&proofs->signatures);
}

enum alder_status proofs_find_signer(const struct proofs *proofs, const struct peer_id *peer,
                                     const struct identity **out, struct alder_error *err)
{
    if (!(*out = keyring_find(proofs->node->keyring, peer)))
        return error_set(err, ALDER_REJECTED, "this node does not act for %s", peer_id_format(peer).text);
    return identity_is_root(*out) ? ALDER_OK : signers_check_own(proofs->node, *out, err);
}

bool proofs_is_revoked(const struct proofs *proofs, const struct peer_id *peer, const struct peer_id *device)
{
    return !peer_id_is_none(device) && signers_is_revoked(proofs->node, peer, device);
}

static void remember(struct proofs *proofs, const struct statement *statement, const uint8_t signature[SIGNATURE_SIZE])
{
    if (proofs->signatures.count == SIGNATURES_MAX)
        map_free(&proofs->signatures);
    uint8_t *slot = map_put(&proofs->signatures, statement);
    if (slot)
        memcpy(slot, signature, SIGNATURE_SIZE);
}

static struct slice subject_of(const struct service_name *name)
{
    return (struct slice){name->key.bytes, NODE_ID_SIZE};
}

enum alder_status proofs_make(struct proofs *proofs, struct proof *out, enum proof_part part,
                              const struct service_name *name, const struct remote *to, const struct peer_id *peer,
                              struct alder_error *err)
{
    const struct identity *signer;
    TRY(proofs_find_signer(proofs, peer, &signer, err));
    *out = (struct proof){.peer = *peer, .certificate = signer->certificate};
    struct link_binding binding = to ? to->connection->binding : (struct link_binding){.initiator = true};
    struct statement statement = {name->key, binding, (uint8_t)part, out->peer, out->certificate};
    const uint8_t *known = map_get(&proofs->signatures, &statement);
    if (known) {
        memcpy(out->signature, known, SIGNATURE_SIZE);
        return ALDER_OK;
    }
    TRY(binding_sign(out->signature, &binding, PREFIXES[part], subject_of(name), signer, err));
    remember(proofs, &statement, out->signature);
    return ALDER_OK;
}

bool proofs_check(struct proofs *proofs, struct proof *out, enum proof_part part, const struct service_name *name,
                  const struct remote *from, struct slice encoded)
{
    if (encoded.len != ROOT_PROOF_SIZE && encoded.len != sizeof *out)
        return false;
    *out = (struct proof){0};
    memcpy(out, encoded.data, encoded.len);
    if (proofs_is_revoked(proofs, &out->peer, &out->certificate.device))
        return false;
    struct link_binding binding = from ? from->connection->binding : (struct link_binding){0};
    struct statement statement = {name->key, binding, (uint8_t)part, out->peer, out->certificate};
    statement.binding.initiator = !binding.initiator;
    const uint8_t *known = map_get(&proofs->signatures, &statement);
    if (known && memcmp(known, out->signature, SIGNATURE_SIZE) == 0)
        return true;
    struct signature_batch batch = {0};
    binding_add_check(&batch, &binding, PREFIXES[part], subject_of(name), &out->peer, &out->certificate,
                      out->signature);
    if (signature_batch_require(&batch, proofs->node->verifier, NULL) != ALDER_OK)
        return false;
    remember(proofs, &statement, out->signature);
    return true;
}

struct slice proof_view(const struct proof *proof)
{
    bool by_root = peer_id_is_none(&proof->certificate.device);
    return (struct slice){(const uint8_t *)proof, by_root ? ROOT_PROOF_SIZE : sizeof *proof};
}
