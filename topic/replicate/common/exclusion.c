#include "topic/replicate/common/exclusion.h"

#include "topic/replicate/common/row.h"

enum alder_status exclusion_read(struct exclusion *out, struct store *store, const struct topic_state *topic,
                                 struct alder_error *err)
{
    *out = (struct exclusion){0};
    struct row_key key = row_key_of(topic, ROW_EXCLUSION, (struct slice){0});
    struct slice value;
    enum alder_status status = store_get(store, STORE_REPLICAS, row_key_view(&key), &value, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    struct dag_reader reader = dag_reader_of(value, NULL);
    struct cid rules = message_read_id(&reader);
    if (reader.status == ALDER_OK)
        *out = (struct exclusion){EXCLUSION_REMOVED, rules};
    return ALDER_OK;
}

static void save(struct env *env)
{
    struct row_key key = row_key_of(history_state(env->history), ROW_EXCLUSION, (struct slice){0});
    if (env->exclusion.kind != EXCLUSION_REMOVED) {
        row_delete(env, STORE_REPLICAS, &key);
        return;
    }
    struct buffer value = {0};
    message_write_id(&value, &env->exclusion.rules);
    row_put(env, STORE_REPLICAS, &key, &value);
}

void exclusion_set(struct env *env, struct exclusion exclusion)
{
    if (exclusion.kind == env->exclusion.kind && cid_equal(&exclusion.rules, &env->exclusion.rules))
        return;
    bool is_stored = exclusion.kind == EXCLUSION_REMOVED || env->exclusion.kind == EXCLUSION_REMOVED;
    env->exclusion = exclusion;
    env->progressed = true;
    if (is_stored)
        save(env);
    struct alder_error cause;
    if (exclusion_explain(exclusion.kind, &cause) != ALDER_OK)
        env_notify(env, REPLICA_NOTICE_EXCLUDED, "%s", cause.message);
}

void exclusion_commit_failed(struct env *env)
{
    struct exclusion stored;
    if (exclusion_read(&stored, row_store(env), history_state(env->history), NULL) == ALDER_OK &&
        (stored.kind == EXCLUSION_REMOVED) != (env->exclusion.kind == EXCLUSION_REMOVED))
        save(env);
}

enum alder_status exclusion_explain(enum exclusion_kind kind, struct alder_error *err)
{
    if (kind == EXCLUSION_REMOVED)
        return error_set(err, ALDER_REJECTED,
                         "you were removed from this private topic, a member says; its owner can add you again");
    if (kind == EXCLUSION_TURNED_AWAY)
        return error_set(err, ALDER_REJECTED,
                         "the topic is private, and a member says that you are not among its readers; its owner can "
                         "add you");
    return ALDER_OK;
}
