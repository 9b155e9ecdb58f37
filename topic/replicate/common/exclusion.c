#include "topic/replicate/common/exclusion.h"

#include "topic/history/graph/signers.h"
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
    uint64_t kind = dag_read_uint(&reader);
    struct cid rules = message_read_id(&reader);
    if (reader.status == ALDER_OK && kind <= EXCLUSION_REVOKED)
        *out = (struct exclusion){(enum exclusion_kind)kind, rules};
    return ALDER_OK;
}

enum alder_status exclusion_explain(enum exclusion_kind kind, struct alder_error *err)
{
    if (kind == EXCLUSION_NONE)
        return ALDER_OK;
    if (kind == EXCLUSION_REVOKED)
        return error_set(err, ALDER_REJECTED, SIGNERS_REVOKED_TEXT);
    return error_set(err, ALDER_REJECTED, "the topic is private, and a member says that %s; its owner can add you",
                     kind == EXCLUSION_REMOVED ? "you were removed" : "you are not among its readers");
}

static void save(struct env *env)
{
    struct row_key key = row_key_of(history_state(env->history), ROW_EXCLUSION, (struct slice){0});
    if (env->exclusion.kind == EXCLUSION_NONE) {
        row_delete(env, STORE_REPLICAS, &key);
    } else {
        struct buffer value = {0};
        dag_write_uint(&value, env->exclusion.kind);
        message_write_id(&value, &env->exclusion.rules);
        row_put(env, STORE_REPLICAS, &key, &value);
    }
    env->exclusion_batch = env->written_batch;
}

void exclusion_set(struct env *env, struct exclusion exclusion)
{
    if (exclusion.kind == env->exclusion.kind && cid_equal(&exclusion.rules, &env->exclusion.rules))
        return;
    env->exclusion = exclusion;
    save(env);
    struct alder_error cause;
    if (exclusion_explain(exclusion.kind, &cause) != ALDER_OK)
        env_notify(env, REPLICA_NOTICE_EXCLUDED, "%s", cause.message);
}

void exclusion_tick(struct env *env)
{
    if (env->exclusion_batch == 0 || !env_is_durable(env, env->exclusion_batch))
        return;
    env->exclusion_batch = 0;
    env->progressed = true;
    env->port->stored(env->context);
}

/* Nobody is kept waiting for a disk that fails. */
void exclusion_commit_failed(struct env *env)
{
    env->progressed |= env->exclusion_batch != 0;
    env->exclusion_batch = 0;
}
