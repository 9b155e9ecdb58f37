/* The cluster as a whole, and its clock. */
#include <sodium.h>
#include <stdlib.h>

#include "sim/machines.h"

struct verdict_key {
    struct peer_id signer;
    uint8_t signature[SIGNATURE_SIZE];
    uint8_t message_hash[crypto_shorthash_siphashx24_BYTES];
};

static void verify_once(void *context, struct signature_check *checks, size_t count)
{
    struct map *verdicts = context;
    for (struct signature_check *check = checks; check < checks + count; check++) {
        struct verdict_key key = {.signer = check->signer};
        memcpy(key.signature, check->signature, SIGNATURE_SIZE);
        crypto_shorthash_siphashx24(key.message_hash, check->message.data, check->message.len, verdicts->secret);
        bool *verdict = map_get(verdicts, &key);
        check->holds = verdict != NULL ? *verdict : signature_holds(check);
        if (verdict == NULL && (verdict = map_put(verdicts, &key)) != NULL)
            *verdict = check->holds;
    }
}

struct cluster *cluster_new(const struct cluster_options *options)
{
    struct cluster *cluster = sodium_init() < 0 ? NULL : calloc(1, sizeof *cluster);
    if (cluster == NULL)
        return NULL;
    cluster->options = *options;
    random_init_number(&cluster->random, options->seed);
    random_init_number(&cluster->caller_random, random_below(&cluster->random, UINT64_MAX));
    map_init(&cluster->verdicts, sizeof(struct verdict_key), sizeof(bool), &cluster->random);
    map_init(&cluster->nodes_by_id, sizeof(struct node_id), sizeof(struct cluster_node *), &cluster->random);
    value_pool_init(&cluster->pool, &cluster->random);
    cluster->verifier = (struct verifier){.verify_many = verify_once, .context = &cluster->verdicts};
    if (options->application != NULL)
        cluster->port = *options->application;
    machine_fill_port(&cluster->port);
    wires_fill_port(&cluster->port);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (cluster == NULL)
        return;
    for (size_t i = 0; i < cluster->nodes.count; i++)
        cluster_stop(cluster->nodes.items[i], CLUSTER_VANISH);
    wires_free(cluster);
    for (size_t i = 0; i < cluster->nodes.count; i++)
        machine_free(cluster->nodes.items[i]);
    free(cluster->nodes.items);
    agenda_free(&cluster->agenda);
    value_pool_free(&cluster->pool);
    map_free(&cluster->verdicts);
    map_free(&cluster->nodes_by_id);
    buffer_free(&cluster->message);
    free(cluster);
}

struct random *cluster_random(struct cluster *cluster)
{
    return &cluster->caller_random;
}

uint64_t cluster_now_us(const struct cluster *cluster)
{
    return cluster->now_us;
}

void cluster_abort(struct cluster *cluster, const struct alder_error *cause)
{
    if (cluster->failure.status == ALDER_OK)
        cluster->failure = *cause;
}

void cluster_out_of_memory(struct cluster *cluster)
{
    if (cluster->failure.status == ALDER_OK)
        error_no_memory(&cluster->failure);
}

void cluster_after(struct cluster *cluster, uint64_t delay_us, void (*act)(void *context, uint64_t number),
                   void *context, uint64_t number)
{
    struct agenda_item item = {.due_us = cluster->now_us + delay_us, .act = act, .context = context, .number = number};
    if (!agenda_add(&cluster->agenda, item))
        cluster_out_of_memory(cluster);
}

enum alder_status cluster_run(struct cluster *cluster, uint64_t duration_ms, struct alder_error *err)
{
    uint64_t until_us = cluster->now_us + 1000 * duration_ms;
    struct agenda_item item;
    while (cluster->failure.status == ALDER_OK && agenda_take(&cluster->agenda, until_us, &item)) {
        cluster->now_us = item.due_us;
        item.act(item.context, item.number);
    }
    if (cluster->failure.status == ALDER_OK)
        cluster->now_us = until_us;
    else if (err != NULL)
        *err = cluster->failure;
    return cluster->failure.status;
}

size_t cluster_size(const struct cluster *cluster)
{
    return cluster->nodes.count;
}

struct cluster_node *cluster_node_at(const struct cluster *cluster, size_t index)
{
    return cluster->nodes.items[index];
}

struct cluster_node *cluster_node_with_id(const struct cluster *cluster, const struct node_id *id)
{
    struct cluster_node **found = map_get(&cluster->nodes_by_id, id);
    return found == NULL ? NULL : *found;
}
