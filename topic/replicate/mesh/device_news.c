#include "topic/replicate/mesh/device_news.h"

#include "topic/history/graph/facts.h"
#include "topic/replicate/common/row.h"

void device_news_note_certificates(struct env *env, const struct credit *credit)
{
    struct alder_error err;
    for (size_t i = 0; i < credit->devices.count; i++) {
        const struct proven_device *device = &credit->devices.items[i];
        env_check(env, facts_remember_certificate(env->node->histories, &device->peer, &device->certificate, &err),
                  &err);
    }
}

void device_news_write_revocations(struct message_list *out, struct env *env, const proven_devices *revoked)
{
    struct device_source source = devices_of_node(row_store(env));
    for (size_t i = 0; i < revoked->count && out->count < REVOCATIONS_SHOWN_MAX; i++) {
        const struct proven_device *device = &revoked->items[i];
        struct known_device known;
        struct held_record held;
        struct alder_error err;
        if (env_check(env, devices_find(source, &device->peer, &device->certificate.device, &known, &err), &err) &&
            known.revocation != 0 && env_check(env, devices_read_fact(source, known.revocation, &held, &err), &err)) {
            dag_write_bytes(&out->items, held.record.encoded);
            out->count++;
        }
    }
}

static bool concerns_this_node(const struct mandates *mandates, const struct topic_record *revocation)
{
    for (size_t i = 0; i < mandates->all.count; i++)
        if (peer_id_equal(&mandates->all.items[i].giver, &revocation->peer) &&
            peer_id_equal(&mandates->all.items[i].certificate.device, &revocation->revoked))
            return true;
    const struct identity *own = keyring_find(mandates->env->node->histories->keyring, &revocation->peer);
    return own != NULL && peer_id_equal(&own->certificate.device, &revocation->revoked);
}

void device_news_take_revocations(const struct mandates *mandates, struct dag_list revocations)
{
    struct history_node *node = mandates->env->node->histories;
    struct dag_reader reader = dag_reader_of(revocations.items, NULL);
    for (size_t i = 0; i < revocations.count && i < REVOCATIONS_SHOWN_MAX; i++) {
        struct slice encoded = dag_read_bytes(&reader);
        struct topic_record record;
        struct alder_error err;
        if (topic_record_decode(&record, encoded, NULL) == ALDER_OK && record.kind == RECORD_REVOCATION &&
            concerns_this_node(mandates, &record) &&
            topic_record_decode_verified(&record, encoded, node->verifier, NULL) == ALDER_OK)
            env_check(mandates->env, facts_remember(node, &record, &err), &err);
    }
}
