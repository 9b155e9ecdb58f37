#include "node/host/engine.h"

struct moment engine_now(struct engine *engine)
{
    engine->now = folder_clock_now(&engine->clock);
    return engine->now;
}

void engine_want_turn(struct engine *engine)
{
    uv_stop(&engine->loop);
}

void engine_read_keys(struct engine *engine)
{
    struct alder_error err;
    if (identity_cache_refresh(&engine->identities, &err) != ALDER_OK)
        engine_notice(engine, CORE_NOTICE_STORE, NULL, err.message);
}

enum alder_status engine_find_identity(struct engine *engine, const struct peer_id *peer, const struct identity **out,
                                       struct alder_error *err)
{
    const struct keyring *keyring = &engine->identities.keyring;
    enum alder_status status =
        keyring_find(keyring, peer) ? ALDER_OK : identity_cache_refresh(&engine->identities, err);
    *out = keyring_find(keyring, peer);
    if (*out)
        return ALDER_OK;
    if (status == ALDER_OK)
        status = error_set(err, ALDER_NOT_FOUND, "it is not in the data folder");
    return error_wrap(err, status, "the node cannot read the key of %s", peer_id_format(peer).text);
}

void engine_notice(struct engine *engine, enum core_notice kind, const struct cid *topic, const char *text)
{
    notice_queue_add(&engine->notices, notice_kind_name(kind), topic, text);
}

void engine_note_failure(struct engine *engine, enum alder_status status)
{
    engine->suspects_damage |= status == ALDER_CORRUPT;
}
