#include "topic/replicate/mesh/own_readers.h"

#include "topic/history/graph/signers.h"
#include "topic/rules/policy.h"

struct own_readers own_readers_under(const struct history_node *node, const struct descriptor *rules)
{
    struct own_readers own = {0};
    for (size_t i = 0; i < node->keyring->identities.count; i++) {
        const struct identity *identity = node->keyring->identities.items[i];
        if (rules != NULL && !policy_may_read(rules, &identity->id))
            continue;
        ++*(signers_own_is_revoked(node, identity) ? &own.revoked : &own.count);
        for (size_t k = 0; k < PEER_ID_SIZE; k++)
            own.keys.bytes[k] ^= identity->certificate.device.bytes[k];
    }
    return own;
}

bool own_readers_are_news(const struct own_readers *now, const struct own_readers *before)
{
    return now->count > before->count || (now->count > 0 && !peer_id_equal(&now->keys, &before->keys));
}
