#include "topic/history/graph/signers.h"

#include "topic/history/graph/facts.h"

enum alder_status signers_remember_own(struct history_node *node, struct alder_error *err)
{
    for (size_t i = 0; i < node->keyring->identities.count; i++) {
        const struct identity *identity = node->keyring->identities.items[i];
        TRY(facts_remember_certificate(node, &identity->id, &identity->certificate, err));
    }
    return ALDER_OK;
}

enum alder_status signers_check_own(const struct history_node *node, const struct identity *identity,
                                    struct alder_error *err)
{
    bool revoked = false;
    TRY(devices_is_revoked(devices_of_node(overlay_view(node->overlay)), &identity->id, &identity->certificate.device,
                           &revoked, err));
    return revoked ? error_set(err, ALDER_REJECTED, SIGNERS_REVOKED_TEXT) : ALDER_OK;
}

bool signers_is_revoked(const struct history_node *node, const struct peer_id *peer, const struct peer_id *device)
{
    bool revoked = false;
    return devices_is_revoked(devices_of_node(overlay_view(node->overlay)), peer, device, &revoked, NULL) != ALDER_OK ||
           revoked;
}
