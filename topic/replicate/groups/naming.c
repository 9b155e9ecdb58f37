#include "topic/replicate/groups/naming.h"

#include "topic/history/write/tallying.h"

static struct event_mark hash_name(const struct naming *naming, const struct cipher_key *key, const struct cid *id)
{
    return mark_make(key, id, (struct slice){naming->name, naming->name_len});
}

static struct group_tag tag_under(const struct naming *naming, const struct cipher_key *key)
{
    return (struct group_tag){key_id_of(key->id), hash_name(naming, key, &history_state(naming->env->history)->id)};
}

static void use_key(struct naming *naming, const struct cipher_key *key)
{
    for (size_t i = 0; i < naming->tag_count; i++)
        if (memcmp(naming->tags[i].key.bytes, key->id, KEY_ID_SIZE) == 0)
            return;
    if (naming->tag_count == BEAT_TAGS_MAX)
        memmove(naming->tags, naming->tags + 1, --naming->tag_count * sizeof naming->tags[0]);
    naming->tags[naming->tag_count++] = tag_under(naming, key);
    naming->has_new_tag = true;
}

enum alder_status naming_mark(struct naming *naming, const struct chore *chore, struct event_mark *out,
                              struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    TRY(history_find_mark_key(naming->env->history, &chore->key, &key, err));
    use_key(naming, &key);
    *out = hash_name(naming, &key, &chore->id);
    return ALDER_OK;
}

enum kinship naming_judge(struct naming *naming, const struct beat *beat, bool adopts)
{
    const struct group_tag *tags = (const struct group_tag *)beat->tags.data;
    for (size_t i = beat->tags.len / sizeof *tags; i-- > 0;) {
        SCOPED_CIPHER_KEY struct cipher_key key = {0};
        if (history_find_mark_key(naming->env->history, &tags[i].key, &key, NULL) != ALDER_OK)
            continue;
        struct group_tag own = tag_under(naming, &key);
        if (memcmp(&own, &tags[i], sizeof own) != 0)
            return KIN_OTHER_GROUP;
        if (adopts)
            use_key(naming, &key);
        return KIN_SAME_GROUP;
    }
    return KIN_UNKNOWN;
}
