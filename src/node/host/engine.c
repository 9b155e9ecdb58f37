#include "node/host/engine.h"

#include <sodium.h>
#include <stdlib.h>

#include "node/verifier_pool.h"
#include "store/database.h"

enum alder_status engine_init(struct engine *engine, const struct host_options *options, struct alder_error *err)
{
    engine->folder = engine->identities.folder = options->folder;
    engine->options = *options;
    engine->extension = options->extension;
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&engine->random, seed);
    sodium_memzero(seed, sizeof seed);
    callers_init(&engine->callers, &engine->random);
    engine->extension_state = calloc(1, options->extension->state_size);
    engine->verifiers = verifier_pool_new();
    return engine->extension_state && engine->verifiers ? ALDER_OK : error_no_memory(err);
}

void engine_free(struct engine *engine)
{
    verifier_pool_free(engine->verifiers);
    identity_cache_free(&engine->identities);
    map_free(&engine->callers.by_number);
    free(engine->notices.items);
    free(engine->extension_state);
}

enum alder_status engine_open_writer(struct engine *engine, struct alder_error *err)
{
    bool entered = owner_enter_by_path(&engine->folder->owner); /* The writer's thread stays the owner. */
    enum alder_status status = writer_open(&engine->writer, engine->folder, &engine->clock, &engine->wake, err);
    owner_leave(entered);
    return status;
}

enum alder_status engine_open_store(struct engine *engine, struct alder_error *err)
{
    TRY(engine_open_writer(engine, err));
    return folder_open_database(&engine->database, engine->folder, (struct database_options){.mode = DATABASE_READ},
                                err);
}

static void on_block_done(void *context, const struct block_job *job, const struct block_outcome *outcome)
{
    struct engine *engine = context;
    core_block_done(engine->core, job, outcome, engine->now);
}

void engine_hear_disk(struct engine *engine)
{
    disk_deliver(engine->disk, on_block_done, engine);
}

bool engine_hear_writer(struct engine *engine)
{
    struct alder_error outcome;
    if (writer_take_warning(engine->writer, &outcome))
        engine_report(engine, NULL, &outcome);
    bool has_ended = writer_take_outcome(engine->writer, &outcome);
    core_set_room(engine->core, writer_room(engine->writer));
    if (!has_ended)
        return false;
    engine->is_committing = false;
    database_end_read(engine->database);
    if (outcome.status == ALDER_OK)
        core_committed(engine->core, engine->now);
    else
        core_commit_failed(engine->core, &outcome, engine->now);
    return !engine->is_committing;
}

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
    static const char *const names[] = {
        [CORE_NOTICE_PEER] = "peer",           [CORE_NOTICE_CLOCK] = "clock_skew",
        [CORE_NOTICE_ALONE] = "alone",         [CORE_NOTICE_REFUSED] = "request_refused",
        [CORE_NOTICE_KEEPER] = "keeper",       [CORE_NOTICE_NO_ROOM] = "no_room",
        [CORE_NOTICE_STORE] = "store",         [CORE_NOTICE_LEFT_BEHIND] = "left_behind",
        [CORE_NOTICE_WITHDRAWN] = "withdrawn", [CORE_NOTICE_SUSPECT] = "store",
        [CORE_NOTICE_OUTDATED] = "outdated",   [CORE_NOTICE_EXCLUDED] = "excluded",
    };
    engine->suspects_damage |= kind == CORE_NOTICE_SUSPECT;
    notice_queue_add(&engine->notices, names[kind], topic, text);
}

void engine_note_failure(struct engine *engine, enum alder_status status)
{
    engine->suspects_damage |= status == ALDER_CORRUPT;
}

void engine_report(struct engine *engine, const struct cid *topic, const struct alder_error *failure)
{
    engine_notice(engine, failure->status == ALDER_CORRUPT ? CORE_NOTICE_SUSPECT : CORE_NOTICE_STORE, topic,
                  failure->message);
}
