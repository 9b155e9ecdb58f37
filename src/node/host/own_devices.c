#include "node/host/own_devices.h"

#include "topic/history/graph/facts.h"
#include "topic/history/history.h"
#include "topic/history/write/records.h"

static enum alder_status file_in_inbox(struct joined *topics, const struct topic_record *fact, struct slice naming,
                                       struct alder_error *err)
{
    struct topic_ref inbox = topic_ref_of_user(NAME_INBOX, &fact->peer);
    struct replica *replica;
    struct topic_record name;
    if (naming.len > 0)
        TRY(topic_record_decode_verified(&name, naming, NULL, err));
    TRY(joined_enter(topics, &inbox, &replica, err));
    TRY(facts_remember(replica_node(replica)->histories, fact, err));
    enum alder_status status = history_add_record(replica_history(replica), fact, RECORD_MADE_HERE, err);
    if (status == ALDER_OK && naming.len > 0)
        status = history_add_record(replica_history(replica), &name, RECORD_MADE_HERE, err);
    replica_history_written(replica, topics->engine->now);
    return status;
}

enum alder_status own_devices_tell(struct joined *topics, const struct control_message *message,
                                   struct alder_error *err)
{
    struct engine *engine = topics->engine;
    struct topic_record fact;
    const struct identity *identity;
    TRY(topic_record_decode_verified(&fact, message->bytes, NULL, err));
    if (!topic_record_is_fact(&fact))
        return error_set(err, ALDER_MALFORMED, "the record is neither a certificate nor a revocation");
    TRY(engine_find_identity(engine, &fact.peer, &identity, err));
    TRY(file_in_inbox(topics, &fact, message->key, err));
    if (fact.kind != RECORD_CERTIFICATE)
        return ALDER_OK;
    return core_grant_to_device(engine->core, identity, &fact.certificate.device, engine->now, err);
}

/* A key that was started since the device was certified is wrapped to the root alone, and would go with it. */
static enum alder_status grant_before_detaching(struct engine *engine, struct alder_error *err)
{
    SCOPED(identity_cache_free) struct identity_cache files = {.folder = engine->folder};
    identity_cache_refresh(&files, NULL);
    for (size_t i = 0; i < files.keyring.identities.count; i++) {
        const struct identity *next = files.keyring.identities.items[i];
        const struct identity *held = keyring_find(&engine->identities.keyring, &next->id);
        if (held && identity_is_root(held) && !identity_is_root(next))
            TRY(core_grant_to_device(engine->core, held, identity_key(next), engine->now, err));
    }
    return ALDER_OK;
}

void own_devices_reload(struct engine *engine)
{
    struct alder_error err;
    if (grant_before_detaching(engine, &err) != ALDER_OK)
        engine_report(engine, NULL, &err);
    if (identity_cache_reload(&engine->identities, &err) != ALDER_OK)
        engine_notice(engine, CORE_NOTICE_STORE, NULL, err.message);
}
