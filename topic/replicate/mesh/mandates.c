/* The row holds the keeper's key, and then the giver, signature and certificate of each mandate. */
#include "topic/replicate/mesh/mandates.h"

#include "topic/history/graph/signers.h"
#include "topic/replicate/common/row.h"
#include "topic/rules/policy.h"

enum alder_status mandates_load(struct mandates *mandates, struct alder_error *err)
{
    struct env *env = mandates->env;
    const struct topic_state *state = history_state(env->history);
    if (peer_id_is_none(&env->node->keeper))
        return ALDER_OK;
    struct row_key key = row_key_of(state, ROW_MANDATES, (struct slice){0});
    struct slice value;
    enum alder_status status = store_get(row_store(env), STORE_REPLICAS, row_key_view(&key), &value, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    struct dag_reader reader = dag_reader_of(value, NULL);
    struct mandate mandate = {.topic = state->id};
    dag_read_fixed(&reader, &mandate.keeper, PEER_ID_SIZE);
    while (peer_id_equal(&mandate.keeper, &env->node->keeper) && mandates->all.count < MANDATES_MAX) {
        dag_read_fixed(&reader, &mandate.giver, PEER_ID_SIZE);
        dag_read_fixed(&reader, mandate.signature, SIGNATURE_SIZE);
        dag_read_fixed(&reader, (uint8_t *)&mandate.certificate, sizeof mandate.certificate);
        if (reader.status != ALDER_OK)
            break;
        TRY(ARRAY_APPEND(&mandates->all, mandate, err));
    }
    return ALDER_OK;
}

void mandates_save(const struct mandates *mandates)
{
    struct env *env = mandates->env;
    if (mandates->all.count == 0)
        return;
    struct buffer value = {0};
    dag_write_bytes(&value, (struct slice){env->node->keeper.bytes, PEER_ID_SIZE});
    for (size_t i = 0; i < mandates->all.count; i++) {
        const struct mandate *mandate = &mandates->all.items[i];
        dag_write_bytes(&value, (struct slice){mandate->giver.bytes, PEER_ID_SIZE});
        dag_write_bytes(&value, (struct slice){mandate->signature, SIGNATURE_SIZE});
        dag_write_bytes(&value, (struct slice){(const uint8_t *)&mandate->certificate, sizeof mandate->certificate});
    }
    struct row_key key = row_key_of(history_state(env->history), ROW_MANDATES, (struct slice){0});
    row_put(env, STORE_REPLICAS, &key, &value);
}

bool mandates_is_revoked(const struct mandates *mandates, const struct mandate *mandate)
{
    return signers_is_revoked(mandates->env->node->histories, &mandate->giver, &mandate->certificate.device);
}

/* One by the giver's root needs no other beside it, since that cannot be revoked. */
static bool is_needless(const struct mandates *mandates, const struct mandate *mandate)
{
    for (size_t i = 0; i < mandates->all.count; i++) {
        const struct peer_id *device = &mandates->all.items[i].certificate.device;
        if (peer_id_equal(&mandates->all.items[i].giver, &mandate->giver) &&
            (peer_id_is_none(device) || peer_id_equal(device, &mandate->certificate.device)))
            return true;
    }
    return false;
}

static size_t count_in_force(const struct mandates *mandates, const struct peer_id *giver)
{
    size_t count = 0;
    for (size_t i = 0; i < mandates->all.count; i++)
        count += peer_id_equal(&mandates->all.items[i].giver, giver) &&
                 !mandates_is_revoked(mandates, &mandates->all.items[i]);
    return count;
}

static bool is_listed(const struct descriptor *rules, const struct peer_id *peer)
{
    return rules != NULL && descriptor_is_private(rules) && policy_may_read(rules, peer);
}

/* Strangers can sign any number of mandates, so theirs never push a reader's out. A reader can have many devices, so it
 * gives way to another reader, down to one. */
static bool make_room(struct mandates *mandates, const struct descriptor *rules, const struct peer_id *giver)
{
    for (size_t i = 0; i < mandates->all.count && mandates->all.count == MANDATES_MAX; i++)
        if (!is_listed(rules, &mandates->all.items[i].giver) || mandates_is_revoked(mandates, &mandates->all.items[i]))
            ARRAY_REMOVE(&mandates->all, i, 1);
    for (size_t i = 0; i < mandates->all.count && mandates->all.count == MANDATES_MAX && is_listed(rules, giver); i++)
        if (count_in_force(mandates, &mandates->all.items[i].giver) > 1)
            ARRAY_REMOVE(&mandates->all, i, 1);
    return mandates->all.count < MANDATES_MAX;
}

bool mandates_add(struct mandates *mandates, struct slice encoded, const struct descriptor *rules)
{
    const struct replica_node *node = mandates->env->node;
    const struct cid *topic = &history_state(mandates->env->history)->id;
    struct mandate mandate;
    if (mandate_decode(&mandate, encoded, NULL) != ALDER_OK || is_needless(mandates, &mandate) ||
        mandates_is_revoked(mandates, &mandate))
        return false;
    /* Only an owner can change who reads. */
    if (rules != NULL && descriptor_is_derived(rules) && !is_listed(rules, &mandate.giver))
        return false;
    if (mandate_decode_verified(&mandate, encoded, topic, &node->keeper, node->histories->verifier, NULL) != ALDER_OK ||
        !make_room(mandates, rules, &mandate.giver) || ARRAY_APPEND(&mandates->all, mandate, NULL) != ALDER_OK)
        return false;
    mandates_save(mandates);
    return true;
}
