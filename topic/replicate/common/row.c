#include "topic/replicate/common/row.h"

#include <assert.h>

struct row_key row_key_of(const struct topic_state *topic, enum row_kind kind, struct slice rest)
{
    struct row_key key = {.len = ROW_PREFIX_SIZE + rest.len};
    assert(key.len <= sizeof key.bytes);
    bytes_put_uint(key.bytes, TOPIC_NUMBER_SIZE, topic->number);
    key.bytes[TOPIC_NUMBER_SIZE] = (uint8_t)kind;
    if (rest.len > 0)
        memcpy(key.bytes + ROW_PREFIX_SIZE, rest.data, rest.len);
    return key;
}

void row_put(struct env *env, enum store_table table, const struct row_key *key, struct buffer *value)
{
    overlay_put_buffer(env->node->histories->overlay, table, row_key_view(key), value, NULL);
    env_wrote(env);
}

void row_delete(struct env *env, enum store_table table, const struct row_key *key)
{
    overlay_delete(env->node->histories->overlay, table, row_key_view(key), NULL);
    env_wrote(env);
}

struct store *row_store(const struct env *env)
{
    return overlay_view(env->node->histories->overlay);
}
