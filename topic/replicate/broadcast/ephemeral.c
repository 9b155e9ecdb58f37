#include "topic/replicate/broadcast/ephemeral.h"

#include "event/bundle.h"
#include "topic/history/write/admit.h"
#include "topic/history/write/keys/sending.h"

enum {
    HOPS_MAX = 32,
    SEEN_MAX = 8192,
    PERIOD_MS = 60000,
    /* A publisher may send 50 seals or 1 MiB a second. Receivers allow twice that, since delays bunch them up. */
    SEAL_COST_US = 20000,
    OWN_BURST_MS = 1000,
    RECEIVED_BURST_MS = 4000,
    /* A neighbour may have 2,000 seals checked a second. */
    CHECK_COST_US = 500,
    CHECK_BURST_MS = 1000,
};

void ephemeral_init(struct ephemeral *ephemeral, struct neighbours *neighbours)
{
    *ephemeral = (struct ephemeral){.env = neighbours->env, .neighbours = neighbours};
    struct random *random = ephemeral->env->node->histories->random;
    map_init(&ephemeral->seen[0], sizeof(struct cid), 0, random);
    map_init(&ephemeral->seen[1], sizeof(struct cid), 0, random);
    map_init(&ephemeral->publishers, sizeof(struct peer_id), sizeof(struct rate), random);
}

void ephemeral_close(struct ephemeral *ephemeral)
{
    map_free(&ephemeral->seen[0]);
    map_free(&ephemeral->seen[1]);
    map_free(&ephemeral->publishers);
    keyless_close(&ephemeral->keyless);
}

static void start_period(struct ephemeral *ephemeral)
{
    struct map oldest = ephemeral->seen[1];
    map_free(&oldest);
    ephemeral->seen[1] = ephemeral->seen[0];
    ephemeral->seen[0] = oldest;
    map_free(&ephemeral->publishers);
    ephemeral->period_ms = ephemeral->env->now.steady_ms;
}

void ephemeral_tick(struct ephemeral *ephemeral)
{
    keyless_tick(&ephemeral->keyless, ephemeral->env);
    while (ephemeral->seen[0].count + ephemeral->seen[1].count > 0 &&
           env_due(ephemeral->env, ephemeral->period_ms + PERIOD_MS))
        start_period(ephemeral);
}

/* Marks the seal as seen, charges its publisher, and delivers and forwards it. False if memory ran out. */
static bool pass_on(struct ephemeral *ephemeral, const struct seal *seal, struct slice bundle, uint64_t hops,
                    const struct neighbour *from)
{
    if (ephemeral->seen[0].count >= SEEN_MAX || ephemeral->seen[0].count + ephemeral->seen[1].count == 0)
        start_period(ephemeral);
    struct cid id = cid_of(seal->encoded);
    struct rate *rate = map_put(&ephemeral->seen[0], &id) ? map_put(&ephemeral->publishers, &seal->publisher) : NULL;
    if (rate == NULL)
        return false;
    rate_spend(rate, ephemeral->env->now.steady_ms, max_u64(SEAL_COST_US, bundle.len) / (from != NULL ? 2 : 1));
    keyless_deliver(&ephemeral->keyless, ephemeral->env, bundle);
    if (hops == 0)
        return true;
    struct message onward = {.type = MESSAGE_EPHEMERAL, .hops = min_u64(hops, HOPS_MAX) - 1, .list = {1, bundle}};
    FOR_EACH_NEIGHBOUR (neighbour, ephemeral->neighbours) {
        if (neighbour != from && !neighbour_send_if_room(neighbour, &onward))
            ephemeral->env->node->counters.ephemeral_dropped++;
    }
    return true;
}

static uint64_t publisher_ready_ms(const struct ephemeral *ephemeral, const struct peer_id *publisher,
                                   uint64_t burst_ms)
{
    const struct rate *rate = map_get(&ephemeral->publishers, publisher);
    return rate != NULL ? rate_ready_ms(rate, burst_ms) : 0;
}

enum alder_status ephemeral_publish(struct ephemeral *ephemeral, const struct identity *publisher,
                                    struct publication *publications, size_t count, size_t *taken,
                                    struct alder_error *err)
{
    if (!env_due(ephemeral->env, publisher_ready_ms(ephemeral, &publisher->id, OWN_BURST_MS)))
        return ALDER_OK;
    struct buffer *packed = &ephemeral->env->scratch;
    buffer_clear(packed);
    uint64_t choices = history_key_choices(ephemeral->env->history);
    TRY(history_publish_ephemeral(ephemeral->env->history, publisher, publications, count, ephemeral->env->now, taken,
                                  packed, err));
    if (history_key_choices(ephemeral->env->history) != choices)
        env_wrote(ephemeral->env);
    struct bundle bundle;
    TRY(bundle_decode(&bundle, buffer_view(packed), err));
    /* Out of touch it is for this node's own readers alone. */
    uint64_t hops = history_sends_under_fresh_key(ephemeral->env->history) ? 0 : HOPS_MAX;
    if (!pass_on(ephemeral, &bundle.seal, buffer_view(packed), hops, NULL))
        return error_no_memory(err);
    return ALDER_OK;
}

static void receive(struct ephemeral *ephemeral, struct neighbour *from, struct slice packed, uint64_t hops)
{
    struct alder_error err;
    struct bundle bundle;
    if (bundle_decode(&bundle, packed, &err) != ALDER_OK) {
        neighbours_malformed(ephemeral->neighbours, from, &err);
        return;
    }
    struct cid id = cid_of(bundle.seal.encoded);
    if (map_get(&ephemeral->seen[0], &id) != NULL || map_get(&ephemeral->seen[1], &id) != NULL)
        return;
    uint64_t now_ms = ephemeral->env->now.steady_ms;
    enum alder_status status = ALDER_BUSY;
    if (rate_ready_ms(&from->ephemeral_checks, CHECK_BURST_MS) <= now_ms &&
        publisher_ready_ms(ephemeral, &bundle.seal.publisher, RECEIVED_BURST_MS) <= now_ms) {
        rate_spend(&from->ephemeral_checks, now_ms, CHECK_COST_US);
        status = history_check_ephemeral(ephemeral->env->history, packed, &err);
    }
    /* A seal against the rules may only have crossed a change of them, but no honest member passes on a forgery. */
    if (status == ALDER_MALFORMED || status == ALDER_REJECTED)
        ephemeral->env->node->counters.seals_refused++;
    else if (status != ALDER_OK || !pass_on(ephemeral, &bundle.seal, packed, hops, from))
        ephemeral->env->node->counters.ephemeral_dropped++;
    if (status == ALDER_MALFORMED)
        neighbours_blame(ephemeral->neighbours, from, err.message);
}

void ephemeral_on_message(struct ephemeral *ephemeral, struct neighbour *from, const struct message *message)
{
    struct dag_reader reader = dag_reader_of(message->list.items, NULL);
    for (size_t i = 0; i < message->list.count && from->phase == NEIGHBOUR_ACTIVE; i++)
        receive(ephemeral, from, dag_skip(&reader), message->hops);
}
