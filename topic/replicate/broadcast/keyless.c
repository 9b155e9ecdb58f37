#include "topic/replicate/broadcast/keyless.h"

#include "event/bundle.h"

enum { HELD_MS = 5000, HELD_MAX = 256, HELD_BYTES_MAX = 4 << 20 };

void keyless_close(struct keyless *keyless)
{
    for (size_t i = 0; i < keyless->seals.count; i++)
        buffer_free(&keyless->seals.items[i].bundle);
    free(keyless->seals.items);
    *keyless = (struct keyless){0};
}

static bool is_ready(struct env *env, struct slice packed)
{
    struct bundle bundle;
    struct slice first;
    if (!descriptor_is_private(history_descriptor(env->history)) ||
        topic_state_is_for_others(history_state(env->history)) || bundle_decode(&bundle, packed, NULL) != ALDER_OK ||
        !bundle_next_body(&bundle.bodies, &first))
        return true;
    return env_is_durable(env, env->written_batch) && history_has_key_of(env->history, first);
}

void keyless_tick(struct keyless *keyless, struct env *env)
{
    size_t kept = 0;
    for (size_t i = 0; i < keyless->seals.count; i++) {
        struct keyless_seal *seal = &keyless->seals.items[i];
        if (!is_ready(env, buffer_view(&seal->bundle)) && !env_due(env, seal->until_ms)) {
            keyless->seals.items[kept++] = *seal;
            continue;
        }
        env->port->ephemeral(env->context, buffer_view(&seal->bundle));
        keyless->bytes -= seal->bundle.len;
        buffer_free(&seal->bundle);
    }
    keyless->seals.count = kept;
    if (kept == 0)
        keyless_close(keyless);
}

void keyless_deliver(struct keyless *keyless, struct env *env, struct slice bundle)
{
    bool ready = is_ready(env, bundle);
    if (ready)
        keyless_tick(keyless, env); /* Those that waited for the same key go first. */
    struct keyless_seal seal = {.until_ms = env->now.steady_ms + HELD_MS};
    if (!ready && keyless->seals.count < HELD_MAX && keyless->bytes < HELD_BYTES_MAX)
        buffer_append(&seal.bundle, bundle.data, bundle.len);
    if (seal.bundle.len > 0 && ARRAY_APPEND(&keyless->seals, seal, NULL) == ALDER_OK) {
        keyless->bytes += bundle.len;
        env_wake(env, seal.until_ms);
        return;
    }
    buffer_free(&seal.bundle);
    env->port->ephemeral(env->context, bundle);
}
